import { SnapferryError } from '../../common/errors.ts';
import { LATEST_TIMESTAMP } from '../../hbase/rpc/key-values.ts';
import { parseKey } from './keys.ts';
import type { ScanOptions, Timestamp } from './source.ts';
import { createDefaultFamily, type Family, type TableFiles } from './table.ts';

/** The columns that a scan selects from one family. */
export interface Selection {
  family: Family;
  /** Sorted. Undefined selects all. */
  qualifiers?: Buffer[];
}

/**
 * Validates the options and returns the selected families in order. Throws `usage`, so also call it before a run. An empty
 * `table.families` means that the schema is unknown, and the server validates the names.
 */
export function checkScan(table: Pick<TableFiles, 'name' | 'families'>, options: ScanOptions): Selection[] {
  const { versions = 1, startTime = 0, endTime, columns = [] } = options;
  if (!Number.isInteger(versions) || versions < 1)
    throw new SnapferryError('usage', `A scan needs 1 or more versions, not ${versions}.`);
  if (parseTimestamp(startTime) > (endTime === undefined ? LATEST_TIMESTAMP : parseTimestamp(endTime)))
    throw new SnapferryError('usage', `The start time ${startTime} is after the end time ${endTime}.`);
  if (columns.length === 0) return table.families.map((family) => ({ family }));

  const selected = columns.map((column) => {
    const [family = '', ...rest] = column.split(':');
    const name = parseKey(family).toString();
    if (table.families.length === 0 || table.families.some((candidate) => candidate.name === name))
      return { name, qualifier: parseKey(rest.join(':')) };
    const names = table.families.map((candidate) => candidate.name).join(', ');
    throw new SnapferryError('usage', `Table ${table.name} has no family ${family}.`, `It has ${names}.`);
  });
  const families =
    table.families.length > 0
      ? table.families
      : [...new Set(selected.map(({ name }) => name))].map(createDefaultFamily);
  return families.flatMap((family) => {
    const qualifiers = selected.filter(({ name }) => name === family.name).map(({ qualifier }) => qualifier);
    if (qualifiers.length === 0) return [];
    return qualifiers.some(({ length }) => length === 0)
      ? { family }
      : { family, qualifiers: qualifiers.sort(Buffer.compare) };
  });
}

export function parseTimestamp(time: Timestamp): bigint {
  if (/^\d+$/.test(String(time)) && BigInt(time) <= LATEST_TIMESTAMP) return BigInt(time);
  throw new SnapferryError('usage', `${time} is not a timestamp.`, 'Use an integer of milliseconds since the epoch.');
}
