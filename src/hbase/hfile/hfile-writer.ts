import { BlockEncoder, type CellPair } from './block-encoder.ts';
import { BlockWriter } from './block-writer.ts';
import { type BloomOptions, BloomWriter } from './bloom-writer.ts';
import { BufferWriter } from './buffer-writer.ts';
import { KEY_TAIL_BYTES } from './cell-block.ts';
import { getCellEnd, getKey, KEY_OFFSET } from './cell-buffer.ts';
import { CellSummary } from './cell-summary.ts';
import type { Compressor } from './compressors.ts';
import type { Encoding } from './encodings.ts';
import { createFileKey } from './encryption.ts';
import { encodeFileInfo } from './file-info.ts';
import { IndexWriter } from './index-writer.ts';
import { encodeTrailer } from './trailer.ts';

/** A column family's HFile settings, except for the codec. */
export interface HFileLayout {
  encoding: Encoding;
  bloom?: BloomOptions;
  /** Target size of a data block before encoding and compression. */
  blockBytes: number;
  isEncrypted?: boolean;
  indexBlockBytes?: number;
  bloomChunkBytes?: number;
}

const DEFAULT_CHUNK_BYTES = 128 * 2 ** 10;

/** Writes a version 3 HFile with CRC32C checksums. The caller drains `output` incrementally. */
export class HFileWriter {
  private readonly layout: HFileLayout;
  private readonly compressor: Compressor;
  private readonly wrappedKey: Uint8Array | undefined;
  private readonly blocks: BlockWriter;
  private readonly encoder: BlockEncoder;
  private readonly index: IndexWriter;
  private readonly bloom: BloomWriter | undefined;
  private readonly summary = new CellSummary();
  /** A copy of the previous cell, for delta encoding. */
  private readonly last = new BufferWriter();
  private firstKeyInBlock = Buffer.alloc(0);
  private lastDataOffset = -1;

  constructor(layout: HFileLayout, compressor: Compressor) {
    this.layout = layout;
    this.compressor = compressor;
    const { encoding, bloom, indexBlockBytes = DEFAULT_CHUNK_BYTES, bloomChunkBytes = DEFAULT_CHUNK_BYTES } = layout;
    const key = layout.isEncrypted ? createFileKey() : undefined;
    this.wrappedKey = key?.wrappedKey;
    this.blocks = new BlockWriter(key ? (payload) => key.encrypt(compressor.compress(payload)) : compressor.compress);
    this.encoder = new BlockEncoder(encoding);
    this.index = new IndexWriter(this.blocks, indexBlockBytes);
    this.bloom = bloom && new BloomWriter(this.blocks, bloom, bloomChunkBytes);
  }

  get output(): BufferWriter {
    return this.blocks.output;
  }

  get size(): number {
    return this.blocks.offset;
  }

  /** A view with the last appended cell at offset 0. */
  get lastCell(): DataView {
    return this.last.view;
  }

  /** Appends unencoded cells of one family, which must continue in key order and have non-negative timestamps. */
  append(view: DataView, cells: number[], from = 0, to = cells.length): void {
    if (from === to) return;
    const { encoder, bloom, summary, last } = this;
    const { blockBytes } = this.layout;
    const pair: CellPair = { view, cell: 0, end: 0, commonPrefixLength: 0, previousView: last.view, previous: 0 };
    for (let i = from; i < to; i++) {
      const cell = cells[i] as number;
      pair.cell = cell;
      pair.end = getCellEnd(view, cell);
      pair.commonPrefixLength = summary.count === 0 ? 0 : getCommonPrefixLength(pair);
      if (encoder.unencodedBytes >= blockBytes) this.endBlock();
      if (encoder.unencodedBytes === 0) this.firstKeyInBlock = Buffer.from(getKey(view, cell));
      encoder.add(pair);
      bloom?.add(pair);
      summary.add(view, cell);
      pair.previousView = view;
      pair.previous = cell;
    }
    last.length = 0;
    last.copy(view, pair.cell, pair.end - pair.cell);
  }

  endBlock(): void {
    if (this.encoder.unencodedBytes === 0) return;
    const block = this.blocks.write(this.layout.encoding === 'NONE' ? 'DATABLK*' : 'DATABLKE', this.encoder.finish());
    this.lastDataOffset = block.offset;
    this.index.add({ ...block, key: this.firstKeyInBlock });
    this.bloom?.writeChunkIfFull();
  }

  /** `fileInfo` adds entries to the file info; an undefined value removes one. */
  finish(fileInfo: Record<string, Uint8Array | undefined> = {}): void {
    const { blocks, summary } = this;
    const isEmpty = summary.count === 0;
    const bloom = isEmpty ? undefined : this.bloom;
    this.endBlock();
    bloom?.writeChunk();
    const index = this.index.finish();
    // The meta block index, which is empty.
    blocks.write('IDXROOT2', Buffer.alloc(0));
    const info = encodeFileInfo({
      DATA_BLOCK_ENCODING: this.layout.encoding,
      'hfile.LASTKEY': isEmpty ? undefined : getKey(this.lastCell, 0),
      ...summary.getFileInfo(),
      ...bloom?.getFileInfo(),
      ...fileInfo,
    });
    const fileInfoOffset = blocks.write('FILEINF2', info).offset;
    bloom?.writeMetadata();
    const trailer = encodeTrailer({
      ...index,
      fileInfoOffset,
      totalUncompressedBytes: blocks.uncompressedBytes,
      entryCount: summary.count,
      firstDataBlockOffset: isEmpty ? -1 : 0,
      lastDataBlockOffset: this.lastDataOffset,
      compressionCodec: this.compressor.id,
      encryptionKey: this.wrappedKey,
    });
    blocks.output.append(trailer);
    blocks.offset += trailer.length;
  }
}

function getCommonPrefixLength({ view, cell, previousView, previous }: CellPair): number {
  const length = view.getInt32(cell);
  const previousLength = previousView.getInt32(previous);
  const limit = length === previousLength ? length : Math.min(length, previousLength) - KEY_TAIL_BYTES;
  const key = cell + KEY_OFFSET;
  const previousKey = previous + KEY_OFFSET;
  let common = 0;
  while (common + 4 <= limit && view.getInt32(key + common, true) === previousView.getInt32(previousKey + common, true))
    common += 4;
  while (common < limit && view.getUint8(key + common) === previousView.getUint8(previousKey + common)) common++;
  return common;
}
