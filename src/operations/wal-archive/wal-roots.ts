import type { Cluster } from '../../hbase/rpc/cluster.ts';
import { findClusterRoot } from '../../hbase/rpc/cluster-root.ts';
import { qualifyPath } from '../../store/hadoop-paths.ts';
import { parseRoot } from '../../store/registry.ts';
import { formatRootUrl } from '../../store/root.ts';
import type { ArchiverJob } from './types.ts';

/** No RPC returns `hbase.wal.dir`, so it comes from the site files or the cluster's settings. */
export async function findWalRoots(cluster: Cluster): Promise<Pick<ArchiverJob, 'clusterRoot' | 'walRoot'>> {
  const { root } = await findClusterRoot(cluster);
  const url = qualifyPath(cluster.settings.get('hbase.wal.dir'), formatRootUrl(root));
  return { clusterRoot: root, walRoot: url ? parseRoot(url, { hadoop: cluster.address.settings }) : root };
}
