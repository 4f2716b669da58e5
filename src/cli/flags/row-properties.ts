// Maps the -D properties of HBase's Export and Import to flags. docs/row-files.md lists them.
import { InvalidArgumentError } from 'commander';
import { SnapferryError } from '../../common/errors.ts';
import {
  findCodec,
  SEQUENCE_CODECS,
  SEQUENCE_COMPRESSIONS,
  type SequenceCodec,
} from '../../rows/formats/sequence-file.ts';
import { formatKey } from '../../rows/scan/keys.ts';
import { printNotice } from '../output/print.ts';
import { parseCount } from './values.ts';

/** Removes a property, and returns its parsed value. */
type TakeProperty = <T>(key: string, parse: (text: string) => T) => T | undefined;

const COMPRESS_KEY = 'mapreduce.output.fileoutputformat.compress';
const DEPRECATED_KEYS: Record<string, string> = {
  'mapred.output.compress': COMPRESS_KEY,
  'mapred.output.compression.type': `${COMPRESS_KEY}.type`,
  'mapred.output.compression.codec': `${COMPRESS_KEY}.codec`,
};
const PREFIX_FILTER = 'org.apache.hadoop.hbase.filter.PrefixFilter';

export function readExportProperties(take: TakeProperty): object {
  take(
    'hbase.export.scanner.caching',
    createIgnoreNotice('hbase.export.scanner.caching', 'the worker sizes its own calls'),
  );
  const isCompressed = take(COMPRESS_KEY, parseBoolean);
  const compress = take(`${COMPRESS_KEY}.type`, parseCompression) ?? 'record';
  const codec = take(`${COMPRESS_KEY}.codec`, parseCodec);
  return {
    raw: take('hbase.mapreduce.include.deleted.rows', parseBoolean),
    batch: take('hbase.export.scanner.batch', (text) => (text === '-1' ? undefined : parseCount(text))),
    families: take('hbase.mapreduce.scan.column.family', (text) => text.split(',').map((name) => name.trim())),
    startRow: take('hbase.mapreduce.scan.row.start', String),
    stopRow: take('hbase.mapreduce.scan.row.stop', String),
    ...(isCompressed && { compress, codec }),
  };
}

export function readImportProperties(take: TakeProperty): object {
  take('import.bulk.hasLargeResult', createIgnoreNotice('import.bulk.hasLargeResult', 'rows of any width are sorted'));
  take('import.wal.durability', createIgnoreNotice('import.wal.durability', "writes have the table's own durability"));
  const hasFilter = take('import.filter.class', checkFilterClass);
  const prefix = hasFilter && take('import.filter.args', (text) => formatKey(Buffer.from(text)));
  if (hasFilter && !prefix)
    throw new SnapferryError('usage', 'PrefixFilter requires its prefix in -Dimport.filter.args.');
  return {
    prefix,
    bulkOutput: take('import.bulk.output', String),
    rename: take('HBASE_IMPORTER_RENAME_CFS', parseRenames),
  };
}

/** Merges the properties that `read` takes into `flags`. The remaining properties stay in `D`. */
export function applyProperties<Flags extends { D?: string[] }>(
  flags: Flags,
  read: (take: TakeProperty) => object,
): Flags {
  let rest = flags.D ?? [];
  const take: TakeProperty = (key, parse) => {
    const hasKey = (pair: string): boolean => {
      const name = /^([^=]*)=/.exec(pair)?.[1]?.trim() ?? '';
      return name === key || DEPRECATED_KEYS[name] === key;
    };
    const text = rest
      .findLast(hasKey)
      ?.replace(/^[^=]*=/, '')
      .trim();
    rest = rest.filter((pair) => !hasKey(pair));
    return text === undefined ? undefined : parseProperty(`-D${key}`, text, parse);
  };
  const propertyFlags = read(take);
  return mergeFlags({ ...flags, D: rest }, propertyFlags);
}

/** Fails if an option is specified in two ways with different values. */
export function mergeFlags<Flags extends object>(flags: Flags, additionalFlags: object): Flags {
  const definedEntries = Object.entries(additionalFlags).filter(([, value]) => value !== undefined);
  for (const [name, value] of definedEntries) {
    const [existing, added] = [Reflect.get(flags, name) ?? value, value].map((item) => JSON.stringify(item));
    if (existing !== added)
      throw new SnapferryError('usage', `${name} is given twice, as ${existing} and as ${added}.`);
  }
  return { ...flags, ...Object.fromEntries(definedEntries) };
}

export function parseRenames(text: string, previous: Record<string, string> = {}): Record<string, string> {
  const renames = new Map(Object.entries(previous));
  for (const pair of text.split(',')) {
    const [from, to, ...rest] = pair.split(':').map((name) => name.trim());
    if (!from || !to || rest.length > 0) throw new InvalidArgumentError('Expected OLD:NEW, with commas between pairs.');
    if ((renames.get(from) ?? to) !== to) throw new InvalidArgumentError(`Family ${from} has two new names.`);
    renames.set(from, to);
  }
  return Object.fromEntries(renames);
}

export function parseCodec(text: string): SequenceCodec {
  const codec = findCodec(text);
  if (codec) return codec;
  throw new InvalidArgumentError(`Expected one of ${SEQUENCE_CODECS.join(', ')}, or Hadoop's class for it.`);
}

export function parseCompression(text: string): string {
  if (SEQUENCE_COMPRESSIONS.some((name) => name === text.toLowerCase())) return text.toLowerCase();
  throw new InvalidArgumentError(`Expected one of ${SEQUENCE_COMPRESSIONS.join(', ')}.`);
}

function parseBoolean(text: string): boolean {
  if (/^(true|false)$/i.test(text)) return text.toLowerCase() === 'true';
  throw new InvalidArgumentError('Expected true or false.');
}

function checkFilterClass(text: string): boolean {
  if (text === PREFIX_FILTER) return true;
  throw new InvalidArgumentError(
    "Of HBase's filters, only PrefixFilter is supported. Use --start-row, --stop-row, --families, --starttime and --endtime, or a function with --filter.",
  );
}

function createIgnoreNotice(key: string, reason: string): () => void {
  return () => printNotice(`Ignoring -D${key}: ${reason}.`);
}

function parseProperty<T>(label: string, text: string, parse: (text: string) => T): T {
  try {
    return parse(text);
  } catch (error) {
    if (!(error instanceof InvalidArgumentError)) throw error;
    throw new SnapferryError('usage', `Invalid value ${JSON.stringify(text)} for ${label}.`, error.message);
  }
}
