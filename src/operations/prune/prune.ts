import { basename, dirname } from 'node:path/posix';
import pMap from 'p-map';
import { hasCode, hasKind, SnapferryError } from '../../common/errors.ts';
import { addTotals, createEmptyTotals, type FileTotals } from '../../common/transfer-stats.ts';
import { formatTotals } from '../../common/units.ts';
import { SNAPSHOT_INFO, SNAPSHOTS, WORKING_SNAPSHOTS } from '../../hbase/snapshot/layout.ts';
import { isLiveRoot } from '../../hbase/snapshot/live-root.ts';
import { checkUnchanged, readSnapshot } from '../../hbase/snapshot/snapshot.ts';
import { METADATA_DIRECTORY, metadataPaths, writeDocument } from '../../repository/metadata-files.ts';
import { PruneLease, type WaitOptions } from '../../repository/prune-lease.ts';
import { removeSnapshotDirectory } from '../../repository/snapshot-directory.ts';
import { openStore } from '../../store/open.ts';
import { listAll, listFilesRecursively } from '../../store/reading.ts';
import { withRetries } from '../../store/retrying.ts';
import type { Store } from '../../store/store.ts';
import { TransferLimiter } from '../../transfer/transfer-limiter.ts';
import { getEnabledLocks, LOCK_CONCURRENCY } from '../export/lock.ts';
import { SnapshotVerifier } from '../verify/snapshot-verifier.ts';
import { verifyDueFiles } from '../verify/verify.ts';
import { decideRetention, type RetentionDecision } from './decide-retention.ts';
import { Deleter, listClaims } from './deleter.ts';
import { FileReferenceIndex, type ManifestTrust } from './file-reference-index.ts';
import { type Backup, getBusyNames, readInventory } from './inventory.ts';
import { pruneLogs } from './log-files.ts';
import { prepareSweep, type Sweep, sweepFiles } from './sweep.ts';
import { MAX_LISTED_SNAPSHOTS, type PrunedSnapshot, type PruneJob, type PruneResult } from './types.ts';
import {
  getDeletionBatches,
  getRunIds,
  getWorkingDirectories,
  readWorkingFiles,
  type WorkingFiles,
} from './working-files.ts';

interface PruneCallbacks extends WaitOptions {
  /** Receives a function that returns the totals deleted so far. */
  setProgressSource?(progress: () => FileTotals): void;
  /** Runs the prune's reading of store files under the run's rate limit. */
  withLimiter?(read: (limiter: TransferLimiter) => Promise<void>): Promise<void>;
}

interface PrunePlan extends RetentionDecision {
  working: WorkingFiles;
  /** Manifest directories that no longer belong to a snapshot. */
  remains: string[];
  /** The records of removed snapshots, and old removal journals. */
  records: string[];
  /** The names of the snapshots and pins that were read. */
  knownNames: Set<string>;
  sweep: Sweep;
}

/** A successor that is still unverified after this many passes was published during the prune each time. */
const MAX_VERIFICATION_PASSES = 3;

/** Applies retention to a root and deletes unreferenced files. It can be interrupted at any point: the next one completes it. */
export async function pruneRoot(job: PruneJob, callbacks: PruneCallbacks = {}): Promise<PruneResult> {
  const store = await openStore(job.root, { signal: callbacks.signal });
  await checkPrunable(store);
  // Also kept in memory, because a full store rejects receipt writes.
  const verifiedIdentities = new Set<string | undefined>();
  const verified = createEmptyTotals();
  for (let pass = 0; pass <= MAX_VERIFICATION_PASSES; pass++) {
    const outcome = await tryPrune(job, verifiedIdentities, callbacks);
    if (!Array.isArray(outcome))
      return job.delete ? { ...outcome, filesVerified: verified.files, bytesVerified: verified.bytes } : outcome;
    // Without the lease, for which exports would have to wait.
    for (const backup of outcome) {
      await verifySuccessor(store, backup, verified, callbacks).catch(async (error) => {
        // A concurrent -overwrite makes the manifest look missing or corrupt, which is a transient error.
        if (hasKind(error, 'damaged', 'not-found')) await checkUnchanged({ ...backup.snapshot, store });
        rethrowAsNothingDeleted(error);
      });
      verifiedIdentities.add(backup.record?.identity);
    }
  }
  throw new SnapferryError('unavailable', `New unverified backups were published in ${store.url} during the prune.`);
}

/** Returns the backups that must be verified first, if there are any. It has then deleted nothing. */
async function tryPrune(
  job: PruneJob,
  verifiedIdentities: Set<string | undefined>,
  callbacks: PruneCallbacks,
): Promise<PruneResult | Backup[]> {
  const { signal } = callbacks;
  // The lease uses a store without the signal, so that a cancelled prune can still release it.
  await using lease = job.delete ? await PruneLease.acquire(await openStore(job.root), callbacks) : undefined;
  await using references = new FileReferenceIndex();
  try {
    const store = await openStore(job.root, {
      signal: AbortSignal.any([signal ?? [], lease?.lostSignal ?? []].flat()),
    });
    const claims = lease?.hasGap ? await listClaims(store) : undefined;
    const plan = await buildPrunePlan(job, store, references, lease?.renewedAt ?? Date.now()).catch(
      rethrowAsNothingDeleted,
    );
    const unverified = plan.successors.filter(
      ({ usage, record }) => usage.unverified.files > 0 && !verifiedIdentities.has(record?.identity),
    );
    if (job.delete && unverified.length > 0) return unverified;
    return await executePrunePlan(store, plan, new Deleter(store, lease, plan.knownNames, claims), callbacks);
  } catch (error) {
    throw lease?.lostSignal.aborted ? lease.lostSignal.reason : error;
  }
}

async function verifySuccessor(
  store: Store,
  { name, usage }: Backup,
  verified: FileTotals,
  callbacks: PruneCallbacks,
): Promise<void> {
  const {
    signal,
    reportWaitReason,
    setProgressSource,
    withLimiter = (read) => read(new TransferLimiter()),
  } = callbacks;
  const verifier = new SnapshotVerifier(store, name);
  const { done, damaged } = verifier.stats;
  reportWaitReason?.(`Reading ${formatTotals(usage.unverified)} of ${name} before older backups are removed`);
  setProgressSource?.(() => addTotals(verified, done));
  await withLimiter((limiter) => verifyDueFiles(store, verifier, { limiter, signal }));
  setProgressSource?.(createEmptyTotals);
  reportWaitReason?.('');
  Object.assign(verified, addTotals(verified, done));
  if (damaged.count === 0) return;
  throw new SnapferryError(
    'damaged',
    `${name} in ${store.url} is the newest backup of its table, but ${damaged.count} of its files cannot be read. The first is ${damaged.first[0]?.path}: ${damaged.first[0]?.reason}.`,
    'The next export repairs the files that its source still has. The next prune keeps an older good backup instead.',
  );
}

async function checkPrunable(store: Store): Promise<void> {
  if (await isLiveRoot(store)) {
    throw new SnapferryError(
      'refused',
      `${store.url} is the root of a cluster, whose own cleaner collects it.`,
      'Delete its snapshots through HBase. Prune only backup roots.',
    );
  }
  const { directories } = await listAll(store, '');
  if (!directories.includes(SNAPSHOTS) && !directories.includes(METADATA_DIRECTORY))
    throw new SnapferryError(
      'not-found',
      `${store.url} holds no backups.`,
      `A root is the directory above ${SNAPSHOTS}.`,
    );
}

/** Lists deletion candidates, then pins, then snapshots, so that a concurrent export is seen in at least one of them. */
async function buildPrunePlan(
  job: PruneJob,
  store: Store,
  references: FileReferenceIndex,
  now: number,
): Promise<PrunePlan> {
  const locks = await getEnabledLocks(store);
  await references.addArchive(store);
  const segments = await listFilesRecursively(store, metadataPaths.receipts('data/').slice(0, -1));
  const recordFiles = await listFilesRecursively(store, metadataPaths.records);

  const knownNames = new Set<string>();
  const addReferences = (directory: string, trust: ManifestTrust): Promise<void> =>
    withRetries(async () => {
      const snapshot = await readSnapshot(store, directory);
      if (!snapshot) return;
      // Read twice: a file name that is corrupted in transit would cause a referenced file to be deleted.
      for (const _ of [1, 2]) await references.addReferences(snapshot, trust);
      knownNames.add(basename(directory));
    });
  const working = await readWorkingFiles(store, now);
  for (const { name, runs } of working.alive)
    await addReferences(`${WORKING_SNAPSHOTS}/${name}`, { isVerified: runs.length > 0 });
  for (const directory of working.replaced.values()) await addReferences(directory, { isVerified: false });

  const { backups, remains } = await withRetries(() => readInventory(store, working));
  const completedOverwrites = extractCompletedOverwrites(working, backups);
  const { keep, remove, successors } = await decideRetention(job, backups, working, locks);
  for (const { item } of keep) await addReferences(item.snapshot.directory, { isVerified: item.record !== undefined });
  for (const { name } of [...remove, ...working.dead]) knownNames.add(name);

  const busy = getBusyNames(working);
  const keptNames = new Set(keep.map(({ item }) => item.name));
  const records = recordFiles
    .map(({ path }) => path)
    .filter((path) => {
      const name = basename(dirname(path));
      return !busy.has(name) && (!keptNames.has(name) || path === metadataPaths.removal(name));
    });
  const running = new Set(working.alive.flatMap((target) => [...getRunIds(target)]));
  const sweep = { ...(await prepareSweep(store, references, segments, running)), locks };
  const directories = [...remains.map((name) => `${SNAPSHOTS}/${name}`), ...completedOverwrites];
  return { keep, remove, successors, working, remains: directories, records, knownNames, sweep };
}

/** Removes from `replaced`, and returns, the old snapshots of `-overwrite`s that are recorded and no longer running. */
function extractCompletedOverwrites({ replaced, alive }: WorkingFiles, backups: Backup[]): string[] {
  return backups.flatMap(({ name, record }) => {
    const directory = replaced.get(name);
    if (!directory || !record || alive.some((target) => target.name === name)) return [];
    replaced.delete(name);
    return [directory];
  });
}

/** Deletes manifests before their files, and files before their receipts. */
async function executePrunePlan(
  store: Store,
  { keep, remove, successors, working, remains, records, sweep }: PrunePlan,
  deleter: Deleter,
  { setProgressSource }: PruneCallbacks,
): Promise<PruneResult> {
  for (const directory of remains) await deleter.runBatch(() => removeSnapshotDirectory({ store, directory }));
  for (const path of working.uploads) await deleter.runBatch(() => store.abortUploads(path));
  const deletionBatches = [...getDeletionBatches(working.dead), working.orphanedPaths];
  for (const paths of deletionBatches) await deleter.remove(paths);
  await deleter.removeIfEmpty(working.dead.flatMap(getWorkingDirectories));

  for (const { name, snapshot } of remove.toReversed()) {
    await deleter.runBatch(async () => {
      // The journal distinguishes a partly deleted manifest from a damaged one.
      await writeDocument(store, metadataPaths.removal(name), {}).catch(async (error) => {
        if (!hasCode(error, 'storage-full')) throw error;
        // Only the journal's name counts, and a rename needs no space.
        await store.fileSystem?.rename(`${snapshot.directory}/${SNAPSHOT_INFO}`, metadataPaths.removal(name), {
          replace: true,
        });
      });
      await removeSnapshotDirectory(snapshot);
    });
  }
  const journals = remove.map(({ name }) => metadataPaths.removal(name));
  const unlocked = await pMap(records, async (path) => ((await sweep.locks?.describe(path)) ? [] : [path]), {
    concurrency: LOCK_CONCURRENCY,
  });
  const recordFiles = [...new Set([...unlocked.flat(), ...journals])];
  await deleter.remove(recordFiles);
  await deleter.removeIfEmpty([...new Set(recordFiles.map((path) => dirname(path)))]);

  const removed = createEmptyTotals();
  setProgressSource?.(() => ({ ...removed }));
  const { locked } = await sweepFiles(sweep, deleter, removed);
  const removedLog = await pruneLogs(
    store,
    keep.map(({ item }) => item),
    deleter,
    sweep.locks,
  );
  const unverified = successors.reduce((total, { usage }) => addTotals(total, usage.unverified), createEmptyTotals());
  const listed = keep.slice(0, MAX_LISTED_SNAPSHOTS);
  return {
    kind: 'prune',
    root: store.url,
    deleted: deleter.isEnabled,
    snapshotsKept: keep.length,
    snapshotsRemoved: remove.length,
    kept: listed.map(({ item, reasons }) => ({ ...summarizeBackup(item), reasons })),
    removed: remove.slice(0, MAX_LISTED_SNAPSHOTS).map(summarizeBackup),
    filesRemoved: removed.files,
    bytesRemoved: removed.bytes,
    logFilesRemoved: removedLog.files,
    logBytesRemoved: removedLog.bytes,
    filesLocked: locked.files,
    bytesLocked: locked.bytes,
    leftoversRemoved: deletionBatches.flat().length + remains.length,
    uploadsAbandoned: working.uploads.length,
    filesVerified: unverified.files,
    bytesVerified: unverified.bytes,
    warnings: listed.flatMap(({ item: { name, health } }) =>
      health.fault ? `${name} does not count as a good backup. ${health.fault}` : [],
    ),
  };
}

function summarizeBackup({ name, table, sourceCluster, creationTime, good }: Backup): PrunedSnapshot {
  return { name, table, sourceCluster, creationTime, good };
}

function rethrowAsNothingDeleted(error: unknown): never {
  if (!hasKind(error, 'damaged')) throw error;
  throw new SnapferryError(
    'damaged',
    `${error.message} Nothing was deleted.`,
    error.hint ?? 'Repair it by exporting it again with -overwrite, or delete its directory to discard it.',
  );
}
