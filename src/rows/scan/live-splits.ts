// A live region's block indexes are not accessible, and asking the server for a split point flushes the region. So it is
// split by bisecting the keys that it has, with two scans of one cell per split.
import { ignoreErrorKinds } from '../../common/errors.ts';
import { readRow } from '../../hbase/rpc/key-values.ts';
import type { LiveTable } from '../../hbase/rpc/live-table.ts';
import { type LiveRegion, locateRegion } from '../../hbase/rpc/regions.ts';
import { scanRegion } from '../../hbase/rpc/scanner.ts';
import type { RowRange } from './keys.ts';
import { KEYS_ONLY, TRUE } from './live-catalog.ts';

interface SizedRange extends RowRange {
  bytes: number;
}

/** A range with its first and last row, if it has any. */
interface ProbedRange extends SizedRange {
  firstRow?: Buffer;
  lastRow?: Buffer;
}

/** Returns at most `count` contiguous parts of `range`, which is within one region. Their sizes are guesses. */
export async function splitLiveRegion(table: LiveTable, range: SizedRange, count: number): Promise<SizedRange[]> {
  // Splitting is optional, and the scan itself retries or reports these errors.
  return (await ignoreErrorKinds(bisectRange(table, range, count), 'unavailable', 'denied', 'refused')) ?? [range];
}

async function bisectRange(table: LiveTable, range: SizedRange, count: number): Promise<SizedRange[]> {
  const region = await locateRegion(table.cluster, table.name, range.startRow);
  const findRow = (rows: RowRange, isLast: boolean): Promise<Buffer | undefined> =>
    findOuterRow(table, region, rows, isLast);
  const queue: ProbedRange[] = [
    { ...range, firstRow: await findRow(range, false), lastRow: await findRow(range, true) },
  ];
  const unsplittable: ProbedRange[] = [];
  while (queue.length > 0 && queue.length + unsplittable.length < count) {
    const part = queue.shift() as ProbedRange;
    const { firstRow, lastRow, bytes } = part;
    const middle = firstRow && lastRow && findMiddleKey(firstRow, lastRow);
    if (!middle) {
      unsplittable.push(part);
      continue;
    }
    const lower = { ...part, stopRow: middle, bytes: Math.floor(bytes / 2) };
    const upper = { ...part, startRow: middle, bytes: Math.ceil(bytes / 2) };
    [lower.lastRow, upper.firstRow] = await Promise.all([findRow(lower, true), findRow(upper, false)]);
    queue.push(lower, upper);
  }
  return [...unsplittable, ...queue].sort((a, b) => (a.startRow < b.startRow ? -1 : 1));
}

/** Returns a short key in hex that is above `low` and at most `high`. Undefined unless `low` is below `high`. */
function findMiddleKey(low: Buffer, high: Buffer): string | undefined {
  if (low.compare(high) >= 0) return undefined;
  const index = high.findIndex((byte, position) => byte !== low[position]);
  const middleByte = Math.ceil(((low[index] ?? -1) + (high[index] as number)) / 2);
  return high.toString('hex', 0, index) + Uint8Array.of(middleByte).toHex();
}

/** The scan is raw, so that it does not read through deleted rows. */
async function findOuterRow(
  { cluster }: LiveTable,
  region: LiveRegion,
  { startRow, stopRow }: RowRange,
  isLast: boolean,
): Promise<Buffer | undefined> {
  const [start, stop] = [Buffer.from(startRow, 'hex'), Buffer.from(stopRow === region.stopRow ? '' : stopRow, 'hex')];
  const bounds = isLast
    ? { reversed: true, startRow: stop, includeStartRow: stop.length === 0, stopRow: start, includeStopRow: true }
    : { startRow: start, stopRow: stop };
  const attributes = ['_raw_', 'hbase.mob.scan.raw'].map((name) => ({ name, value: TRUE }));
  const scan = { ...bounds, attributes, filter: KEYS_ONLY, maxResultSize: 1, cacheBlocks: false };
  for await (const cells of scanRegion(cluster, region, scan, 1)) {
    if (cells.length === 0) continue;
    const row = Buffer.from(readRow(cells, 0));
    // After a merge, the region has rows beyond the range.
    return row.toString('hex') >= startRow && (stopRow === '' || row.toString('hex') < stopRow) ? row : undefined;
  }
  return undefined;
}
