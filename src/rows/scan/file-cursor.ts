import { CELL_STRIDE, CellBlock, compareRowToKey, toDataView } from '../../hbase/hfile/cell-block.ts';
import { DataBlockReader, type ReadOptions } from '../../hbase/hfile/data-block-reader.ts';
import type { HFile } from '../../hbase/hfile/hfile.ts';
import type { RowRange } from './keys.ts';

/** A file's merge order within its region. */
export interface FilePrecedence {
  /** Index of the file's family in the table's sort order. */
  family: number;
  /** Of two equal cells, that of the higher rank wins. */
  rank: number;
  /** Overrides the sequence ids of a bulk-loaded file. */
  sequenceId?: number;
}

/** Iterates over one file's cells in a row range, a block at a time: from `cell` up to `end` in `block`. */
export class FileCursor {
  readonly hfile: HFile;
  private readonly readOptions: ReadOptions;
  readonly block = new CellBlock();
  cell = 0;
  end = 0;
  readonly family: number;
  readonly rank: number;
  private readonly startRow: Buffer;
  private readonly stopRow: Buffer | undefined;
  private reader: DataBlockReader | undefined;
  private isPastStart = false;
  private isAtStop = false;

  constructor(hfile: HFile, range: RowRange, precedence: FilePrecedence, readOptions: ReadOptions) {
    this.hfile = hfile;
    this.readOptions = readOptions;
    this.family = precedence.family;
    this.rank = precedence.rank;
    this.block.sharedSequenceId = precedence.sequenceId;
    this.startRow = Buffer.from(range.startRow, 'hex');
    this.stopRow = range.stopRow === '' ? undefined : Buffer.from(range.stopRow, 'hex');
  }

  /** Decodes the next block. Returns false at the end. */
  async refill(): Promise<boolean> {
    this.reader ??= await this.seek();
    while (!this.isAtStop && (await this.reader.next(this.block))) {
      this.clipToRange();
      if (this.cell < this.end) return true;
    }
    return false;
  }

  async close(): Promise<void> {
    await this.reader?.close();
  }

  private async seek(): Promise<DataBlockReader> {
    const { hfile, stopRow } = this;
    const first = await hfile.findBlockBefore(this.startRow);
    const last = stopRow && (await hfile.findBlockBefore(stopRow));
    const end = stopRow ? (last?.offset ?? 0) + (last?.size ?? 0) : hfile.dataEnd;
    return new DataBlockReader(hfile, first?.offset ?? 0, end, this.readOptions);
  }

  private clipToRange(): void {
    const { block } = this;
    this.cell = 0;
    this.end = block.end;
    if (this.stopRow) {
      const stop = toDataView(this.stopRow);
      while (this.end > 0 && compareRowToKey(block, this.end - CELL_STRIDE, stop) >= 0) this.end -= CELL_STRIDE;
      this.isAtStop = this.end < block.end;
    }
    if (!this.isPastStart) {
      const start = toDataView(this.startRow);
      while (this.cell < this.end && compareRowToKey(block, this.cell, start) < 0) this.cell += CELL_STRIDE;
      this.isPastStart = this.cell < this.end;
    }
  }
}
