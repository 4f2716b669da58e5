import { findFirstIndex } from '../../common/find-first-index.ts';
import { BufferReader } from './buffer-reader.ts';

export interface IndexEntry {
  offset: number;
  size: number;
  /** Separator key: at most the block's first row and at least the previous block's last. It need not exist. */
  row: Buffer;
}

const MID_KEY_BYTES = 16;

export function parseRootIndex(payload: Buffer, count: number, levels: number): IndexEntry[] {
  const input = new BufferReader(payload);
  const entries: IndexEntry[] = [];
  while (entries.length < count) entries.push(readEntry(input, () => input.readVLong()));
  // `count` and `levels` come from the trailer, which has no checksum.
  if (input.remaining !== (levels > 1 ? MID_KEY_BYTES : 0)) throw new RangeError('it does not match the trailer');
  return entries;
}

/** Parses a leaf or intermediate index block. */
export function parseIndexBlock(payload: Buffer): IndexEntry[] {
  const offsetTable = new BufferReader(payload);
  const count = offsetTable.readInt32();
  const input = new BufferReader(payload);
  const entriesOffset = input.skip(4 * (count + 2)) + 4 * (count + 2);
  offsetTable.readInt32();
  const entries: IndexEntry[] = [];
  while (entries.length < count)
    entries.push(readEntry(input, () => entriesOffset + offsetTable.readInt32() - input.position));
  return entries;
}

function readEntry(input: BufferReader, getKeyLength: () => number): IndexEntry {
  const offset = input.readInt64();
  const size = input.readInt32();
  const key = input.readBytes(getKeyLength());
  return { offset, size, row: key.subarray(2, 2 + key.readUInt16BE()) };
}

/** Returns the last entry whose row is less than `row`. */
export function findEntryBefore(entries: IndexEntry[], row: Buffer): IndexEntry | undefined {
  return entries[
    findFirstIndex(0, entries.length, (index) => (entries[index] as IndexEntry).row.compare(row) >= 0) - 1
  ];
}
