// Calls that only read a root. They run in this process, with its credentials, and need no Temporal.
import { SnapferryError } from '../common/errors.ts';
import type { SnapshotDescription } from '../hbase/snapshot/description.ts';
import { listSnapshots as list, type SnapshotListing } from '../hbase/snapshot/snapshot.ts';
import { type InspectedFile, inspectSnapshot, type SnapshotInfo } from '../operations/verify/inspect.ts';
import type { Verification } from '../operations/verify/types.ts';
import { type VerifyOptions, verifySnapshot as verify } from '../operations/verify/verify.ts';
import { type AssessedBackup, assessBackups } from '../repository/assess-backups.ts';
import { addRecords } from '../repository/backups.ts';
import { withReaderPin } from '../repository/claims.ts';
import { openStore } from '../store/open.ts';
import { type RootOption, toRoot } from './roots.ts';

export async function listSnapshots(root: RootOption): Promise<SnapshotListing> {
  const store = await openStore(toRoot(root));
  const listing = await list(store);
  if (listing.snapshots.length === 0 && store.fileSystem) {
    // Distinguish a mistyped path from an empty root.
    await store.fileSystem.getOwner('').catch((error: SnapferryError) => {
      throw error.kind === 'not-found'
        ? new SnapferryError('not-found', `${store.url} does not exist.`, 'Check the path.')
        : error;
    });
  }
  return listing;
}

export type ListedSnapshot = SnapshotDescription & Partial<Pick<AssessedBackup, 'state' | 'fault' | 'bytes'>>;

/** Adds each snapshot's state and size, for which it reads manifests, receipts and listings, but no store file. */
export async function assessSnapshots(root: RootOption, snapshots: SnapshotDescription[]): Promise<ListedSnapshot[]> {
  const store = await openStore(toRoot(root));
  const { backups } = await assessBackups(store, await addRecords(store, snapshots));
  const backupsByName = new Map(backups.map((backup) => [backup.snapshot, backup]));
  return snapshots.flatMap((snapshot) => {
    const backup = backupsByName.get(snapshot.name);
    return backup ? { ...snapshot, state: backup.state, fault: backup.fault, bytes: backup.bytes } : [];
  });
}

export async function snapshotInfo(
  root: RootOption,
  name: string,
  onFile?: (file: InspectedFile) => void,
): Promise<SnapshotInfo> {
  return inspectSnapshot(await openStore(toRoot(root)), name, onFile);
}

/** Damage to files is a result, with `ok` false. Damage to the manifest is an error. */
export async function verifySnapshot(root: RootOption, name: string, options?: VerifyOptions): Promise<Verification> {
  const store = await openStore(toRoot(root));
  const runVerification = (): Promise<Verification> => verify(store, name, options);
  return options?.deep ? withReaderPin(store, name, runVerification) : runVerification();
}
