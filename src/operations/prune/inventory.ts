// The published snapshots of a root, and their health.

import { basename } from 'node:path/posix';
import pMap from 'p-map';
import { SnapferryError } from '../../common/errors.ts';
import { createEmptyTotals } from '../../common/transfer-stats.ts';
import { SNAPSHOT_INFO, SNAPSHOTS, WORKING_SNAPSHOTS } from '../../hbase/snapshot/layout.ts';
import { checkUnchanged, readSnapshot, type Snapshot } from '../../hbase/snapshot/snapshot.ts';
import { getHealthFromUsage } from '../../repository/assess-backups.ts';
import { createClusterResolver, getGroupKey } from '../../repository/backup-groups.ts';
import { type BackupHealth, describeFutureDate } from '../../repository/backup-health.ts';
import { createAlteredManifestError, isManifestAltered, readMatchingRecord } from '../../repository/backups.ts';
import { listHeldNames } from '../../repository/claims.ts';
import { metadataPaths } from '../../repository/metadata-files.ts';
import { type BackupRecord, readRecord, type SourceCluster } from '../../repository/record.ts';
import { measureUsage, type SnapshotUsage } from '../../repository/usage.ts';
import { listAll, listFilesRecursively } from '../../store/reading.ts';
import { withRetries } from '../../store/retrying.ts';
import type { Store } from '../../store/store.ts';
import type { RetentionItem } from './retention.ts';
import type { WorkingFiles } from './working-files.ts';

const SNAPSHOT_CONCURRENCY = 16;

interface PublishedSnapshot {
  name: string;
  held: boolean;
  snapshot: Snapshot;
  /** Set only if the record matches this snapshot. */
  record?: BackupRecord;
}

export interface Backup extends PublishedSnapshot, Omit<RetentionItem, 'held'> {
  table: string;
  creationTime: number;
  sourceCluster?: SourceCluster;
  health: BackupHealth;
  usage: SnapshotUsage;
}

interface Inventory {
  backups: Backup[];
  /** Snapshot directories that an interrupted export or prune left incomplete. */
  remains: string[];
}

/** The targets of running exports and of unfinished `-overwrite`s. */
export function getBusyNames({ alive, replaced }: WorkingFiles): Set<string> {
  const working = alive.filter(({ pin, runs }) => pin.length + runs.length > 0);
  return new Set([...working.map(({ name }) => name), ...replaced.keys()]);
}

export async function readInventory(store: Store, working: WorkingFiles): Promise<Inventory> {
  const published: PublishedSnapshot[] = [];
  const remains: string[] = [];
  const busy = getBusyNames(working);
  const held = await listHeldNames(store);

  async function readDirectory(directory: string): Promise<void> {
    const name = basename(directory);
    const snapshot = await readSnapshot(store, directory);
    if (!snapshot) {
      if (busy.has(name)) return;
      const wasPublishing = working.dead.some((target) => target.name === name) && !(await readRecord(store, name));
      const isExplained = wasPublishing || (await store.stat(metadataPaths.removal(name)));
      if (isExplained) remains.push(name);
      else if ((await listFilesRecursively(store, directory)).length > 0)
        throw new SnapferryError('damaged', `${directory} in ${store.url} has no ${SNAPSHOT_INFO}.`);
      return;
    }
    const found = await readMatchingRecord(store, name, snapshot.description.creationTime);
    const record = (await isManifestAltered(snapshot, found)) ? undefined : found;
    await checkUnchanged(snapshot);
    // A corrupt manifest may misname a file that the snapshot needs.
    if (found && !record && !busy.has(name)) throw createAlteredManifestError(name);
    published.push({ name, held: held.has(name), snapshot, record });
  }

  const directories = (await listAll(store, SNAPSHOTS)).directories.filter((path) => path !== WORKING_SNAPSHOTS);
  await pMap(directories, (directory) => withRetries(() => readDirectory(directory)), {
    concurrency: SNAPSHOT_CONCURRENCY,
  });
  return { backups: await assessSnapshots(store, published), remains };
}

/** Adds each backup's group and health. */
async function assessSnapshots(store: Store, published: PublishedSnapshot[]): Promise<Backup[]> {
  const resolveCluster = createClusterResolver(published.flatMap(({ record }) => record ?? []));
  const backups = published.map((each) => {
    const { table, creationTime } = each.snapshot.description;
    return { ...each, table, creationTime, sourceCluster: each.record && resolveCluster(each.record) };
  });
  const recorded = backups.filter(({ record }) => record);
  const { snapshots } = await measureUsage(
    store,
    recorded.map((backup) => ({ ...backup, opened: backup.snapshot })),
  );
  const usageByName = new Map(recorded.map(({ name }, index) => [name, snapshots[index]]));
  return backups.map((backup) => {
    const { creationTime, record } = backup;
    const usage = usageByName.get(backup.name) ?? { bytes: 0, unverified: createEmptyTotals() };
    const health = getHealthFromUsage(backup, usage);
    // The start of its export is the best estimate of a misdated snapshot's time.
    const isMisdated = record && describeFutureDate(creationTime, record);
    const time = isMisdated ? Math.min(Date.parse(record.startedAt), Date.now()) : creationTime;
    return {
      ...backup,
      group: getGroupKey(backup),
      time,
      good: health.state === 'good',
      policy: record?.policy,
      health,
      usage,
    };
  });
}
