import { SnapferryError } from '../../common/errors.ts';
import { quoteSensitive } from '../../common/redaction.ts';
import { hbase } from '../../generated/hbase.js';
import { stripMagic } from '../snapshot/decode.ts';
import type { Cluster } from './cluster.ts';
import { iterateCells } from './key-values.ts';
import { type RegionLocation, scanRegion } from './scanner.ts';

export interface LiveRegion extends RegionLocation {
  /** In hex. `''` is an open end. */
  startRow: string;
  stopRow: string;
  /** The creation time. A clone's regions keep the ids from the snapshot. */
  id: string;
}

const META = Buffer.from('hbase:meta,,1');
const COLUMNS = [
  { family: Buffer.from('info'), qualifiers: ['regioninfo', 'server', 'state'].map((name) => Buffer.from(name)) },
];

export async function locateMetaRegion(cluster: Cluster): Promise<RegionLocation> {
  return { name: META, server: await cluster.getMetaServer() };
}

/** Lists a table's regions in key order, without retries. Throws `unavailable` unless open regions cover all rows. */
export async function listRegions(cluster: Cluster, table: string): Promise<LiveRegion[]> {
  // Meta has its own comparator, in which `table,` sorts after the first region.
  const scan = { startRow: Buffer.from(`${table},,`), stopRow: Buffer.from(`${table} ,,`) };
  const regions: LiveRegion[] = [];
  for await (const region of readMeta(cluster, table, scan)) if (region) regions.push(region);
  const gap = regions.findIndex(({ startRow }, i) => startRow !== (regions[i - 1]?.stopRow ?? ''));
  if (gap < 0 && regions.at(-1)?.stopRow === '') return regions;
  throw createNoRegionError(cluster, table, (gap < 0 ? regions.at(-1) : regions[gap - 1])?.stopRow ?? '');
}

/** Finds the region that contains `row` (hex), without retries. */
export async function locateRegion(cluster: Cluster, table: string, row: string): Promise<LiveRegion> {
  const startRow = Buffer.concat([Buffer.from(`${table},`), Buffer.from(row, 'hex'), Buffer.from(',99999999999999')]);
  const scan = { startRow, stopRow: Buffer.from(`${table},,`), reversed: true };
  for await (const region of readMeta(cluster, table, scan, 3)) {
    if (region && (region.stopRow === '' || row < region.stopRow)) return region;
    if (region) break;
  }
  throw createNoRegionError(cluster, table, row);
}

/** Yields undefined for a region that is not open, such as a split parent. */
async function* readMeta(
  cluster: Cluster,
  table: string,
  scan: hbase.Scan.$Properties,
  batchRowCount?: number,
): AsyncGenerator<LiveRegion | undefined> {
  let name: Buffer | undefined;
  let columns: Record<string, Buffer> = {};
  const meta = await locateMetaRegion(cluster);
  for await (const cells of scanRegion(cluster, meta, { columns: COLUMNS, ...scan }, batchRowCount)) {
    for (const { row, qualifier, value } of iterateCells(cells)) {
      if (name && !row.equals(name)) {
        yield toRegion(table, name, columns);
        columns = {};
      }
      name = row;
      columns[qualifier.toString()] = value;
    }
  }
  if (name) yield toRegion(table, name, columns);
}

function toRegion(
  table: string,
  name: Buffer,
  { regioninfo, server, state }: Record<string, Buffer>,
): LiveRegion | undefined {
  // A region serves until its split or merge closes it.
  const isOpen = /^(OPEN|SPLITTING|MERGING)$/.test(state?.toString() ?? 'OPEN');
  if (!regioninfo || !server?.length || !isOpen || !name.toString().startsWith(`${table},`)) return undefined;
  const { startKey, endKey, regionId, offline, split } = hbase.RegionInfo.decode(stripMagic(regioninfo));
  if (offline || split) return undefined;
  const toHex = (key: Uint8Array | null): string => Buffer.from(key ?? []).toString('hex');
  return {
    name: Buffer.from(name),
    server: server.toString(),
    startRow: toHex(startKey),
    stopRow: toHex(endKey),
    id: regionId.toString(),
  };
}

function createNoRegionError({ url }: Cluster, table: string, row: string): SnapferryError {
  const rowText = row === '' ? 'its first row' : `the row ${quoteSensitive(row)} (in hex)`;
  return new SnapferryError('unavailable', `Table ${table} of ${url} has no open region for ${rowText}.`);
}
