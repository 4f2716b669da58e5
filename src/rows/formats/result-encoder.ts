import { BufferWriter, getVarintLength, putBytes, putVarint } from '../../hbase/hfile/buffer-writer.ts';
import { type CellBlock, copyWords } from '../../hbase/hfile/cell-block.ts';
import type { CellBatch } from '../scan/source.ts';
import { CELL, FAMILY, QUALIFIER, ROW, TAGS, TIMESTAMP, TYPE, VALUE } from './result-format.ts';

/** A wider row continues in another record, as with Export's batches. HBase rejects records over 64 MiB. */
const MAX_RECORD_BYTES = 16 * 2 ** 20;
const MAX_OVERHEAD_BYTES = 64;

/** Encodes cells as uncompressed SequenceFile records. */
export class ResultEncoder {
  private readonly cellsPerRecord: number;
  readonly output = new BufferWriter();
  /** Offset of the open record, or -1. */
  private recordOffset = -1;
  private cellsOffset = 0;
  private cellCount = 0;
  /** Bytes reserved for the open Result's length varint, predicted from the previous record. */
  private lengthBytes = 1;
  /** Cached encodings of the fields that adjacent cells often share. */
  private readonly keyPrefix = new BufferWriter();
  private readonly version = new BufferWriter();

  constructor(cellsPerRecord = Infinity) {
    this.cellsPerRecord = cellsPerRecord;
  }

  /** Stops at a record boundary once the output has `targetBytes`, and returns the index of the next cell. */
  write(cells: CellBatch, first: number, targetBytes: number): number {
    const { output, keyPrefix, version } = this;
    let cachedBlock: CellBlock | undefined;
    let cachedRow = 0;
    let high = 0;
    let low = 0;
    let type = 0;
    for (let i = first; i < cells.length; i++) {
      const block = cells.getBlock(i);
      const cell = cells.getCell(i);
      const isFull = this.cellCount === this.cellsPerRecord || output.length - this.cellsOffset >= MAX_RECORD_BYTES;
      if (cells.startsRow(i) || this.recordOffset < 0 || isFull) {
        this.endRecord();
        if (output.length >= targetBytes) return i;
        this.startRecord(block.keyView, block.getRowOffset(cell), block.getRowLength(cell));
      }
      if (block !== cachedBlock || block.getRowOffset(cell) !== cachedRow) {
        cachedBlock = block;
        cachedRow = block.getRowOffset(cell);
        this.encodeKeyPrefix(block, cell);
      }
      if (block.getTimeLow(cell) !== low || block.getTimeHigh(cell) !== high || block.getType(cell) !== type) {
        high = block.getTimeHigh(cell);
        low = block.getTimeLow(cell);
        type = block.getType(cell);
        this.encodeVersion(high, low, type);
      }
      writeCell(block, cell, keyPrefix, version, output);
      this.cellCount++;
    }
    return cells.length;
  }

  endRecord(): void {
    const { output, recordOffset, cellsOffset } = this;
    if (recordOffset < 0) return;
    const length = output.length - cellsOffset;
    const lengthOffset = cellsOffset - this.lengthBytes;
    this.lengthBytes = getVarintLength(length);
    if (lengthOffset + this.lengthBytes !== cellsOffset)
      output.bytes.copyWithin(lengthOffset + this.lengthBytes, cellsOffset, output.length);
    output.length = putVarint(length, output.view, lengthOffset) + length;
    output.view.setInt32(recordOffset, output.length - recordOffset - 8);
    this.recordOffset = -1;
  }

  private startRecord(keys: DataView, row: number, rowLength: number): void {
    const { output } = this;
    this.recordOffset = output.length;
    output.writeInt32(0).writeInt32(4 + rowLength);
    output.writeInt32(rowLength).copy(keys, row, rowLength);
    output.reserve(this.lengthBytes);
    output.length += this.lengthBytes;
    this.cellsOffset = output.length;
    this.cellCount = 0;
  }

  private encodeKeyPrefix(block: CellBlock, cell: number): void {
    const { keyPrefix } = this;
    const { keyView } = block;
    keyPrefix.length = 0;
    keyPrefix.reserve(block.getRowLength(cell) + block.getFamilyLength(cell) + MAX_OVERHEAD_BYTES);
    const { view } = keyPrefix;
    const offset = putField(ROW, keyView, block.getRowOffset(cell), block.getRowLength(cell), view, 0);
    keyPrefix.length = putField(
      FAMILY,
      keyView,
      block.getFamilyOffset(cell),
      block.getFamilyLength(cell),
      view,
      offset,
    );
  }

  private encodeVersion(timeHigh: number, timeLow: number, type: number): void {
    const { view } = this.version;
    view.setUint8(0, TIMESTAMP);
    let offset = 1;
    let low = timeLow;
    for (let high = timeHigh; high !== 0; high >>>= 7) {
      view.setUint8(offset++, low | 0x80);
      low = (low >>> 7) | (high << 25);
    }
    offset = putVarint(low >>> 0, view, offset);
    view.setUint16(offset, (TYPE << 8) | type);
    this.version.length = offset + 2;
  }
}

function writeCell(
  block: CellBlock,
  cell: number,
  keyPrefix: BufferWriter,
  version: BufferWriter,
  output: BufferWriter,
): void {
  const qualifierLength = block.getQualifierLength(cell);
  const valueLength = block.getValueLength(cell);
  const tagsLength = block.getTagsLength(cell);
  const fields =
    getFieldSize(qualifierLength) + getFieldSize(valueLength) + (tagsLength > 0 ? getFieldSize(tagsLength) : 0);
  const length = keyPrefix.length + version.length + fields;
  output.reserve(length + MAX_OVERHEAD_BYTES);
  const { view } = output;
  let offset = copyWords(keyPrefix.view, 0, keyPrefix.length, view, putHeader(CELL, length, view, output.length));
  offset = putHeader(QUALIFIER, qualifierLength, view, offset);
  offset = copyWords(block.keyView, block.getQualifierOffset(cell), qualifierLength, view, offset);
  offset = copyWords(version.view, 0, version.length, view, offset);
  offset = putHeader(VALUE, valueLength, view, offset);
  offset = putBytes(block.valueView, block.getValueOffset(cell), valueLength, view, offset);
  output.length =
    tagsLength > 0 ? putField(TAGS, block.keyView, block.getTagsOffset(cell), tagsLength, view, offset) : offset;
}

function putHeader(tag: number, length: number, dst: DataView, offset: number): number {
  dst.setUint16(offset, (tag << 8) | length);
  if (length < 0x80) return offset + 2;
  dst.setUint8(offset, tag);
  return putVarint(length, dst, offset + 1);
}

function getFieldSize(length: number): number {
  return 1 + getVarintLength(length) + length;
}

function putField(tag: number, src: DataView, srcPos: number, length: number, dst: DataView, dstPos: number): number {
  return putBytes(src, srcPos, length, dst, putHeader(tag, length, dst, dstPos));
}
