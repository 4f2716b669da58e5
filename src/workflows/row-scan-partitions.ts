// The steps that all runs over rows share.

import type { ActivityOptions } from '@temporalio/workflow';
import type { PartitionInput } from '../activities/row-scan.ts';
import {
  type CountResult,
  createEmptyScanStats,
  getAsOfTime,
  mergeScanStats,
  type Partition,
  type RowJob,
  type RowPlan,
  type ScanStats,
} from '../operations/row-scan/types.ts';
import { activities, getActivities } from './runtime/activities.ts';
import { type BatchInput, fanOut, runBatches } from './runtime/batches.ts';
import { registerCleanup, withCleanupOnFailure, withRelease } from './runtime/cleanups.ts';
import { getRun } from './runtime/run-state.ts';
import { runStep } from './runtime/steps.ts';

/** Plans the job, and keeps the snapshots that it reads pinned until `work` has ended. */
export function withScanPlan<Result>(job: RowJob, work: (plan: RowPlan) => Promise<Result>): Promise<Result> {
  // A plan that fails does not report what it has pinned.
  let mayHavePinned = true;
  const unpin = registerCleanup('Release the backups', 'unpinSnapshots', { job });
  return withRelease(
    async () => mayHavePinned && unpin(),
    async () => {
      const plan = await runStep('Plan', () => activities.planScan({ job }));
      mayHavePinned = plan.hasPinned;
      return work(plan);
    },
  );
}

export function withOutputCleanup<Result>(job: RowJob, work: () => Promise<Result>): Promise<Result> {
  return withCleanupOnFailure(registerCleanup('Clean up', 'cleanUpScan', { job, isUnfinished: true }), work);
}

export function runScanStep(name: string, job: RowJob, plan: RowPlan): Promise<ScanStats> {
  return runStep(name, () => runBatches(scanPartitions, { job, plan }, plan.partitions.length));
}

export function scanPartitions(input: BatchInput & { job: RowJob; plan: RowPlan }): Promise<ScanStats> {
  return fanOutPartitions(input, (partitionInput, options) =>
    getActivities(options).scanPartition({ job: input.job, ...partitionInput }),
  );
}

export function fanOutPartitions(
  input: BatchInput & { plan: RowPlan },
  runPartition: (input: PartitionInput, options: ActivityOptions) => Promise<ScanStats>,
): Promise<ScanStats> {
  const { partitions, fingerprint, isSmall, concurrency } = input.plan;
  return fanOut(input, {
    count: partitions.length,
    size: { files: partitions.length, bytes: partitions.reduce((sum, [, bytes]) => sum + bytes, 0), unit: 'ranges' },
    concurrency,
    initial: createEmptyScanStats(),
    merge: mergeScanStats,
    getProgress: ({ done }) => done,
    runBatch: (index, _, options) =>
      runPartition({ partition: getPartition(input.plan, index), fingerprint, isSmall }, options),
  });
}

export function getPartition({ partitions }: RowPlan, index: number): Partition {
  const [startRow, bytes] = partitions[index] as RowPlan['partitions'][number];
  return { index, startRow, stopRow: partitions[index + 1]?.[0] ?? '', bytes };
}

export function buildCommonResult(
  job: RowJob,
  { warnings }: RowPlan,
): Pick<CountResult, 'workflowId' | 'asOf' | 'warnings'> {
  const run = getRun();
  return { workflowId: run.workflowId, asOf: getAsOfTime(job, run), warnings };
}
