import pMap from 'p-map';
import { hasCode, hasKind } from '../common/errors.ts';
import { findSnapshot, type Snapshot } from '../hbase/snapshot/snapshot.ts';
import type { Store } from '../store/store.ts';
import { type BackupHealth, getBackupHealth } from './backup-health.ts';
import { type Backup, createAlteredManifestError, isManifestAltered } from './backups.ts';
import { getManifestHealth, measureUsage, type SnapshotUsage, type Usage } from './usage.ts';

export type AssessedBackup = Backup & BackupHealth & { bytes: number };

/** Reads manifests, receipts and listings, but no store file. Omits backups that were pruned since they were listed. */
export async function assessBackups(
  store: Store,
  backups: Backup[],
): Promise<{ backups: AssessedBackup[]; usage: Usage }> {
  const opened = await pMap(backups, (backup) => openBackup(store, backup), { concurrency: 16 });
  const readable = opened.flatMap(({ backup, snapshot }) => (snapshot ? [{ ...backup, opened: snapshot }] : []));
  const usage = await measureUsage(store, readable);
  let usageIndex = 0;
  const assessed = opened.flatMap(({ backup, snapshot, manifestHealth }): AssessedBackup[] => {
    if (!snapshot) return manifestHealth ? [{ ...backup, ...manifestHealth, bytes: 0 }] : [];
    const snapshotUsage = usage.snapshots[usageIndex++] as SnapshotUsage;
    return [
      { ...backup, ...(manifestHealth ?? getHealthFromUsage(backup, snapshotUsage)), bytes: snapshotUsage.bytes },
    ];
  });
  return { backups: assessed, usage };
}

export function getHealthFromUsage(
  { creationTime, record }: Pick<Backup, 'creationTime' | 'record'>,
  { manifestHealth, fileError }: SnapshotUsage,
): BackupHealth {
  return manifestHealth ?? getBackupHealth(creationTime, record, fileError);
}

/** `backups` are oldest first. The older ones are assessed only if the newest is not good. */
export async function findNewestGood(
  store: Store,
  backups: Backup[],
): Promise<{ good?: AssessedBackup; skipped: AssessedBackup[] }> {
  const skipped: AssessedBackup[] = [];
  for (const candidates of [backups.slice(-1), backups.slice(0, -1)]) {
    for (const backup of (await assessBackups(store, candidates)).backups.toReversed()) {
      if (backup.state === 'good') return { good: backup, skipped };
      skipped.push(backup);
    }
  }
  return { skipped };
}

export function describeSkippedBackup({ snapshot, fault }: AssessedBackup): string {
  return `Skipped backup ${snapshot}. ${fault ?? 'It has no record.'}`;
}

async function openBackup(
  store: Store,
  backup: Backup,
): Promise<{ backup: Backup; snapshot?: Snapshot; manifestHealth?: BackupHealth }> {
  let snapshot: Snapshot | undefined;
  try {
    snapshot = await findSnapshot(store, backup.snapshot);
    if (snapshot && (await isManifestAltered(snapshot, backup.record)))
      throw createAlteredManifestError(backup.snapshot);
    return { backup, snapshot };
  } catch (error) {
    if (!hasKind(error, 'damaged') && !hasCode(error, 'archived')) throw error;
    return { backup, snapshot, manifestHealth: getManifestHealth(error) };
  }
}
