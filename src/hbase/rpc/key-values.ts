// The RPC cell block format. Each cell has: total length, key length, value length, key, value, optional tags.
import { type CellBlock, KEY_TAIL_BYTES, toDataView } from '../hfile/cell-block.ts';

const KEY_OFFSET = 12;
/** The maximum timestamp. In a write, the server replaces it with its current time. */
export const LATEST_TIMESTAMP = 2n ** 63n - 1n;

export interface KeyValue {
  row: Buffer;
  family: Buffer;
  qualifier: Buffer;
  timestamp: bigint;
  type: number;
  value: Buffer;
  tags?: Buffer;
}

export function getNextCellOffset(cells: Buffer, offset: number): number {
  return offset + 4 + cells.readInt32BE(offset);
}

export function findLastCellOffset(cells: Buffer): number {
  const view = toDataView(cells);
  const { length } = cells;
  let offset = 0;
  for (let next = 0; next < length; next += 4 + view.getUint32(next)) offset = next;
  return offset;
}

export function readRow(cells: Buffer, offset: number): Buffer {
  return cells.subarray(offset + KEY_OFFSET + 2, offset + KEY_OFFSET + 2 + cells.readUInt16BE(offset + KEY_OFFSET));
}

export function readType(cells: Buffer, offset: number): number {
  return cells.readUInt8(offset + KEY_OFFSET + cells.readInt32BE(offset + 4) - 1);
}

/** The returned buffers are views of `cells`. */
export function readCell(cells: Buffer, offset: number): KeyValue {
  const row = readRow(cells, offset);
  const familyOffset = offset + KEY_OFFSET + 2 + row.length + 1;
  const qualifierOffset = familyOffset + cells.readUInt8(familyOffset - 1);
  const valueOffset = offset + KEY_OFFSET + cells.readInt32BE(offset + 4);
  return {
    row,
    family: cells.subarray(familyOffset, qualifierOffset),
    qualifier: cells.subarray(qualifierOffset, valueOffset - KEY_TAIL_BYTES),
    timestamp: cells.readBigInt64BE(valueOffset - KEY_TAIL_BYTES),
    type: readType(cells, offset),
    value: cells.subarray(valueOffset, valueOffset + cells.readInt32BE(offset + 8)),
  };
}

export function* iterateCells(cells: Buffer): Generator<KeyValue> {
  for (let offset = 0; offset < cells.length; offset = getNextCellOffset(cells, offset)) yield readCell(cells, offset);
}

/** HBase's scan order. */
export function compareKeys(a: KeyValue, b: KeyValue): number {
  const byColumn = a.row.compare(b.row) || a.family.compare(b.family) || a.qualifier.compare(b.qualifier);
  return byColumn || Number(b.timestamp - a.timestamp) || b.type - a.type;
}

export function encodeCell({ row, family, qualifier, timestamp, type, value, tags }: KeyValue): Buffer {
  const keyLength = 2 + row.length + 1 + family.length + qualifier.length + KEY_TAIL_BYTES;
  const bytes = Buffer.allocUnsafe(KEY_OFFSET + keyLength + value.length + (tags ? 2 + tags.length : 0));
  let offset = bytes.writeInt32BE(bytes.length - 4);
  offset = bytes.writeInt32BE(keyLength, offset);
  offset = bytes.writeInt32BE(value.length, offset);
  offset = bytes.writeUInt16BE(row.length, offset);
  offset += row.copy(bytes, offset);
  offset = bytes.writeUInt8(family.length, offset);
  offset += family.copy(bytes, offset);
  offset += qualifier.copy(bytes, offset);
  offset = bytes.writeUInt8(type, bytes.writeBigInt64BE(timestamp, offset));
  offset += value.copy(bytes, offset);
  tags?.copy(bytes, bytes.writeUInt16BE(tags.length, offset));
  return bytes;
}

/** Decodes about `bytes` of cells from `offset` into `block`, and returns the offset of the next cell. */
export function decodeKeyValues(cells: Buffer, offset: number, bytes: number, block: CellBlock): number {
  block.reset(cells);
  const view = block.valueView;
  for (const end = Math.min(cells.length, offset + bytes); offset < end;) {
    const next = offset + 4 + view.getInt32(offset);
    const keyLength = view.getInt32(offset + 4);
    const valueLength = view.getInt32(offset + 8);
    const cell = block.addKey(view, offset + KEY_OFFSET, keyLength);
    block.setValue(cell, offset + KEY_OFFSET + keyLength, valueLength);
    const tagsOffset = offset + KEY_OFFSET + keyLength + valueLength + 2;
    if (tagsOffset < next) {
      block.append(view, tagsOffset, next - tagsOffset);
      block.setTags(cell, next - tagsOffset);
    }
    offset = next;
  }
  return offset;
}
