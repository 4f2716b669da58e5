import { createMD5 } from 'hash-wasm';
import { CRC_CHUNK_BYTES as CHUNK_BYTES, shiftCrc, shiftCrcOverChunk } from '../../common/chunk-crcs.ts';
import { crc32c } from '../../common/crc.ts';
import type { NativeChecksum } from '../store.ts';

const MD5_BYTES = 16;

/** Unlike Node's, this MD5 can export its state, which a resumed upload needs. One instance serves all files. */
const md5 = await createMD5();
const MD5_START = md5.init().save();

/** `value` is the `bytes` of a GETFILECHECKSUM response. It includes the CRCs per block, or 0 for a single-block file. */
export function parseNativeChecksum(value: string): NativeChecksum {
  const blockSize = Number.parseInt(value.slice(8, 24), 16) * CHUNK_BYTES || Number.MAX_SAFE_INTEGER;
  return {
    value,
    createCalculator(state) {
      const checksum = state ? FileChecksum.load(JSON.parse(state)) : new FileChecksum(blockSize);
      return {
        update: (chunk) => checksum.update(chunk),
        save: () => JSON.stringify(checksum.save()),
        matches: () => checksum.matches(value),
      };
    },
  };
}

/** HDFS hashes the entire buffer that holds the blocks' digests, which starts at 32 bytes and doubles. */
export function getDigestPadding(blockCount: number): Uint8Array {
  const digestBytes = blockCount * MD5_BYTES;
  return new Uint8Array(2 ** Math.ceil(Math.log2(Math.max(32, digestBytes))) - digestBytes);
}

export interface ChecksumState {
  blockSize: number;
  length: number;
  crc32c: number;
  crcBeforePiece: number;
  block: string;
  file: string;
}

/**
 * HDFS's file checksum: the MD5 of each block's MD5 of the CRC32C of each 512 bytes.
 * The bytes are read once: the CRC of each chunk is derived from the running CRC32C of the file.
 */
export class FileChecksum {
  readonly blockSize: number;
  length = 0;
  crc32c = 0;
  private crcBeforePiece = 0;
  private block = MD5_START;
  private file = MD5_START;

  constructor(blockSize: number) {
    this.blockSize = blockSize;
  }

  /** Throws if the state is not one that this build of the MD5 library saved. */
  static load(state: ChecksumState): FileChecksum {
    const [block, file] = [state.block, state.file].map((text) => md5.load(Buffer.from(text, 'base64')).save());
    return Object.assign(new FileChecksum(state.blockSize), state, { block, file });
  }

  save(): ChecksumState {
    const [block, file] = [this.block, this.file].map((state) => Buffer.from(state).toString('base64')) as [
      string,
      string,
    ];
    const { blockSize, length, crc32c, crcBeforePiece } = this;
    return { blockSize, length, crc32c, crcBeforePiece, block, file };
  }

  update(bytes: Uint8Array): void {
    for (let offset = 0; offset < bytes.length;) {
      const blockBytes = bytes.subarray(offset, offset + this.blockSize - (this.length % this.blockSize));
      md5.load(this.block).update(this.computeChunkCrcs(blockBytes));
      offset += blockBytes.length;
      if (this.length % this.blockSize > 0) this.block = md5.save();
      else [this.file, this.block] = [this.addBlockDigest(), MD5_START];
    }
  }

  /** Whether the `bytes` of a GETFILECHECKSUM response match this content. */
  matches(reported: string): boolean {
    let file = this.file;
    if (this.length % this.blockSize > 0) {
      const last = Buffer.alloc(4);
      const rest = this.length % CHUNK_BYTES;
      last.writeInt32BE(this.crc32c ^ shiftCrc(this.crcBeforePiece, rest));
      md5.load(this.block).update(last.subarray(0, rest > 0 ? 4 : 0));
      file = this.addBlockDigest();
    }
    const padding = getDigestPadding(Math.ceil(this.length / this.blockSize));
    return reported.slice(24, 56) === md5.load(file).update(padding).digest('hex');
  }

  /** The file's state after the block that `md5` holds. */
  private addBlockDigest(): Uint8Array {
    const digest = md5.digest('binary');
    return md5.load(this.file).update(digest).save();
  }

  private computeChunkCrcs({ buffer, byteOffset, length }: Uint8Array): Uint8Array {
    const chunkOffset = this.length % CHUNK_BYTES;
    const crcs = Buffer.allocUnsafe(Math.floor((chunkOffset + length) / CHUNK_BYTES) * 4);
    let offset = 0;
    for (let slot = 0, end = CHUNK_BYTES - chunkOffset; end <= length; slot += 4, offset = end, end += CHUNK_BYTES) {
      this.crc32c = crc32c(new Uint8Array(buffer, byteOffset + offset, end - offset), this.crc32c);
      crcs.writeInt32BE(this.crc32c ^ shiftCrcOverChunk(this.crcBeforePiece), slot);
      this.crcBeforePiece = this.crc32c;
    }
    if (offset < length)
      this.crc32c = crc32c(new Uint8Array(buffer, byteOffset + offset, length - offset), this.crc32c);
    this.length += length;
    return crcs;
  }
}
