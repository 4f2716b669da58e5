import { ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import type { hbase } from '../../generated/hbase.js';
import type { TableRef } from '../../hbase/rpc/address.ts';
import { Admin } from '../../hbase/rpc/admin.ts';
import { Cluster } from '../../hbase/rpc/cluster.ts';
import { LiveTable } from '../../hbase/rpc/live-table.ts';
import type { RowRange } from './keys.ts';
import { checkScan, parseTimestamp } from './selection.ts';
import type { ScanOptions, Timestamp } from './source.ts';
import { type Family, parseFamilies, type RegionOutline } from './table.ts';

/** Used if a server does not report a region's size. */
const ASSUMED_REGION_BYTES = 128 * 2 ** 20;
export const TRUE = Uint8Array.of(0xff);
export const KEYS_ONLY = { name: 'org.apache.hadoop.hbase.filter.KeyOnlyFilter', value: Uint8Array.of(8, 0) };

/** The live-table counterpart of `Catalog`. The regions may be stale, and are used only for partitioning. */
export class LiveCatalog {
  private readonly ref: TableRef;
  /** Equal for all addresses of the cluster. */
  readonly location: string;
  readonly families: Family[];
  readonly regions: RegionOutline[];

  private constructor(ref: TableRef, location: string, families: Family[], regions: RegionOutline[]) {
    this.ref = ref;
    this.location = location;
    this.families = families;
    this.regions = regions;
  }

  static async open(ref: TableRef, signal?: AbortSignal): Promise<LiveCatalog> {
    const cluster = new Cluster(ref.cluster, signal);
    const table = new LiveTable(cluster, ref.table);
    // GetTableDescriptors requires CREATE or ADMIN, and a scan only READ. Without the schema, `families` is empty.
    const [id, schema] = await Promise.all([
      cluster.getId(),
      ignoreErrorKinds(new Admin(cluster).getTableSchema(ref.table), 'denied'),
    ]);
    const families =
      schema && parseFamilies(schema, (reason) => new SnapferryError('refused', `In table ${ref.table}, ${reason}.`));
    const regions = await table.listRegions();
    const sizes = await table.getRegionSizes(regions);
    const outlines = regions.map(({ startRow, stopRow }, i) => ({
      startRow,
      stopRow,
      files: 1,
      bytes: sizes[i] ?? ASSUMED_REGION_BYTES,
    }));
    return new LiveCatalog(ref, `${id}/${ref.table}`, families ?? [], outlines);
  }

  get name(): string {
    return this.ref.table;
  }

  /** Differs for a table of the same name on another cluster. */
  get identity(): string {
    return this.location;
  }

  openTable(signal?: AbortSignal, onWaiting?: (reason: string) => void): LiveTable {
    return new LiveTable(new Cluster(this.ref.cluster, signal, onWaiting), this.name);
  }

  /** Yields RPC cell blocks. Servers evaluate TTLs by their own clocks and ignore `options.asOf`. */
  scan(
    { startRow, stopRow }: RowRange,
    options: ScanOptions,
    signal?: AbortSignal,
    onWaiting?: (reason: string) => void,
  ): AsyncGenerator<Buffer> {
    const { versions = 1, startTime, endTime, raw, mobPointers, keysOnly } = options;
    const attributes = [...(raw ? ['_raw_'] : []), ...(mobPointers ? ['hbase.mob.scan.raw'] : [])];
    return this.openTable(signal, onWaiting).scan(startRow, stopRow, {
      columns: checkScan(this, options).map(({ family, qualifiers }) => ({
        family: Buffer.from(family.name),
        qualifiers,
      })),
      attributes: attributes.map((name) => ({ name, value: TRUE })),
      filter: keysOnly ? KEYS_ONLY : undefined,
      timeRange: { from: toLong(startTime), to: toLong(endTime) },
      maxVersions: versions,
    });
  }
}

function toLong(time: Timestamp | undefined): hbase.Scan.TimeRange.$Properties['from'] {
  if (time === undefined) return undefined;
  const timestamp = parseTimestamp(time);
  return { low: Number(BigInt.asIntN(32, timestamp)), high: Number(timestamp >> 32n), unsigned: true } as never;
}
