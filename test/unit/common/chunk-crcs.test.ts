import { crc32c } from 'node:zlib';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { composeCrcs, extendCrc32c, getChunkCrcs, markVerified, shiftCrc } from '../../../src/common/chunk-crcs.ts';

const bytesArbitrary = fc.uint8Array({ maxLength: 3000, size: 'max' });

test('the CRCs of chunks compose into that of their bytes', async () => {
  const property = fc.asyncProperty(bytesArbitrary, bytesArbitrary, (first, second) => {
    expect(composeCrcs(getChunkCrcs(first), first.length)).toBe(crc32c(first));
    expect((shiftCrc(crc32c(first), second.length) ^ crc32c(second)) >>> 0).toBe(crc32c(second, crc32c(first)));
  });
  await fc.assert(property, { seed: 1 });
});

test('any slice of a verified buffer has the CRCs of its bytes', async () => {
  const offsets = fc.oneof(fc.nat(3000), fc.constantFrom(0, 512, 1024, 3000));
  const property = fc.asyncProperty(bytesArbitrary, offsets, offsets, fc.nat(), (bytes, start, end, previous) => {
    const verified = Uint8Array.from(bytes);
    markVerified(verified.buffer, {
      length: bytes.length,
      crc32c: { total: crc32c(bytes), chunks: getChunkCrcs(bytes) },
    });
    const [slice, copy] = [verified.subarray(start, end), bytes.slice(start, end)];
    expect(getChunkCrcs(slice).toHex()).toBe(getChunkCrcs(copy).toHex());
    expect(extendCrc32c(slice, previous)).toBe(crc32c(copy, previous));
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});
