import pMap from 'p-map';
import { hasKind } from '../../common/errors.ts';
import { Cluster } from '../../hbase/rpc/cluster.ts';
import {
  flushWithMarker,
  getReadPoint,
  listServedRegions,
  listStoreFiles,
  type ServedRegion,
} from '../../hbase/rpc/region-probes.ts';
import { listRegions } from '../../hbase/rpc/regions.ts';
import { createRegionProgress, type RegionProgress, type TableProgress } from './continuity.ts';

interface Probe {
  writeCount: number;
  time: number;
  /** The region has used ids up to this one. */
  readPoint: number;
  /** The log is not proven after this time until it reaches `readPoint`. Absent if no write was counted. */
  unprovenAfter?: number;
  flushedAt?: number;
}

const CONCURRENCY = 16;
/** A server that hangs must not stall the tables of the others for a whole RPC timeout. */
const PROBE_TIMEOUT_MS = 5000;
/** Settles the ids of snapshots and empty flushes in idle regions while the evidence is at hand. */
const IDLE_PROBE_INTERVAL_MS = 10 * 60_000;
const MIN_FLUSH_INTERVAL_MS = 10_000;

/** Finds writes that no later WAL entry reveals, by comparing the log of quiet regions with their read points. */
export class RegionMonitor {
  readonly #cluster: Cluster;
  /** By encoded region name. */
  readonly #probes = new Map<string, Probe>();
  #regionsByTable = new Map<string, ServedRegion[]>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** Call before the WALs are read, so that the entry of each counted write is among them. */
  async sampleWriteCounts(servers: string[]): Promise<void> {
    const list = (server: string): Promise<ServedRegion[] | undefined> =>
      this.#tryCall((cluster) => listServedRegions(cluster, server));
    const regions = (await pMap(new Set(servers), list, { concurrency: CONCURRENCY })).flatMap((each) => each ?? []);
    this.#regionsByTable = Map.groupBy(regions, ({ table }) => table);
    const served = new Set(regions.map(({ encodedName }) => encodedName));
    for (const name of this.#probes.keys()) if (!served.has(name)) this.#probes.delete(name);
  }

  /** Reads where each region of `table` stands now. Fails with `unavailable` unless all are open. */
  async createProgress(table: string, families: string[]): Promise<TableProgress> {
    const startedAt = Date.now();
    const describe = async (region: { name: Buffer; server: string }): Promise<[string, RegionProgress]> => {
      const readPoint = await getReadPoint(this.#cluster, region);
      const storeFiles = await listStoreFiles(this.#cluster, region);
      const files = families.map((family) => [
        family,
        storeFiles.filter((file) => file.family === family).map(({ name }) => name),
      ]);
      return [
        region.name.toString('latin1').slice(-33, -1),
        createRegionProgress(readPoint, startedAt, Object.fromEntries(files)),
      ];
    };
    const regions = await pMap(await listRegions(this.#cluster, table), describe, { concurrency: CONCURRENCY });
    return { startedAt, regions: Object.fromEntries(regions), unchecked: {} };
  }

  /** Returns the time up to which no region of `table` has an unlogged write, and flushes those that may have one. */
  async checkRegions(
    table: string,
    progress: TableProgress,
    completeThrough: number,
    readThrough: number,
  ): Promise<number> {
    const check = async (served: ServedRegion): Promise<number> => {
      const region = progress.regions[served.encodedName];
      return region && !region.isClosed ? this.#checkRegion(served, region, completeThrough, readThrough) : readThrough;
    };
    const times = await pMap(this.#regionsByTable.get(table) ?? [], check, { concurrency: CONCURRENCY });
    return times.reduce((min, time) => Math.min(min, time), readThrough);
  }

  async #checkRegion(
    served: ServedRegion,
    region: RegionProgress,
    completeThrough: number,
    readThrough: number,
  ): Promise<number> {
    const now = Date.now();
    const lastProven = Math.max(completeThrough, region.lastTime);
    const probe = this.#probes.getOrInsert(served.encodedName, { writeCount: -1, time: now, readPoint: 0 });
    // The WALs were read after that probe, so these ids have no entry.
    const isBehind = probe.readPoint > region.lastId;
    const hasNewWrites = probe.writeCount !== served.writeCount;
    if ((isBehind || region.unexplained.length > 0) && now - (probe.flushedAt ?? 0) > MIN_FLUSH_INTERVAL_MS) {
      probe.flushedAt = now;
      await this.#tryCall((cluster) => flushWithMarker(cluster, served));
    }
    if (!isBehind) probe.unprovenAfter = undefined;
    if (hasNewWrites && isBehind) probe.unprovenAfter ??= lastProven;
    if (!isBehind && region.lastTime <= readThrough && (hasNewWrites || now - probe.time > IDLE_PROBE_INTERVAL_MS)) {
      const readPoint = await this.#tryCall((cluster) => getReadPoint(cluster, served));
      if (readPoint === undefined) return hasNewWrites ? lastProven : readThrough;
      Object.assign(probe, { writeCount: served.writeCount, time: now, readPoint });
      if (hasNewWrites && readPoint > region.lastId) probe.unprovenAfter = lastProven;
    }
    return probe.unprovenAfter ?? readThrough;
  }

  /** Returns undefined if the server or the region is unavailable. Its markers then show what happened. */
  async #tryCall<Result>(call: (cluster: Cluster) => Promise<Result>): Promise<Result | undefined> {
    const { address, signal } = this.#cluster;
    const timeout = AbortSignal.timeout(PROBE_TIMEOUT_MS);
    try {
      return await call(new Cluster(address, AbortSignal.any([signal ?? [], timeout].flat())));
    } catch (error) {
      if (error === timeout.reason || hasKind(error, 'unavailable')) return undefined;
      throw error;
    }
  }
}
