import type { ActivityOptions } from '@temporalio/workflow';
import type { VerifyPlan } from '../operations/verify/batches.ts';
import {
  buildVerification,
  mergeVerifyStats,
  type Verification,
  type VerifyJob,
  type VerifyStats,
} from '../operations/verify/types.ts';
import { activities, getActivities } from './runtime/activities.ts';
import { type BatchInput, fanOut, runBatches } from './runtime/batches.ts';
import { registerCleanup, withRelease } from './runtime/cleanups.ts';
import { runStep } from './runtime/steps.ts';

/** Damaged files are a result, with `ok` false. */
export function verifyBackup({ job }: { job: VerifyJob }): Promise<Verification> {
  return withRelease(registerCleanup('Clean up', 'cleanUpVerification', { job }), async () => {
    const plan = await runStep('Plan', () => activities.planVerification({ job }));
    const stats = await runStep('Read every byte', () => runBatches(verifyBatches, { job, plan }, plan.batchCount));
    const { directory, tables } = plan;
    await runStep('Record', () =>
      activities.recordVerification({ job, directory, tables, isIntact: stats.damaged.count === 0 }),
    );
    return buildVerification(plan.summary, stats, true);
  });
}

export function verifyBatches(input: BatchInput & { job: VerifyJob; plan: VerifyPlan }): Promise<VerifyStats> {
  const { job, plan } = input;
  return fanOutVerification(input, (index, isRetry, options) =>
    getActivities(options).verifyBatch({ job, directory: plan.directory, index, isRetry }),
  );
}

/** The result includes the errors that planning found. */
export function fanOutVerification(
  input: BatchInput & { plan: VerifyPlan },
  runBatch: (index: number, isRetry: boolean, options: ActivityOptions) => Promise<VerifyStats>,
): Promise<VerifyStats> {
  const { batchCount, size, stats } = input.plan;
  return fanOut(input, {
    count: batchCount,
    size,
    initial: stats,
    merge: mergeVerifyStats,
    getProgress: ({ done }) => done,
    runBatch,
  });
}
