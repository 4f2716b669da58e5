import { hasKind } from '../../common/errors.ts';
import { addTotals } from '../../common/transfer-stats.ts';
import { releaseLease } from '../../repository/lease.ts';
import { clearStaging } from '../../transfer/checkpoint.ts';
import { deleteSourceSnapshots } from './base.ts';
import { REPLICA_TARGET, type ReplicaContext, readRunState, readState, replicaPaths, writeState } from './context.ts';
import { createConflictError } from './plan.ts';
import type { ReplicaPlan, ReplicaResult, ReplicaStats } from './types.ts';

/** Records the run's snapshot as the new base before deleting the previous one. */
export async function finishReplica(
  context: ReplicaContext,
  { base, fallback, unchanged, pathsCompared, warnings: planWarnings }: ReplicaPlan,
  stats: ReplicaStats,
): Promise<ReplicaResult> {
  const { run, origin, live, destination } = context;
  if (stats.damaged.count > 0) {
    // The ledger has every file that the run wrote. The plan must not claim ownership of the conflicting ones.
    await destination.removeDirectory(replicaPaths.plans);
    throw createConflictError(destination, stats.damaged);
  }
  const finishedAt = new Date().toISOString();
  const state = await readRunState(context);
  await writeState(destination, { ...state, base: origin.snapshot, finishedAt, fallback: undefined });

  const warnings = [...planWarnings];
  if (stats.setAside > 0) {
    warnings.push(
      `${stats.setAside} modified or conflicting destination files were moved to ${replicaPaths.setAside(origin)}.`,
    );
  }
  await removeWorkingFiles(context).catch((error) => {
    if (!hasKind(error, 'denied')) throw error;
    warnings.push(`The replica is complete, but its working files or its old snapshot remain. ${error.message}`);
  });
  const skipped = addTotals(unchanged, stats.skipped);
  return {
    kind: 'replicate',
    workflowId: run.workflowId,
    source: live.url,
    destination: destination.url,
    snapshot: origin.snapshot,
    base,
    method: fallback ? 'listing' : base ? 'diff' : 'full',
    fallback,
    pathsCompared,
    filesCopied: stats.done.files,
    bytesCopied: stats.done.bytes,
    filesSkipped: skipped.files,
    bytesSkipped: skipped.bytes,
    filesAppended: stats.appended,
    filesRenamed: stats.renamed,
    filesDeleted: stats.deleted,
    filesSetAside: stats.setAside,
    warnings,
    startedAt: run.startedAt,
    finishedAt,
  };
}

/** Cleans up a failed run. Its plan is kept, so that the next run can determine which files the replica owns. */
export async function abortReplica(context: ReplicaContext, keepStaged: boolean): Promise<void> {
  const { destination } = context;
  await deleteSourceSnapshots(context, [(await readState(destination))?.base]);
  if (!keepStaged) await clearStaging(destination, REPLICA_TARGET);
  await releaseLease(destination, REPLICA_TARGET);
}

async function removeWorkingFiles(context: ReplicaContext): Promise<void> {
  const { job, run, origin, destination } = context;
  await Promise.all([
    deleteSourceSnapshots(context, [origin.snapshot]),
    destination.removeDirectory(replicaPaths.plans),
    // A file held by a dead run may be the last copy of one that the source has since deleted.
    destination.removeDirectory(job.delete ? replicaPaths.held : `${replicaPaths.held}/${run.id}`),
    clearStaging(destination, REPLICA_TARGET),
  ]);
  await releaseLease(destination, REPLICA_TARGET);
}
