import { readFileSync } from 'node:fs';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { BlockChecker } from '../../../../src/hbase/hfile/block-checker.ts';
import { corpusHFiles, withChecksumType } from '../../../support/hfiles.ts';

const small = corpusHFiles.map((path) => readFileSync(path)).filter((bytes) => bytes.length < 40_000);
const check = (bytes) => new BlockChecker(bytes.length).update(bytes);
const damaged = expect.objectContaining({ kind: 'damaged', message: expect.stringMatching(/offset \d+/) });

test('accepts every HFile that HBase wrote', () => {
  expect(corpusHFiles.length).toBeGreaterThan(200);
  for (const path of corpusHFiles) expect(() => check(readFileSync(path)), path).not.toThrow();
});

test('resumes from its saved state at any offset, with each checksum type', async () => {
  const steps = fc.array(fc.oneof(fc.integer({ min: 1, max: 40 }), fc.integer({ min: 1, max: 9000 })), {
    minLength: 8,
  });
  const property = fc.property(fc.constantFrom(...small), fc.nat(2), steps, (file, type, lengths) => {
    const bytes = withChecksumType(file, type);
    let state: unknown;
    for (let offset = 0, i = 0; offset < bytes.length; i++) {
      const checker = new BlockChecker(bytes.length, state);
      const chunk = bytes.subarray(offset, offset + lengths[i % lengths.length]);
      checker.update(chunk);
      offset += chunk.length;
      state = JSON.parse(JSON.stringify(checker.getState()));
    }
    expect(state).toMatchObject({ position: bytes.length, phase: 'trailer' });
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

test('detects any flipped bit in a block, and any truncation', async () => {
  const property = fc.property(fc.constantFrom(...small), fc.nat(), fc.nat(7), (file, position, bit) => {
    const bytes = Buffer.from(file);
    bytes[position % file.lastIndexOf('TRABLK"$')] ^= 1 << bit;
    expect(() => check(bytes)).toThrow(damaged);
    expect(() => check(file.subarray(0, 1 + (position % (file.length - 1))))).toThrow(damaged);
  });
  await fc.assert(property, { seed: 2, numRuns: 2000 });
});

test.for([
  ['magic', 2],
  ['file info offset', 10],
  ['padding', 200],
  ['version', -1],
])("detects corruption in the trailer's %s", ([, offset]) => {
  const bytes = Buffer.from(small[0]);
  bytes[offset < 0 ? bytes.length + offset : bytes.lastIndexOf('TRABLK"$') + offset] ^= 4;
  expect(() => check(bytes)).toThrow(damaged);
});
