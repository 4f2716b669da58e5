// Inputs and results of row scans. Jobs are stored in workflow histories: only add optional fields.

import type { RunIdentity } from '../../common/run-identity.ts';
import { addTotals, createEmptyTotals, type FileTotals } from '../../common/transfer-stats.ts';
import type { TableRef } from '../../hbase/rpc/address.ts';
import type { BackupSelector } from '../../repository/select-backup.ts';
import type { LogRange, RecoveryTime } from '../../repository/wal/recovery-point.ts';
import type { Counters, Difference } from '../../rows/compare/compare.ts';
import type { RepairOptions, VersionLimits } from '../../rows/compare/repair.ts';
import type { RowFileFormat } from '../../rows/formats/write-rows.ts';
import type { HashOptions } from '../../rows/hash/batching.ts';
import type { CountOptions, Counts } from '../../rows/scan/count.ts';
import type { RowRange } from '../../rows/scan/keys.ts';
import type { Root } from '../../store/root.ts';

export interface SnapshotRef {
  root: Root;
  name: string;
  allowGaps?: boolean;
  /** Read the table as this range of its log continues the snapshot. */
  log?: LogRange;
  /** Set until the run has chosen `name` and `log`. */
  recovery?: { backup: BackupSelector; at: RecoveryTime };
}

/** The scanner's own constants are in modules that workflows cannot load. */
export const ALL_VERSIONS = 2 ** 31 - 1;
export const ALL_ROWS = { startRow: '', stopRow: '' };

export type SourceRef = SnapshotRef | TableRef;

export function isLiveTable(source: SourceRef | undefined): source is TableRef {
  return source !== undefined && 'cluster' in source;
}

interface CommonJob {
  /** The snapshot or table to scan. In a comparison, the target. */
  snapshot: SourceRef;
  /** Sorted and disjoint. */
  ranges: RowRange[];
  /** Without `asOf`, TTLs are evaluated at the start of the run. */
  options: Partial<HashOptions & CountOptions>;
}

export interface CountJob extends CommonJob {
  kind: 'count';
  expectedCount?: number;
}

export interface HashJob extends CommonJob {
  kind: 'hash';
  output: Root;
  numHashFiles?: number;
  scanBatch?: number;
}

export interface CompareJob extends CommonJob {
  kind: 'compare';
  /** At least one of `source` and `hashes` is set. */
  source?: SourceRef;
  hashes?: Root;
  /** Directory for the file of all differences. */
  output?: Root;
  /** Requires a live target. */
  repair?: RepairOptions;
}

export interface RowExportJob extends CommonJob {
  kind: 'rows-export';
  output: Root;
  files: RowFileFormat;
}

export type RowJob = CountJob | HashJob | CompareJob | RowExportJob;

export function readsLiveTable(job: RowJob): boolean {
  return isLiveTable(job.snapshot) || (job.kind === 'compare' && isLiveTable(job.source));
}

export function getAsOfTime(job: RowJob, run: RunIdentity): number {
  return job.options.asOf ?? Date.parse(run.startedAt);
}

/** The row range that one activity scans. */
export interface Partition extends RowRange {
  index: number;
  /** Estimated bytes to read. */
  bytes: number;
}

export interface RowPlan {
  /** Each partition ends where the next starts; the last is unbounded. */
  partitions: [startRow: string, bytes: number][];
  /** Detects a snapshot that is replaced during the run. */
  fingerprint: string;
  /** Too small to justify a worker thread. */
  isSmall: boolean;
  /** Partitions in flight; enough to keep all workers busy. */
  concurrency: number;
  /** Set for a comparison. */
  scope?: CompareScope;
  warnings: string[];
}

/** Which cells a comparison covers. */
export interface CompareScope {
  /** The newest versions of each column. */
  versions: number | 'all';
  /** By family, in a sync: the smaller number of versions that the target keeps. */
  versionLimits?: VersionLimits;
  timestamps: boolean;
  /** Delete markers and deleted cells too. */
  raw: boolean;
  allRows: boolean;
  allColumns: boolean;
  allTimes: boolean;
}

/** Without a source, a hash mismatch identifies only the range from `row` up to `stopRow`. */
export type RowDifference = Difference | { reason: 'different-hash'; row: string; stopRow: string };

export const MAX_LISTED_DIFFERENCES = 100;
/** Keys can have 32 KiB, and payloads must stay small. The differences file has the complete keys. */
const MAX_LISTED_KEY_LENGTH = 1000;

export function truncateKey(text: string): string {
  return text.length > MAX_LISTED_KEY_LENGTH ? `${text.slice(0, MAX_LISTED_KEY_LENGTH)}…` : text;
}

/** The merged result of one or more partitions. */
export interface ScanStats {
  done: FileTotals;
  counts: Record<string, number>;
  /** In row order, each with its partition's index. */
  firstDifferences: [partitionIndex: number, difference: RowDifference][];
  /** Why the differences could not be written to a file. */
  writeError?: string;
  /** Corruption that the export's options allow. */
  allowedCorruption?: { reason: string; inCopy: boolean };
}

export function createEmptyScanStats(): ScanStats {
  return { done: createEmptyTotals(), counts: {}, firstDifferences: [] };
}

export function sumCounts(counts: Record<string, number>, addend: Record<string, number>): Record<string, number> {
  const total = { ...counts };
  for (const [name, count] of Object.entries(addend)) total[name] = (total[name] ?? 0) + count;
  return total;
}

export function mergeScanStats(a: ScanStats, b: ScanStats): ScanStats {
  return {
    done: addTotals(a.done, b.done),
    counts: sumCounts(a.counts, b.counts),
    firstDifferences: [...a.firstDifferences, ...b.firstDifferences]
      .sort(([x], [y]) => x - y)
      .slice(0, MAX_LISTED_DIFFERENCES),
    writeError: a.writeError ?? b.writeError,
    allowedCorruption: a.allowedCorruption?.inCopy ? a.allowedCorruption : (b.allowedCorruption ?? a.allowedCorruption),
  };
}

export function describeDifference(difference: RowDifference): string {
  const { row, reason } = difference;
  if (reason === 'different-hash') return `  rows from "${row}" up to "${difference.stopRow}": different hash`;
  const { family, qualifier, timestamp } = difference;
  const cell = family === undefined ? '' : `  column=${family}:${qualifier}, timestamp=${timestamp}`;
  return `  ${row}${cell}: ${reason.replaceAll('-', ' ')}`;
}

interface CommonResult {
  workflowId: string;
  /** The time at which TTLs were evaluated, in milliseconds since the epoch. */
  asOf: number;
  warnings: string[];
}

export interface CountResult extends CommonResult {
  kind: 'count';
  rows: number;
  cells: number;
  /** RowCounter's counters. Those for delete markers require a raw scan. */
  counters: { ROWS: number } & Partial<Omit<Counts, 'rows' | 'cells'>>;
  expectedCount?: number;
}

export interface HashResult extends CommonResult {
  kind: 'hash';
  output: string;
  batches: number;
  hashFiles: number;
}

export interface RowExportResult extends CommonResult {
  kind: 'rows-export';
  output: string;
  rows: number;
  cells: number;
  files: number;
  bytes: number;
}

export interface CompareResult extends CommonResult {
  kind: 'compare';
  equal: boolean;
  /** The scope of `equal`. Absent in a result of 0.1.0. */
  compared?: CompareScope;
  /** Of the source. Absent if only its hashes were compared. */
  rows?: number;
  cells?: number;
  /** With `at`: the time to which the log has continued the source, in ISO 8601. */
  recoveredTo?: string;
  /** The sides are equal only because every cell has expired. */
  provesNothing?: true;
  counters: Counters;
  /** The first 100 differences. */
  differences: RowDifference[];
  differenceCount: number;
  /** URL of a JSON Lines file with all differences. */
  differencesFile?: string;
}

/** The inherited fields describe the last comparison, which follows the repair if there was one. */
export interface SyncResult extends CompareResult {
  sync: {
    applied: boolean;
    /** The counters of the first comparison. */
    before: Counters;
    /** Cells written. */
    puts: number;
    deletes: number;
    doDeletes: boolean;
    /** Cells that were not written or deleted because they have a visibility label or a cell ACL. */
    refused?: number;
    /** Taken before the first write that overwrote, hid or deleted a cell. */
    safetySnapshot?: string;
  };
}

export const HIDDEN_CELLS_HINT =
  'To remove delete markers, flush and major_compact the table in the HBase shell (with KEEP_DELETED_CELLS off), then run the command again.';

export const LABELLED_CELLS_HINT =
  "Labels are stored as ordinals of the source cluster's hbase:labels. If the target cluster has the same ordinals, add --carry-labels and run as an HBase superuser.";
