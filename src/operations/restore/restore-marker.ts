// A file in the cluster's root by which a later `restore --all` recognizes a table that was restored from a backup.
import { ignoreErrorKinds } from '../../common/errors.ts';
import type { Cluster } from '../../hbase/rpc/cluster.ts';
import { LiveTable } from '../../hbase/rpc/live-table.ts';
import { readManifest } from '../../hbase/snapshot/manifest.ts';
import type { Snapshot } from '../../hbase/snapshot/snapshot.ts';
import { metadataPaths, readDocument, writeDocument } from '../../repository/metadata-files.ts';
import type { Store } from '../../store/store.ts';
import type { RestoreProgress } from './types.ts';

interface RestoreMarker extends RestoreProgress {
  /** The backup's. */
  creationTime: number;
}

export async function writeRestoreMarker(clusterRoot: Store, name: string, marker: RestoreMarker): Promise<void> {
  await writeDocument(clusterRoot, getMarkerPath(name), marker);
}

/** Returns undefined unless the cluster's table of that name is a clone that a restore made of `backup`. */
export async function readRestoreProgress(
  cluster: Cluster,
  clusterRoot: Store,
  backup: Snapshot,
): Promise<RestoreProgress | undefined> {
  const { name, table, creationTime } = backup.description;
  const reading = readDocument<RestoreMarker>(clusterRoot, getMarkerPath(name));
  const { creationTime: markedTime, ...progress } = (await ignoreErrorKinds(reading, 'damaged')) ?? {};
  if (markedTime !== creationTime) return undefined;
  return (await ignoreErrorKinds(isCloneOf(new LiveTable(cluster, table), backup), 'refused')) ? progress : undefined;
}

/** A clone's regions keep the ids that they have in the snapshot, until they split or merge. */
export async function isCloneOf(table: LiveTable, snapshot: Snapshot): Promise<boolean> {
  const ids = new Set((await table.listRegions()).map(({ id, startRow }) => `${id} ${startRow}`));
  for await (const entry of readManifest(snapshot, { allowGaps: true }))
    if ('region' in entry && ids.has(`${entry.region.id} ${entry.region.startKey.toString('hex')}`)) return true;
  return false;
}

function getMarkerPath(name: string): string {
  return `${metadataPaths.records}/${name}/restore.json`;
}
