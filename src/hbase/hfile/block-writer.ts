import { crc32c } from '../../common/crc.ts';
import { CHECKSUM_BYTES, CHECKSUMS, HEADER_BYTES } from './block-header.ts';
import { BufferWriter } from './buffer-writer.ts';
import type { Compress } from './compressors.ts';

/** A block's location and first key. */
export interface BlockEntry {
  offset: number;
  size: number;
  key: Buffer;
}

const BYTES_PER_CHECKSUM = 16384;
const CRC32C = CHECKSUMS.indexOf(crc32c);

/** Writes blocks: header, compressed payload and checksums. */
export class BlockWriter {
  private readonly compress: Compress;
  readonly output = new BufferWriter();
  /** File offset of the next block. */
  offset = 0;
  /** Total of headers and uncompressed payloads. */
  uncompressedBytes = 0;
  /** Previous block offset by block type, which reverse scans follow. */
  private readonly previousOffsets = new Map<string, number>();

  constructor(compress: Compress) {
    this.compress = compress;
  }

  write(magic: string, payload: Buffer): Omit<BlockEntry, 'key'> {
    const { output, offset } = this;
    const stored = this.compress(payload);
    const checkedSize = HEADER_BYTES + stored.length;
    const size = checkedSize + CHECKSUM_BYTES * Math.ceil(checkedSize / BYTES_PER_CHECKSUM);
    const start = output.length;
    output.reserve(size);
    output
      .append(Buffer.from(magic))
      .writeInt32(size - HEADER_BYTES)
      .writeInt32(payload.length)
      .writeInt64(this.previousOffsets.get(magic) ?? -1);
    output.writeByte(CRC32C).writeInt32(BYTES_PER_CHECKSUM).writeInt32(checkedSize).append(stored);
    const checked = output.bytes.subarray(start, output.length);
    for (let position = 0; position < checkedSize; position += BYTES_PER_CHECKSUM)
      output.writeInt32(crc32c(checked.subarray(position, position + BYTES_PER_CHECKSUM)));
    this.previousOffsets.set(magic, offset);
    this.offset += size;
    this.uncompressedBytes += HEADER_BYTES + payload.length;
    return { offset, size };
  }
}
