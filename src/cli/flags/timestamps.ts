import { InvalidArgumentError } from 'commander';

const ISO_TIME = /^\d{4}-\d\d-\d\d(?<time>[T ][\d:.]+ ?(?<offset>Z|UTC|[+-]\d\d(?::?\d\d)?)?)?$/i;
/** YYYYMMDD, optionally with hours, minutes and seconds. */
const COMPACT_DATE = /^((?:19[7-9]|20\d)\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(?:(?:[01]\d|2[0-3])(?:[0-5]\d){0,2})?$/;
/** As seconds these span 1973 to 2286, and as milliseconds the first months of 1970. */
const EPOCH_SECONDS = /^[1-9]\d{8,9}$/;
const FORMAT_HINT = 'Expected milliseconds since 1970, or a time with its zone, such as 2026-01-31T12:00Z.';

/** Returns decimal milliseconds since the epoch. `getTimeZone` is called only for a time without an offset. */
export function parseTimestamp(text: string, getTimeZone: () => string | undefined): string {
  const [, digits, unit] = /^(\d+)(m?s)?$/.exec(text.trim()) ?? [];
  if (digits === undefined) return String(parseIsoTime(text.trim(), getTimeZone));
  if (unit === undefined) checkUnambiguous(digits);
  return unit === 's' ? String(BigInt(digits) * 1000n) : digits;
}

/** Applications may use any number as a cell timestamp, so a number that resembles a date is not converted. */
function checkUnambiguous(digits: string): void {
  const date = COMPACT_DATE.exec(digits)?.slice(1).join('-');
  const alternatives = [
    ...(date ? [`${date} for the date`] : []),
    ...(EPOCH_SECONDS.test(digits) ? [`${digits}s for seconds since 1970`] : []),
  ];
  if (alternatives.length > 0)
    throw new InvalidArgumentError(
      `It is ambiguous. Write ${alternatives.join(', ')}, or ${digits}ms for milliseconds.`,
    );
}

function parseIsoTime(text: string, getTimeZone: () => string | undefined): number {
  const groups = ISO_TIME.exec(text)?.groups;
  if (!groups) throw new InvalidArgumentError(FORMAT_HINT);
  const { time, offset = '' } = groups;
  // The host's zone is never used: the same command would select other cells on another host.
  const timeZone = offset.replace(/^Z$/i, 'UTC') || (getTimeZone() ?? (time ? undefined : 'UTC'));
  if (!timeZone) throw new InvalidArgumentError(`${FORMAT_HINT} Or set timeZone in snapferry.yaml.`);
  const [earlier, later] = resolveLocalTime(text.slice(0, text.length - offset.length).trim(), timeZone);
  if (time && !earlier.equals(later)) {
    throw new InvalidArgumentError(
      `DST skips or repeats this time in ${timeZone}. Add the offset: ${earlier.offset} or ${later.offset}.`,
    );
  }
  const { epochMilliseconds } = time ? earlier : later.startOfDay();
  if (epochMilliseconds < 0) throw new InvalidArgumentError(FORMAT_HINT);
  return epochMilliseconds;
}

/** The two results differ only at a DST transition. */
function resolveLocalTime(text: string, timeZone: string): [Temporal.ZonedDateTime, Temporal.ZonedDateTime] {
  try {
    const local = Temporal.PlainDateTime.from(text);
    return [
      local.toZonedDateTime(timeZone, { disambiguation: 'earlier' }),
      local.toZonedDateTime(timeZone, { disambiguation: 'later' }),
    ];
  } catch {
    throw new InvalidArgumentError(FORMAT_HINT);
  }
}
