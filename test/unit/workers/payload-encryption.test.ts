import { defaultPayloadConverter } from '@temporalio/common';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { quoteSensitive } from '../../../src/common/redaction.ts';
import { createEncryptionCodec } from '../../../src/workers/payload-encryption.ts';

const createCodec = (...secrets) => createEncryptionCodec(async () => secrets.map((secret) => Buffer.from(secret)));
const encode = async (codec, value) => (await codec.encode([defaultPayloadConverter.toPayload(value)]))[0];
const decode = async (codec, payload) => defaultPayloadConverter.fromPayload((await codec.decode([payload]))[0]);

test('any row key is encrypted and comes back, and the other fields stay readable', async () => {
  const codec = createCodec('key');
  const property = fc.asyncProperty(fc.string({ unit: 'grapheme' }), async (suffix) => {
    const row = `${suffix}CANARY${suffix}CANARY`;
    const value = {
      table: 't',
      ranges: [{ startRow: row, stopRow: '' }],
      hints: [`At ${quoteSensitive(row)} it ends.`],
    };
    const payload = await encode(codec, value);
    expect(String(payload.data)).not.toContain('CANARY');
    expect(defaultPayloadConverter.fromPayload(payload)).toMatchObject({
      table: 't',
      hints: [{ text: 'At «encrypted» it ends.' }],
    });
    expect(await decode(codec, payload)).toEqual(value);
  });
  await fc.assert(property, { seed: 1 });
});

test('an earlier key still decrypts, and an unknown one is an error', async () => {
  const payload = await encode(createCodec('old'), { row: 'r' });
  expect(await decode(createCodec('new', 'old'), payload)).toEqual({ row: 'r' });
  await expect(decode(createCodec('new'), payload)).rejects.toMatchObject({ kind: 'denied' });
});
