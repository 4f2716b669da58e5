// Cells in the unencoded HFile layout: key and value lengths, key, value, tags, sequence id. A cell is its offset.

import { BufferReader } from './buffer-reader.ts';
import { BufferWriter, putBytes } from './buffer-writer.ts';
import { type CellBlock, CellType, compareBytes, KEY_TAIL_BYTES, toDataView } from './cell-block.ts';

/** Offsets of the key and the row within a cell. */
export const KEY_OFFSET = 8;
export const ROW_OFFSET = KEY_OFFSET + 2;

const NO_BYTES = toDataView(new Uint8Array());

/** Offsets and lengths of one cell's components. A reader reuses one instance for all its cells. */
export class CellSlices {
  /** Holds row, family, qualifier and tags. */
  keys = NO_BYTES;
  values = NO_BYTES;
  row = 0;
  rowLength = 0;
  family = 0;
  familyLength = 0;
  qualifier = 0;
  qualifierLength = 0;
  timeHigh = 0;
  timeLow = 0;
  type: number = CellType.Put;
  value = 0;
  valueLength = 0;
  tags = 0;
  tagsLength = 0;

  setFromBlock(block: CellBlock, cell: number): this {
    this.keys = block.keyView;
    this.values = block.valueView;
    this.row = block.getRowOffset(cell);
    this.rowLength = block.getRowLength(cell);
    this.family = block.getFamilyOffset(cell);
    this.familyLength = block.getFamilyLength(cell);
    this.qualifier = block.getQualifierOffset(cell);
    this.qualifierLength = block.getQualifierLength(cell);
    this.timeHigh = block.getTimeHigh(cell);
    this.timeLow = block.getTimeLow(cell);
    this.type = block.getType(cell);
    this.value = block.getValueOffset(cell);
    this.valueLength = block.getValueLength(cell);
    this.tags = block.getTagsOffset(cell);
    this.tagsLength = block.getTagsLength(cell);
    return this;
  }
}

export class CellBuffer extends BufferWriter {
  /** Cell offsets, in insertion order until `sort`. */
  cells: number[] = [];

  /** `family` replaces the cell's own family. */
  add(slices: CellSlices, family: DataView, sequenceId = 0): void {
    const { keys, rowLength, qualifierLength, valueLength, tagsLength } = slices;
    const familyLength = family.byteLength;
    const keyLength = 3 + rowLength + familyLength + qualifierLength + KEY_TAIL_BYTES;
    this.reserve(KEY_OFFSET + keyLength + valueLength + 2 + tagsLength);
    const { view, length: cell } = this;
    view.setInt32(cell, keyLength);
    view.setInt32(cell + 4, valueLength);
    view.setUint16(cell + KEY_OFFSET, rowLength);
    let offset = putBytes(keys, slices.row, rowLength, view, cell + ROW_OFFSET);
    view.setUint8(offset, familyLength);
    offset = putBytes(family, 0, familyLength, view, offset + 1);
    offset = putBytes(keys, slices.qualifier, qualifierLength, view, offset);
    view.setInt32(offset, slices.timeHigh);
    view.setInt32(offset + 4, slices.timeLow);
    view.setUint8(offset + 8, slices.type);
    offset = putBytes(slices.values, slices.value, valueLength, view, offset + KEY_TAIL_BYTES);
    view.setUint16(offset, tagsLength);
    this.length = tagsLength === 0 ? offset + 2 : putBytes(keys, slices.tags, tagsLength, view, offset + 2);
    this.writeVLong(sequenceId);
    this.cells.push(cell);
  }

  clear(): void {
    this.length = 0;
    this.cells.length = 0;
  }

  /** Sorts the cells of one family. Of duplicate keys, the last added with the highest sequence id is kept. */
  sort(): void {
    const { view } = this;
    const sorted = this.cells.sort(
      (a, b) => compareKeys(view, a, view, b) || this.getSequenceId(a) - this.getSequenceId(b),
    );
    this.cells = sorted.filter(
      (cell, i) => i + 1 === sorted.length || compareKeys(view, cell, view, sorted[i + 1] as number) !== 0,
    );
  }

  private getSequenceId(cell: number): number {
    const tags = getTagsOffset(this.view, cell);
    const offset = tags + 2 + this.view.getUint16(tags);
    const first = this.view.getInt8(offset);
    return first >= 0 ? first : new BufferReader(this.bytes.subarray(offset)).readVLong();
  }
}

/** Returns the offset of the cell's tags length field. */
export function getTagsOffset(view: DataView, cell: number): number {
  return cell + KEY_OFFSET + view.getInt32(cell) + view.getInt32(cell + 4);
}

export function getCellEnd(view: DataView, cell: number): number {
  const tags = getTagsOffset(view, cell);
  const sequenceId = tags + 2 + view.getUint16(tags);
  return sequenceId + Math.max(1, -111 - view.getInt8(sequenceId));
}

/** Returns a view, as `getRow` does. */
export function getKey(view: DataView, cell: number): Buffer {
  return Buffer.from(view.buffer, view.byteOffset + cell + KEY_OFFSET, view.getInt32(cell));
}

export function getRow(view: DataView, cell: number): Buffer {
  return Buffer.from(view.buffer, view.byteOffset + cell + ROW_OFFSET, view.getUint16(cell + KEY_OFFSET));
}

/** HBase's key order for two cells of one family. Reads only their keys. */
export function compareKeys(a: DataView, x: number, b: DataView, y: number): number {
  const rowLength = a.getUint16(x + KEY_OFFSET);
  const byRow = compareBytes(a, x + ROW_OFFSET, rowLength, b, y + ROW_OFFSET, b.getUint16(y + KEY_OFFSET));
  if (byRow !== 0) return byRow;
  const qualifier = ROW_OFFSET + rowLength + 1 + a.getUint8(x + ROW_OFFSET + rowLength);
  const aTail = x + KEY_OFFSET + a.getInt32(x) - KEY_TAIL_BYTES;
  const bTail = y + KEY_OFFSET + b.getInt32(y) - KEY_TAIL_BYTES;
  return (
    compareBytes(a, x + qualifier, aTail - x - qualifier, b, y + qualifier, bTail - y - qualifier) ||
    b.getInt32(bTail) - a.getInt32(aTail) ||
    b.getUint32(bTail + 4) - a.getUint32(aTail + 4) ||
    b.getUint8(bTail + 8) - a.getUint8(aTail + 8)
  );
}
