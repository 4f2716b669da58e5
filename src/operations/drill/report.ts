import type { ErrorKind } from '../../common/errors.ts';
import type { FileErrors, FileTotals } from '../../common/transfer-stats.ts';
import type { Comparison, SourceCluster } from '../../repository/record.ts';
import type { RowDifference } from '../row-scan/types.ts';

export interface DrillCheck {
  name: string;
  /** `cited`: the check could not be repeated, and passed when the backup was made. */
  outcome: 'passed' | 'failed' | 'skipped' | 'cited';
  detail: string;
}

/** What is known of a backup before it is drilled. Absent in reports of 0.1.0. */
export interface BackupEvidence {
  /** The SHA-256 of the snapshot's description and manifest: the record's `identity`, if there is a record. */
  manifestHash?: string;
  /** From the backup's record. */
  backupComparison?: Comparison & { at: string };
  /** The creation time of the table's newest good backup, or of the backup that was named. */
  recoveryPointTime?: number;
}

/** The result of drilling one backup. It is stored in roots: add only optional fields. */
export interface DrillReport extends BackupEvidence {
  snapshot: string;
  table: string;
  root: string;
  /** Absent for a backup that was named, and in reports of 0.1.0. */
  sourceCluster?: SourceCluster;
  /** The snapshot's creation time, in milliseconds since the epoch. */
  creationTime: number;
  /** With `--at`: the time to which the log continued the backup. */
  recoveredTo?: string;
  passed: boolean;
  /** Where the backup was restored. Absent if the drill only read its files. */
  cluster?: string;
  scratchTable?: string;
  checks: DrillCheck[];
  read?: FileTotals;
  rows?: number;
  cells?: number;
  /** From the start of the import until every region was online. */
  restoreSeconds?: number;
  targetSeconds?: number;
  /** The age of the recovery point when the drill started, and its target. */
  recoveryPointAgeSeconds?: number;
  maxAgeSeconds?: number;
  /** Files that were checked only against their block checksums. */
  filesWithoutReceipt?: number;
  /** Files that the restore did not have to copy. */
  filesOnCluster?: number;
  damaged?: FileErrors;
  differences?: { count: number; first: RowDifference[] };
  failure?: { kind: ErrorKind; message: string; hint?: string };
  warnings: string[];
  workflowId: string;
  startedAt: string;
  finishedAt: string;
  /** The URL of the page. Absent if it could not be stored. */
  page?: string;
}

/** Summarizes what the drill verified. */
export function describeVerification({ cluster, table }: DrillReport): string {
  return cluster
    ? `The backup of ${table} was read in full, restored on ${cluster} and compared row by row.`
    : `Every byte and row of the backup of ${table} was read from its files. No cluster was given, so it was not restored.`;
}
