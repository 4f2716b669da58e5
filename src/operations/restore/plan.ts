import type { ClusterRoot } from '../../hbase/rpc/cluster-root.ts';
import { getExpiryTime } from '../../hbase/snapshot/description.ts';
import { openSnapshot } from '../../hbase/snapshot/snapshot.ts';
import { selectBackup } from '../../repository/select-backup.ts';
import { openStore } from '../../store/open.ts';
import type { ExportJob } from '../export/types.ts';
import type { RestoreJob } from './types.ts';

/** Builds the export job that imports a backup into the cluster's root and clones it. */
export async function planRestore(job: RestoreJob, clusterRoot: ClusterRoot, signal: AbortSignal): Promise<ExportJob> {
  const [source, destination] = await Promise.all([
    openStore(job.source, { signal }),
    openStore(clusterRoot.root, { signal }),
  ]);
  const { name, warnings } = await selectBackup(source, job.backup);
  const { description } = await openSnapshot(source, name);
  const target = job.target ?? name;
  const isInPlace = source.url === destination.url && name === target;
  return {
    ...job.copying,
    snapshot: name,
    target,
    source: job.source,
    destination: clusterRoot.root,
    workingDirectory: clusterRoot.workingDirectory,
    // The master would not clone an expired snapshot, and deletes one that expires.
    resetTtl: !isInPlace && getExpiryTime(description) !== undefined,
    clone: job.clone,
    warnings,
  };
}
