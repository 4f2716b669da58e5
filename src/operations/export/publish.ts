import { randomUUID } from 'node:crypto';
import pMap from 'p-map';
import { ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import { awaitInOrder } from '../../common/for-each.ts';
import { addFileError, createFileErrors, type FileErrors } from '../../common/transfer-stats.ts';
import { ARCHIVE, getReplacedDirectory, getSnapshotDirectory, SNAPSHOT_INFO } from '../../hbase/snapshot/layout.ts';
import { openSnapshot, readSnapshot, type Snapshot } from '../../hbase/snapshot/snapshot.ts';
import { ARCHIVED_REASON } from '../../repository/backup-health.ts';
import { describeFileMismatch, type FileState, listFileStates } from '../../repository/file-states.ts';
import { metadataPaths } from '../../repository/metadata-files.ts';
import { isReceiptValid, type Receipt, writeReceipts } from '../../repository/receipts.ts';
import { readRecord } from '../../repository/record.ts';
import { computeSnapshotIdentity, copySnapshotDirectory } from '../../repository/snapshot-directory.ts';
import { joinPath } from '../../store/store.ts';
import { checkRunMarker, type ExportContext, getRunDirectory } from './context.ts';
import { getDestinationArea } from './inspect-destination.ts';
import {
  checkTargetFree,
  classifyExistingSnapshot,
  lacksManifestExtension,
  mirrorPin,
  pinDestination,
  removePin,
  unpinDestination,
  waitForDestinationPrune,
} from './pin.ts';
import { getDestinationLocation } from './plan.ts';
import type { SourceSnapshotInfo } from './source.ts';
import { getStorageClass } from './types.ts';
import type { MobFinder } from './unlisted-mob-files.ts';

/** Makes the snapshot visible if all its files exist. Otherwise returns the files that were lost after planning. */
export async function publishSnapshot(
  context: ExportContext,
  sourceInfo: SourceSnapshotInfo,
  copiedAny: boolean,
  findMob: MobFinder,
): Promise<FileErrors> {
  const { job, destinationInfo, destination } = context;
  const directory = getSnapshotDirectory(job.target);
  const existing = await classifyExistingSnapshot(context, directory, sourceInfo);
  const isPublished = existing === 'same' && !(await lacksManifestExtension(destination, directory, sourceInfo));
  if (isPublished && !copiedAny && !destinationInfo.live) return createFileErrors();

  const pinned = await pinDestination(context, sourceInfo, findMob);
  const fileErrors = await moveStagedFiles(context, pinned);
  if (fileErrors.count > 0 || isPublished) return fileErrors;

  if (existing !== 'none') {
    await checkTargetFree(context, sourceInfo);
    const old = await ignoreErrorKinds(readSnapshot(destination, directory), 'damaged');
    if (old) {
      const replaced = { ...old, directory: getReplacedDirectory(job.target) };
      await copySnapshotDirectory(old, replaced);
      await mirrorPin(context, replaced);
      await waitForDestinationPrune(context);
    }
  }
  await installSnapshot(context, pinned);
  return fileErrors;
}

export async function checkPublished(context: ExportContext, sourceInfo: SourceSnapshotInfo): Promise<void> {
  const { job, destination } = context;
  if ((await classifyExistingSnapshot(context, getSnapshotDirectory(job.target), sourceInfo)) === 'same') return;
  await checkRunMarker(context);
  throw new SnapferryError(
    'refused',
    `Snapshot ${job.target} in ${destination.url} was modified concurrently.`,
    'Run the command again.',
  );
}

/** Checks that a reader can locate every file of the published snapshot. */
export async function verifyDestination(context: ExportContext, sourceInfo: SourceSnapshotInfo): Promise<FileErrors> {
  const { job, destinationInfo, destination } = context;
  const location = { store: destination, isStatic: !destinationInfo.live };
  const checkFiles = async (): Promise<FileErrors> => {
    const fileErrors = createFileErrors();
    for await (const page of listFileStates(await openSnapshot(destination, job.target), [location], {
      allowGaps: true,
    })) {
      collectFileErrors(page, fileErrors);
    }
    return fileErrors;
  };
  const [, fileErrors] = await awaitInOrder([checkPublished(context, sourceInfo), checkFiles()]);
  if (fileErrors.count > 0 || !destinationInfo.live) return fileErrors;
  // A cleaner that listed the snapshots before publication and the pins after unpinning would see neither.
  await unpinDestination(context, sourceInfo);
  return checkFiles();
}

/** Completes or rolls back an `-overwrite`: the old snapshot is restored unless the new one has its record. */
export async function recoverOverwrite(context: ExportContext): Promise<void> {
  const { job, destination } = context;
  const replaced = { store: destination, directory: getReplacedDirectory(job.target) };
  const old = await readSnapshot(destination, replaced.directory);
  if (old) {
    const current = await ignoreErrorKinds(readSnapshot(destination, getSnapshotDirectory(job.target)), 'damaged');
    const identity = current && (await computeSnapshotIdentity(current));
    const record = await readRecord(destination, job.target);
    const isFinal = identity !== undefined && [record?.identity, await computeSnapshotIdentity(old)].includes(identity);
    if (!isFinal) await installSnapshot(context, old);
  }
  await removePin(context, replaced.directory, { hasInfo: old !== undefined });
}

/** Copies a pin to the target name. Renaming the pin itself would race with a cluster's cleaner. */
async function installSnapshot(context: ExportContext, pinned: Snapshot): Promise<void> {
  const { job, destination: store } = context;
  const directory = getSnapshotDirectory(job.target);
  if (!store.fileSystem) return copySnapshotDirectory(pinned, { store, directory }).catch(rethrowRaceAsTransient);

  const tempDirectory = `${getRunDirectory(context)}/${randomUUID()}`;
  await copySnapshotDirectory(pinned, { store, directory: `${tempDirectory}/new` });
  await ignoreErrorKinds(store.fileSystem.rename(directory, `${tempDirectory}/old`), 'not-found');
  await store.fileSystem.rename(`${tempDirectory}/new`, directory).catch(rethrowRaceAsTransient);
}

/** Another attempt won the race, or a response was lost. The next attempt checks again. */
function rethrowRaceAsTransient(error: unknown): never {
  const isRace = error instanceof SnapferryError && ['exists', 'not-found'].includes(error.kind);
  throw isRace
    ? new SnapferryError('unavailable', `Publishing ${SNAPSHOT_INFO} conflicted with another writer: ${error.message}`)
    : error;
}

/** Checks that every file exists, and moves staged files into the archive with a new modification time. */
async function moveStagedFiles(context: ExportContext, pinned: Snapshot): Promise<FileErrors> {
  const { job, run, destinationInfo, destination } = context;
  const fileErrors = createFileErrors();
  const moveFile = async ({ path, twin, inRoots: [{ file, receipt } = {}] }: FileState): Promise<Receipt[]> => {
    const { fileSystem } = destination;
    const finalPath = joinPath(getDestinationArea(destinationInfo, { twin }), path);
    const stagedPaths = [joinPath(metadataPaths.held(job.target), path), joinPath(ARCHIVE, path)];
    if (!fileSystem || !file || file.path === finalPath || !stagedPaths.includes(file.path)) return [];
    // HDFS lets only its superuser touch a read-only file. The pin protects that one.
    await ignoreErrorKinds(fileSystem.touch(file.path), 'denied').catch(rethrowRaceAsTransient);
    await fileSystem
      .rename(file.path, finalPath, { storageClass: getStorageClass(job, path) })
      .catch(rethrowRaceAsTransient);
    const moved = await destination.stat(finalPath);
    return moved && isReceiptValid(receipt, file)
      ? [{ ...receipt, revision: receipt.revision + 1, version: moved.version }]
      : [];
  };
  for await (const page of listFileStates(pinned, [getDestinationLocation(context)], { allowGaps: true })) {
    collectFileErrors(page, fileErrors);
    for (let start = 0; start < page.length; start += 1000) {
      await writeReceipts(
        destination,
        (await pMap(page.slice(start, start + 1000), moveFile, { concurrency: 16 })).flat(),
        run.id,
      );
    }
  }
  return fileErrors;
}

function collectFileErrors(page: FileState[], fileErrors: FileErrors): void {
  for (const state of page) {
    const [inRoot] = state.inRoots;
    const reason = inRoot?.file?.archiveState === 'archived' ? ARCHIVED_REASON : describeFileMismatch(state, inRoot);
    if (reason) addFileError(fileErrors, { path: state.path, reason });
  }
}
