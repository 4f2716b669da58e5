import type { hbase } from '../../generated/hbase.js';
import type { BlockEntry, BlockWriter } from './block-writer.ts';
import { BufferWriter } from './buffer-writer.ts';

const ENTRY_FRAME_BYTES = 16;
/** Guarantees that each index level is smaller than the one below, even with long keys. */
const MIN_BLOCK_ENTRIES = 16;

/** Serializes the entries of a root index or a Bloom filter index. */
export function appendRootEntries(output: BufferWriter, entries: BlockEntry[]): BufferWriter {
  for (const { offset, size, key } of entries) output.writeInt64(offset).writeInt32(size).writeDelimited(key);
  return output;
}

/** Writes the data block index: leaves inline between data blocks, upper levels in `finish`. */
export class IndexWriter {
  private readonly blocks: BlockWriter;
  private readonly blockBytes: number;
  private leaf: BlockEntry[] = [];
  private leafBytes = 0;
  /** `before` is the number of data blocks that precede the leaf. */
  private readonly leaves: (BlockEntry & { before: number })[] = [];
  private dataBlockCount = 0;
  private uncompressedBytes = 0;

  constructor(blocks: BlockWriter, blockBytes: number) {
    this.blocks = blocks;
    this.blockBytes = blockBytes;
  }

  add(entry: BlockEntry): void {
    this.leaf.push(entry);
    this.leafBytes += getEntrySize(entry);
    this.dataBlockCount++;
    if (this.leafBytes >= this.blockBytes) this.writeLeaf();
  }

  /** Writes the root index, which starts the file's load-on-open section. */
  finish(): hbase.FileTrailerProto.$Properties {
    const hasLeaves = this.leaves.length > 0;
    if (hasLeaves && this.leaf.length > 0) this.writeLeaf();
    let entries: BlockEntry[] = hasLeaves ? this.leaves : this.leaf;
    let levels = hasLeaves ? 2 : 1;
    for (let groups = this.groupEntries(entries); groups.length > 1; groups = this.groupEntries(entries), levels++)
      entries = groups.map((group) => this.writeBlock('IDXINTE2', group));

    const root = appendRootEntries(new BufferWriter(), entries);
    // The mid-key, at which HBase splits a region.
    const middle = (this.dataBlockCount - 1) >> 1;
    const leaf = this.leaves.findLast(({ before }) => before <= middle);
    if (leaf)
      root
        .writeInt64(leaf.offset)
        .writeInt32(leaf.size)
        .writeInt32(middle - leaf.before);
    return {
      loadOnOpenDataOffset: this.blocks.write('IDXROOT2', root.written).offset,
      dataIndexCount: entries.length,
      numDataIndexLevels: levels,
      uncompressedDataIndexSize: this.uncompressedBytes + root.length,
    };
  }

  private writeLeaf(): void {
    this.leaves.push({ ...this.writeBlock('IDXLEAF2', this.leaf), before: this.dataBlockCount - this.leaf.length });
    this.leaf = [];
    this.leafBytes = 0;
  }

  private groupEntries(entries: BlockEntry[]): BlockEntry[][] {
    const groups: BlockEntry[][] = [];
    let bytes = 0;
    for (const entry of entries) {
      const last = groups.at(-1);
      if (last && (bytes < this.blockBytes || last.length < MIN_BLOCK_ENTRIES)) last.push(entry);
      else {
        groups.push([entry]);
        bytes = 0;
      }
      bytes += getEntrySize(entry);
    }
    return groups;
  }

  private writeBlock(magic: string, entries: BlockEntry[]): BlockEntry {
    const offsetTable = new BufferWriter().writeInt32(entries.length).writeInt32(0);
    const body = new BufferWriter();
    for (const { offset, size, key } of entries)
      offsetTable.writeInt32(body.writeInt64(offset).writeInt32(size).append(key).length);
    this.uncompressedBytes += offsetTable.append(body.written).length;
    return { ...this.blocks.write(magic, offsetTable.written), key: (entries[0] as BlockEntry).key };
  }
}

function getEntrySize({ key }: BlockEntry): number {
  return ENTRY_FRAME_BYTES + key.length;
}
