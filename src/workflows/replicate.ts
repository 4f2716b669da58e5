import type { ReplicationState } from '../activities/replicate.ts';
import { addTotals, createEmptyTotals } from '../common/transfer-stats.ts';
import {
  createEmptyReplicaStats,
  mergeReplicaStats,
  type PlanPhase,
  type ReplicaJob,
  type ReplicaResult,
  type ReplicaStats,
} from '../operations/replicate/types.ts';
import { activities, getActivities } from './runtime/activities.ts';
import { type BatchInput, fanOut, runBatches } from './runtime/batches.ts';
import { registerCleanup, withCleanupOnFailure } from './runtime/cleanups.ts';
import { getFailureDetails } from './runtime/failures.ts';
import { runStep } from './runtime/steps.ts';

interface PhaseInput extends BatchInput {
  state: ReplicationState;
  phase: PlanPhase;
  activity: 'moveAndDeleteBatch' | 'replicateBatch';
}

export async function replicateDirectory({ job }: { job: ReplicaJob }): Promise<ReplicaResult> {
  const state = { job, origin: await runStep('Check the source', () => activities.checkReplicationSource({ job })) };
  registerCleanup('Clean up', 'cleanUpReplication', state);

  async function cleanUp(error: unknown): Promise<void> {
    const kind = getFailureDetails(error)?.kind;
    // After a failure the next run resumes inside the staged files. A cancellation removes them.
    if (kind !== 'unavailable')
      await getActivities({ summary: 'Clean up' }).cleanUpReplication({
        ...state,
        keepsStagedFiles: kind !== undefined,
      });
  }

  return withCleanupOnFailure(cleanUp, async () => {
    const plan = await runStep('Take a snapshot and plan', () => activities.planReplication(state));
    const moved = await runPhase('Move and delete', {
      state,
      phase: plan.removeOrMove,
      activity: 'moveAndDeleteBatch',
    });
    if (plan.emptyDirectories.batches > 0)
      await runStep('Remove directories', () =>
        activities.removeDirectories({ ...state, phase: plan.emptyDirectories }),
      );
    const copied = await runPhase('Copy', { state, phase: plan.copy, activity: 'replicateBatch' });
    const stats = mergeReplicaStats({ ...moved, skipped: createEmptyTotals() }, copied);
    return runStep('Record', () => activities.finishReplication({ ...state, plan, stats }));
  });
}

async function runPhase(name: string, input: PhaseInput): Promise<ReplicaStats> {
  const { batches } = input.phase;
  return batches === 0 ? createEmptyReplicaStats() : runStep(name, () => runBatches(replicateBatches, input, batches));
}

export function replicateBatches(input: PhaseInput): Promise<ReplicaStats> {
  const { directory, batches, size } = input.phase;
  return fanOut(input, {
    count: batches,
    size,
    initial: createEmptyReplicaStats(),
    merge: mergeReplicaStats,
    getProgress: ({ done, skipped, directories }) =>
      addTotals(addTotals(done, skipped), { files: directories, bytes: 0 }),
    runBatch: (index, isRetry, options) =>
      getActivities(options)[input.activity]({ ...input.state, directory, index, isRetry }),
  });
}
