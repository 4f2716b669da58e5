// Single calls to a master. They run in this process, with its credentials, and need no Temporal.

import { SnapferryError } from '../common/errors.ts';
import { Admin } from '../hbase/rpc/admin.ts';
import { Cluster } from '../hbase/rpc/cluster.ts';
import type { SnapshotDescription } from '../hbase/snapshot/description.ts';
import { checkSnapshotName } from '../hbase/snapshot/layout.ts';
import { type ClusterOption, toCluster } from './clusters.ts';

/** Oldest first. */
export async function listClusterSnapshots(cluster?: ClusterOption): Promise<SnapshotDescription[]> {
  const snapshots = await new Admin(new Cluster(toCluster(cluster))).listSnapshots();
  return snapshots.sort((a, b) => a.creationTime - b.creationTime);
}

/** Returns the description of the deleted snapshot. */
export async function deleteSnapshot(name: string, cluster?: ClusterOption): Promise<SnapshotDescription> {
  const admin = new Admin(new Cluster(toCluster(cluster)));
  const description = await admin.findSnapshot(checkSnapshotName(name));
  if (!description) {
    const { url } = admin.cluster;
    throw new SnapferryError(
      'not-found',
      `${url} has no snapshot ${name}.`,
      `"snapferry list ${url}" shows its snapshots.`,
    );
  }
  await admin.deleteSnapshot(name);
  return description;
}
