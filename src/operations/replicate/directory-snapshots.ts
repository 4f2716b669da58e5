import { SnapferryError } from '../../common/errors.ts';
import type { DirectorySnapshot, DirectorySnapshots, Store } from '../../store/store.ts';

/** The name prefix of the snapshots that replication creates. */
export const REPLICA_PREFIX = 'snapferry-replica-';

export function getSnapshotApi(store: Store): DirectorySnapshots {
  if (store.snapshots) return store.snapshots;
  throw new SnapferryError(
    'usage',
    `${store.url} does not support snapshots.`,
    'Specify an HDFS directory or an Ozone bucket: hdfs://, webhdfs:// or swebhdfs://.',
  );
}

/** A time in UTC, in characters that HDFS and Ozone both allow in a name. */
export function formatNameTimestamp(time: Date): string {
  return time.toISOString().slice(0, 19).replace(/[-:]/g, '').replace('T', '-');
}

export async function createSnapshot(store: Store, name: string): Promise<DirectorySnapshot> {
  // A `#` would break the DIRECTORY#NAME syntax, and the prefix is reserved for replication.
  if (name.includes('#') || name.startsWith(REPLICA_PREFIX)) throw createInvalidNameError(name);
  const snapshots = await getOwnSnapshotApi(store, name);
  await snapshots.create(name);
  const created = (await snapshots.list()).find((snapshot) => snapshot.name === name);
  if (created) return created;
  throw new SnapferryError(
    'not-found',
    `The snapshot ${name} of ${store.url} was deleted immediately after it was created.`,
  );
}

export async function deleteSnapshot(store: Store, name: string): Promise<void> {
  await (await getOwnSnapshotApi(store, name)).remove(name);
}

/** Rejects a subdirectory, because the operation would affect the snapshots of its entire parent. */
async function getOwnSnapshotApi(store: Store, name: string): Promise<DirectorySnapshots> {
  if (/^\.{0,2}$|^\.snapshot$|[/:\p{Cc}]/u.test(name)) throw createInvalidNameError(name);
  const snapshots = getSnapshotApi(store);
  const { url, within } = await snapshots.getScope();
  if (within === '') return snapshots;
  throw new SnapferryError(
    'refused',
    `${store.url} is covered by the snapshots of ${url}.`,
    'Specify that directory instead.',
  );
}

function createInvalidNameError(name: string): SnapferryError {
  const hint = `Use letters, digits, dots and hyphens, and do not start with ${REPLICA_PREFIX}`;
  return new SnapferryError('usage', `"${name}" is not a valid snapshot name.`, hint);
}
