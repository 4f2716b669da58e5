import { ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import { getHBaseDirectories } from '../../store/hadoop-paths.ts';
import { openStore } from '../../store/open.ts';
import { readIfPresent } from '../../store/reading.ts';
import { parseRoot } from '../../store/registry.ts';
import { formatRootUrl, type Root } from '../../store/root.ts';
import type { Cluster } from './cluster.ts';
import { REGION } from './methods.ts';
import { locateMetaRegion } from './regions.ts';
import { toRegionSpecifier } from './scanner.ts';

export interface ClusterRoot {
  root: Root;
  /** The cluster's `hbase.snapshot.working.dir`, if it is known to be set. */
  workingDirectory?: Root;
}

const HINT = "Set --cluster-root to the cluster's hbase.rootdir, as this worker reaches it.";

/** Resolves the root from the address, then the site files, then the cluster itself, and checks its `hbase.id`. */
export async function findClusterRoot(cluster: Cluster): Promise<ClusterRoot> {
  const { settings, root: explicitRoot, servers } = cluster.address;
  const toRoot = (url: string): Root => parseRoot(url, { hadoop: settings });
  const site = getHBaseDirectories(settings);
  const id = await cluster.getId();
  const configured = site.root === undefined ? undefined : toRoot(site.root);
  // With explicit servers, the site files may describe another cluster, whose root is unreachable from this worker.
  const ignoredKinds = servers.length > 0 ? (['unavailable', 'denied', 'not-found'] as const) : [];
  const isConfigured = configured && (await ignoreErrorKinds(hasClusterId(cluster, id, configured), ...ignoredKinds));
  const hasCustomWorkingDirectory =
    site.snapshotWorking && site.snapshotWorking !== `${site.root}/.hbase-snapshot/.tmp`;
  const workingDirectory =
    hasCustomWorkingDirectory && (isConfigured || settings?.['hbase.snapshot.working.dir'])
      ? toRoot(site.snapshotWorking ?? '')
      : undefined;
  if (isConfigured && !explicitRoot) return { root: configured, workingDirectory };

  const root = explicitRoot ?? toRoot(await discoverRootUrl(cluster));
  if (await hasClusterId(cluster, id, root)) return { root, workingDirectory };
  throw new SnapferryError(
    'refused',
    `${formatRootUrl(root)} is not the root of ${cluster.url}: its hbase.id is not ${id}.`,
    HINT,
  );
}

async function hasClusterId({ signal }: Cluster, id: string, root: Root): Promise<boolean> {
  return (await readIfPresent(await openStore(root, { signal }), 'hbase.id'))?.includes(id) ?? false;
}

/** No RPC returns the root, so derive it from the path of a store file of meta. */
async function discoverRootUrl(cluster: Cluster): Promise<string> {
  const lookup = cluster.runWithRetries(async () => {
    const meta = await locateMetaRegion(cluster);
    const request = { region: toRegionSpecifier(meta) };
    const getFirstFile = async (): Promise<string | undefined> =>
      (await cluster.call(meta.server, REGION.storeFiles, request)).urls[0];
    // On a new cluster, meta has no store file until it is flushed.
    const file = (await getFirstFile()) ?? (await cluster.call(meta.server, REGION.flush, request).then(getFirstFile));
    // The call returns at once if another flush is in progress.
    if (!file) throw new SnapferryError('unavailable', `hbase:meta of ${cluster.url} has no store file yet.`, HINT);
    return file;
  });
  const url = (await ignoreErrorKinds(lookup, 'denied'))?.match(/^(.*)\/data\/hbase\/meta\//)?.[1];
  if (url) return url;
  throw new SnapferryError('usage', `This user cannot discover the root of ${cluster.url}.`, HINT);
}
