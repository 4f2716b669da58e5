import { CELL_STRIDE, type CellBlock } from '../../hbase/hfile/cell-block.ts';
import type { RowRange } from './keys.ts';

/** A scannable snapshot or live table. */
export interface RowSource {
  /** Yields the cells that HBase would return, in order. Each batch is non-empty and valid until the next. */
  scan(range: RowRange, options: ScanOptions): AsyncIterable<CellBatch>;
}

/** Milliseconds since the epoch; a decimal string above 2^53. */
export type Timestamp = number | string;

export const ALL_VERSIONS = 2 ** 31 - 1;

export interface ScanOptions {
  /** The time at which TTLs are evaluated. It must be constant within a run. */
  asOf: number;
  /** Maximum versions per column. Default: 1. */
  versions?: number;
  /** Include delete markers, and the cells that they or the family's limits hide. */
  raw?: boolean;
  startTime?: Timestamp;
  /** Exclusive. */
  endTime?: Timestamp;
  /** Each `family` or `family:qualifier`, with `\xNN` escapes. All by default. */
  columns?: string[];
  /** Return MOB references instead of their values. */
  mobPointers?: boolean;
  /** The source may omit the values. */
  keysOnly?: boolean;
}

/** A batch of scanned cells, each a handle into a block. A row may continue in the next batch. */
export class CellBatch {
  /** See `BufferReader.retainedInstance`. */
  static readonly retainedInstance = new CellBatch();

  length = 0;
  private readonly blocks: CellBlock[] = [];
  /** `handle << 1`, with the low bit set for the first cell of a row. */
  private entries = new Int32Array(256);

  getBlock(index: number): CellBlock {
    return this.blocks[index] as CellBlock;
  }
  getCell(index: number): number {
    return (this.entries[index] as number) >> 1;
  }
  startsRow(index: number): boolean {
    return ((this.entries[index] as number) & 1) === 1;
  }

  push(block: CellBlock, cell: number, startsRow: boolean): void {
    if (this.length === this.entries.length) this.grow();
    this.blocks[this.length] = block;
    this.entries[this.length++] = (cell << 1) | (startsRow ? 1 : 0);
  }

  /** Appends cells that continue the current row. */
  pushRun(block: CellBlock, from: number, to: number): void {
    while (this.length + (to - from) / CELL_STRIDE > this.entries.length) this.grow();
    const { blocks, entries } = this;
    let { length } = this;
    for (let cell = from; cell < to; cell += CELL_STRIDE) {
      if (length === blocks.length || blocks[length] !== block) blocks[length] = block;
      entries[length++] = cell << 1;
    }
    this.length = length;
  }

  private grow(): void {
    const { entries } = this;
    this.entries = new Int32Array(2 * entries.length);
    this.entries.set(entries);
  }
}
