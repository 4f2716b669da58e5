// The input and result of an undelete. Jobs are stored in workflow histories: only add optional fields.

import type { TableRef } from '../../hbase/rpc/address.ts';
import type { BackupSelector } from '../../repository/select-backup.ts';
import type { RecoveryTime } from '../../repository/wal/recovery-point.ts';
import type { RowRange } from '../../rows/scan/keys.ts';
import type { Root } from '../../store/root.ts';
import { sumCounts } from '../row-scan/types.ts';

export interface UndeleteJob {
  source: Root;
  backup: BackupSelector;
  at?: RecoveryTime;
  table: TableRef;
  range: RowRange;
  /** Each is `family` or `family:qualifier`. */
  families?: string[];
  /** Identifies the list of row keys. The list is a separate input, since every activity receives the job. */
  keyListHash?: string;
  apply: boolean;
  carryLabels?: boolean;
}

/** Consecutive keys of a sorted list, compressed. */
export type KeyChunk = string;

/** The newest version of a column. Keys have `\xNN` escapes, and timestamps are decimal digits. */
export interface UndeletedColumn {
  row: string;
  family: string;
  qualifier: string;
  timestamp: string;
  /** Set if a delete marker hides `timestamp`. */
  newTimestamp?: string;
}

export type UndeleteCounts = {
  /** The rows and cells that were put back and read back, or that a preview would put back. */
  rows: number;
  cells: number;
  /** Of `cells`: those whose own timestamp a delete marker hides. */
  cellsWithNewTimestamp: number;
  /** Of `cellsWithNewTimestamp`: those that a marker has moved from the past into the future. */
  cellsWithFutureTimestamp: number;
  /** Not written: hidden older versions, for which no timestamp between the marker and the next version shows. */
  olderVersionsOmitted: number;
  /** Not written: cells that have outlived a TTL. */
  cellsExpired: number;
  /** Columns that a client wrote or deleted during the run. Its write stands. */
  columnsChangedConcurrently: number;
  /** Not written: columns with a visibility label or a cell ACL. */
  columnsRefused: number;
  /** Columns that the table still does not show as planned. */
  columnsNotVisible: number;
  /** Listed keys for which the backup has no selected cell. */
  keysNotInBackup: number;
};

/** The merged result of one or more batches. */
export interface UndeleteStats {
  batchCount: number;
  bytes: number;
  counts: UndeleteCounts;
  /** In row order, each with its batch's index. */
  firstColumns: [batchIndex: number, column: UndeletedColumn][];
  firstKeysNotInBackup: string[];
}

export interface UndeleteResult extends UndeleteCounts {
  kind: 'undelete';
  workflowId: string;
  /** False for a preview. */
  applied: boolean;
  /** `ROOT#NAME`. */
  backup: string;
  backupCreatedAt: string;
  /** With `at`: the time to which the log has continued the backup. */
  recoveredTo?: string;
  table: string;
  /** The first 100 columns. */
  columns: UndeletedColumn[];
  warnings: string[];
}

export const MAX_LISTED_COLUMNS = 100;
export const MAX_LISTED_KEYS = 5;

export function createEmptyUndeleteStats(): UndeleteStats {
  const counts = {
    rows: 0,
    cells: 0,
    cellsWithNewTimestamp: 0,
    cellsWithFutureTimestamp: 0,
    olderVersionsOmitted: 0,
    cellsExpired: 0,
    columnsChangedConcurrently: 0,
    columnsRefused: 0,
    columnsNotVisible: 0,
    keysNotInBackup: 0,
  };
  return { batchCount: 0, bytes: 0, counts, firstColumns: [], firstKeysNotInBackup: [] };
}

export function mergeUndeleteStats(a: UndeleteStats, b: UndeleteStats): UndeleteStats {
  return {
    batchCount: a.batchCount + b.batchCount,
    bytes: a.bytes + b.bytes,
    counts: sumCounts(a.counts, b.counts) as UndeleteCounts,
    firstColumns: [...a.firstColumns, ...b.firstColumns].sort(([x], [y]) => x - y).slice(0, MAX_LISTED_COLUMNS),
    firstKeysNotInBackup: [...a.firstKeysNotInBackup, ...b.firstKeysNotInBackup].sort().slice(0, MAX_LISTED_KEYS),
  };
}
