import { SnapferryError } from '../../common/errors.ts';
import { forEachSettled } from '../../common/for-each.ts';
import { SNAPSHOT_INFO } from '../../hbase/snapshot/layout.ts';
import { listManifestFiles } from '../../hbase/snapshot/manifest.ts';
import { openSnapshot } from '../../hbase/snapshot/snapshot.ts';
import { listFileStates } from '../../repository/file-states.ts';
import type { Lock, Locks, Store } from '../../store/store.ts';
import type { ExportContext } from './context.ts';

export const LOCK_CONCURRENCY = 32;

/** Undefined if the store cannot lock files. */
export async function getEnabledLocks({ locks }: Store): Promise<Locks | undefined> {
  return (await locks?.areEnabled()) ? locks : undefined;
}

/** Fails before anything is copied if the destination does not support the requested lock. */
export async function checkLockable({ job, destination }: ExportContext): Promise<void> {
  if (!job.lock || (await getEnabledLocks(destination))) return;
  throw new SnapferryError(
    'refused',
    `The bucket of ${destination.url} does not have Object Lock enabled.`,
    'Enable it on the bucket, or export without a lock.',
  );
}

/** Locks every file of the published snapshot, shared ones included. The manifest is last, so its lock implies theirs. */
export async function lockSnapshot({ job, destination }: ExportContext): Promise<Lock | undefined> {
  const { locks } = destination;
  if (!job.lock || !locks) return undefined;
  const until = new Date(Math.ceil(Date.now() / 1000 + job.lock.seconds) * 1000).toISOString();
  const lock = { mode: job.lock.mode, until };
  const snapshot = await openSnapshot(destination, job.target);
  async function* listStoreFiles(): AsyncGenerator<string> {
    for await (const page of listFileStates(snapshot, [{ store: destination }], { allowGaps: true }))
      yield* page.map(({ path, inRoots }) => inRoots[0]?.file?.path ?? path);
  }
  const manifest = (await listManifestFiles(snapshot)).map(({ path }) => path);
  for (const paths of [listStoreFiles(), manifest, [`${snapshot.directory}/${SNAPSHOT_INFO}`]])
    await forEachSettled(paths, LOCK_CONCURRENCY, (path) => locks.extend(path, lock));
  return lock;
}
