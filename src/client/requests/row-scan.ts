import { join, posix } from 'node:path';
import * as z from 'zod/mini';
import { SnapferryError } from '../../common/errors.ts';
import { formatTableUrl } from '../../hbase/rpc/address.ts';
import {
  type CompareJob,
  type CountJob,
  type HashJob,
  isLiveTable,
  type RowExportJob,
  type RowJob,
  type SourceRef,
} from '../../operations/row-scan/types.ts';
import { metadataPaths } from '../../repository/metadata-files.ts';
import { compileRowPattern } from '../../rows/formats/row-pattern.ts';
import { SEQUENCE_CODECS, SEQUENCE_COMPRESSIONS } from '../../rows/formats/sequence-file.ts';
import { ROW_FORMATS } from '../../rows/formats/write-rows.ts';
import { intersectRanges, parseRowRanges, type RowRange } from '../../rows/scan/keys.ts';
import { ALL_VERSIONS } from '../../rows/scan/source.ts';
import { formatRootUrl } from '../../store/root.ts';
import type { TableOption } from '../clusters.ts';
import { type RootOption, toRoot } from '../roots.ts';
import type { RunRequest } from '../run-manager.ts';
import { type BackupOption, type RecoveryOptions, recoveryShape, toRecoverableSource } from './backup-option.ts';
import {
  type CellWriteOptions,
  cellWriteShape,
  formatSource,
  prefixShape,
  type RowPrefix,
  type RowSelection,
  type SourceOption,
  selectionShape,
  toPrefixRange,
  toRowRange,
  toScanOptions,
  toSourceRef,
} from './row-options.ts';
import {
  type InferShape,
  optionalBoolean,
  optionalCount,
  optionalPositiveCount,
  type RunOptions,
  rootSchema,
  runOptionsShape,
  validateOptions,
} from './validate.ts';
import { buildWorkflowId } from './workflow-id.ts';

const countShape = {
  ...runOptionsShape,
  ...selectionShape,
  /** Row ranges in RowCounter's syntax: `a,b;c,d`. */
  ranges: z.optional(z.string()),
  /** Returned in the result. The command exits 3 if the row count differs. */
  expectedCount: optionalCount,
  countDeleteMarkers: optionalBoolean,
};
const countSchema = z.strictObject(countShape);
export type CountOptions = RunOptions & RowSelection & InferShape<typeof countShape>;

const batchShape = {
  ...runOptionsShape,
  ...selectionShape,
  /** The bytes of cells per hash. Defaults to 8000. */
  batchSize: optionalPositiveCount,
  ignoreTimestamps: optionalBoolean,
};
type BatchOptions = RunOptions & RowSelection & InferShape<typeof batchShape>;

const hashShape = {
  ...batchShape,
  /** Defaults to one per 100 regions. */
  numHashFiles: optionalCount,
  /** Only written to the manifest, for SyncTable. */
  scanBatch: optionalCount,
};
const hashSchema = z.strictObject(hashShape);
export type HashOptions = BatchOptions & InferShape<typeof hashShape>;

const compareShape = {
  ...batchShape,
  /** The source's hashes, from `hash` or HashTable. They determine which cells are compared. */
  hashes: z.optional(rootSchema),
  /** The directory for the differences file. Defaults to the state directory, or with a fleet to the target's root. */
  report: z.optional(rootSchema),
};
const compareSchema = z.strictObject({ ...compareShape, ...recoveryShape });
export type CompareOptions = BatchOptions & InferShape<typeof compareShape>;

const syncShape = {
  ...compareShape,
  ...cellWriteShape,
  /** Write the repairs. Without it, the differences are only reported. */
  apply: optionalBoolean,
  /** Write the cells that are missing or different in the table. Defaults to true. */
  doPuts: optionalBoolean,
  /** Delete the cells that exist only in the table. Defaults to false. */
  doDeletes: optionalBoolean,
};
const syncSchema = z.strictObject(syncShape);
/** `versions` defaults to `all`, or to 1 with `ignoreTimestamps`. */
export type SyncOptions = CompareOptions & CellWriteOptions & InferShape<typeof syncShape>;

const OPTIONS_FIXED_BY_HASHES = [
  'versions',
  'raw',
  'startTime',
  'endTime',
  'families',
  'startRow',
  'stopRow',
  'batchSize',
] as const;

export function buildCountRequest(source: SourceOption, options: CountOptions): RunRequest {
  validateOptions(countSchema, options);
  const range = toRowRange(options);
  const job: CountJob = {
    kind: 'count',
    snapshot: toSourceRef(source, options),
    ranges: parseRowRanges(options.ranges ?? '').flatMap((item) => intersectRanges(item, range) ?? []),
    options: { ...toScanOptions(options), countDeleteMarkers: options.countDeleteMarkers },
    expectedCount: options.expectedCount,
  };
  return {
    workflowType: 'countRows',
    workflowId: buildReadOnlyWorkflowId(job),
    title: `Count ${formatSource(job.snapshot)}`,
    job,
  };
}

export function buildHashRequest(source: SourceOption, output: RootOption, options: HashOptions): RunRequest {
  validateOptions(hashSchema, options);
  if (options.families?.some((family) => family.includes(':')))
    throw new SnapferryError('usage', "HashTable's format supports only entire families, not columns.");
  // In HashTable's manifest, an end time of 0 means no limit.
  const endTime = Number(options.endTime) === 0 ? undefined : options.endTime;
  const job: HashJob = {
    kind: 'hash',
    snapshot: toSourceRef(source, options),
    ...toBatchedScan({ ...options, endTime }),
    output: toRoot(output),
    numHashFiles: options.numHashFiles,
    scanBatch: options.scanBatch,
  };
  const url = formatRootUrl(job.output);
  const workflowId = buildWorkflowId('hash', url);
  return { workflowType: 'hashRows', workflowId, title: `Hash ${formatSource(job.snapshot)} to ${url}`, job };
}

/** `stateDirectory` is the embedded server's. It is the default location of the differences file. */
export function buildCompareRequest(
  source: SourceOption | BackupOption | undefined,
  target: SourceOption,
  options: CompareOptions & RecoveryOptions,
  stateDirectory?: string,
): RunRequest & { job: CompareJob } {
  validateOptions(compareSchema, options);
  const job: CompareJob = {
    kind: 'compare',
    snapshot: toSourceRef(target, options),
    source: source === undefined ? undefined : toRecoverableSource(source, options),
    hashes: options.hashes === undefined ? undefined : toRoot(options.hashes),
    ...toBatchedScan(options),
  };
  const sourceLabel = job.source ? formatSource(job.source) : job.hashes && formatRootUrl(job.hashes);
  if (!sourceLabel)
    throw new SnapferryError('usage', 'A comparison requires two sources, or one source and stored hashes.');
  if (options.at !== undefined && !job.source) throw new SnapferryError('usage', '--at requires a source.');
  if (sourceLabel === formatSource(job.snapshot) && options.at === undefined)
    throw new SnapferryError('usage', `Both sides are ${sourceLabel}; a comparison requires two different sources.`);
  const conflictingOption = job.hashes && OPTIONS_FIXED_BY_HASHES.find((name) => options[name] !== undefined);
  if (conflictingOption)
    throw new SnapferryError(
      'usage',
      `Stored hashes determine which cells are compared, so ${conflictingOption} cannot be set.`,
    );

  const report = options.report ?? (stateDirectory && join(stateDirectory, 'reports'));
  const { root } = [job.snapshot, job.source].find((side) => side !== undefined && 'root' in side) ?? {};
  const defaultOutput = root && { ...root, path: posix.join(root.path, metadataPaths.reports) };
  return {
    workflowType: 'compareRows',
    workflowId: buildReadOnlyWorkflowId(job),
    title: `Compare ${sourceLabel} with ${formatSource(job.snapshot)}`,
    job: { ...job, output: report === undefined ? defaultOutput : toRoot(report) },
  };
}

export function buildSyncRequest(
  source: SourceOption,
  table: TableOption,
  options: SyncOptions,
  stateDirectory?: string,
): RunRequest {
  validateOptions(syncSchema, options);
  const {
    apply = false,
    doPuts = true,
    doDeletes = false,
    carryLabels,
    safetySnapshot = true,
    ...compareOptions
  } = options;
  const { job, workflowId } = buildCompareRequest(source, table, compareOptions, stateDirectory);
  if (!isLiveTable(job.snapshot))
    throw new SnapferryError('usage', 'Only a live table can be repaired.', 'Write hbase://MASTER:16000/TABLE.');
  const target = formatTableUrl(job.snapshot);
  // Applied after the workflow id is derived, which must stay the same for the same command line.
  const versions = job.options.versions ?? (job.hashes || job.options.ignoreTimestamps ? undefined : ALL_VERSIONS);
  const repair = {
    puts: apply && doPuts,
    deletes: apply && doDeletes,
    carryLabels,
    skipSafetySnapshot: !safetySnapshot,
  };
  return {
    workflowType: 'syncRows',
    // Two repairs of one table from different sources would undo each other.
    workflowId: apply ? buildWorkflowId('sync', target, job.snapshot.table) : `sync-${workflowId}`,
    title: `${apply ? 'Repair' : 'Plan a repair of'} ${target} from ${formatSource(job.source as SourceRef)}`,
    job: { ...job, options: { ...job.options, versions }, repair },
  };
}

function toBatchedScan(options: BatchOptions): Pick<RowJob, 'ranges' | 'options'> {
  const { batchSize, ignoreTimestamps } = options;
  const range: RowRange = toRowRange(options);
  if (!intersectRanges(range, range))
    throw new SnapferryError('usage', 'The start row equals the stop row, so the range is empty.');
  return { ranges: [range], options: { ...toScanOptions(options), batchSize, ignoreTimestamps } };
}

/** Read-only runs do not conflict, so each distinct job has its own workflow id. */
function buildReadOnlyWorkflowId(job: RowJob): string {
  const name = isLiveTable(job.snapshot) ? job.snapshot.table : job.snapshot.name;
  return buildWorkflowId(job.kind, JSON.stringify(job), name);
}

const exportShape = {
  ...runOptionsShape,
  ...selectionShape,
  ...prefixShape,
  /** Select only rows whose key contains a match of this regular expression. */
  rowRegex: z.optional(z.string()),
  /** Defaults to `sequence`. */
  format: z.optional(z.enum(ROW_FORMATS)),
  /** Defaults to `none`, or to `block` if `codec` is set. */
  compression: z.optional(z.enum(SEQUENCE_COMPRESSIONS)),
  /** Defaults to `deflate`. */
  codec: z.optional(z.enum(SEQUENCE_CODECS)),
  /** The maximum number of cells per record. */
  batch: optionalPositiveCount,
};
const exportSchema = z.strictObject(exportShape);

export type RowExportOptions = RunOptions & RowSelection & RowPrefix & InferShape<typeof exportShape>;

export function buildRowExportRequest(source: SourceOption, output: RootOption, options: RowExportOptions): RunRequest {
  validateOptions(exportSchema, options);
  const { format = 'sequence', codec, compression = codec ? 'block' : 'none', batch, rowRegex } = options;
  if (format === 'jsonl' && (compression !== 'none' || batch))
    throw new SnapferryError('usage', 'Compression and batch apply only to SequenceFiles, not to JSON Lines.');
  if (rowRegex !== undefined) compileRowPattern(rowRegex);
  const job: RowExportJob = {
    kind: 'rows-export',
    snapshot: toSourceRef(source, options),
    ranges: [toPrefixRange(options)],
    options: toScanOptions(options),
    output: toRoot(output),
    files: { format, compression, codec, batch, rowRegex },
  };
  const url = formatRootUrl(job.output);
  const title = `Export the rows of ${formatSource(job.snapshot)} to ${url}`;
  return { workflowType: 'exportRows', workflowId: buildWorkflowId('rows-export', url), title, job };
}
