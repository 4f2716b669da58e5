import type { PruneJob, PruneResult } from '../operations/prune/types.ts';
import { activities } from './runtime/activities.ts';
import { runStep } from './runtime/steps.ts';

/** A single activity, because its decisions hold only under its lease. */
export function pruneRoot({ job }: { job: PruneJob }): Promise<PruneResult> {
  return runStep('Prune', () => activities.pruneRoot({ job }));
}
