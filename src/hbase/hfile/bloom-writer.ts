import type { CellPair } from './block-encoder.ts';
import type { BlockEntry, BlockWriter } from './block-writer.ts';
import { BufferWriter } from './buffer-writer.ts';
import { KEY_TAIL_BYTES } from './cell-block.ts';
import { KEY_OFFSET, ROW_OFFSET } from './cell-buffer.ts';
import { appendRootEntries } from './index-writer.ts';
import { COMPARATOR } from './trailer.ts';

export type BloomOptions = { type: 'ROW' | 'ROWCOL' } | { type: 'ROWPREFIX_FIXED_LENGTH'; prefixLength: number };

const FORMAT_VERSION = 3;
const MURMUR_HASH = 1;
/** With `BITS_PER_KEY`, gives HBase's default false positive rate of 1%. */
const HASH_COUNT = 7;
const BITS_PER_KEY = 9.6;
/** The latest timestamp and the highest type, which sort first in a column. */
const FIRST_IN_COLUMN = Buffer.from('7fffffffffffffffff', 'hex');

/** Writes a compound Bloom filter, whose chunks are interleaved with the data blocks. */
export class BloomWriter {
  private readonly blocks: BlockWriter;
  private readonly bloom: BloomOptions;
  private readonly chunkBytes: number;
  private readonly key = new BufferWriter();
  private firstKey = Buffer.alloc(0);
  /** Two per key, buffered because the key count determines the chunk size. */
  private hashes: number[] = [];
  private readonly chunks: BlockEntry[] = [];
  private readonly isRowCol: boolean;
  private readonly maxRowLength: number;
  private keyCount = 0;
  private totalBytes = 0;

  constructor(blocks: BlockWriter, bloom: BloomOptions, chunkBytes: number) {
    this.blocks = blocks;
    this.bloom = bloom;
    this.chunkBytes = chunkBytes;
    this.isRowCol = bloom.type === 'ROWCOL';
    this.maxRowLength = 'prefixLength' in bloom ? bloom.prefixLength : 0xffff;
  }

  add({ view, cell, commonPrefixLength: common, previousView, previous }: CellPair): void {
    const { key } = this;
    const rowLength = view.getUint16(cell + KEY_OFFSET);
    if (this.isRowCol) {
      const keyLength = view.getInt32(cell);
      if (common >= keyLength - KEY_TAIL_BYTES && keyLength === previousView.getInt32(previous)) return;
      const qualifier = cell + ROW_OFFSET + rowLength + 1 + view.getUint8(cell + ROW_OFFSET + rowLength);
      key.length = 0;
      key.copy(view, cell + KEY_OFFSET, 2 + rowLength).writeByte(0);
      key.copy(view, qualifier, cell + KEY_OFFSET + keyLength - KEY_TAIL_BYTES - qualifier).append(FIRST_IN_COLUMN);
    } else {
      const length = Math.min(rowLength, this.maxRowLength);
      if (common >= 2 + length) return;
      key.length = 0;
      key.copy(view, cell + ROW_OFFSET, length);
    }
    if (this.hashes.length === 0) this.firstKey = Buffer.from(key.written);
    const first = hashMurmur2(key.view, key.length, 0);
    this.hashes.push(first, hashMurmur2(key.view, key.length, first));
  }

  /** Must be called between data blocks. */
  writeChunkIfFull(): void {
    if (this.pendingBytes >= this.chunkBytes) this.writeChunk();
  }

  writeChunk(): void {
    const { hashes } = this;
    if (hashes.length === 0) return;
    const bits = Buffer.alloc(this.pendingBytes);
    const bitCount = 8 * bits.length;
    for (let i = 0; i < hashes.length; i += 2) {
      for (let n = 0, hash = hashes[i] as number; n < HASH_COUNT; n++, hash = (hash + (hashes[i + 1] as number)) | 0) {
        const bit = Math.abs(hash % bitCount);
        bits[bit >> 3] = (bits[bit >> 3] as number) | (1 << (bit & 7));
      }
    }
    this.chunks.push({ ...this.blocks.write('BLMFBLK2', bits), key: this.firstKey });
    this.keyCount += hashes.length / 2;
    this.totalBytes += bits.length;
    this.hashes = [];
  }

  getFileInfo(): Record<string, Uint8Array | string | undefined> {
    const { bloom } = this;
    return {
      BLOOM_FILTER_TYPE: bloom.type,
      BLOOM_FILTER_PARAM:
        'prefixLength' in bloom ? new BufferWriter().writeInt32(bloom.prefixLength).written : undefined,
      LAST_BLOOM_KEY: this.key.written,
    };
  }

  writeMetadata(): void {
    const output = new BufferWriter().writeInt32(FORMAT_VERSION).writeInt64(this.totalBytes);
    output.writeInt32(HASH_COUNT).writeInt32(MURMUR_HASH);
    output.writeInt64(this.keyCount).writeInt64(this.keyCount).writeInt32(this.chunks.length);
    output.writeDelimited(Buffer.from(this.isRowCol ? COMPARATOR : ''));
    this.blocks.write('BLMFMET2', appendRootEntries(output, this.chunks).written);
  }

  private get pendingBytes(): number {
    return Math.ceil((this.hashes.length * BITS_PER_KEY) / 16);
  }
}

/** HBase's variant of MurmurHash 2, which sign-extends the trailing bytes. */
function hashMurmur2(view: DataView, length: number, seed: number): number {
  const mix = (value: number): number => Math.imul(value, 0x5bd1e995);
  let hash = seed ^ length;
  let offset = 0;
  for (; offset + 4 <= length; offset += 4) {
    const word = mix(view.getInt32(offset, true));
    hash = mix(hash) ^ mix(word ^ (word >>> 24));
  }
  for (let i = offset; i < length; i++) hash ^= view.getInt8(i) << (8 * (i - offset));
  if (offset < length) hash = mix(hash);
  hash = mix(hash ^ (hash >>> 13));
  return hash ^ (hash >>> 15);
}
