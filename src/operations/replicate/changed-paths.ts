// Finds the paths that have changed since the base from HDFS's snapshot diff, without listing either tree.
import { dirname } from 'node:path/posix';
import { ignoreErrorKinds } from '../../common/errors.ts';
import { forEachSettled } from '../../common/for-each.ts';
import { openStore } from '../../store/open.ts';
import type { FileInfo, Store, TreeUsage } from '../../store/store.ts';
import type { ReplicationBase } from './base.ts';
import { type Baseline, isWorkingPath, type ReplicaContext } from './context.ts';
import { DIFF_LIMITS } from './diff-limits.ts';
import { getSnapshotApi } from './directory-snapshots.ts';
import { addUsage, type TreePage, walkTree } from './walk-tree.ts';

const PATH_CONCURRENCY = 32;

/** Both sides of every path that may differ, and of everything below it. */
export interface ChangedPaths {
  source: TreePage;
  destination: TreePage;
  /** Of the entire new snapshot. */
  usage: TreeUsage;
}

/** The baseline of the last run, if that run succeeded and this one may build on it. */
export function getUsableBaseline(
  { job }: ReplicaContext,
  { state, base, distrustReason }: ReplicationBase,
): Baseline | undefined {
  const baseline = state?.baseline;
  if (!baseline || distrustReason || baseline.snapshot !== base || baseline.revision !== state.revision) return;
  // Other flags may require changes at paths that the source has not touched.
  const hasSameFlags = baseline.delete === job.delete && baseline.overwrite === job.overwrite;
  const listingAgeMs = Date.now() - Date.parse(baseline.listedAt);
  const isRecent = Math.abs(listingAgeMs) < DIFF_LIMITS.maxListingAgeMs;
  return hasSameFlags && isRecent && baseline.usage.files > DIFF_LIMITS.minFiles ? baseline : undefined;
}

/** Returns undefined if the diff is unavailable, too large or incomplete. */
export async function findChangedPaths(context: ReplicaContext, baseline: Baseline): Promise<ChangedPaths | undefined> {
  const { live, source, destination, origin, signal } = context;
  const snapshots = getSnapshotApi(live);
  const maxPaths = Math.min(DIFF_LIMITS.maxPaths, baseline.usage.files * DIFF_LIMITS.maxChangedShare);
  const [changes, snapshotUsage, liveUsage] = await Promise.all([
    snapshots.listChanges(baseline.snapshot, origin.snapshot, maxPaths),
    snapshots.getUsage(origin.snapshot),
    snapshots.getUsage(),
  ]);
  if (!changes || !snapshotUsage || !liveUsage) return undefined;
  const base = await openStore(await snapshots.getSnapshotRoot(baseline.snapshot), { signal });
  const candidates = new Set(changes.replaced);
  await forEachSettled(changes.modified, PATH_CONCURRENCY, async (path) => {
    if (await isFileOrHasOtherMode(path, source, base)) candidates.add(path);
  });
  if (candidates.has('')) return undefined;
  const roots = [...candidates].filter(
    (path) => !isWorkingPath(path) && !getAncestors(path).some((ancestor) => candidates.has(ancestor)),
  );

  if (await hasFileAt(destination, new Set(roots.flatMap(getAncestors)))) return undefined;
  const [sourcePaths, basePaths, destinationPaths] = await Promise.all([
    collectSubtrees(source, roots, maxPaths),
    collectSubtrees(base, roots, maxPaths),
    collectSubtrees(destination, roots, maxPaths),
  ]);
  if (!sourcePaths || !basePaths || !destinationPaths) return undefined;
  const usage = addUsage(addUsage(baseline.usage, sourcePaths.files), basePaths.files, -1);
  if (!isDiffComplete(usage, snapshotUsage, liveUsage)) return undefined;
  return { source: sourcePaths, destination: destinationPaths, usage };
}

/**
 * HDFS's diff omits two kinds of change, which its totals reveal. A file that was open at the base adds to the
 * snapshot's length. A file that was truncated and filled to its old length adds stored bytes without length, since the
 * base retains its old blocks. Only the live directory's totals count those, and it may have changed since the snapshot.
 */
function isDiffComplete(expected: TreeUsage, snapshot: TreeUsage, live: TreeUsage): boolean {
  const replication = Math.round(expected.storedBytes / expected.bytes) || 1;
  const hasNoExcess = live.storedBytes - expected.storedBytes === replication * (live.bytes - expected.bytes);
  return snapshot.files === expected.files && snapshot.bytes === expected.bytes && hasNoExcess;
}

/** A directory counts as modified whenever a child comes or goes, but only its mode affects the files below it. */
async function isFileOrHasOtherMode(path: string, source: Store, base: Store): Promise<boolean> {
  const getMode = ({ permissions }: Store) => permissions && ignoreErrorKinds(permissions.getMode(path), 'not-found');
  const [file, mode, baseMode] = await Promise.all([source.stat(path), getMode(source), getMode(base)]);
  return file !== undefined || mode !== baseMode;
}

/** Lists the files and directories at and below `roots`. Returns undefined if they are more than `maxPaths`. */
async function collectSubtrees(store: Store, roots: string[], maxPaths: number): Promise<TreePage | undefined> {
  const [files, directories] = [[] as FileInfo[], new Set<string>()];
  const isFull = (): boolean => files.length + directories.size > maxPaths;
  await forEachSettled(roots, PATH_CONCURRENCY, async (root) => {
    if (isFull()) return;
    const file = await store.stat(root);
    if (file) files.push(file);
    if (store.fileSystem && (file || !(await ignoreErrorKinds(store.fileSystem.getOwner(root), 'not-found')))) return;
    if (store.fileSystem) directories.add(root);
    for await (const page of walkTree(store, root)) {
      for (const each of page.files) files.push(each);
      for (const directory of page.directories) directories.add(directory);
      if (isFull()) return;
    }
  });
  return isFull() ? undefined : { files, directories: [...directories] };
}

/** A file or a symbolic link in place of a directory is a conflict, which a listing reports. */
async function hasFileAt(store: Store, paths: Set<string>): Promise<boolean> {
  let hasFile = false;
  await forEachSettled(paths, PATH_CONCURRENCY, async (path) => {
    if (await store.stat(path)) hasFile = true;
  });
  return hasFile;
}

function getAncestors(path: string): string[] {
  const parent = dirname(path);
  return parent === '.' ? [] : [parent, ...getAncestors(parent)];
}
