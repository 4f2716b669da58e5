import {
  type CellBlock,
  compareBytes,
  compareFamilies,
  compareQualifiers,
  compareRows,
  compareVersions,
  LONG_VALUE_BYTES,
} from '../../hbase/hfile/cell-block.ts';
import { ACCESS_TAGS, hasTag } from '../../hbase/hfile/tags.ts';
import { type BatchSplitter, getCellSize, type HashOptions } from '../hash/batching.ts';
import { formatKey } from '../scan/keys.ts';
import { CellBatch } from '../scan/source.ts';
import { type FamilyTtls, hasExpiredSince } from './expiry.ts';
import { type RepairAction, type RepairOptions, RepairPlanner, type VersionLimits } from './repair.ts';

/** Keys have `\xNN` escapes. A row that is missing from one side is a single difference without a column. */
export interface Difference {
  reason: 'missing-in-target' | 'missing-in-source' | 'different-value' | 'missing-label';
  row: string;
  family?: string;
  qualifier?: string;
  /** Decimal digits. */
  timestamp?: string;
}

export interface DiffOptions extends HashOptions {
  /** Set if a side is a live table, so that cells that expire during the comparison are not reported. */
  familyTtls?: FamilyTtls;
  repair?: RepairOptions;
  versionLimits?: VersionLimits;
}

/** SyncTable's counters of rows and cells, for one batch. */
export class DiffCounters {
  MATCHINGROWS = 0;
  MATCHINGCELLS = 0;
  ROWSWITHDIFFS = 0;
  SOURCEMISSINGROWS = 0;
  SOURCEMISSINGCELLS = 0;
  TARGETMISSINGROWS = 0;
  TARGETMISSINGCELLS = 0;
  DIFFERENTCELLVALUES = 0;
}

/** A cursor over the source's or the target's scan. */
export class ScanCursor {
  private readonly batches: AsyncIterator<CellBatch>;
  isDone = false;
  private cells = new CellBatch();
  private index = 0;
  /** Whether this side has the current row, and whether the cursor is still at its first cell. */
  private hasRow = false;
  private isAtRowStart = false;

  constructor(batches: AsyncIterator<CellBatch>) {
    this.batches = batches;
  }

  get block(): CellBlock {
    return this.cells.getBlock(this.index);
  }
  get cell(): number {
    return this.cells.getCell(this.index);
  }
  get isDrained(): boolean {
    return this.index === this.cells.length && !this.isDone;
  }
  get isInRow(): boolean {
    return this.hasRow && !this.isDone && (this.isAtRowStart || !this.cells.startsRow(this.index));
  }

  startRow(hasRow: boolean): void {
    this.hasRow = hasRow;
    this.isAtRowStart = true;
  }

  advance(): void {
    this.index++;
    this.isAtRowStart = false;
  }

  async refill(): Promise<void> {
    const next = await this.batches.next();
    if (next.done) this.isDone = true;
    else {
      this.cells = next.value;
      this.index = 0;
    }
  }

  async close(): Promise<void> {
    await this.batches.return?.();
  }
}

/** Merge-joins two scans and counts the differences per HashTable batch. */
export class RowDiff {
  private readonly source: ScanCursor;
  private readonly target: ScanCursor;
  private key: string;
  private readonly splitter: BatchSplitter;
  private readonly options: DiffOptions;
  /** The caller drains `batches`, `differences` and `repairs` after each `run`. */
  readonly batches: { key: string; counters: DiffCounters }[] = [];
  readonly differences: { key: string; difference: Difference }[] = [];
  /** The cells to write to the target. */
  readonly repairs: ({ key: string } & RepairAction)[] = [];
  private readonly planner: RepairPlanner | undefined;
  private readonly ignoreTimestamps: boolean;
  private counters = new DiffCounters();
  private batchSize = 0;
  /** A row on only one side is `none` until it has an unexpired cell. */
  private rowState: 'none' | 'equal' | 'different' | 'one-sided' = 'none';

  constructor(source: ScanCursor, target: ScanCursor, key: string, splitter: BatchSplitter, options: DiffOptions) {
    this.source = source;
    this.target = target;
    this.key = key;
    this.splitter = splitter;
    this.options = options;
    this.ignoreTimestamps = options.ignoreTimestamps ?? false;
    this.planner = options.repair && new RepairPlanner(options.repair, options);
  }

  /** Runs until a cursor needs a refill. Returns false when both are exhausted. */
  run(): boolean {
    const { source, target } = this;
    while (!source.isDrained && !target.isDrained) {
      const inSource = source.isInRow;
      const inTarget = target.isInRow;
      if (inSource && inTarget) this.compareCells();
      else if (inSource) this.consumeSourceCell();
      else if (inTarget) this.consumeTargetCell();
      else if (!this.nextRow()) return false;
    }
    return true;
  }

  private nextRow(): boolean {
    const { source, target, splitter } = this;
    if (this.rowState === 'equal') this.counters.MATCHINGROWS++;
    else if (this.rowState !== 'none') this.counters.ROWSWITHDIFFS++;
    if (source.isDone && target.isDone) {
      for (const key of [...splitter.getRemainingKeys(), '']) this.startBatch(key);
      return false;
    }
    let order = source.isDone ? 1 : -1;
    if (!source.isDone && !target.isDone) order = compareRows(source.block, source.cell, target.block, target.cell);
    source.startRow(order <= 0);
    target.startRow(order >= 0);

    // Only a source row can end a batch by size.
    const { block, cell } = order <= 0 ? source : target;
    for (
      let key = splitter.nextKey(block, cell, order <= 0 ? this.batchSize : 0);
      key;
      key = splitter.nextKey(block, cell, 0)
    )
      this.startBatch(key);
    this.rowState = order === 0 ? 'equal' : 'none';
    return true;
  }

  private startBatch(key: string): void {
    this.batches.push({ key: this.key, counters: this.counters });
    this.key = key;
    this.counters = new DiffCounters();
    this.batchSize = 0;
  }

  private compareCells(): void {
    const { block: a, cell: x } = this.source;
    const { block: b, cell: y } = this.target;
    const order =
      compareFamilies(a, x, b, y) ||
      compareQualifiers(a, x, b, y) ||
      (this.ignoreTimestamps ? 0 : compareVersions(a, x, b, y));
    if (order < 0) this.consumeSourceCell();
    else if (order > 0) this.consumeTargetCell();
    else {
      const { planner } = this;
      planner?.addSourceCell(a, x);
      planner?.addTargetCell(b, y);
      const isSameValue = haveSameValue(a, x, b, y);
      const lacksLabel = planner !== undefined && hasTag(a, x, ACCESS_TAGS) && !hasTag(b, y, ACCESS_TAGS);
      if (isSameValue && !lacksLabel) this.counters.MATCHINGCELLS++;
      else {
        this.counters.DIFFERENTCELLVALUES++;
        this.addRepair(planner?.planPut(a, x, true));
        this.addDifference(isSameValue ? 'missing-label' : 'different-value', a, x);
      }
      this.batchSize += getCellSize(a, x);
      this.source.advance();
      this.target.advance();
    }
  }

  private consumeSourceCell(): void {
    const { block, cell } = this.source;
    const { planner } = this;
    planner?.addSourceCell(block, cell);
    if (this.isUnexpired(block, cell) && !planner?.exceedsTargetVersions(block, cell)) {
      this.counters.TARGETMISSINGCELLS++;
      this.addRepair(planner?.planPut(block, cell, this.isTargetInColumn(block, cell)));
      this.addDifference('missing-in-target', block, cell);
    }
    this.batchSize += getCellSize(block, cell);
    this.source.advance();
  }

  private consumeTargetCell(): void {
    const { block, cell } = this.target;
    this.planner?.addTargetCell(block, cell);
    if (this.isUnexpired(block, cell)) {
      this.counters.SOURCEMISSINGCELLS++;
      this.addRepair(this.planner?.planDelete(block, cell));
      this.addDifference('missing-in-source', block, cell);
    }
    this.target.advance();
  }

  private isTargetInColumn(block: CellBlock, cell: number): boolean {
    const { target } = this;
    return (
      target.isInRow &&
      compareFamilies(block, cell, target.block, target.cell) === 0 &&
      compareQualifiers(block, cell, target.block, target.cell) === 0
    );
  }

  private addRepair(action: RepairAction | undefined): void {
    if (action) this.repairs.push({ key: this.key, ...action });
  }

  private isUnexpired(block: CellBlock, cell: number): boolean {
    const { familyTtls, asOf } = this.options;
    return !familyTtls || !hasExpiredSince(block, cell, familyTtls, asOf);
  }

  private addDifference(reason: Difference['reason'], block: CellBlock, cell: number): void {
    const { key } = this;
    const isExtra = reason === 'missing-in-source';
    if (this.rowState === 'none') {
      this.rowState = 'one-sided';
      this.counters[isExtra ? 'SOURCEMISSINGROWS' : 'TARGETMISSINGROWS']++;
      this.differences.push({ key, difference: { reason, row: formatKey(block.getRow(cell)) } });
    }
    if (this.rowState === 'one-sided') return;
    this.rowState = 'different';
    const difference = {
      reason,
      row: formatKey(block.getRow(cell)),
      family: formatKey(block.getFamily(cell)),
      qualifier: formatKey(block.getQualifier(cell)),
      timestamp: block.getTimestamp(cell).toString(),
    };
    this.differences.push({ key, difference });
  }
}

function haveSameValue(a: CellBlock, x: number, b: CellBlock, y: number): boolean {
  const length = a.getValueLength(x);
  if (length >= LONG_VALUE_BYTES) return a.getValue(x).equals(b.getValue(y));
  return (
    compareBytes(a.valueView, a.getValueOffset(x), length, b.valueView, b.getValueOffset(y), b.getValueLength(y)) === 0
  );
}
