import { InvalidArgumentError } from 'commander';
import { getCanonicalTimeZone } from '../common/time-zones.ts';
import { formatBytes, parseRate } from '../common/units.ts';
import type { RateLimit } from '../transfer/run-controls.ts';

/** Parses a rate, `off`, or a timetable such as `08:00=50MiB,20:00=off` with an optional `@Europe/Berlin` suffix. */
export function parseRateLimit(text: string): RateLimit | undefined {
  const parseRateOrOff = (rate: string): number | undefined =>
    /^\s*(off|none|unlimited)\s*$/i.test(rate) ? undefined : parseRate(rate);
  if (!text.includes('=')) return parseRateOrOff(text);

  const [timetable = '', timeZone = Intl.DateTimeFormat().resolvedOptions().timeZone] = text
    .split('@')
    .map((part) => part.trim());
  if (!getCanonicalTimeZone(timeZone))
    throw new InvalidArgumentError(`${timeZone} is not a time zone, such as Europe/Berlin.`);
  const periods = timetable.split(',').map((period) => {
    const [, hours, minutes, rate] = /^\s*([01]?\d|2[0-3]):([0-5]\d)\s*=(.*)$/.exec(period) ?? [];
    if (rate === undefined) throw new InvalidArgumentError(`"${period}" is not HH:MM=RATE.`);
    return { minute: Number(hours) * 60 + Number(minutes), rate: parseRateOrOff(rate) };
  });
  if (new Set(periods.map(({ minute }) => minute)).size < periods.length)
    throw new InvalidArgumentError('The timetable lists the same time twice.');
  return { timeZone, periods: periods.sort((a, b) => a.minute - b.minute) };
}

export function formatRateLimit(rateLimit: RateLimit | undefined): string {
  if (typeof rateLimit !== 'object') return rateLimit === undefined ? 'no rate limit' : `${formatBytes(rateLimit)}/s`;
  const formatMinute = (minute: number): string => new Date(minute * 60_000).toISOString().slice(11, 16);
  return `${rateLimit.periods.map(({ minute, rate }) => `${formatRateLimit(rate)} from ${formatMinute(minute)}`).join(', ')} (${rateLimit.timeZone})`;
}
