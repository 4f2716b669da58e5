import { createLogMirrorStats, mirrorLogs } from '../operations/mirror/mirror-logs.ts';
import { planMirror } from '../operations/mirror/plan.ts';
import type { MirrorJob } from '../operations/mirror/types.ts';
import { openStore } from '../store/open.ts';
import { createThrottledStore } from '../transfer/throttle.ts';
import { defineActivity, FIRST_CONTACT_TIMEOUT_SECONDS, type WithEnvelope } from './runtime/define-activity.ts';
import { acquireRateShare } from './runtime/rate-shares.ts';

export function createMirrorActivities() {
  return {
    planMirror: defineActivity(
      ({ job }: WithEnvelope<{ job: MirrorJob }>, { signal }) => planMirror(job, signal),
      FIRST_CONTACT_TIMEOUT_SECONDS,
    ),

    mirrorLogs: defineActivity(async (input: WithEnvelope<{ job: MirrorJob; tables: string[] }>, attempt) => {
      const { job, tables } = input;
      const { signal } = attempt;
      const stats = createLogMirrorStats();
      attempt.setProgressSource(() => ({ ...stats.copied }));
      using share = await acquireRateShare(input);
      const source = createThrottledStore(await openStore(job.source, { signal }), share.limiter.throttle, signal);
      await mirrorLogs(source, await openStore(job.destination, { signal }), job, tables, stats);
      return stats;
    }),
  };
}
