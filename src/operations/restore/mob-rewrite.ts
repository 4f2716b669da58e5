// A clone's MOB references name the table that wrote them, and resolve to files that HBase's cleaners do not track
// for the clone. A user-requested major compaction rewrites the values into the clone's own MOB directory.
import pMap from 'p-map';
import { SnapferryError } from '../../common/errors.ts';
import type { Admin } from '../../hbase/rpc/admin.ts';
import { LiveTable } from '../../hbase/rpc/live-table.ts';
import { REGION } from '../../hbase/rpc/methods.ts';
import { type LiveRegion, locateRegion } from '../../hbase/rpc/regions.ts';
import { toRegionSpecifier } from '../../hbase/rpc/scanner.ts';
import { getTableDirectory, MOB_AREA, parseTableDirectory, parseTableName } from '../../hbase/snapshot/layout.ts';
import type { TableSchema } from '../../hbase/snapshot/schema.ts';
import { ALL_ROWS, intersectRanges, type RowRange } from '../../rows/scan/keys.ts';
import { ALL_VERSIONS } from '../../rows/scan/source.ts';
import type { Store } from '../../store/store.ts';

/** A table with compactions disabled ignores the request, and the `optimized` type keeps large MOB files. */
const COMPACTION_ATTRIBUTES = { COMPACTION_ENABLED: 'true', 'hbase.mob.compaction.type': 'full' };
const REFERENCE_SCAN = {
  attributes: ['_raw_', 'hbase.mob.scan.raw'].map((name) => ({ name, value: Uint8Array.of(0xff) })),
  maxVersions: ALL_VERSIONS,
};
const REGION_CONCURRENCY = 4;
/** A request is dropped if another compaction holds some of the files, and a queued one is not visible. */
const REQUEST_INTERVAL_MS = 10_000;
const IDLE_TIMEOUT_MS = 3_600_000;
/** Compactions of one region that may end and leave the same family with a foreign reference. */
const MAX_FAILED_COMPACTIONS = 10;
const MAX_POLL_INTERVAL_MS = 2000;

export class MobRewriter {
  readonly #admin: Admin;
  readonly #table: LiveTable;
  /** The cluster's root. */
  readonly #root: Store;

  constructor(admin: Admin, table: string, root: Store) {
    this.#admin = admin;
    this.#table = new LiveTable(admin.cluster, table);
    this.#root = root;
  }

  /** The attributes that `rewrite` overrides, with null for an unset one. Undefined if the table owns its MOB files. */
  async plan(): Promise<Record<string, string | null> | undefined> {
    const schema = await this.#admin.getTableSchema(this.#table.name);
    if ((await this.#findForeignFamily(schema, ALL_ROWS)) === undefined) return undefined;
    return Object.fromEntries(Object.keys(COMPACTION_ATTRIBUTES).map((key) => [key, schema.settings[key] ?? null]));
  }

  async rewrite(): Promise<void> {
    await this.#admin.setTableAttributes(this.#table.name, COMPACTION_ATTRIBUTES);
    const schema = await this.#admin.getTableSchema(this.#table.name);
    const regions = await this.#table.listRegions();
    await pMap(regions, (region) => this.#rewriteRange(schema, region), { concurrency: REGION_CONCURRENCY });
  }

  /** `range` is one region when the rewrite starts, and may split or merge meanwhile. */
  async #rewriteRange(schema: TableSchema, range: RowRange): Promise<void> {
    const { cluster, name } = this.#table;
    const startedAt = performance.now();
    let [activeAt, requestedAt] = [startedAt, -Infinity];
    let requestedFamily: string | undefined;
    let failedCount = 0;
    let wasCompacting = false;
    for (let startRow = range.startRow; ;) {
      const { region, isCompacting } = await this.#getCompactionState(startRow);
      if (isCompacting) activeAt = performance.now();
      else {
        const family = await this.#findForeignFamily(schema, intersectRanges(region, range) ?? region);
        if (family === undefined) {
          if (region.stopRow === '' || (range.stopRow !== '' && region.stopRow >= range.stopRow)) return;
          [startRow, requestedFamily] = [region.stopRow, undefined];
          continue;
        }
        failedCount = family === requestedFamily ? failedCount + Number(wasCompacting) : 0;
        if (family !== requestedFamily || performance.now() - requestedAt > REQUEST_INTERVAL_MS) {
          await this.#requestCompaction(startRow, family);
          [requestedFamily, requestedAt] = [family, performance.now()];
        }
      }
      wasCompacting = isCompacting;
      if (failedCount >= MAX_FAILED_COMPACTIONS || performance.now() - activeAt > IDLE_TIMEOUT_MS) {
        throw new SnapferryError(
          'refused',
          `The major compaction of table ${name} on ${region.server} has failed ${failedCount} times, or has not started within an hour.`,
          "Check compaction_switch and the region server's log.",
        );
      }
      const elapsedMs = performance.now() - startedAt;
      if (elapsedMs > REQUEST_INTERVAL_MS) cluster.reportWait(`Waiting for the major compaction of table ${name}.`);
      await cluster.sleep(Math.min(50 + elapsedMs / 10, MAX_POLL_INTERVAL_MS));
    }
  }

  #getCompactionState(row: string): Promise<{ region: LiveRegion; isCompacting: boolean }> {
    const { cluster, name } = this.#table;
    return this.#table.runWithRetries(async () => {
      const region = await locateRegion(cluster, name, row);
      const request = { region: toRegionSpecifier(region), compactionState: true };
      return {
        region,
        isCompacting: Boolean((await cluster.call(region.server, REGION.info, request)).compactionState),
      };
    });
  }

  async #requestCompaction(row: string, family: string): Promise<void> {
    const { cluster, name } = this.#table;
    await this.#table.runWithRetries(async () => {
      const region = await locateRegion(cluster, name, row);
      await cluster.call(region.server, REGION.compact, {
        region: toRegionSpecifier(region),
        major: true,
        family: Buffer.from(family),
      });
    });
  }

  /** The first family in `range` with a reference to a file outside the table's own MOB directory. */
  async #findForeignFamily(schema: TableSchema, { startRow, stopRow }: RowRange): Promise<string | undefined> {
    // The row reader loads on demand, because most exports do not need it.
    const [{ createKeyValueSource: keyValueSource }, { MobPointers }, { parseFamilies: familiesOf }] =
      await Promise.all([
        import('../../rows/scan/key-value-source.ts'),
        import('../../rows/scan/mob.ts'),
        import('../../rows/scan/table.ts'),
      ]);
    const { name } = this.#table;
    const families = familiesOf(schema, Error).filter(({ isMob }) => isMob);
    const columns = families.map((family) => ({ family: Buffer.from(family.name) }));
    const source = keyValueSource(() => this.#table.scan(startRow, stopRow, { ...REFERENCE_SCAN, columns }));
    const pointers = new MobPointers({ name, families, regions: [] });
    const ownDirectory = getTableDirectory(parseTableName(name));
    const ownPaths = new Set<string>();
    for await (const cells of source.scan(ALL_ROWS, { asOf: 0 })) {
      for (let index = 0; index < cells.length; index++) {
        const path = pointers.getMobPath(cells.getBlock(index), cells.getCell(index));
        if (path === undefined || ownPaths.has(path)) continue;
        if (parseTableDirectory(path) !== ownDirectory || !(await this.#root.stat(`${MOB_AREA}/${path}`)))
          return cells.getBlock(index).getFamily(cells.getCell(index)).toString();
        ownPaths.add(path);
      }
    }
    return undefined;
  }
}
