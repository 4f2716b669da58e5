import { basename } from 'node:path/posix';
import { hasKind, ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import { awaitInOrder } from '../../common/for-each.ts';
import { parseDescription } from '../../hbase/snapshot/description.ts';
import { getPinDirectory, getSnapshotDirectory } from '../../hbase/snapshot/layout.ts';
import { statDataManifest } from '../../hbase/snapshot/manifest-extension.ts';
import {
  checkUnchanged,
  findSnapshot,
  openSnapshot,
  readSnapshot,
  type Snapshot,
} from '../../hbase/snapshot/snapshot.ts';
import { isHeld, pinForReading, type ReaderPin, unpinReader } from '../../repository/claims.ts';
import { waitForPrune } from '../../repository/prune-lease.ts';
import { readRecord } from '../../repository/record.ts';
import {
  computeSnapshotIdentity,
  copySnapshotDirectory,
  isPartialCopy,
  removeSnapshotDirectory,
} from '../../repository/snapshot-directory.ts';
import { openStore } from '../../store/open.ts';
import type { Store } from '../../store/store.ts';
import type { ExportContext } from './context.ts';
import { buildTargetInfo, openSourceSnapshot, type SourceSnapshotInfo } from './source.ts';
import type { MobFinder } from './unlisted-mob-files.ts';

const WORKING_STAGING = '.snapferry';

/** Compares the snapshot in a destination directory with the one being exported. */
export async function classifyExistingSnapshot(
  { destination }: ExportContext,
  directory: string,
  sourceInfo: SourceSnapshotInfo,
): Promise<'none' | 'same' | 'other'> {
  try {
    const snapshot = await readSnapshot(destination, directory);
    if (!snapshot) return 'none';
    if ((await computeSnapshotIdentity(snapshot)) === sourceInfo.identity) return 'same';
    // A snapshot that is being pruned concurrently may have lost its manifest.
    await checkUnchanged(snapshot);
  } catch (error) {
    if (!hasKind(error, 'damaged')) throw error;
  }
  return 'other';
}

/** Fails if another snapshot has, or is being exported to, the target name, unless it may be overwritten. Writes nothing. */
export async function checkTargetFree(context: ExportContext, sourceInfo: SourceSnapshotInfo): Promise<void> {
  const { job, source, destination } = context;
  if (job.overwrite) return checkReplaceable(context, sourceInfo);
  const createConflictError = (conflict: string): SnapferryError =>
    new SnapferryError(
      'refused',
      `${destination.url} already holds ${conflict}.`,
      job.clone
        ? 'Choose another name for the imported snapshot with --target.'
        : 'Choose another name with -target, or add -overwrite.',
    );

  const [published, pinned] = await awaitInOrder([
    ignoreErrorKinds(findSnapshot(destination, job.target), 'damaged'),
    classifyExistingSnapshot(context, getPinDirectory(job.target), sourceInfo),
  ]);
  const directory = published?.directory ?? getSnapshotDirectory(job.target);
  const existing = await classifyExistingSnapshot(context, directory, sourceInfo);
  if (existing === 'other') throw createConflictError(`a different snapshot named ${job.target}`);
  if (
    existing === 'none' &&
    !(await isPartialCopy({ store: destination, directory }, await openSnapshot(source, job.snapshot)))
  ) {
    throw createConflictError(`the remains of a different snapshot in ${directory}`);
  }
  if (pinned === 'other') {
    throw createConflictError(`an unfinished copy of a different snapshot in ${getPinDirectory(job.target)}`);
  }
}

async function checkReplaceable(context: ExportContext, sourceInfo: SourceSnapshotInfo): Promise<void> {
  const { job, destination } = context;
  const directory = getSnapshotDirectory(job.target);
  if ((await classifyExistingSnapshot(context, directory, sourceInfo)) !== 'other') return;
  const isOnHold = await isHeld(destination, job.target);
  const until = (await readRecord(destination, job.target))?.lock?.until ?? '';
  if (!isOnHold && !(Date.parse(until) > Date.now())) return;
  throw new SnapferryError(
    'refused',
    `Snapshot ${job.target} in ${destination.url} is ${isOnHold ? 'on hold' : `locked until ${until}`}, so it cannot be overwritten.`,
    `Choose another name with -target${isOnHold ? ', or end the hold with "snapferry hold --release"' : ''}.`,
  );
}

/** Whether `directory` has the snapshot without the manifest extension that lists its unlisted MOB files. */
export async function lacksManifestExtension(
  store: Store,
  directory: string,
  { mob }: SourceSnapshotInfo,
): Promise<boolean> {
  return mob !== undefined && ((await statDataManifest({ store, directory }))?.size ?? 0) < mob.manifestBytes;
}

/** Writes the pin or adopts an existing one, then waits for any prune that may not have seen it. */
export async function pinDestination(
  context: ExportContext,
  sourceInfo: SourceSnapshotInfo,
  findMob: MobFinder,
): Promise<Snapshot> {
  const { job, source, destination } = context;
  const directory = getPinDirectory(job.target);
  /** Returns whether the pin had to be written. */
  async function ensurePinned(): Promise<boolean> {
    const isPinned = (await classifyExistingSnapshot(context, directory, sourceInfo)) === 'same';
    if (isPinned && !(await lacksManifestExtension(destination, directory, sourceInfo))) return false;
    const original = await openSourceSnapshot(context, sourceInfo, findMob);
    const info = buildTargetInfo(context, original);
    if ((await computeSnapshotIdentity({ ...original, description: parseDescription(info) })) !== sourceInfo.identity) {
      throw new SnapferryError(
        'refused',
        `Snapshot ${job.snapshot} in ${source.url} was replaced during the export.`,
        'Run the command again.',
      );
    }
    await ignoreErrorKinds(copySnapshotDirectory(original, { store: destination, directory }, info), 'exists');
    return true;
  }
  await ensurePinned();
  // The prune may have removed the adopted pin as abandoned.
  while ((await waitForDestinationPrune(context)) && (await ensurePinned()));
  const pinned = await readSnapshot(destination, directory);
  if (!pinned)
    throw new SnapferryError(
      'unavailable',
      `The pin in ${destination.url} was removed, as a master does when it starts.`,
    );
  await mirrorPin(context, pinned);
  return pinned;
}

/** Returns whether a prune was running. A cluster's root is never pruned. */
export async function waitForDestinationPrune(context: ExportContext): Promise<boolean> {
  return !context.destinationInfo.live && waitForPrune(context.destination, context);
}

/** Prevents a prune of the source from removing the snapshot during the export. */
export async function pinSource(context: ExportContext): Promise<void> {
  await pinForReading(context.source, buildReaderPin(context), context);
}

export function unpinSource(context: ExportContext): Promise<void> {
  return unpinReader(context.source, buildReaderPin(context));
}

/** The reader is named after the destination, so that a rerun takes over the pin of a failed run. */
function buildReaderPin({ job, destination }: ExportContext): ReaderPin {
  return { snapshot: job.snapshot, reader: `${destination.url}#${job.target}` };
}

/** Copies a pin to the master's snapshot working directory, if that is not the default one. */
export async function mirrorPin(context: ExportContext, pinned: Snapshot): Promise<void> {
  const mirror = await openPinMirror(context, pinned.directory);
  if (!mirror) return;
  const found = await ignoreErrorKinds(readSnapshot(mirror.store, mirror.directory), 'damaged');
  const isCurrent =
    found?.info.equals(pinned.info) &&
    (await statDataManifest(mirror))?.size === (await statDataManifest(pinned))?.size;
  if (!isCurrent) await ignoreErrorKinds(copySnapshotDirectory(pinned, mirror), 'exists');
}

export async function removePin(
  context: ExportContext,
  directory: string,
  known?: { hasInfo: boolean },
): Promise<void> {
  const mirror = await openPinMirror(context, directory);
  if (mirror) await removeSnapshotDirectory(mirror);
  await removeSnapshotDirectory({ store: context.destination, directory }, known);
}

/** Does not remove the pin of a different snapshot. */
export async function unpinDestination(context: ExportContext, sourceInfo: SourceSnapshotInfo): Promise<void> {
  const directory = getPinDirectory(context.job.target);
  const existing = await classifyExistingSnapshot(context, directory, sourceInfo);
  if (existing !== 'other') await removePin(context, directory, { hasInfo: existing === 'same' });
}

async function openPinMirror(
  { job, destinationInfo, signal }: ExportContext,
  pinned: string,
): Promise<Pick<Snapshot, 'store' | 'directory'> | undefined> {
  if (!job.workingDirectory) return undefined;
  const directory = basename(pinned);
  const staging = `${directory}/${WORKING_STAGING}`;
  return {
    store: await openStore(job.workingDirectory, { signal, staging, attributes: destinationInfo.attributes }),
    directory,
  };
}
