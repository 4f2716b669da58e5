import { isClusterUrl } from '../../hbase/rpc/address.ts';
import { type ClusterFlags, resolveCluster } from './cluster.ts';
import { isClusterName } from './names.ts';

export interface SourceClusterFlags extends Pick<ClusterFlags, 'D'> {
  sourceCluster?: string;
}

export const SOURCE_CLUSTER_FLAG = [
  '--source-cluster <cluster>',
  'select only backups from this cluster: its id, its root, or its URL or name if it is running',
] as const;

/** Records identify a cluster by its id and its root, so a URL or a configured name is resolved to the id. */
export async function resolveSourceCluster({ sourceCluster, D }: SourceClusterFlags): Promise<string | undefined> {
  if (sourceCluster === undefined || !(isClusterUrl(sourceCluster) || isClusterName(sourceCluster)))
    return sourceCluster;
  const [{ Cluster }, { toCluster }] = await Promise.all([
    import('../../hbase/rpc/cluster.ts'),
    import('../../client/clusters.ts'),
  ]);
  return new Cluster(toCluster(resolveCluster({ D }, 'from', sourceCluster))).getId();
}
