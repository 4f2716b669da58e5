// The first phase deletes and moves files. No file is written to their paths until it ends, so each task is idempotent.
import { forEachSettled } from '../../common/for-each.ts';
import { addFile } from '../../common/transfer-stats.ts';
import { type BatchRequest, readBatch, runBatch } from '../../transfer/run-batch.ts';
import { openReplicaContext, type ReplicaContext } from './context.ts';
import { createLedgerLog, getSegmentGroup } from './ledger.ts';
import { areFilesEqual, type FileCopyContext, moveFile, setAsideFile } from './plain-file.ts';
import type { RemoveOrMoveTask } from './tasks.ts';
import { createEmptyReplicaStats, type PlanPhase, type ReplicaStats } from './types.ts';

const DIRECTORY_CONCURRENCY = 16;

export async function removeOrMoveBatch(context: ReplicaContext, request: BatchRequest): Promise<ReplicaStats> {
  const stats = createEmptyReplicaStats();
  const log = createLedgerLog(context.destination, getSegmentGroup(request));
  await runBatch(request, {
    tasks: await readBatch<RemoveOrMoveTask>(context.destination, request.directory, request.index),
    stats,
    log,
    signal: context.signal,
    open: (signal) => openReplicaContext(context, signal),
    getSize: () => 0,
    async runTask(throttledContext, task) {
      const action = await removeOrMoveFile(
        { ...throttledContext, throttle: request.limiter.throttle, onProgress() {} },
        task,
      );
      if (action) await log.add({ path: task.file.path, revision: task.revision, kind: 'gone', size: 0 });
      if (action === 'delete') stats.deleted++;
      if (action === 'set-aside') stats.setAside++;
      addFile(stats.skipped, task.fate === 'delete' || throttledContext.destination.fileSystem ? 0 : task.file.size);
    },
  });
  return stats;
}

/** Removes the directories that the first phase emptied. Non-empty directories are kept. */
export async function removeEmptyDirectories(
  { destination }: ReplicaContext,
  { directory, batches }: PlanPhase,
): Promise<void> {
  for (let index = 0; index < batches; index++) {
    const paths = await readBatch<string>(destination, directory, index);
    for (const depth of new Set(paths.map(getDepth))) {
      const pathsAtDepth = paths.filter((path) => getDepth(path) === depth);
      await forEachSettled(pathsAtDepth, DIRECTORY_CONCURRENCY, async (path) =>
        destination.fileSystem?.removeIfEmpty(path),
      );
    }
  }
}

export function getDepth(path: string): number {
  return path.split('/').length;
}

/** Returns the action taken, or undefined if the file was modified after planning and is left unchanged. */
async function removeOrMoveFile(
  context: FileCopyContext,
  task: RemoveOrMoveTask,
): Promise<RemoveOrMoveTask['fate'] | undefined> {
  const { destination } = context;
  const file = await destination.stat(task.file.path);
  if (!file) return task.fate;
  if (file.version !== task.file.version || file.size !== task.file.size) return undefined;
  const action = !task.ifEqualTo || (await areFilesEqual(context, task.ifEqualTo, file)) ? task.fate : task.otherwise;
  if (action === 'delete') await destination.remove([file.path]);
  else if (action === 'set-aside') await setAsideFile(context, file);
  else if (action && task.to) await moveFile(context, file, task.to);
  return action;
}
