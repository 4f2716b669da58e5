import { createSourceSnapshot, resolveSourceSnapshot } from '../operations/replicate/base.ts';
import {
  openReplicaContext,
  REPLICA_TARGET,
  type ReplicaContext,
  readRunState,
} from '../operations/replicate/context.ts';
import { copyReplicaBatch } from '../operations/replicate/copy-batch.ts';
import { abortReplica, finishReplica } from '../operations/replicate/finish.ts';
import { planReplica } from '../operations/replicate/plan.ts';
import { removeEmptyDirectories, removeOrMoveBatch } from '../operations/replicate/remove-or-move.ts';
import type {
  PlanPhase,
  ReplicaJob,
  ReplicaPlan,
  ReplicaStats,
  SourceSnapshotRef,
} from '../operations/replicate/types.ts';
import { acquireRootLease } from '../repository/lease.ts';
import { restrictNewRoot } from '../store/permissions.ts';
import { getCurrentRate } from '../transfer/run-controls.ts';
import { getBatchOptions } from './runtime/batch-options.ts';
import {
  type Attempt,
  defineActivity,
  FIRST_CONTACT_TIMEOUT_SECONDS,
  type WithEnvelope,
} from './runtime/define-activity.ts';
import { acquireLease, type RunLease, renewLease } from './runtime/leases.ts';
import { acquireRateShare } from './runtime/rate-shares.ts';

export interface ReplicationState {
  job: ReplicaJob;
  origin: SourceSnapshotRef;
}

type ReplicationInput<Fields = object> = WithEnvelope<ReplicationState & Fields>;

export function createReplicateActivities() {
  return {
    checkReplicationSource: defineActivity(
      ({ job, run }: WithEnvelope<{ job: ReplicaJob }>, { signal }) => resolveSourceSnapshot(job, run, signal),
      FIRST_CONTACT_TIMEOUT_SECONDS,
    ),

    planReplication: defineActivity(async (input: ReplicationInput, attempt) => {
      await restrictNewRoot(input.job.destination, input.job.source, { signal: attempt.signal });
      const context = await openReplicaContext(input, attempt.signal);
      await using _lease = await acquireLease(getReplicationLease(context), attempt);
      return await planReplica(
        context,
        await createSourceSnapshot(context),
        getCurrentRate(input.controls.cap, new Date()),
      );
    }),

    moveAndDeleteBatch: defineBatchActivity(removeOrMoveBatch),

    removeDirectories: defineReplicationActivity(async (context, { phase }: ReplicationInput<{ phase: PlanPhase }>) => {
      await removeEmptyDirectories(context, phase);
    }),

    replicateBatch: defineBatchActivity(copyReplicaBatch),

    // These two release the lease, so they must not keep renewing it.
    finishReplication: defineActivity(
      async (input: ReplicationInput<{ plan: ReplicaPlan; stats: ReplicaStats }>, attempt) => {
        const context = await openReplicaContext(input, attempt.signal);
        await renewLease(getReplicationLease(context), attempt.reportWaitReason);
        return finishReplica(context, input.plan, input.stats);
      },
    ),

    cleanUpReplication: defineActivity(async (input: ReplicationInput<{ keepsStagedFiles?: boolean }>, attempt) => {
      const context = await openReplicaContext(input, attempt.signal);
      await renewLease(getReplicationLease(context));
      await abortReplica(context, input.keepsStagedFiles === true);
    }, FIRST_CONTACT_TIMEOUT_SECONDS),
  };
}

function getReplicationLease({ run, destination }: ReplicaContext): RunLease {
  return {
    runId: run.id,
    hold: (onWaiting) => acquireRootLease(destination, REPLICA_TARGET, run, onWaiting, 'replicating to'),
  };
}

/** Defines an activity that touches the destination only if the run's plan is there, and only under the run's lease. */
function defineReplicationActivity<Input extends ReplicationInput, Result>(
  work: (context: ReplicaContext, input: Input, attempt: Attempt) => Promise<Result>,
) {
  return defineActivity(async (input: Input, attempt) => {
    const context = await openReplicaContext(input, attempt.signal);
    await readRunState(context);
    await using _lease = await acquireLease(getReplicationLease(context), attempt);
    return await work(context, input, attempt);
  });
}

function defineBatchActivity(runBatch: typeof copyReplicaBatch) {
  return defineReplicationActivity(
    async (context, input: ReplicationInput<{ directory: string; index: number; isRetry: boolean }>, attempt) => {
      using share = await acquireRateShare(input);
      return await runBatch(context, { ...input, ...getBatchOptions(input, attempt, share) });
    },
  );
}
