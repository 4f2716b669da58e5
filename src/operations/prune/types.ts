import type { SourceCluster } from '../../repository/record.ts';
import type { Root } from '../../store/root.ts';
import type { KeepRules } from './retention.ts';

/** The input of a prune. It is stored in workflow histories: only add optional fields. */
export interface PruneJob {
  root: Root;
  keep: KeepRules;
  /** The policy whose backups the rules apply to. Absent selects the backups without a policy. */
  policy?: string;
  /** If false, the result reports what would be deleted. */
  delete: boolean;
}

export interface PrunedSnapshot {
  name: string;
  table: string;
  /** Absent for a snapshot without a record. */
  sourceCluster?: SourceCluster;
  /** Milliseconds since the epoch. */
  creationTime: number;
  good: boolean;
}

export interface PruneResult {
  kind: 'prune';
  root: string;
  /** False for a dry run. */
  deleted: boolean;
  snapshotsKept: number;
  snapshotsRemoved: number;
  /** The newest `MAX_LISTED_SNAPSHOTS` of each. */
  kept: (PrunedSnapshot & { reasons: string[] })[];
  removed: PrunedSnapshot[];
  /** Store files that no snapshot needs. */
  filesRemoved: number;
  bytesRemoved: number;
  /** Files of a continuous backup's log that no kept backup needs. Absent in a result of 0.1.0. */
  logFilesRemoved?: number;
  logBytesRemoved?: number;
  /** Needed by no snapshot, but under S3 Object Lock. */
  filesLocked: number;
  bytesLocked: number;
  /** Pins, plans and partial files of runs that have ended or died. */
  leftoversRemoved: number;
  uploadsAbandoned: number;
  /** Files of the newest kept backups that the prune read first, because nothing had in the last 30 days. */
  filesVerified: number;
  bytesVerified: number;
  /** One for each listed backup that is not good. */
  warnings: string[];
}

/** Keeps a result within Temporal's limit on a payload. */
export const MAX_LISTED_SNAPSHOTS = 1000;
