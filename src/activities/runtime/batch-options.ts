import type { TransferLimiter } from '../../transfer/transfer-limiter.ts';
import type { Attempt } from './define-activity.ts';

/** The options that every operation's batch function takes. A batch is a retry after a pause or after a failed attempt. */
export function getBatchOptions(
  input: { isRetry: boolean },
  { isRetry, signal, setProgressSource }: Attempt,
  { limiter }: { limiter: TransferLimiter },
): Pick<Attempt, 'signal' | 'setProgressSource' | 'isRetry'> & { limiter: TransferLimiter } {
  return { signal, setProgressSource, isRetry: input.isRetry || isRetry, limiter };
}
