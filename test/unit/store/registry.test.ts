import { expect, test } from 'vitest';
import { openStore } from '../../../src/store/open.ts';
import { readBytes } from '../../../src/store/reading.ts';
import { hasCapability, parseRoot } from '../../../src/store/registry.ts';
import { createUnusedRoot } from '../../support/roots.ts';

test.for([
  ['relative/path', 'local', true],
  ['FILE:/path', 'local', true],
  ['s3a://bucket/path', 'objectLock', true],
  ['s3://bucket', 'fileAttributes', false],
  ['swebhdfs://host/path', 'directorySnapshots', true],
  ['hdfs:///path', 'local', false],
])('%s has the capability %s: %s', ([url, capability, expected]) => {
  expect([hasCapability(url, capability), hasCapability(parseRoot(url), capability)]).toEqual([expected, expected]);
});

test('an unknown scheme has no capability, and its error lists the registered schemes', () => {
  expect(hasCapability('gs://bucket', 'local')).toBe(false);
  expect(() => parseRoot('gs://bucket')).toThrow(
    expect.objectContaining({ hint: expect.stringContaining('s3a, hdfs') }),
  );
});

test('a store error has the path and the cause', async () => {
  const root = createUnusedRoot('disk');
  const expected = { kind: 'not-found', path: `${root.path}/f`, cause: { code: 'ENOENT' } };
  await expect(readBytes(await openStore(root), 'f')).rejects.toMatchObject(expected);
});
