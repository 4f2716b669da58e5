import type { BufferReader } from './buffer-reader.ts';
import { type CellBlock, toDataView } from './cell-block.ts';

const MAX_ENTRIES = 127;
const NEW_ENTRY = 0xff;
const tagLength = toDataView(new Uint8Array(2));

interface Entry {
  offset: number;
  length: number;
  lastUse: number;
}

/** Decompresses the tags of one block with an LRU dictionary. */
export class TagDictionary {
  private readonly entries: Entry[] = [];
  private useCount = 0;

  /** Appends decompressed tags, `length` bytes in total, to `block`. */
  expand(input: BufferReader, length: number, block: CellBlock): void {
    let remaining = length;
    while (remaining > 0) {
      const first = input.readByte();
      const entry = first === NEW_ENTRY ? this.addEntry(input) : this.entries[(first << 8) | input.readByte()];
      if (!entry) throw new RangeError('a tag is not in the dictionary');
      entry.lastUse = this.useCount++;
      tagLength.setUint16(0, entry.length);
      block.append(tagLength, 0, 2);
      block.append(input.view, entry.offset, entry.length);
      remaining -= 2 + entry.length;
    }
    if (remaining < 0) throw new RangeError('tags are longer than declared');
  }

  private addEntry(input: BufferReader): Entry {
    const { entries } = this;
    if (entries.length < MAX_ENTRIES) entries.push({ offset: 0, length: 0, lastUse: -1 });
    const entry = entries.reduce((oldest, other) => (other.lastUse < oldest.lastUse ? other : oldest));
    entry.length = input.readVarint();
    entry.offset = input.skip(entry.length);
    return entry;
  }
}
