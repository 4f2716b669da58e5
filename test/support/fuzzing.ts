import * as fc from 'fast-check';

/** The lengths of the pieces in which a stream arrives. They repeat. */
export const pieceLengthsArbitrary = fc.array(
  fc.oneof(fc.integer({ min: 1, max: 9 }), fc.integer({ min: 1, max: 5000 })),
  {
    minLength: 1,
  },
);

/** Changes to a stream: each replaces some bytes at an offset with others. */
export const mutationsArbitrary = fc.array(
  fc.record({
    offset: fc.oneof(fc.nat(40), fc.nat(10_000)),
    removedCount: fc.nat(4),
    inserted: fc.array(fc.oneof(fc.nat(255), fc.constantFrom(0, 127, 128, 255)), { maxLength: 4 }),
  }),
  { minLength: 1, maxLength: 3 },
);

export function applyMutations(bytes, mutations) {
  return mutations.reduce((stream, { offset, removedCount, inserted }) => {
    const start = offset % (stream.length + 1);
    return Buffer.concat([stream.subarray(0, start), Buffer.from(inserted), stream.subarray(start + removedCount)]);
  }, bytes);
}

/** Passes `bytes` to `push` in pieces, and overwrites each afterwards, as a socket's reused buffer is. */
export function pushInPieces(bytes, pieceLengths, push) {
  for (let offset = 0, index = 0; offset < bytes.length; index++) {
    const piece = Buffer.from(bytes.subarray(offset, offset + pieceLengths[index % pieceLengths.length]));
    offset += piece.length;
    push(piece);
    piece.fill(0xaa);
  }
}
