import { InvalidArgumentError } from 'commander';
import parseDuration from 'parse-duration';
import prettyMs from 'pretty-ms';

export const MiB = 2 ** 20;

const SIZE_PREFIXES = ['', 'K', 'M', 'G', 'T', 'P', 'E'];
const MONTH_MS = parseDuration('1mo') ?? 0;

/** Returns bytes per second. Rejects a unit that is or may be bits, which would be wrong by a factor of eight. */
export function parseRate(text: string): number {
  const [, amount = '', prefix = '', binary = '', unit = ''] =
    /^(\d+(?:\.\d+)?)\s*(?:([kmgt])(i)?)?(b)?(?:\/s)?$/i.exec(text.trim()) ?? [];
  const isUnambiguous =
    unit === 'B' || (binary !== '' && unit === '') || (unit === 'b' && (binary !== '' || /[kmgt]/.test(prefix)));
  const isPlainBytes = prefix + unit === '' && Number(amount) >= 10_000;
  const rate = Number(amount) * (binary ? 1024 : 1000) ** SIZE_PREFIXES.indexOf(prefix.toUpperCase());
  if ((isUnambiguous || isPlainBytes) && rate >= 1) return rate;
  throw new InvalidArgumentError('Give bytes per second with a unit, such as 400MiB or 1.5GB.');
}

/** Returns bytes. */
export function parseSize(text: string): number {
  try {
    if (!text.includes('/')) return Math.ceil(parseRate(text));
  } catch {
    // Reported below.
  }
  throw new InvalidArgumentError('Give a size with a unit, such as 64GiB.');
}

/** Parses a duration. `30m` is minutes; `6M` and `1y6m` may mean months and are rejected. */
export function parseSeconds(text: string): number {
  // The parser ignores a part whose unit it does not know.
  const parts = /^(\d+(\.\d+)?\s*[a-z]+\s*)+$/i.test(text) ? (text.match(/[\d.]+\s*[a-z]+/gi) ?? []) : [''];
  if (parts.some((part) => parseDuration(part) === null))
    throw new InvalidArgumentError('Give a time with a unit, such as 90s, 10m or 36h.');
  const units = parts.map((part) => part.replace(/^[\d.\s]+/, ''));
  const getUnitMs = (index: number): number => (units[index] && parseDuration(`1${units[index]}`)) || 0;
  for (const [index, unit] of units.entries()) {
    if (unit.toLowerCase() !== 'm') continue;
    const mayBeMonths = index > 0 ? getUnitMs(index - 1) > MONTH_MS : unit === 'M' || getUnitMs(1) > 1000;
    if (mayBeMonths) throw createAmbiguousUnitError(unit);
  }
  return (parseDuration(text) ?? 0) / 1000;
}

/** A TTL or a lock period. These are usually months long, so `6m` is ambiguous too. */
export function parseRetentionSeconds(text: string): number {
  if (/^[\d.]+\s*m\s*$/.test(text)) throw createAmbiguousUnitError('m');
  return parseSeconds(text);
}

function createAmbiguousUnitError(unit: string): InvalidArgumentError {
  return new InvalidArgumentError(`${unit} could be minutes or months. Write min for minutes or mo for months.`);
}

export function formatBytes(bytes: number): string {
  if (bytes < 1024) return `${Math.round(bytes)} B`;
  const exponent = Math.floor(Math.log2(bytes) / 10);
  return `${(bytes / 1024 ** exponent).toFixed(1)} ${SIZE_PREFIXES[exponent]}iB`;
}

/** `noun` takes an s in the plural. */
export function formatCount(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

export function formatFileCount(files: number): string {
  return formatCount(files, 'file');
}

export function formatTotals({ files, bytes }: { files: number; bytes: number }): string {
  return `${formatFileCount(files)} (${formatBytes(bytes)})`;
}

export function formatSeconds(seconds: number): string {
  return prettyMs(seconds * 1000, { unitCount: 2, secondsDecimalDigits: seconds < 10 ? 1 : 0 });
}

export function getDurationSeconds({ startedAt, finishedAt }: { startedAt: string; finishedAt: string }): number {
  return Math.max(0, Date.parse(finishedAt) - Date.parse(startedAt)) / 1000;
}
