/** Bytes per second by time of day. Each rate applies until the next one starts, across midnight too. */
export interface Timetable {
  /** An IANA name. */
  timeZone: string;
  /** Sorted by `minute` of the day. A period without `rate` is unlimited. */
  periods: { minute: number; rate?: number }[];
}

/** Bytes per second, in total over all streams and workers. */
export type RateLimit = number | Timetable;

/** The settings that an operator can change during a run. */
export interface RunControls {
  cap?: RateLimit;
  /** The maximum number of files in flight, across all workers. */
  mappers?: number;
  paused?: boolean;
}

export function getCurrentRate(rateLimit: RateLimit | undefined, time: Date): number | undefined {
  if (typeof rateLimit !== 'object') return rateLimit;
  const clock = time.toLocaleTimeString('en-GB', { timeZone: rateLimit.timeZone, hourCycle: 'h23' });
  const [hours = 0, minutes = 0] = clock.split(':').map(Number);
  return (rateLimit.periods.findLast(({ minute }) => minute <= hours * 60 + minutes) ?? rateLimit.periods.at(-1))?.rate;
}

/** The time to transfer `bytes` under `rateLimit`. Undefined if an unlimited period comes first. */
export function estimateSeconds(rateLimit: RateLimit | undefined, bytes: number, start: Date): number | undefined {
  if (typeof rateLimit !== 'object') return rateLimit && bytes / rateLimit;
  const rates = Array.from({ length: 24 * 60 }, (_, minute) =>
    getCurrentRate(rateLimit, new Date(start.getTime() + minute * 60_000)),
  );
  const dailyBytes = rates.reduce((sum: number, rate) => sum + 60 * (rate ?? Infinity), 0);
  for (let minute = Math.floor(bytes / dailyBytes) * rates.length, remainingBytes = bytes % dailyBytes; ; minute++) {
    const rate = rates[minute % rates.length];
    if (rate === undefined) return undefined;
    if (remainingBytes <= rate * 60) return minute * 60 + remainingBytes / rate;
    remainingBytes -= rate * 60;
  }
}
