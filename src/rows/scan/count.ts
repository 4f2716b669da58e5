import { CellType } from '../../hbase/hfile/cell-block.ts';
import type { RowRange } from './keys.ts';
import type { CellBatch, RowSource, ScanOptions } from './source.ts';

export interface CountOptions extends ScanOptions {
  /** As in RowCounter, this implies a raw scan, so deleted rows are counted. */
  countDeleteMarkers?: boolean;
}

/** The upper-case keys are RowCounter's, and are 0 unless the scan is raw. */
export type Counts = Record<
  'rows' | 'cells' | 'DELETE' | 'DELETE_COLUMN' | 'DELETE_FAMILY' | 'DELETE_FAMILY_VERSION' | 'ROWS_WITH_DELETE_MARKER',
  number
>;

export async function countRange(source: RowSource, range: RowRange, options: CountOptions): Promise<Counts> {
  const counts = {
    rows: 0,
    cells: 0,
    DELETE: 0,
    DELETE_COLUMN: 0,
    DELETE_FAMILY: 0,
    DELETE_FAMILY_VERSION: 0,
    ROWS_WITH_DELETE_MARKER: 0,
  };
  const raw = options.raw || options.countDeleteMarkers;
  let lastRowWithMarker = 0;

  function add(cells: CellBatch): void {
    counts.cells += cells.length;
    for (let i = 0; i < cells.length; i++) {
      if (cells.startsRow(i)) counts.rows++;
      const type = raw ? cells.getBlock(i).getType(cells.getCell(i)) : CellType.Put;
      if (type === CellType.Put) continue;
      if (type === CellType.Delete) counts.DELETE++;
      else if (type === CellType.DeleteColumn) counts.DELETE_COLUMN++;
      else if (type === CellType.DeleteFamily) counts.DELETE_FAMILY++;
      else counts.DELETE_FAMILY_VERSION++;
      if (lastRowWithMarker !== counts.rows) counts.ROWS_WITH_DELETE_MARKER++;
      lastRowWithMarker = counts.rows;
    }
  }

  for await (const cells of source.scan(range, { mobPointers: true, ...options, raw, keysOnly: true })) add(cells);
  return counts;
}

/** Sums two sets of counters with the same keys. */
export function addCounts<Name extends string>(a: Record<Name, number>, b: Record<Name, number>): Record<Name, number> {
  const sum = { ...a };
  for (const name in b) sum[name] += b[name];
  return sum;
}
