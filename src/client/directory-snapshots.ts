// Snapshots of HDFS directories and Ozone buckets. Each call is one request from this process, and needs no Temporal.
import {
  createSnapshot,
  deleteSnapshot,
  formatNameTimestamp,
  getSnapshotApi,
} from '../operations/replicate/directory-snapshots.ts';
import { openStore } from '../store/open.ts';
import type { DirectorySnapshot } from '../store/store.ts';
import { type RootOption, toRoot } from './roots.ts';

/** Oldest first. A subdirectory has the snapshots of the directory or bucket that contains it. */
export async function listDirectorySnapshots(directory: RootOption): Promise<DirectorySnapshot[]> {
  return getSnapshotApi(await openStore(toRoot(directory))).list();
}

export async function createDirectorySnapshot(
  directory: RootOption,
  name = `snapshot-${formatNameTimestamp(new Date())}`,
): Promise<DirectorySnapshot> {
  return createSnapshot(await openStore(toRoot(directory)), name);
}

export async function deleteDirectorySnapshot(directory: RootOption, name: string): Promise<void> {
  return deleteSnapshot(await openStore(toRoot(directory)), name);
}
