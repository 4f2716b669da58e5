import { getProperties } from 'properties-file';
import { escapeValue } from 'properties-file/escape';
import { SnapferryError } from '../../common/errors.ts';
import type { RowRange } from '../scan/keys.ts';
import { DEFAULT_BATCH_SIZE, type HashOptions } from './batching.ts';

/** HashTable's manifest. It omits `ignoreTimestamps`, and `columns` can contain only families. */
export interface HashManifest extends RowRange {
  table: string;
  numHashFiles: number;
  scanBatch?: number;
  options: Pick<HashOptions, 'batchSize' | 'versions' | 'raw' | 'startTime' | 'endTime' | 'columns'>;
}

export function formatHashManifest({
  table,
  numHashFiles,
  scanBatch,
  startRow,
  stopRow,
  options,
}: HashManifest): string {
  const omitZero = (value?: number | string): number | string | undefined =>
    Number(value ?? 0) > 0 ? value : undefined;
  const properties = {
    table,
    numHashFiles,
    targetBatchSize: options.batchSize ?? DEFAULT_BATCH_SIZE,
    rawScan: options.raw ?? false,
    columnFamilies: options.columns?.join(',') || undefined,
    startRowHex: startRow || undefined,
    stopRowHex: stopRow || undefined,
    scanBatch: omitZero(scanBatch),
    versions: options.versions,
    startTimestamp: omitZero(options.startTime),
    endTimestamp: omitZero(options.endTime),
  };
  return Object.entries(properties)
    .map(([key, value]) => (value === undefined ? '' : `${key}=${escapeValue(String(value))}\n`))
    .join('');
}

/** `name` is used in error messages. */
export function parseHashManifest(text: string, name: string): HashManifest {
  const properties = getProperties(text);
  function getField(key: string, pattern: RegExp): string | undefined {
    const value = properties[key]?.trim();
    if (value === undefined || pattern.test(value)) return value;
    throw new SnapferryError('damaged', `${name} is damaged: ${key} is ${JSON.stringify(value)}.`);
  }
  const getNumber = (key: string): number | undefined => {
    const digits = getField(key, /^\d{1,19}$/);
    return digits === undefined ? undefined : Number(digits);
  };
  const getTime = (key: string): string | undefined => (getNumber(key) ? getField(key, /./) : undefined);
  const getRow = (key: string): string => getField(key, /^([0-9a-f]{2})*$/i)?.toLowerCase() ?? '';

  const { table, hashAlgorithm = 'MD5' } = properties;
  const numHashFiles = getNumber('numHashFiles');
  if (!table || !numHashFiles)
    throw new SnapferryError('damaged', `${name} is damaged: it lacks table or numHashFiles.`);
  if (hashAlgorithm.toUpperCase() !== 'MD5')
    throw new SnapferryError(
      'undecodable',
      `${name} describes ${hashAlgorithm} hashes.`,
      'Hash the table again with MD5.',
    );
  return {
    table,
    numHashFiles,
    scanBatch: getNumber('scanBatch'),
    startRow: getRow('startRowHex'),
    stopRow: getRow('stopRowHex'),
    options: {
      batchSize: getNumber('targetBatchSize'),
      versions: getNumber('versions'),
      raw: getField('rawScan', /^(true|false)$/i)?.toLowerCase() === 'true',
      startTime: getTime('startTimestamp'),
      endTime: getTime('endTimestamp'),
      columns: properties.columnFamilies?.split(','),
    },
  };
}
