import zlib from 'node:zlib';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { crc32, crc32c, loadCrc } from '../../../src/common/crc.ts';

test('the native checksums are in use, and equal those of node:zlib when computed in two parts', async () => {
  expect(loadCrc()).not.toBe(zlib);
  // The second part crosses the threshold at which the native library takes over.
  const large = Buffer.alloc(20 * 2 ** 20, 'abc');
  expect(crc32c(large.subarray(100), crc32c(large.subarray(0, 100)))).toBe(zlib.crc32c(large));
  const property = fc.property(fc.uint8Array(), fc.uint8Array(), (head, tail) => {
    const bytes = Buffer.concat([head, tail]);
    expect([crc32(tail, crc32(head)), crc32c(tail, crc32c(head))]).toEqual([zlib.crc32(bytes), zlib.crc32c(bytes)]);
  });
  await fc.assert(property, { seed: 1 });
});
