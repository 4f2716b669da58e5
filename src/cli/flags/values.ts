// Parsers for flag values. Those for rates and durations are in common/units.ts.
import { InvalidArgumentError } from 'commander';
import { getConfiguredTimeZone } from './names.ts';
import { parseTimestamp } from './timestamps.ts';

export function parseCount(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError('Expected a non-negative integer.');
  return Number(text);
}

export function parseVersions(text: string): number | 'all' {
  if (text.toLowerCase() === 'all') return 'all';
  return text === '-1' ? -1 : parseCount(text);
}

/** A cell timestamp, as decimal milliseconds. A time without an offset is in the `timeZone` of snapferry.yaml. */
export function parseTime(text: string): string {
  return parseTimestamp(text, getConfiguredTimeZone);
}

/** Collects the values of a repeatable flag. */
export function appendValue(value: string, values: string[] = []): string[] {
  return [...values, value];
}
