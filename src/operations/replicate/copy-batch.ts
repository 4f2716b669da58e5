import { ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import { addFile, addFileError } from '../../common/transfer-stats.ts';
import type { FileInfo } from '../../store/store.ts';
import { type BatchRequest, readBatch, runBatch } from '../../transfer/run-batch.ts';
import { openReplicaContext, type ReplicaContext } from './context.ts';
import { restrictReplicaFile } from './file-modes.ts';
import {
  createLedgerLog,
  type FileOutcome,
  getSegmentGroup,
  type LedgerEntry,
  listSegments,
  readEntries,
} from './ledger.ts';
import {
  appendTail,
  areFilesEqual,
  copyPlainFile,
  type FileCopyContext,
  moveFile,
  setAsideFile,
} from './plain-file.ts';
import type { CopyTask, FileOwnership } from './tasks.ts';
import { createEmptyReplicaStats, type ReplicaStats } from './types.ts';

type CopiedFile = FileOutcome & { file: FileInfo };

/** Copies one batch. A conflicting foreign file is recorded in the stats, and does not stop the other tasks. */
export async function copyReplicaBatch(context: ReplicaContext, request: BatchRequest): Promise<ReplicaStats> {
  const { destination } = context;
  const stats = createEmptyReplicaStats();
  const log = createLedgerLog(destination, getSegmentGroup(request));
  const tasks = await readBatch<CopyTask>(destination, request.directory, request.index);
  const pending = new Map(tasks.map((task) => [task.path, task]));
  if (request.isRetry) {
    for await (const entries of readEntries(destination, await listSegments(destination, getSegmentGroup(request))))
      for (const entry of entries) if (pending.delete(entry.path)) countEntry(stats, entry);
  }
  await runBatch(request, {
    tasks: [...pending.values()],
    stats,
    log,
    signal: context.signal,
    open: (signal) => openReplicaContext(context, signal),
    getSize: ({ from }) => from?.size ?? 0,
    async runTask(throttledContext, task, onProgress) {
      const { path, from, revision } = task;
      if (!from) {
        await throttledContext.destination.fileSystem?.makeDirectory(path);
        stats.directories++;
        return;
      }
      const copied = await runCopyTask(
        { ...throttledContext, throttle: request.limiter.throttle, onProgress },
        task,
        from,
        request.isRetry,
      );
      if (!copied) return addFileError(stats.damaged, { path, reason: "differs from the source's file" });
      const { file, ...outcome } = copied;
      await restrictReplicaFile(throttledContext, from, file);
      const entry = {
        path,
        revision,
        size: file.size,
        version: file.version,
        origin: from.version,
        id: from.id,
        ...outcome,
      };
      await log.add(entry);
      countEntry(stats, entry);
    },
  });
  return stats;
}

function countEntry(stats: ReplicaStats, { size, sent, appended, renamed, setAside }: LedgerEntry): void {
  addFile(sent === undefined ? stats.skipped : stats.done, sent ?? size);
  if (appended) stats.appended++;
  if (renamed) stats.renamed++;
  if (setAside) stats.setAside++;
}

/**
 * Returns undefined if a foreign file conflicts. With `isRetry`, an earlier attempt may have done any part of the task.
 */
async function runCopyTask(
  context: FileCopyContext,
  task: CopyTask,
  from: FileInfo,
  isRetry: boolean,
): Promise<CopiedFile | undefined> {
  const { destination } = context;
  const { path, moved, occupant, grownFrom } = task;
  let existing = occupant || moved || isRetry ? await destination.stat(path) : undefined;
  const movedFile = moved && (moved.via === path ? existing : await destination.stat(moved.via));
  if (movedFile && movedFile !== existing) {
    // An object store moves by copy and delete, and an earlier attempt may have failed between the two.
    const isOwned = existing?.version === occupant?.version || (isRetry && existing?.size === movedFile.size);
    const setAside = existing && !isOwned ? await setAsideFile(context, existing) : undefined;
    const copied = await reconcileMovedFile(context, task, from, await moveFile(context, movedFile, path));
    return copied && { ...copied, setAside };
  }
  if (movedFile) return reconcileMovedFile(context, task, from, movedFile);

  if (!existing) {
    const file = await ignoreErrorKinds(copyPlainFile(context, from, false), 'exists');
    if (file) return { file, sent: from.size };
    existing = await destination.stat(path);
  }
  if (!existing) {
    const message = `Cannot write ${path} in ${destination.url}: a directory exists at that path.`;
    throw new SnapferryError('refused', message, 'Run the command again.');
  }
  if (existing.version === occupant?.version)
    return updateExistingFile(context, task, from, existing, occupant.standing);
  if (isRetry && (moved || grownFrom !== undefined)) {
    const copied = await updateExistingFile(context, task, from, existing, 'ours');
    return copied && { ...copied, renamed: moved && true };
  }
  // Another writer changed the path after planning.
  return updateExistingFile(
    context,
    task,
    from,
    existing,
    occupant && occupant.standing !== 'foreign' ? 'changed' : 'foreign',
  );
}

async function reconcileMovedFile(
  context: FileCopyContext,
  task: CopyTask,
  from: FileInfo,
  file: FileInfo,
): Promise<CopiedFile | undefined> {
  const isDone = task.moved?.isCurrent && file.size === from.size;
  const copied = isDone ? { file } : await updateExistingFile(context, task, from, file, 'ours');
  return copied && { ...copied, renamed: true };
}

async function updateExistingFile(
  context: FileCopyContext,
  { grownFrom, occupant, moved }: CopyTask,
  from: FileInfo,
  existing: FileInfo,
  ownership: FileOwnership,
): Promise<CopiedFile | undefined> {
  const toAppendOutcome = (file: FileInfo): CopiedFile => ({
    file,
    sent: from.size - (grownFrom ?? 0),
    appended: true,
  });
  if (await areFilesEqual(context, from, existing)) {
    if (grownFrom !== undefined) return toAppendOutcome(existing);
    // A file that did not exist at planning was written by an earlier attempt of this run.
    return { file: existing, sent: moved || existing.version === occupant?.version ? undefined : from.size };
  }
  if (grownFrom !== undefined && ownership === 'ours' && !existing.isLink && existing.size < from.size) {
    const appendedFile = await appendTail(context, from, existing);
    if (appendedFile) return toAppendOutcome(appendedFile);
  }
  const { overwrite } = context.job;
  if (ownership === 'foreign' && !overwrite) return undefined;
  const setAside = ownership === 'changed' && !overwrite ? await setAsideFile(context, existing) : undefined;
  return { file: await copyPlainFile(context, from, true), sent: from.size, setAside };
}
