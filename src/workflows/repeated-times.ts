import { toZonedTime } from '../common/time-zones.ts';
import type { ScheduleTiming } from '../operations/schedule/types.ts';

const HOURLY_CRON = /^(@hourly|@minutely|\S+\s+(\*|0-23)(\/1)?\s)/;

/**
 * Temporal matches calendars against the local clock, so it fires twice for a time that DST repeats.
 * True for the second firing. Hourly cron lines and intervals follow elapsed time, and have no duplicates.
 */
export function isRepeatedFiring({ cron, everySeconds, timeZone }: ScheduleTiming, scheduledTime: number): boolean {
  if (scheduledTime % 60_000 !== 0 || cron.length === 0 || cron.some((line) => HOURLY_CRON.test(line))) return false;
  if (everySeconds.some((seconds) => scheduledTime % (seconds * 1000) === 0)) return false;
  const local = toZonedTime(scheduledTime, timeZone);
  return !local.toPlainDateTime().toZonedDateTime(timeZone, { disambiguation: 'earlier' }).equals(local);
}
