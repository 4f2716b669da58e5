import { hasKind, ignoreErrorKinds, SnapferryError } from '../common/errors.ts';
import { getReceiptGroup, planVerification, verifyBatch } from '../operations/verify/batches.ts';
import type { VerifyJob } from '../operations/verify/types.ts';
import { finishVerification } from '../operations/verify/verify.ts';
import { pinForReading, type ReaderPin, unpinReader } from '../repository/claims.ts';
import { openStore } from '../store/open.ts';
import { DEFAULT_STAGING, type Store } from '../store/store.ts';
import { getBatchOptions } from './runtime/batch-options.ts';
import { defineActivity, FIRST_CONTACT_TIMEOUT_SECONDS, type WithEnvelope } from './runtime/define-activity.ts';
import { acquireRateShare } from './runtime/rate-shares.ts';

type VerifyInput<Fields = object> = WithEnvelope<{ job: VerifyJob } & Fields>;

export function createVerifyActivities() {
  return {
    planVerification: defineActivity(async (input: VerifyInput, attempt) => {
      const { store, planStore, planParent } = await openStores(input, attempt.signal);
      await pinForReading(store, buildReaderPin(input), attempt);
      return planVerification(store, input.job.snapshot, planStore, planParent).catch((error) => {
        if (!hasKind(error, 'denied') || input.job.planRoot) throw error;
        const hint =
          'A fleet stores the plan in the root. To verify a read-only root, run the command without Temporal settings.';
        throw new SnapferryError(error.kind, error.message, `${error.hint ?? ''} ${hint}`.trim());
      });
    }, FIRST_CONTACT_TIMEOUT_SECONDS),

    verifyBatch: defineActivity(
      async (input: VerifyInput<{ directory: string; index: number; isRetry: boolean }>, attempt) => {
        const { store, planStore } = await openStores(input, attempt.signal);
        using share = await acquireRateShare(input);
        return await verifyBatch(store, input.job.snapshot, planStore, {
          ...input,
          ...getBatchOptions(input, attempt, share),
        });
      },
    ),

    recordVerification: defineActivity(
      async (
        { job, directory, tables, isIntact }: VerifyInput<{ directory: string; tables: string[]; isIntact: boolean }>,
        { signal },
      ) => {
        await finishVerification(
          await openStore(job.root, { signal }),
          job.snapshot,
          tables,
          getReceiptGroup(directory),
          isIntact,
        );
      },
    ),

    cleanUpVerification: defineActivity(async (input: VerifyInput, { signal }) => {
      const { store, planStore, planParent } = await openStores(input, signal);
      await ignoreErrorKinds(planStore.removeDirectory(planParent), 'denied');
      await unpinReader(store, buildReaderPin(input));
    }, FIRST_CONTACT_TIMEOUT_SECONDS),
  };
}

async function openStores(
  { job, run }: VerifyInput,
  signal: AbortSignal,
): Promise<{ store: Store; planStore: Store; planParent: string }> {
  // In a root, a prune collects the shared staging directory if the run is terminated.
  const planParent = job.planRoot ? run.id : `${DEFAULT_STAGING}/verify-${run.id}`;
  const [store, planStore] = await Promise.all([
    openStore(job.root, { signal }),
    openStore(job.planRoot ?? job.root, { signal, staging: planParent }),
  ]);
  return { store, planStore, planParent };
}

/** Keyed by the workflow id, so that a rerun takes over the pin of a run that was terminated. */
function buildReaderPin({ job, run }: VerifyInput): ReaderPin {
  return { snapshot: job.snapshot, reader: `${run.workflowId} of ${run.owner}` };
}
