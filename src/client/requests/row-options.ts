import * as z from 'zod/mini';
import { SnapferryError } from '../../common/errors.ts';
import { formatTableUrl, isClusterUrl } from '../../hbase/rpc/address.ts';
import { checkSnapshotName } from '../../hbase/snapshot/layout.ts';
import { isLiveTable, type SnapshotRef, type SourceRef } from '../../operations/row-scan/types.ts';
import { formatKey, intersectRanges, parseRowRange, type RowRange } from '../../rows/scan/keys.ts';
import { checkScan } from '../../rows/scan/selection.ts';
import { ALL_VERSIONS, type ScanOptions } from '../../rows/scan/source.ts';
import { formatRootUrl } from '../../store/root.ts';
import { type TableOption, toTableRef } from '../clusters.ts';
import { type RootOption, splitSource, toRoot } from '../roots.ts';
import { type InferShape, optionalBoolean, rootSchema } from './validate.ts';

/** A snapshot, as `ROOT#NAME` or in two parts. */
export type SnapshotOption = string | { root: RootOption; snapshot: string };

export type SourceOption = SnapshotOption | TableOption;

const sourceSchema = z.union([z.string(), z.looseObject({ root: rootSchema, snapshot: z.string() })]);
const timestampSchema = z.optional(z.union([z.int(), z.string()]));
const rowKeySchema = z.optional(z.union([z.string(), z.instanceof(Uint8Array) as z.ZodMiniType<Uint8Array>]));

export const boundsShape = {
  /** The first row, as bytes or as text with `\xNN` escapes. */
  startRow: rowKeySchema,
  /** The exclusive end row, as bytes or as text with `\xNN` escapes. */
  stopRow: rowKeySchema,
};
export type RowBounds = InferShape<typeof boundsShape>;

export const sliceShape = {
  ...boundsShape,
  /** The minimum cell timestamp, in milliseconds since the epoch. */
  startTime: timestampSchema,
  /** The exclusive maximum cell timestamp, in milliseconds since the epoch. */
  endTime: timestampSchema,
  /** Each is `family` or `family:qualifier`. */
  families: z.optional(z.array(z.string())),
};
export type RowSlice = RowBounds & InferShape<typeof sliceShape>;

export const selectionShape = {
  ...sliceShape,
  versions: z.optional(z.union([z.int().check(z.lte(ALL_VERSIONS)), z.literal('all')])),
  /** Include delete markers and the cells that they mask. */
  raw: optionalBoolean,
  /** The time at which TTLs are evaluated. Defaults to the start of the scan. Not allowed for a live table. */
  asOf: z.optional(z.union([z.int().check(z.gte(0)), z.date()])),
};

/** The cells to read. Defaults to the newest visible version of each column. */
export type RowSelection = RowSlice & InferShape<typeof selectionShape>;

export const prefixShape = {
  /** Select only rows with this prefix, as bytes or as text with `\xNN` escapes. */
  prefix: rowKeySchema,
};
export type RowPrefix = InferShape<typeof prefixShape>;

export const cellWriteShape = {
  /** Write visibility labels and cell ACLs unchanged. By default, cells that have them are rejected. */
  carryLabels: optionalBoolean,
  /** Take a snapshot before live cells are overwritten, masked or deleted. Defaults to true. */
  safetySnapshot: optionalBoolean,
};

/** The options of operations that write cells to a live table. */
export type CellWriteOptions = InferShape<typeof cellWriteShape>;

export function toSourceRef(source: SourceOption, { asOf }: RowSelection): SourceRef {
  if (typeof source === 'string' ? !isClusterUrl(source) : !source || !('cluster' in source))
    return toSnapshotRef(source as SnapshotOption);
  if (asOf === undefined) return toTableRef(source as TableOption);
  throw new SnapferryError(
    'usage',
    '--as-of cannot be used with a live table: its region servers evaluate TTLs at the current time.',
  );
}

export function toSnapshotRef(source: SnapshotOption): SnapshotRef {
  if (!sourceSchema.safeParse(source).success)
    throw new SnapferryError('usage', 'Expected a snapshot as ROOT#NAME, or as an object with root and snapshot.');
  const { url, name } = typeof source === 'string' ? splitSource(source) : { url: source.root, name: source.snapshot };
  return { root: toRoot(url), name: checkSnapshotName(name) };
}

export function toRowRange({ startRow, stopRow }: RowSelection): RowRange {
  const toEscapedText = (row: string | Uint8Array = ''): string =>
    typeof row === 'string' ? row : formatKey(Buffer.from(row));
  return parseRowRange(toEscapedText(startRow), toEscapedText(stopRow));
}

/** Validates everything except the families, which requires the table's schema. */
export function toScanOptions(selection: RowSelection): Partial<ScanOptions> {
  const { versions, raw, startTime, endTime, families, asOf } = selection;
  const options = { versions: versions === 'all' ? ALL_VERSIONS : versions, raw, startTime, endTime };
  checkScan({ name: '', families: [] }, { ...options, asOf: 0 });
  return { ...options, columns: families, asOf: asOf === undefined ? undefined : Number(asOf) };
}

export function formatSource(source: SourceRef): string {
  return isLiveTable(source) ? formatTableUrl(source) : `${formatRootUrl(source.root)}#${source.name}`;
}

/** The intersection of the row bounds and the range of `prefix`. */
export function toPrefixRange({ prefix = '', ...bounds }: RowBounds & RowPrefix): RowRange {
  const { startRow } = toRowRange({ startRow: prefix });
  const significantBytes = Buffer.from(startRow.replace(/^((?:..)*?)(?:ff)*$/, '$1'), 'hex');
  const stopRow = significantBytes.map((byte, index) => (index === significantBytes.length - 1 ? byte + 1 : byte));
  const rows = intersectRanges(toRowRange(bounds), { startRow, stopRow: Buffer.from(stopRow).toString('hex') });
  if (rows) return rows;
  throw new SnapferryError('usage', 'No row with that prefix lies between the start row and the stop row.');
}
