import { pruneRoot } from '../operations/prune/prune.ts';
import type { PruneJob, PruneResult } from '../operations/prune/types.ts';
import { defineActivity, FIRST_CONTACT_TIMEOUT_SECONDS, type WithEnvelope } from './runtime/define-activity.ts';
import { acquireRateShare } from './runtime/rate-shares.ts';

export function createPruneActivities() {
  return {
    pruneRoot: defineActivity(
      (input: WithEnvelope<{ job: PruneJob }>, attempt): Promise<PruneResult> =>
        pruneRoot(input.job, {
          ...attempt,
          async withLimiter(read) {
            using share = await acquireRateShare(input);
            await read(share.limiter);
          },
        }),
      FIRST_CONTACT_TIMEOUT_SECONDS,
    ),
  };
}
