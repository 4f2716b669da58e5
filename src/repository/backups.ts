// Matches records with snapshots.

import pMap from 'p-map';
import { SnapferryError } from '../common/errors.ts';
import type { SnapshotDescription } from '../hbase/snapshot/description.ts';
import { listSnapshots, type Snapshot } from '../hbase/snapshot/snapshot.ts';
import type { Store } from '../store/store.ts';
import { createClusterResolver } from './backup-groups.ts';
import { type BackupRecord, readRecord, type SourceCluster } from './record.ts';
import { computeSnapshotIdentity } from './snapshot-directory.ts';

export interface Backup {
  snapshot: string;
  table: string;
  creationTime: number;
  /** Absent if snapferry did not export the snapshot to this root. */
  record?: BackupRecord;
  /** Present with `record`. */
  sourceCluster?: SourceCluster;
}

/**
 * Lists a root's snapshots with their records, oldest first. A snapshot with a corrupt `.snapshotinfo` is listed from
 * its record. `strays` has the errors of unreadable snapshots without a record.
 */
export async function listBackups(store: Store): Promise<{ backups: Backup[]; strays: string[] }> {
  const { snapshots, damaged } = await listSnapshots(store);
  const backups = await addRecords(store, snapshots);
  const strays: string[] = [];
  for (const { name, reason } of damaged) {
    const record = await readRecord(store, name);
    if (record) backups.push({ snapshot: name, table: record.table, creationTime: record.creationTime, record });
    else strays.push(reason);
  }
  const resolveCluster = createClusterResolver(backups.flatMap(({ record }) => record ?? []));
  for (const backup of backups) backup.sourceCluster = backup.record && resolveCluster(backup.record);
  backups.sort((a, b) => a.creationTime - b.creationTime || (a.snapshot < b.snapshot ? -1 : 1));
  return { backups, strays: strays.sort() };
}

export function addRecords(store: Store, snapshots: SnapshotDescription[]): Promise<Backup[]> {
  const withRecord = async ({ name, table, creationTime }: SnapshotDescription): Promise<Backup> => ({
    snapshot: name,
    table,
    creationTime,
    record: await readMatchingRecord(store, name, creationTime),
  });
  return pMap(snapshots, withRecord, { concurrency: 32 });
}

/** Returns undefined if the record belongs to an earlier snapshot of the same name. */
export async function readMatchingRecord(
  store: Store,
  name: string,
  creationTime: number,
): Promise<BackupRecord | undefined> {
  const record = await readRecord(store, name);
  return record?.creationTime === creationTime ? record : undefined;
}

/** Only the record has a checksum of the manifest, and a corrupt manifest can still be decodable. */
export async function isManifestAltered(snapshot: Snapshot, record: BackupRecord | undefined): Promise<boolean> {
  return record !== undefined && record.identity !== (await computeSnapshotIdentity(snapshot));
}

export function createAlteredManifestError(name: string): SnapferryError {
  return new SnapferryError('damaged', `The manifest of ${name} does not match the checksum in its record.`);
}
