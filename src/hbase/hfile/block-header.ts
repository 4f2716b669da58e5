import { crc32, crc32c } from '../../common/crc.ts';
import { DecodeError } from '../../common/errors.ts';

export const HEADER_BYTES = 33;
export const CHECKSUM_BYTES = 4;

const BLOCK_TYPES = new Map<string, BlockType>([
  ['DATABLK*', 'data'],
  ['DATABLKE', 'data'],
  ['IDXLEAF2', 'leaf-index'],
  ['IDXINTE2', 'inner-index'],
  ['IDXROOT2', 'root-index'],
  ['FILEINF2', 'file-info'],
  ['METABLKc', 'other'],
  ['BLMFBLK2', 'other'],
  ['BLMFMET2', 'other'],
  ['DFBLMET2', 'other'],
]);

/** Indexed by a header's checksum type. Type 0 reserves space for checksums but computes none. */
export const CHECKSUMS = [undefined, crc32, crc32c] as const;

export type BlockType = 'data' | 'leaf-index' | 'inner-index' | 'root-index' | 'file-info' | 'other';

export interface BlockHeader {
  type: BlockType;
  /** Bytes of header, payload and checksums. */
  size: number;
  /** Bytes of header and payload, which the checksums cover. */
  checkedSize: number;
  /** Bytes of the payload after decryption and decompression. */
  plainSize: number;
  checksumType: number;
  bytesPerChecksum: number;
}

/** The message is a fragment: the caller adds the file name. */
export function createBlockError(offset: number, reason: string): DecodeError {
  return new DecodeError('damaged', `the block at offset ${offset} ${reason}`);
}

/** Parses the header of the block at `offset` of a file whose blocks end at `limit`. */
export function parseBlockHeader(bytes: Buffer, offset: number, limit: number): BlockHeader {
  if (bytes.length < HEADER_BYTES) throw createBlockError(offset, 'is truncated');
  const type = BLOCK_TYPES.get(bytes.toString('latin1', 0, 8));
  const size = HEADER_BYTES + bytes.readInt32BE(8);
  const plainSize = bytes.readInt32BE(12);
  const checksumType = bytes.readUInt8(24);
  const bytesPerChecksum = bytes.readInt32BE(25);
  const checkedSize = bytes.readInt32BE(29);
  const areSizesValid =
    checksumType === 0
      ? size >= checkedSize
      : bytesPerChecksum > 0 && size === checkedSize + CHECKSUM_BYTES * Math.ceil(checkedSize / bytesPerChecksum);
  if (!type || checksumType >= CHECKSUMS.length || plainSize < 0 || checkedSize < HEADER_BYTES || !areSizesValid)
    throw createBlockError(offset, 'has an invalid header');
  if (offset + size > limit) throw createBlockError(offset, 'is truncated');
  return { type, size, checkedSize, plainSize, checksumType, bytesPerChecksum };
}

/** All blocks must have the same checksum type, or one flipped bit could disable a block's verification. */
export function checkChecksumType(header: BlockHeader, offset: number, fileType: number): void {
  if (header.checksumType !== fileType)
    throw createBlockError(offset, 'has a different checksum type than the other blocks');
}
