// Inputs and results of `rows import`. Jobs are stored in workflow histories: only add optional fields.

import { addTotals, createEmptyTotals, type FileTotals } from '../../common/transfer-stats.ts';
import type { TableRef } from '../../hbase/rpc/address.ts';
import type { RecoveryPoint } from '../../repository/wal/recovery-point.ts';
import type { ImportRules } from '../../rows/bulk/cell-transformer.ts';
import type { FamilyFormat } from '../../rows/bulk/family-format.ts';
import type { Root } from '../../store/root.ts';

export interface ImportJob {
  kind: 'rows-import';
  table: TableRef;
  /** A directory of files, or one file. */
  input: Root;
  /** If set, `input` is a backup root, and the cells are those of this range of its log. */
  replay?: RecoveryPoint;
  rules: ImportRules;
  /** The name of a filter function registered on the workers. */
  filter?: string;
  /** The HFile directory. If absent, cells are written through the region servers. */
  output?: Root;
  load?: boolean;
  skipSafetySnapshot?: boolean;
}

export interface ImportPlan {
  /** Detects a change to the input files. */
  fingerprint: string;
  /** The concatenated files are split into this many partitions of `partitionLength` bytes. */
  partitionCount: number;
  partitionLength: number;
  bytes: number;
  /** The table's families. Only a bulk import needs more than their names. */
  families: (FamilyFormat | Pick<FamilyFormat, 'name'>)[];
  /** The table has a store file tracker, so HBase does not discover files by listing. */
  loadsByCopy: boolean;
  /** `rows export` has recorded checksums for the input. */
  hasChecksums?: boolean;
  /** The import writes to a table that has cells or delete markers. */
  needsConflictCheck?: boolean;
  /** Families with NEW_VERSION_BEHAVIOR, where a marker hides only puts that were written before it. */
  unmaskedFamilies?: string[];
  isSmall: boolean;
  concurrency: number;
  warnings: string[];
}

export interface ImportStats {
  done: FileTotals;
  readCount: number;
  keptCount: number;
  files: number;
  /** Cells with a visibility label or a cell ACL that were not imported. */
  refusedCount?: number;
  /** See `ConflictCounts`. */
  hidden?: number;
  destructive?: number;
}

export function createEmptyImportStats(): ImportStats {
  return { done: createEmptyTotals(), readCount: 0, keptCount: 0, files: 0 };
}

export function mergeImportStats(a: ImportStats, b: ImportStats): ImportStats {
  return {
    done: addTotals(a.done, b.done),
    readCount: a.readCount + b.readCount,
    keptCount: a.keptCount + b.keptCount,
    files: a.files + b.files,
    refusedCount: (a.refusedCount ?? 0) + (b.refusedCount ?? 0),
    hidden: (a.hidden ?? 0) + (b.hidden ?? 0),
    destructive: (a.destructive ?? 0) + (b.destructive ?? 0),
  };
}

export interface RowImportResult {
  kind: 'rows-import';
  workflowId: string;
  table: string;
  cellsRead: number;
  /** Cells that passed the filters. */
  cells: number;
  /** Set for a bulk import. */
  output?: string;
  hfiles?: number;
  /** Whether the cells are in the table. */
  loaded: boolean;
  /** Taken because the import overwrote, hid or deleted cells. */
  safetySnapshot?: string;
  warnings: string[];
}
