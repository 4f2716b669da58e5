import { Context } from '@temporalio/activity';
import { ignoreErrorKinds } from '../common/errors.ts';
import { finishExport, removeUnfinishedExport } from '../operations/row-scan/export-files.ts';
import { withScanInputs } from '../operations/row-scan/inputs.ts';
import {
  createOutput,
  openOutput,
  removeUnfinishedHashes,
  removeWorkDirectory,
} from '../operations/row-scan/output.ts';
import { type PartitionContext, scanPartition } from '../operations/row-scan/partition.ts';
import { checkDistinct, planRowScan } from '../operations/row-scan/plan.ts';
import { mergeDifferences, mergeHashes } from '../operations/row-scan/results.ts';
import {
  type CompareJob,
  type HashJob,
  type Partition,
  type RowExportJob,
  type RowJob,
  type RowPlan,
  readsLiveTable,
  type ScanStats,
} from '../operations/row-scan/types.ts';
import type { Store } from '../store/store.ts';
import { createThrottledStore } from '../transfer/throttle.ts';
import { withCorruptionRecording } from './row-scan-corruption.ts';
import { pinSnapshots, unpinSnapshots } from './row-scan-pins.ts';
import {
  type Attempt,
  CLUSTER_CONTACT_TIMEOUT_SECONDS,
  defineActivity,
  FIRST_CONTACT_TIMEOUT_SECONDS,
  type WithEnvelope,
} from './runtime/define-activity.ts';
import { acquireRateShare } from './runtime/rate-shares.ts';

export interface PartitionInput extends Pick<RowPlan, 'fingerprint' | 'isSmall'> {
  partition: Partition;
}

type ScanInput<Fields = object, Job = RowJob> = WithEnvelope<{ job: Job } & Fields>;

const TASK_QUEUE_TYPE_ACTIVITY = 2;

export function createRowScanActivities() {
  return {
    planScan: defineActivity(
      async (input: ScanInput, attempt) => {
        const { job, run } = input;
        const hasPinned = await pinSnapshots(input, attempt);
        return withScanInputs(input, attempt.signal, async (inputs) => {
          checkDistinct(inputs);
          const plan = await planPartitions(input, attempt);
          if (job.kind === 'hash' || job.kind === 'rows-export') await createOutput(job, run, attempt.signal);
          return { ...plan, hasPinned };
        });
      },
      ({ job }) => (readsLiveTable(job) ? CLUSTER_CONTACT_TIMEOUT_SECONDS : FIRST_CONTACT_TIMEOUT_SECONDS),
    ),

    unpinSnapshots: defineActivity((input: ScanInput, { signal }) => unpinSnapshots(input, signal)),

    scanPartition: defineActivity((input: ScanInput<PartitionInput>, attempt) =>
      withPartitionContext(input, attempt, (context) => scanPartition(context, input.partition)),
    ),

    writeHashes: defineActivity((input: ScanInput<{ fingerprint: string; stats: ScanStats }, HashJob>, { signal }) =>
      withScanInputs(input, signal, async (inputs) => {
        const { job, run, stats } = input;
        const store = (await openOutput(job, run, signal)) as Store;
        return { output: store.url, hashFiles: await mergeHashes(store, { job, run, stats }, inputs) };
      }),
    ),

    /** Returns the URL of the file. */
    writeDifferences: defineActivity(
      async ({ job, run, stats }: ScanInput<{ stats: ScanStats }, CompareJob>, { signal }) =>
        mergeDifferences((await openOutput(job, run, signal)) as Store, run, stats),
    ),

    /** Returns the URL of the output directory. */
    finishRowExport: defineActivity(
      async ({ job, run, fileCount }: ScanInput<{ fileCount: number }, RowExportJob>, { signal }) => {
        const store = (await openOutput(job, run, signal)) as Store;
        await finishExport(store, run, fileCount);
        return store.url;
      },
    ),

    cleanUpScan: defineActivity(
      async ({ job, run, isUnfinished }: ScanInput<{ isUnfinished?: boolean }>, { signal }) => {
        const store = await openOutput(job, run, signal);
        const removeOutput = job.kind === 'rows-export' ? removeUnfinishedExport : removeUnfinishedHashes;
        if (store)
          await ignoreErrorKinds(removeWorkDirectory(store, run, isUnfinished ? removeOutput : undefined), 'denied');
      },
      FIRST_CONTACT_TIMEOUT_SECONDS,
    ),
  };
}

export function planPartitions(input: ScanInput, { signal }: Attempt): Promise<RowPlan> {
  return withScanInputs(input, signal, async (inputs) => {
    using share = await acquireRateShare(input);
    const { throttle } = share.limiter;
    return await withCorruptionRecording(input.job, throttle, signal, async () =>
      planRowScan(input.job, inputs, await countWorkers(), {
        throttleStore: (store) => createThrottledStore(store, throttle, signal),
        signal,
      }),
    );
  });
}

/** Gives `work` the run's inputs and this process's share of its rate limit, and reports its progress. */
export function withPartitionContext<Result>(
  input: ScanInput<Partial<PartitionInput>>,
  { signal, setProgressSource, reportWaitReason: onWaiting }: Attempt,
  work: (context: PartitionContext) => Promise<Result>,
): Promise<Result> {
  const { job, run, isSmall = false, partition } = input;
  return withScanInputs(input, signal, async (inputs) => {
    const progressRole = inputs.source && !inputs.hashes ? 'source' : 'snapshot';
    let bytesRead = 0;
    setProgressSource(() => ({ files: 0, bytes: Math.min(bytesRead, partition?.bytes ?? bytesRead) }));
    const onRead: PartitionContext['onRead'] = (role, _, bytes) => {
      if (role === progressRole) bytesRead += bytes;
    };
    using share = await acquireRateShare(input);
    const { throttle } = share.limiter;
    return await withCorruptionRecording(job, throttle, signal, () =>
      work({ job, run, inputs, isSmall, throttle, signal, onRead, onWaiting }),
    );
  });
}

export async function countWorkers(): Promise<number> {
  const { client, info } = Context.current();
  const request = {
    namespace: client.options.namespace,
    taskQueue: { name: info.taskQueue },
    taskQueueType: TASK_QUEUE_TYPE_ACTIVITY,
  };
  // The count only raises the concurrency, so a failed call is no reason to fail the run.
  const description = await client.workflowService.describeTaskQueue(request).catch(() => undefined);
  return description?.pollers.length || 1;
}
