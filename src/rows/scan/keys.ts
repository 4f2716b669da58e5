import { SnapferryError } from '../../common/errors.ts';

/** From `startRow` (inclusive) to `stopRow` (exclusive), in lower-case hex, which sorts bytewise. `''` is unbounded. */
export interface RowRange {
  startRow: string;
  stopRow: string;
}

export const ALL_ROWS: RowRange = { startRow: '', stopRow: '' };

/** Returns undefined if the ranges are disjoint. */
export function intersectRanges(a: RowRange, b: RowRange): RowRange | undefined {
  const { startRow } = a.startRow > b.startRow ? a : b;
  const stopRow = a.stopRow === '' || (b.stopRow !== '' && b.stopRow < a.stopRow) ? b.stopRow : a.stopRow;
  return stopRow === '' || startRow < stopRow ? { startRow, stopRow } : undefined;
}

/** Parses a range from keys with `\xNN` escapes. */
export function parseRowRange(start = '', stop = ''): RowRange {
  const range = { startRow: parseKey(start).toString('hex'), stopRow: parseKey(stop).toString('hex') };
  if (range.stopRow === '' || range.startRow <= range.stopRow) return range;
  throw new SnapferryError('usage', `The start row ${start} sorts after the stop row ${stop}.`);
}

/** Parses RowCounter's `a,b;c,d` into sorted ranges, merging overlaps so that no row is counted twice. */
export function parseRowRanges(text: string): RowRange[] {
  const ranges = text
    .split(';')
    .filter((pair) => pair !== '')
    .map((pair) => {
      const keys = pair.split(',');
      if (keys.length === 2) return parseRowRange(...keys);
      throw new SnapferryError(
        'usage',
        `${pair} is not a range of rows.`,
        'Write START,STOP. A comma in a key is \\x2C.',
      );
    });
  const merged: RowRange[] = [];
  for (const range of ranges.sort((a, b) => (a.startRow < b.startRow ? -1 : 1))) {
    const last = merged.at(-1);
    if (!last || (last.stopRow !== '' && last.stopRow < range.startRow)) merged.push(range);
    else if (last.stopRow !== '' && (range.stopRow === '' || range.stopRow > last.stopRow))
      last.stopRow = range.stopRow;
  }
  return merged.length > 0 ? merged : [ALL_ROWS];
}

/** Parses UTF-8 text with the HBase shell's `\xNN` escapes. */
export function parseKey(text: string): Buffer {
  const segments = text.split(/\\x([0-9a-fA-F]{2})/);
  if (segments.some((segment) => segment.includes('\\x')))
    throw new SnapferryError('usage', `In ${text}, \\x lacks its two hex digits.`, 'A backslash itself is \\x5C.');
  return Buffer.concat(segments.map((segment, i) => Buffer.from(segment, i % 2 === 0 ? 'utf8' : 'hex')));
}

/** Formats bytes as the HBase shell does. */
export function formatKey(bytes: Buffer): string {
  const escapeChar = (char: string): string => `\\x${char.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`;
  return bytes.toString('latin1').replace(/[^ -[\]-~]/g, escapeChar);
}

/** Validates a key in HashTable's hex format, and returns it in lower case. */
export function parseHexKey(text: string): string {
  if (/^([0-9a-f]{2})*$/i.test(text)) return text.toLowerCase();
  throw new SnapferryError('usage', `The row ${text} is not in hex.`, 'Use two hex digits per byte.');
}
