/** The largest difference between two hosts' clocks that is not an error. S3 has the same limit. */
const MAX_CLOCK_SKEW_MS = 15 * 60_000;

/** Whether `time` is later than `now` by more than clock skew explains. Both are milliseconds since the epoch. */
export function isInFuture(time: number, now: number): boolean {
  return time > now + MAX_CLOCK_SKEW_MS;
}
