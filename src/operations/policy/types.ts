// The jobs and result of a policy run. Jobs are stored in schedules: add only optional fields.

import type { RunIdentity } from '../../common/run-identity.ts';
import type { Root } from '../../store/root.ts';
import type { TableSelection } from '../backup/types.ts';
import { buildSnapshotName, hashText } from '../backup/types.ts';
import type { ExportJob } from '../export/types.ts';
import type { KeepRules } from '../prune/retention.ts';
import type { ScheduleRef } from '../schedule/types.ts';

export interface PolicyDestination extends Pick<ExportJob, 'lock' | 'storageClass'> {
  root: Root;
  /** Without rules, nothing in this destination is deleted. */
  keep?: KeepRules;
  /** It is copied from the first destination instead of from the cluster. */
  isMirror?: true;
}

export interface PolicyJob extends TableSelection, Pick<ExportJob, 'compare'> {
  scheduled: ScheduleRef;
  /** If empty, the snapshots stay on the cluster, subject to `keep`. */
  destinations: PolicyDestination[];
  /** Archive the WALs to each destination that is no mirror. */
  continuous?: { maxRetainedBytes?: number };
  skipMetadata?: true;
  keep?: KeepRules;
}

export interface DirectoryPolicyJob {
  scheduled: ScheduleRef;
  /** An HDFS directory or an Ozone bucket. */
  directory: Root;
  /** Retention of the directory's own snapshots. They are taken if there are rules or no destinations. */
  keep?: KeepRules;
  /** Each is a replica. */
  destinations: Root[];
  delete: boolean;
}

export interface PolicyBackup {
  /** Exactly one of `table` and `directory` is set. */
  table?: string;
  directory?: string;
  snapshot: string;
  /** The URL of the root or the cluster. */
  place: string;
  bytesCopied?: number;
  /** For a table: when its snapshot was taken, and the time from then until the backup was complete. */
  takenAt?: string;
  durationSeconds?: number;
  /** The size of an exported backup, including the files that it shares. */
  bytes?: number;
}

export interface PruneSummary {
  place: string;
  snapshotsKept: number;
  snapshotsRemoved: number;
  bytesRemoved?: number;
}

export interface PolicyResult {
  kind: 'policy';
  workflowId: string;
  backups: PolicyBackup[];
  pruned: PruneSummary[];
  warnings: string[];
}

/** Like `orders-kept-by-nightly-20270104T020000Z-3fa2`, for a snapshot that stays on the cluster. */
export function buildRetainedSnapshotName(table: string, policy: string, run: RunIdentity): string {
  return buildSnapshotName(table, run, `-kept-by-${policy}`);
}

/**
 * For a snapshot that is deleted after its export. The suffix distinguishes policies of different Temporal namespaces.
 */
export function buildTemporarySnapshotName(table: string, policy: string, run: RunIdentity): string {
  return buildSnapshotName(table, { ...run, id: hashText(run.owner).padStart(4, '0') }, `-by-${policy}`);
}
