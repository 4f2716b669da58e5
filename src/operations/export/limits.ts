import { SnapferryError } from '../../common/errors.ts';
import { formatBytes } from '../../common/units.ts';
import { estimateSeconds, type RateLimit } from '../../transfer/run-controls.ts';

const DAY_SECONDS = 86_400;
/** Prune treats the pin of an older run as abandoned. */
export const MAX_RUN_DAYS = 30;

export function checkDuration(rateLimit: RateLimit | undefined, bytes: number): void {
  const days = (estimateSeconds(rateLimit, bytes, new Date()) ?? 0) / DAY_SECONDS;
  if (days <= MAX_RUN_DAYS) return;
  throw new SnapferryError(
    'refused',
    `At this rate limit ${formatBytes(bytes)} take ${Math.ceil(days)} days, and a run may not last more than ${MAX_RUN_DAYS} days.`,
    'Raise the rate limit.',
  );
}
