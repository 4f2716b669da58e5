import didYouMean from 'didyoumean2';
import pMap from 'p-map';
import { hasKind, SnapferryError } from '../../common/errors.ts';
import { listAll, readIfPresent } from '../../store/reading.ts';
import type { Store } from '../../store/store.ts';
import { wrapMetadataError } from './decode.ts';
import { parseDescription, type SnapshotDescription } from './description.ts';
import { getReplacedDirectory, getSnapshotDirectory, SNAPSHOT_INFO, SNAPSHOTS, WORKING_SNAPSHOTS } from './layout.ts';

export interface Snapshot {
  store: Store;
  directory: string;
  description: SnapshotDescription;
  /** The bytes of `.snapshotinfo`. */
  info: Buffer;
}

export interface SnapshotListing {
  snapshots: SnapshotDescription[];
  /** Directories whose `.snapshotinfo` cannot be read. */
  damaged: { name: string; reason: string }[];
}

const MAX_INFO_BYTES = 16 * 2 ** 20;

/** Reads the snapshot in `directory`, which may be published or a pin. */
export async function readSnapshot(store: Store, directory: string): Promise<Snapshot | undefined> {
  const path = `${directory}/${SNAPSHOT_INFO}`;
  const info = await readIfPresent(store, path, MAX_INFO_BYTES);
  try {
    return info && { store, directory, info, description: parseDescription(info) };
  } catch (error) {
    throw wrapMetadataError(error, `${path} in ${store.url}`, { url: store.url, path });
  }
}

/** During the swap of an `-overwrite`, the name resolves to the old snapshot. */
export async function findSnapshot(store: Store, name: string): Promise<Snapshot | undefined> {
  return (await readSnapshot(store, getSnapshotDirectory(name))) ?? readSnapshot(store, getReplacedDirectory(name));
}

export async function openSnapshot(store: Store, name: string): Promise<Snapshot> {
  const snapshot = await findSnapshot(store, name);
  if (snapshot) return snapshot;
  const names = await listSnapshotNames(store);
  const similar = didYouMean(
    name,
    names.filter((other) => other !== name),
  );
  let hint = `${similar ? `Did you mean ${similar}? ` : ''}"snapferry list" shows the snapshots of a root.`;
  if (names.length === 0) hint = `It contains no snapshots. A root is the parent directory of ${SNAPSHOTS}.`;
  throw new SnapferryError('not-found', `There is no snapshot ${name} in ${store.url}.`, hint);
}

/** Call after reading a manifest, to detect a snapshot that was replaced since `.snapshotinfo` was read. */
export async function checkUnchanged({ store, directory, info, description }: Snapshot): Promise<void> {
  const current = await readIfPresent(store, `${directory}/${SNAPSHOT_INFO}`, MAX_INFO_BYTES);
  if (current?.equals(info)) return;
  throw new SnapferryError(
    'unavailable',
    `Snapshot ${description.name} in ${store.url} changed while it was read.`,
    'Try again.',
  );
}

/** Oldest first. */
export async function listSnapshots(store: Store): Promise<SnapshotListing> {
  const listing: SnapshotListing = { snapshots: [], damaged: [] };
  const read = async (name: string): Promise<void> => {
    try {
      const snapshot = await findSnapshot(store, name);
      if (snapshot) listing.snapshots.push({ ...snapshot.description, name });
    } catch (error) {
      if (!hasKind(error, 'damaged', 'usage')) throw error;
      listing.damaged.push({ name, reason: error.message });
    }
  };
  await pMap(await listSnapshotNames(store), read, { concurrency: 32 });
  listing.snapshots.sort((a, b) => a.creationTime - b.creationTime || (a.name < b.name ? -1 : 1));
  return listing;
}

async function listSnapshotNames(store: Store): Promise<string[]> {
  const { directories } = await listAll(store, SNAPSHOTS);
  const working = directories.includes(WORKING_SNAPSHOTS) ? (await listAll(store, WORKING_SNAPSHOTS)).directories : [];
  const published = directories.map((path) => path.slice(SNAPSHOTS.length + 1)).filter((name) => !name.startsWith('.'));
  const replaced = working.flatMap((path) => /\/\.replaced-([^/]+)$/.exec(path)?.[1] ?? []);
  return [...new Set([...published, ...replaced])];
}
