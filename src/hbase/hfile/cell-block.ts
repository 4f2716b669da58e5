/** HBase's type codes. Within a timestamp, higher codes sort first. */
export const CellType = { Put: 4, Delete: 8, DeleteFamilyVersion: 10, DeleteColumn: 12, DeleteFamily: 14 } as const;
export type CellTypeName = keyof typeof CellType;
export const TYPE_NAMES = new Map(
  Object.entries(CellType).map(([name, code]) => [code as number, name as CellTypeName]),
);

/** Difference between the handles of adjacent cells. */
export const CELL_STRIDE = 16;
/** Every key ends with an 8-byte timestamp and a type byte. */
export const KEY_TAIL_BYTES = 9;

/** Spare bytes at the end of `keys`, so that word-sized reads stay in bounds. */
export const PADDING_BYTES = 8;
/** From this length, a native copy or comparison outweighs the cost of allocating a view. */
export const LONG_VALUE_BYTES = 256;

const MAX_KEY_BYTES = 2 ** 24;
const EMPTY: Buffer = Buffer.alloc(0);

export function toDataView(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** Faster than a native copy for short ranges, because it allocates no view. The ranges must not overlap. */
export function copyBytes(src: DataView, offset: number, length: number, dst: DataView, dstOffset: number): void {
  if (length < 4) {
    for (let i = 0; i < length; i++) dst.setUint8(dstOffset + i, src.getUint8(offset + i));
  } else if (length < 8) {
    dst.setInt32(dstOffset, src.getInt32(offset, true), true);
    dst.setInt32(dstOffset + length - 4, src.getInt32(offset + length - 4, true), true);
  } else {
    const last = length - 8;
    for (let i = 0; i < last; i += 8) dst.setBigInt64(dstOffset + i, src.getBigInt64(offset + i, true), true);
    dst.setBigInt64(dstOffset + last, src.getBigInt64(offset + last, true), true);
  }
}

/**
 * An inlinable `copyBytes` that may copy up to 7 extra bytes, so both buffers need padding. Returns the end offset in the
 * target. Optimized code allocates no BigInt for it.
 */
export function copyWords(src: DataView, offset: number, length: number, dst: DataView, dstOffset: number): number {
  for (let i = 0; i < length; i += 8) dst.setBigInt64(dstOffset + i, src.getBigInt64(offset + i, true), true);
  return dstOffset + length;
}

export function compareBytes(a: DataView, aPos: number, aLen: number, b: DataView, bPos: number, bLen: number): number {
  const length = Math.min(aLen, bLen);
  let i = 0;
  for (; i + 4 <= length; i += 4) {
    const left = a.getInt32(aPos + i);
    const right = b.getInt32(bPos + i);
    if (left !== right) return left >>> 0 < right >>> 0 ? -1 : 1;
  }
  for (; i < length; i++) {
    const order = a.getUint8(aPos + i) - b.getUint8(bPos + i);
    if (order !== 0) return order;
  }
  return aLen - bLen;
}

/** Starts at the end, where adjacent keys usually differ. */
function equalBytes(a: DataView, aPos: number, b: DataView, bPos: number, length: number): boolean {
  let i = length - 4;
  for (; i >= 0; i -= 4) if (a.getInt32(aPos + i, true) !== b.getInt32(bPos + i, true)) return false;
  for (i += 3; i >= 0; i--) if (a.getUint8(aPos + i) !== b.getUint8(bPos + i)) return false;
  return true;
}

/**
 * Decoded cells without per-cell objects. A cell is a handle: a multiple of `CELL_STRIDE` below `end`. Rows, families,
 * qualifiers and tags are copied to `keys`; values remain in `values`. The family directly follows the row, and adjacent
 * cells with the same row and family share those bytes.
 */
export class CellBlock {
  end = 0;
  keys: Buffer = Buffer.alloc(1024);
  keyView = toDataView(this.keys);
  values = EMPTY;
  valueView = toDataView(EMPTY);
  /** Overrides the sequence id of every cell. */
  sharedSequenceId: number | undefined;
  private keysLength = 0;
  private fields = new Int32Array(32 * CELL_STRIDE);
  /** A float64 view of `fields`, for sequence ids. */
  private wideFields = new Float64Array(this.fields.buffer);

  getRowOffset(cell: number): number {
    return this.fields[cell] as number;
  }
  getRowLength(cell: number): number {
    return this.fields[cell + 1] as number;
  }
  getFamilyOffset(cell: number): number {
    return this.getRowOffset(cell) + this.getRowLength(cell);
  }
  getFamilyLength(cell: number): number {
    return this.fields[cell + 2] as number;
  }
  getQualifierOffset(cell: number): number {
    return this.fields[cell + 3] as number;
  }
  getQualifierLength(cell: number): number {
    return this.fields[cell + 4] as number;
  }
  /** The 64-bit timestamp is stored as two signed 32-bit words. */
  getTimeHigh(cell: number): number {
    return this.fields[cell + 5] as number;
  }
  getTimeLow(cell: number): number {
    return this.fields[cell + 6] as number;
  }
  getType(cell: number): number {
    return this.fields[cell + 7] as number;
  }
  getValueOffset(cell: number): number {
    return this.fields[cell + 8] as number;
  }
  getValueLength(cell: number): number {
    return this.fields[cell + 9] as number;
  }
  getTagsOffset(cell: number): number {
    return this.fields[cell + 10] as number;
  }
  getTagsLength(cell: number): number {
    return this.fields[cell + 11] as number;
  }
  getSequenceId(cell: number): number {
    return this.sharedSequenceId ?? (this.wideFields[(cell >> 1) + 7] as number);
  }
  /** True only for a put without tags that starts a new column in the previous cell's row and family. */
  isSimplePut(cell: number): boolean {
    return this.fields[cell + 12] === 1;
  }

  // These allocate views, which are valid until the block is refilled.
  getRow(cell: number): Buffer {
    return this.keys.subarray(this.getRowOffset(cell), this.getFamilyOffset(cell));
  }
  getFamily(cell: number): Buffer {
    return this.keys.subarray(this.getFamilyOffset(cell), this.getFamilyOffset(cell) + this.getFamilyLength(cell));
  }
  getQualifier(cell: number): Buffer {
    const start = this.getQualifierOffset(cell);
    return this.keys.subarray(start, start + this.getQualifierLength(cell));
  }
  getValue(cell: number): Buffer {
    return this.values.subarray(this.getValueOffset(cell), this.getValueOffset(cell) + this.getValueLength(cell));
  }
  getTimestamp(cell: number): bigint {
    return (BigInt(this.getTimeHigh(cell)) << 32n) | BigInt(this.getTimeLow(cell) >>> 0);
  }

  /** Returns the data of the cell's first tag of `type`. */
  findTag(cell: number, type: number): Buffer | undefined {
    const end = this.getTagsOffset(cell) + this.getTagsLength(cell);
    for (let offset = this.getTagsOffset(cell); offset + 3 <= end; offset += 2 + this.keyView.getUint16(offset)) {
      if (this.keys[offset + 2] === type)
        return this.keys.subarray(offset + 3, offset + 2 + this.keyView.getUint16(offset));
    }
    return undefined;
  }

  /** Clears the block and sets the buffer that value offsets refer to. */
  reset(values: Buffer): void {
    this.end = 0;
    this.keysLength = 0;
    this.values = values;
    this.valueView = toDataView(values);
  }

  /** Appends to `keys`, which may be reallocated, and returns the start offset. */
  append(src: DataView, offset: number, length: number): number {
    const start = this.keysLength;
    if (length < 0) throw new RangeError('a length is negative');
    if (start + length + PADDING_BYTES > this.keys.length) this.growKeys(start + length + PADDING_BYTES);
    copyBytes(src, offset, length, this.keyView, start);
    this.keysLength = start + length;
    return start;
  }

  /** Appends `length` bytes: a prefix of an earlier key component, then the remainder from `src`. */
  appendWithPrefix(prefixOffset: number, prefixLength: number, src: DataView, offset: number, length: number): number {
    const start = this.keysLength;
    if (prefixLength < 0 || length < prefixLength || length > MAX_KEY_BYTES)
      throw new RangeError('a key has an invalid length');
    if (start + length + PADDING_BYTES > this.keys.length) this.growKeys(start + length + PADDING_BYTES);
    const { keyView } = this;
    // Copies whole words; the next loop overwrites the excess.
    for (let i = 0; i < prefixLength; i += 4)
      keyView.setInt32(start + i, keyView.getInt32(prefixOffset + i, true), true);
    for (let i = prefixLength; i < length; i++) keyView.setUint8(start + i, src.getUint8(offset + i - prefixLength));
    this.keysLength = start + length;
    return start;
  }

  /** Adds a cell whose row, family and qualifier have been appended. `setValue` completes it. */
  add(
    row: number,
    rowLength: number,
    familyLength: number,
    qualifier: number,
    qualifierLength: number,
    timeHigh: number,
    timeLow: number,
    type: number,
    startsColumn: boolean,
  ): number {
    const cell = this.end;
    if (cell === this.fields.length) this.growFields();
    if (type !== CellType.Put) checkType(type);
    const { fields } = this;
    fields[cell] = row;
    fields[cell + 1] = rowLength;
    fields[cell + 2] = familyLength;
    fields[cell + 3] = qualifier;
    fields[cell + 4] = qualifierLength;
    fields[cell + 5] = timeHigh;
    fields[cell + 6] = timeLow;
    fields[cell + 7] = type;
    fields[cell + 11] = 0;
    fields[cell + 12] = startsColumn && type === CellType.Put ? 1 : 0;
    this.end = cell + CELL_STRIDE;
    return cell;
  }

  /** Adds a cell from its serialized HBase key. `setValue` completes it. */
  addKey(key: DataView, offset: number, keyLength: number): number {
    const rowLength = key.getUint16(offset);
    const family = offset + 2 + rowLength + 1;
    const familyLength = key.getUint8(family - 1);
    const tail = offset + keyLength - KEY_TAIL_BYTES;
    const length = tail - family - familyLength;
    const last = this.end - CELL_STRIDE;
    const { fields, keyView: keys } = this;
    let row = last >= 0 ? (fields[last] as number) : 0;
    const isShared =
      last >= 0 &&
      fields[last + 1] === rowLength &&
      fields[last + 2] === familyLength &&
      equalBytes(key, offset + 2, keys, row, rowLength) &&
      equalBytes(key, family, keys, row + rowLength, familyLength);
    const startsColumn =
      isShared &&
      (fields[last + 4] !== length ||
        !equalBytes(key, family + familyLength, keys, fields[last + 3] as number, length));
    if (!isShared) {
      row = this.append(key, offset + 2, rowLength);
      this.append(key, family, familyLength);
    }
    const qualifier = this.append(key, family + familyLength, length);
    const type = key.getUint8(tail + 8);
    const timeHigh = key.getInt32(tail);
    const timeLow = key.getInt32(tail + 4);
    return this.add(row, rowLength, familyLength, qualifier, length, timeHigh, timeLow, type, startsColumn);
  }

  /** Adds a cell with the key of `cell` in `other`. `setValue` completes it. */
  copyKey(other: CellBlock, cell: number): number {
    const rowLength = other.getRowLength(cell);
    const familyLength = other.getFamilyLength(cell);
    const length = other.getQualifierLength(cell);
    const row = this.append(other.keyView, other.getRowOffset(cell), rowLength + familyLength);
    const qualifier = this.append(other.keyView, other.getQualifierOffset(cell), length);
    const timeHigh = other.getTimeHigh(cell);
    const timeLow = other.getTimeLow(cell);
    return this.add(row, rowLength, familyLength, qualifier, length, timeHigh, timeLow, other.getType(cell), false);
  }

  setValue(cell: number, offset: number, length: number): void {
    this.fields[cell + 8] = offset;
    this.fields[cell + 9] = length;
  }

  /** The tags must be the last `length` bytes appended. */
  setTags(cell: number, length: number): void {
    this.fields[cell + 10] = this.keysLength - length;
    this.fields[cell + 11] = length;
    this.fields[cell + 12] = 0;
  }

  setSequenceId(cell: number, id: number): void {
    this.wideFields[(cell >> 1) + 7] = id;
  }

  private growKeys(length: number): void {
    const keys = Buffer.alloc(2 * length);
    keys.set(this.keys);
    this.keys = keys;
    this.keyView = toDataView(keys);
  }

  private growFields(): void {
    const { fields } = this;
    this.fields = new Int32Array(2 * fields.length);
    this.fields.set(fields);
    this.wideFields = new Float64Array(this.fields.buffer);
  }
}

function checkType(type: number): void {
  if (!TYPE_NAMES.has(type)) throw new RangeError(`a cell has the unknown type ${type}`);
}

export function compareRows(a: CellBlock, x: number, b: CellBlock, y: number): number {
  return compareBytes(a.keyView, a.getRowOffset(x), a.getRowLength(x), b.keyView, b.getRowOffset(y), b.getRowLength(y));
}

export function compareRowToKey(block: CellBlock, cell: number, row: DataView): number {
  return compareBytes(block.keyView, block.getRowOffset(cell), block.getRowLength(cell), row, 0, row.byteLength);
}

export function compareFamilies(a: CellBlock, x: number, b: CellBlock, y: number): number {
  const length = a.getFamilyLength(x);
  return compareBytes(a.keyView, a.getFamilyOffset(x), length, b.keyView, b.getFamilyOffset(y), b.getFamilyLength(y));
}

export function compareQualifiers(a: CellBlock, x: number, b: CellBlock, y: number): number {
  const length = a.getQualifierLength(x);
  return compareBytes(
    a.keyView,
    a.getQualifierOffset(x),
    length,
    b.keyView,
    b.getQualifierOffset(y),
    b.getQualifierLength(y),
  );
}

/** The order within a column: newest first, and markers before puts. */
export function compareVersions(a: CellBlock, x: number, b: CellBlock, y: number): number {
  const timeOrder = b.getTimeHigh(y) - a.getTimeHigh(x) || (b.getTimeLow(y) >>> 0) - (a.getTimeLow(x) >>> 0);
  return timeOrder || b.getType(y) - a.getType(x);
}
