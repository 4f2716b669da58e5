import type { TransferStats } from '../common/transfer-stats.ts';
import type { Snapshot } from '../hbase/snapshot/snapshot.ts';
import { readClusterMetadata } from '../operations/backup/read-metadata.ts';
import {
  checkRunMarker,
  createExportContext,
  type DestinationInfo,
  type ExportContext,
  hasRunMarker,
  writeRunMarker,
} from '../operations/export/context.ts';
import { copyBatch } from '../operations/export/copy-batch.ts';
import { abortExport, finishExport, hasPassedChecks, suspendExport } from '../operations/export/finish.ts';
import { createPlacementResolver, type Plugins } from '../operations/export/grouping.ts';
import { inspectDestination } from '../operations/export/inspect-destination.ts';
import { checkLockable, lockSnapshot } from '../operations/export/lock.ts';
import { stageMetadata } from '../operations/export/metadata.ts';
import { checkTargetFree, pinDestination, pinSource } from '../operations/export/pin.ts';
import { type CopyPlan, planCopy } from '../operations/export/plan.ts';
import { checkPublished, publishSnapshot, recoverOverwrite, verifyDestination } from '../operations/export/publish.ts';
import { type SourceSnapshotInfo, verifySource } from '../operations/export/source.ts';
import { acquireTableLease } from '../operations/export/table-lease.ts';
import type { ExportJob } from '../operations/export/types.ts';
import { acquireRootLease } from '../repository/lease.ts';
import type { Comparison } from '../repository/record.ts';
import { findSnapshotMobFiles } from '../rows/scan/mob-finder.ts';
import { restrictNewRoot } from '../store/permissions.ts';
import type { Lock } from '../store/store.ts';
import { createAdmin } from './backup.ts';
import { getBatchOptions } from './runtime/batch-options.ts';
import {
  type Attempt,
  defineActivity,
  FIRST_CONTACT_TIMEOUT_SECONDS,
  type WithEnvelope,
} from './runtime/define-activity.ts';
import { acquireLease, type RunLease, renewLease } from './runtime/leases.ts';
import { acquireRateShare } from './runtime/rate-shares.ts';

/** What an export has learned so far. */
export interface ExportState {
  job: ExportJob;
  sourceInfo: SourceSnapshotInfo;
  destinationInfo?: DestinationInfo;
}

export type ExportInput<Fields = object> = WithEnvelope<ExportState & Fields>;
type ContextInput = WithEnvelope<Omit<ExportState, 'sourceInfo'>>;
type CopyBatchInput = ContextInput & { directory: string; index: number; isRetry: boolean };

export async function openExportContext(
  { job, run, destinationInfo }: ContextInput,
  { signal, reportWaitReason }: Attempt,
): Promise<ExportContext> {
  return { ...(await createExportContext({ job, run, destinationInfo }, signal)), reportWaitReason };
}

/** Defines an activity that touches the destination only if the run's marker is there, and only under the run's lease. */
export function defineExportActivity<Input extends ContextInput, Result>(
  work: (context: ExportContext, input: Input, attempt: Attempt) => Promise<Result>,
) {
  return defineActivity(async (input: Input, attempt) => {
    const context = await openExportContext(input, attempt);
    await checkRunMarker(context);
    await using _lease = await acquireLease(getExportLease(context), attempt);
    return await work(context, input, attempt);
  });
}

export function createExportActivities(plugins: Plugins) {
  const plan = (context: ExportContext, pinned: Snapshot, { job, controls }: ExportInput): Promise<CopyPlan> =>
    planCopy(context, pinned, controls.cap, createPlacementResolver(job, context.source, plugins));

  return {
    verifySource: defineActivity(async (input: ContextInput, attempt) => {
      const context = await openExportContext(input, attempt);
      // An unknown plugin should fail the run before it writes anything.
      createPlacementResolver(input.job, context.source, plugins);
      return verifySource(context, findSnapshotMobFiles);
    }, FIRST_CONTACT_TIMEOUT_SECONDS),

    pinSnapshot: defineActivity(async (input: ExportInput<{ alsoPlans?: boolean }>, attempt) => {
      const { job, sourceInfo } = input;
      const initialContext = await openExportContext(input, attempt);
      await checkTargetFree(initialContext, sourceInfo);
      await checkLockable(initialContext);
      const destinationInfo = await inspectDestination(initialContext);
      await restrictNewRoot(job.destination, job.source, {
        signal: attempt.signal,
        attributes: destinationInfo.attributes,
      });
      const context = await openExportContext({ ...input, destinationInfo }, attempt);
      await using _lease = await acquireLease(getExportLease(context), attempt);
      await writeRunMarker(context);
      await recoverOverwrite(context);
      await pinSource(context);
      const pinned = await pinDestination(context, sourceInfo, findSnapshotMobFiles);
      return { destinationInfo, plan: input.alsoPlans ? await plan(context, pinned, input) : undefined };
    }, FIRST_CONTACT_TIMEOUT_SECONDS),

    stageMetadata: defineExportActivity(async (context, { job, run, sourceInfo }: ExportInput, attempt) => {
      const { cluster, policy } = job.metadata as NonNullable<ExportJob['metadata']>;
      const admin = createAdmin({ cluster }, attempt);
      const { metadata, unread } = await readClusterMetadata(admin, sourceInfo.table, (run.top ?? run).id);
      const metadataSha256 = await stageMetadata(context, { ...metadata, policy });
      return { metadataSha256, unreadMetadata: unread.length > 0 ? unread : undefined };
    }),

    planCopy: defineExportActivity(async (context, input: ExportInput) =>
      plan(context, await pinDestination(context, input.sourceInfo, findSnapshotMobFiles), input),
    ),

    copyBatch: defineExportActivity(async (context, input: CopyBatchInput, attempt) => {
      using share = await acquireRateShare(input);
      return await copyBatch(context, { ...input, ...getBatchOptions(input, attempt, share) });
    }),

    publishSnapshot: defineExportActivity(
      async (context, input: ExportInput<{ hasCopiedFiles: boolean; alsoVerifies?: boolean }>) => {
        const { sourceInfo, hasCopiedFiles, alsoVerifies } = input;
        const missingFiles = await publishSnapshot(context, sourceInfo, hasCopiedFiles, findSnapshotMobFiles);
        return missingFiles.count === 0 && alsoVerifies ? verifyDestination(context, sourceInfo) : missingFiles;
      },
    ),

    verifyDestination: defineExportActivity((context, { sourceInfo }: ExportInput) =>
      verifyDestination(context, sourceInfo),
    ),

    // These two remove the marker and the lease, so a retry cannot require them.
    writeRecord: defineActivity(
      async (input: ExportInput<{ stats: TransferStats; comparison: Comparison }>, attempt) => {
        const { sourceInfo, stats, comparison } = input;
        const context = await openExportContext(input, attempt);
        await checkPublished(context, sourceInfo);
        let objectLock: Lock | undefined;
        {
          await using _lease = await acquireLease(getExportLease(context), attempt);
          if (hasPassedChecks(stats, comparison)) objectLock = await lockSnapshot(context);
        }
        return finishExport(context, sourceInfo, stats, comparison, objectLock);
      },
    ),

    cleanUpExport: defineActivity(async (input: ExportInput<{ keepsStagedFiles?: boolean }>, attempt) => {
      const context = await openExportContext(input, attempt);
      if (!(await hasRunMarker(context))) return;
      await renewLease(getExportLease(context), attempt.reportWaitReason);
      await (input.keepsStagedFiles ? suspendExport(context) : abortExport(context, input.sourceInfo));
    }, FIRST_CONTACT_TIMEOUT_SECONDS),
  };
}

function getExportLease(context: ExportContext): RunLease {
  const { job, run, destination } = context;
  return {
    runId: run.id,
    hold: (onWaiting) =>
      acquireTableLease(context, onWaiting).then(() => acquireRootLease(destination, job.target, run, onWaiting)),
  };
}
