import type { LimitFunction } from 'p-limit';
import { forEachSettled } from '../../common/for-each.ts';
import { CellType } from '../../hbase/hfile/cell-block.ts';
import { iterateCells, type KeyValue } from '../../hbase/rpc/key-values.ts';
import { CLOCK_SKEW_MS } from '../../rows/compare/expiry.ts';
import { formatKey, type RowRange } from '../../rows/scan/keys.ts';
import { ALL_VERSIONS, type ScanOptions } from '../../rows/scan/source.ts';
import type { Family } from '../../rows/scan/table.ts';
import { truncateKey } from '../row-scan/types.ts';
import type { MissingColumn } from './missing-columns.ts';
import { type ColumnPlan, type PlannedCell, planColumn } from './plan-column.ts';
import { MAX_LISTED_COLUMNS, type UndeleteCounts, type UndeletedColumn, type UndeleteJob } from './types.ts';

/** The live table of an undelete. */
export interface UndeleteTarget {
  scan(range: RowRange, options: ScanOptions): AsyncIterable<Buffer>;
  putIfAbsent(versions: KeyValue[]): Promise<void>;
}

export interface RestorerContext extends Pick<UndeleteJob, 'apply' | 'carryLabels'> {
  target: UndeleteTarget;
  getFamilies(name: string): { backupFamily: Family; liveFamily: Family };
  /** Bounds the rows that are written at once. */
  limitWrites: LimitFunction;
  /** Updated in place. */
  counts: UndeleteCounts;
}

/** By `getColumnKey`. */
type CellsByColumn = Map<string, Version[]>;
type Version = Pick<KeyValue, 'timestamp' | 'type' | 'value'>;

const NO_QUALIFIER = Buffer.alloc(0);
const FAMILY_MARKERS: number[] = [CellType.DeleteFamily, CellType.DeleteFamilyVersion];

/** Plans, writes and reads back the missing columns of one row range, which it receives in order. */
export class ColumnRestorer {
  readonly firstColumns: UndeletedColumn[] = [];
  readonly #context: RestorerContext;
  #lastCountedRowIndex = -1;

  constructor(context: RestorerContext) {
    this.#context = context;
  }

  /** `columns` are near each other, since each step scans all rows from the first to the last. */
  async restore(columns: MissingColumn[]): Promise<void> {
    const { apply, carryLabels, counts } = this.#context;
    const plans = await this.#planColumns(columns);
    const writable = columns.filter((column) => {
      const { cells, expiredCount, omittedCount, hasAccessTags } = plans.get(column) as ColumnPlan;
      const isRefused = hasAccessTags && !carryLabels;
      counts.cellsExpired += expiredCount;
      if (isRefused) counts.columnsRefused++;
      else if (cells.length > 0) counts.olderVersionsOmitted += omittedCount;
      else if (omittedCount > 0) counts.columnsNotVisible++;
      return !isRefused && cells.length > 0;
    });
    const getCells = (column: MissingColumn): PlannedCell[] => (plans.get(column) as ColumnPlan).cells;
    if (apply) await this.#write(writable, getCells);
    for (const column of apply ? await this.#readBack(writable, getCells) : writable)
      this.#countRestored(column.rowIndex, getCells(column));
  }

  async #planColumns(columns: MissingColumn[]): Promise<Map<MissingColumn, ColumnPlan>> {
    const raw = await this.#readColumns(columns, { raw: true, keysOnly: true, mobPointers: true });
    const now = Date.now();
    const plan = ({ versions }: MissingColumn): ColumnPlan => {
      const newest = versions[0] as KeyValue;
      // Family markers have the empty qualifier, which is a valid column too.
      const familyMarkers = raw.get(getColumnKey({ ...newest, qualifier: NO_QUALIFIER })) ?? [];
      const rawCells = [
        ...familyMarkers.filter(({ type }) => FAMILY_MARKERS.includes(type)),
        ...(raw.get(getColumnKey(newest)) ?? []),
      ];
      return planColumn(versions, { ...this.#context.getFamilies(newest.family.toString()), rawCells, now });
    };
    return new Map(columns.map((column) => [column, plan(column)]));
  }

  /** A row's columns are written in sequence, since each write locks the row. */
  async #write(columns: MissingColumn[], getCells: (column: MissingColumn) => PlannedCell[]): Promise<void> {
    const { target, limitWrites } = this.#context;
    const rows = Map.groupBy(columns, ({ rowIndex }) => rowIndex).values();
    await forEachSettled(rows, limitWrites.concurrency, (row) =>
      limitWrites(async () => {
        for (const column of row) await target.putIfAbsent(getCells(column));
      }),
    );
  }

  /** Returns the columns that show all their planned cells, and counts the others. */
  async #readBack(
    columns: MissingColumn[],
    getCells: (column: MissingColumn) => PlannedCell[],
  ): Promise<MissingColumn[]> {
    const { counts } = this.#context;
    const visible = await this.#readColumns(columns, {});
    const isSameCell = (a: Version, b: Version): boolean => a.timestamp === b.timestamp && a.value.equals(b.value);
    const includesAll = (cells: Version[], expected: Version[]): boolean =>
      expected.every((cell) => cells.some((other) => isSameCell(cell, other)));
    const groups = Object.groupBy(columns, (column) => {
      const planned = getCells(column);
      const shown = visible.get(getColumnKey(planned[0] as KeyValue)) ?? [];
      if (includesAll(shown, planned)) return 'restored';
      return includesAll(planned, shown) ? 'incomplete' : 'overwritten';
    });
    const { restored = [], overwritten = [], incomplete = [] } = groups;
    counts.columnsChangedConcurrently += overwritten.length;
    // If the plan is different now, a new marker or a TTL has hidden the cell.
    for (const [column, { cells, expiredCount }] of await this.#planColumns(incomplete)) {
      if (includesAll(cells, getCells(column))) counts.columnsNotVisible++;
      else if (cells.length === 0 && expiredCount > 0) counts.cellsExpired += getCells(column).length;
      else counts.columnsChangedConcurrently++;
    }
    return restored;
  }

  /** Reads all versions of `columns`, and of the empty qualifier in their families. */
  async #readColumns(columns: MissingColumn[], options: Partial<ScanOptions>): Promise<CellsByColumn> {
    const newest = columns.map(({ versions }) => versions[0] as KeyValue);
    const cellsByColumn: CellsByColumn = new Map();
    if (newest.length === 0) return cellsByColumn;
    for (const cell of newest)
      for (const qualifier of [cell.qualifier, NO_QUALIFIER])
        cellsByColumn.set(getColumnKey({ ...cell, qualifier }), []);
    const getRow = (index: number): string => (newest.at(index) as KeyValue).row.toString('hex');
    const range = { startRow: getRow(0), stopRow: `${getRow(-1)}00` };
    const families = [...new Set(newest.map(({ family }) => formatKey(family)))];
    const scanOptions = { ...options, asOf: 0, versions: ALL_VERSIONS, columns: families };
    for await (const chunk of this.#context.target.scan(range, scanOptions)) {
      // The copy lets the chunk be freed, which also holds the columns that were not missing.
      for (const cell of iterateCells(chunk))
        cellsByColumn
          .get(getColumnKey(cell))
          ?.push({ timestamp: cell.timestamp, type: cell.type, value: Buffer.from(cell.value) });
    }
    return cellsByColumn;
  }

  #countRestored(rowIndex: number, cells: PlannedCell[]): void {
    const { counts } = this.#context;
    const now = Date.now();
    const moved = cells.filter(({ timestamp, originalTimestamp }) => timestamp !== originalTimestamp);
    if (rowIndex !== this.#lastCountedRowIndex) counts.rows++;
    this.#lastCountedRowIndex = rowIndex;
    counts.cells += cells.length;
    counts.cellsWithNewTimestamp += moved.length;
    counts.cellsWithFutureTimestamp += moved.filter(
      ({ timestamp, originalTimestamp }) => originalTimestamp <= now && timestamp > now + CLOCK_SKEW_MS,
    ).length;
    if (this.firstColumns.length < MAX_LISTED_COLUMNS) this.firstColumns.push(describeColumn(cells[0] as PlannedCell));
  }
}

function getColumnKey({ row, family, qualifier }: Pick<KeyValue, 'row' | 'family' | 'qualifier'>): string {
  return `${row.length} ${row.toString('latin1')}${family.toString('latin1')}:${qualifier.toString('latin1')}`;
}

function describeColumn({ row, family, qualifier, timestamp, originalTimestamp }: PlannedCell): UndeletedColumn {
  return {
    row: truncateKey(formatKey(row)),
    family: formatKey(family),
    qualifier: truncateKey(formatKey(qualifier)),
    timestamp: String(originalTimestamp),
    newTimestamp: timestamp === originalTimestamp ? undefined : String(timestamp),
  };
}
