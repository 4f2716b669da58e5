// Pre-import check for input cells that the table's delete markers hide, and for live cells that the input displaces.

import { hbase } from '../../generated/hbase.js';
import { CellType } from '../../hbase/hfile/cell-block.ts';
import { iterateCells, type KeyValue } from '../../hbase/rpc/key-values.ts';
import type { LiveTable } from '../../hbase/rpc/live-table.ts';
import { findRegion, splitIntoMutations } from '../../hbase/rpc/mutations.ts';
import { getColumnKey, MarkerSet } from './marker-set.ts';

export interface ConflictCounts {
  /** Puts of the input that only the table's delete markers hide. */
  hidden: number;
  /** Cells of the input that overwrite, hide or delete a live cell. */
  destructive: number;
}

type ChunkThrottle = (chunks: AsyncGenerator<Buffer>) => AsyncIterable<Uint8Array>;

const RAW_SCAN = { attributes: [{ name: '_raw_', value: Uint8Array.of(0xff) }], maxVersions: 2 ** 31 - 1 };
const ROW_FILTER = 'org.apache.hadoop.hbase.filter.MultiRowRangeFilter';

/** True if the table has neither cells nor delete markers. */
export async function isTableEmpty(table: LiveTable): Promise<boolean> {
  for await (const _ of table.scan('', '', { ...RAW_SCAN, maxResultSize: 1 })) return false;
  return true;
}

/** Checks the batches of one input partition against a raw scan of their rows. */
export class ConflictChecker {
  readonly counts: ConflictCounts = { hidden: 0, destructive: 0 };
  readonly #table: LiveTable;
  readonly #unmaskedFamilies: Set<string>;
  readonly #throttle: ChunkThrottle;
  /** By row in hex. Kept across batches, because a row can span them. */
  readonly #inputMarkers = new Map<string, MarkerSet>();

  /** In `unmaskedFamilies` (NEW_VERSION_BEHAVIOR), a marker does not hide puts that are written after it. */
  constructor(table: LiveTable, unmaskedFamilies: string[], throttle: ChunkThrottle) {
    this.#table = table;
    this.#unmaskedFamilies = new Set(unmaskedFamilies);
    this.#throttle = throttle;
  }

  async checkBatch(cells: Buffer): Promise<void> {
    const putsByRow = new Map<string, Buffer[]>();
    for (const mutation of splitIntoMutations(cells)) {
      const row = mutation.row.toString('hex');
      const puts = putsByRow.getOrInsertComputed(row, () => []);
      if (mutation.isPut) puts.push(mutation.cells);
      else {
        const markers = this.#inputMarkers.getOrInsertComputed(row, () => new MarkerSet());
        for (const marker of iterateCells(mutation.cells)) markers.add(marker);
      }
    }
    const regions = await this.#table.listRegions();
    for (const rows of Map.groupBy([...putsByRow.keys()].sort(), (row) => findRegion(regions, row)).values()) {
      let current: RowChecker | undefined;
      for await (const chunk of this.#throttle(this.#scanRows(rows))) {
        for (const cell of iterateCells(Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length))) {
          const row = cell.row.toString('hex');
          if (current?.row !== row) {
            current?.finish(this.#unmaskedFamilies);
            current = new RowChecker(row, putsByRow.get(row) ?? [], this.#inputMarkers.get(row), this.counts);
          }
          current.addTableCell(cell);
        }
      }
      current?.finish(this.#unmaskedFamilies);
    }
  }

  /** `rows` are sorted, and in hex. */
  #scanRows(rows: string[]): AsyncGenerator<Buffer> {
    const ranges = rows.map((hex) => {
      const row = Buffer.from(hex, 'hex');
      return { startRow: row, startRowInclusive: true, stopRow: row, stopRowInclusive: true };
    });
    const filter = { name: ROW_FILTER, value: hbase.MultiRowRangeFilter.encode({ ranges }).finish() };
    return this.#table.scan(rows[0] as string, `${rows.at(-1)}00`, { ...RAW_SCAN, filter });
  }
}

interface InputColumn {
  /** By timestamp. A put that the table already has is removed. */
  newPuts: Map<bigint, KeyValue>;
  puts: KeyValue[];
  oldestLiveTimestamp?: bigint;
}

/** Consumes the table's cells of one row in scan order, where a marker precedes the puts that it hides. */
class RowChecker {
  readonly row: string;
  readonly #columns = new Map<string, InputColumn>();
  readonly #inputMarkers: MarkerSet | undefined;
  readonly #tableMarkers = new MarkerSet();
  readonly #counts: ConflictCounts;

  constructor(row: string, puts: Buffer[], inputMarkers: MarkerSet | undefined, counts: ConflictCounts) {
    this.row = row;
    this.#inputMarkers = inputMarkers;
    this.#counts = counts;
    for (const cells of puts) {
      for (const put of iterateCells(cells)) {
        const column = this.#columns.getOrInsertComputed(getColumnKey(put), () => ({ newPuts: new Map(), puts: [] }));
        column.puts.push(put);
        column.newPuts.set(put.timestamp, put);
      }
    }
  }

  addTableCell(cell: KeyValue): void {
    if (cell.type !== CellType.Put) {
      this.#tableMarkers.add(cell);
      return;
    }
    if (this.#tableMarkers.hides(cell)) return;
    if (this.#inputMarkers?.hides(cell)) this.#counts.destructive++;
    const column = this.#columns.get(getColumnKey(cell));
    if (!column) return;
    // Of several cells with one key, the first in the scan is the live one.
    if (column.oldestLiveTimestamp !== cell.timestamp && column.newPuts.get(cell.timestamp)?.value.equals(cell.value))
      column.newPuts.delete(cell.timestamp);
    column.oldestLiveTimestamp = cell.timestamp;
  }

  finish(unmaskedFamilies: Set<string>): void {
    for (const { puts, newPuts, oldestLiveTimestamp } of this.#columns.values()) {
      for (const put of puts) {
        if (this.#inputMarkers?.hides(put)) continue;
        if (this.#tableMarkers.hides(put) && !unmaskedFamilies.has(put.family.toString())) this.#counts.hidden++;
        else if (
          newPuts.has(put.timestamp) &&
          oldestLiveTimestamp !== undefined &&
          oldestLiveTimestamp <= put.timestamp
        )
          this.#counts.destructive++;
      }
    }
  }
}
