import {
  type CellTypeName,
  copyBytes,
  LONG_VALUE_BYTES,
  TYPE_NAMES,
  toDataView,
} from '../../hbase/hfile/cell-block.ts';
import type { RowRange } from './keys.ts';
import type { CellBatch, RowSource, ScanOptions } from './source.ts';

/** Safe to retain. Adjacent cells may share `row` and `family`, so copy those before modifying them. */
export interface Cell {
  row: Buffer;
  family: Buffer;
  qualifier: Buffer;
  timestamp: bigint;
  type: CellTypeName;
  value: Buffer;
}

export interface Row {
  key: Buffer;
  cells: Cell[];
}

export async function* scanCells(source: RowSource, range: RowRange, options: ScanOptions): AsyncGenerator<Cell> {
  const copier = new CellCopier();
  for await (const cells of source.scan(range, options))
    for (let i = 0; i < cells.length; i++) yield copier.copy(cells, i);
}

/** Buffers one entire row at a time. Use `scanCells` for very wide rows. */
export async function* scanRows(source: RowSource, range: RowRange, options: ScanOptions): AsyncGenerator<Row> {
  const copier = new CellCopier();
  let row: Row | undefined;
  for await (const cells of source.scan(range, options)) {
    for (let i = 0; i < cells.length; i++) {
      const cell = copier.copy(cells, i);
      if (cells.startsRow(i)) {
        if (row) yield row;
        row = { key: cell.row, cells: [] };
      }
      row?.cells.push(cell);
    }
  }
  if (row) yield row;
}

/** Copies cells out of their blocks. Cells with the same row and family share those buffers. */
class CellCopier {
  private slab = Buffer.alloc(0);
  private view = toDataView(this.slab);
  private used = 0;
  private row: Buffer = this.slab;
  private family: Buffer = this.slab;
  private timestamp = 0n;

  copy(cells: CellBatch, index: number): Cell {
    const block = cells.getBlock(index);
    const cell = cells.getCell(index);
    const previous = index > 0 && cells.getBlock(index - 1) === block ? cells.getCell(index - 1) : -1;
    if (previous < 0 || block.getRowOffset(previous) !== block.getRowOffset(cell)) {
      this.row = this.copyToSlab(block.keyView, block.getRowOffset(cell), block.getRowLength(cell));
      this.family = this.copyToSlab(block.keyView, block.getFamilyOffset(cell), block.getFamilyLength(cell));
    }
    if (
      previous < 0 ||
      block.getTimeLow(previous) !== block.getTimeLow(cell) ||
      block.getTimeHigh(previous) !== block.getTimeHigh(cell)
    )
      this.timestamp = block.getTimestamp(cell);
    const valueLength = block.getValueLength(cell);
    return {
      row: this.row,
      family: this.family,
      qualifier: this.copyToSlab(block.keyView, block.getQualifierOffset(cell), block.getQualifierLength(cell)),
      timestamp: this.timestamp,
      type: TYPE_NAMES.get(block.getType(cell)) as CellTypeName,
      value:
        valueLength < LONG_VALUE_BYTES
          ? this.copyToSlab(block.valueView, block.getValueOffset(cell), valueLength)
          : Buffer.from(block.getValue(cell)),
    };
  }

  /** Like `Buffer.from`, but allocates no view of the source. */
  private copyToSlab(src: DataView, offset: number, length: number): Buffer {
    if (this.used + length > this.slab.length) {
      this.slab = Buffer.alloc(Math.max(length, Buffer.poolSize));
      this.view = toDataView(this.slab);
      this.used = 0;
    }
    copyBytes(src, offset, length, this.view, this.used);
    this.used += length;
    return this.slab.subarray(this.used - length, this.used);
  }
}
