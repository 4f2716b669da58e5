// Asks region servers about writes that their WALs may not show.

import { basename, dirname } from 'node:path/posix';
import type { Cluster } from './cluster.ts';
import { PROBES, REGION } from './methods.ts';
import { retryThrottled } from './quota.ts';
import { type RegionLocation, toRegionSpecifier } from './scanner.ts';

export interface ServedRegion extends RegionLocation {
  table: string;
  encodedName: string;
  /** Write requests since the region was opened, logged or not. */
  writeCount: number;
}

/** A secondary replica has a suffix on its id, and is not matched. */
const REGION_NAME = /^([^,]+),.*,\d+\.([0-9a-f]{32})\.$/s;

export async function listServedRegions(cluster: Cluster, server: string): Promise<ServedRegion[]> {
  return (await cluster.call(server, PROBES.writeCounts, {})).loads.flatMap(({ region, writeCount }) => {
    const name = Buffer.from(region.value);
    const [, table, encodedName] = REGION_NAME.exec(name.toString('latin1')) ?? [];
    if (table === undefined || encodedName === undefined) return [];
    return {
      name,
      server,
      table: Buffer.from(table, 'latin1').toString(),
      encodedName,
      writeCount: Number(writeCount ?? 0),
    };
  });
}

/** The highest sequence id of a completed write. The scan's empty time range excludes every store file. */
export async function getReadPoint(cluster: Cluster, region: RegionLocation): Promise<number> {
  const scan = { timeRange: { from: 0, to: 0 }, cacheBlocks: false };
  const request = { region: toRegionSpecifier(region), scan, numberOfRows: 0, closeScanner: true };
  return Number(
    (await retryThrottled(cluster, () => cluster.call(region.server, PROBES.readPoint, request))).readPoint,
  );
}

/** Flushes the region, which writes a marker to the WAL even if the memstore is empty. */
export async function flushWithMarker(cluster: Cluster, region: RegionLocation): Promise<void> {
  await cluster.call(region.server, PROBES.flush, { region: toRegionSpecifier(region), writeMarker: true });
}

export async function listStoreFiles(
  cluster: Cluster,
  region: RegionLocation,
): Promise<{ family: string; name: string }[]> {
  const { urls } = await cluster.call(region.server, REGION.storeFiles, { region: toRegionSpecifier(region) });
  return urls.map((url) => ({ family: basename(dirname(url)), name: basename(url) }));
}
