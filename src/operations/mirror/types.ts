// The input and result of a mirror. Jobs are stored in workflow histories: only add optional fields.

import type { Root } from '../../store/root.ts';
import type { ExportJob } from '../export/types.ts';
import type { KeepRules } from '../prune/retention.ts';

export interface MirrorJob extends Pick<ExportJob, 'lock' | 'storageClass'> {
  source: Root;
  destination: Root;
  /** Names, in which `*` and `?` are wildcards. Defaults to all tables. */
  tables?: string[];
  /** Selects only the backups of this policy. */
  policy?: string;
  /** The destination's retention of `policy`. A backup that it would remove at once is not copied. */
  keep?: KeepRules;
  dryRun?: boolean;
}

export interface MirroredBackup {
  snapshot: string;
  table: string;
  policy?: string;
  /** 0 in a dry run. */
  filesCopied: number;
  bytesCopied: number;
}

export interface MirrorPlan {
  /** URLs. */
  source: string;
  destination: string;
  /** Newest first. */
  backups: Pick<MirroredBackup, 'snapshot' | 'table' | 'policy'>[];
  /** The selected tables that have a log. */
  loggedTables: string[];
  backupsPresent: number;
  backupsSkipped: number;
  /** Backups that exceed the limits of one run. */
  backupsRemaining: number;
  /** The first names that the destination uses for different snapshots. */
  conflicts: string[];
  warnings: string[];
}

export interface MirrorResult {
  kind: 'mirror';
  workflowId: string;
  dryRun: boolean;
  source: string;
  destination: string;
  /** The backups that were copied, or that a dry run would copy. By table, newest first. */
  backups: MirroredBackup[];
  filesCopied: number;
  bytesCopied: number;
  /** The files of continuous backups' logs, which the totals above do not include. */
  logFilesCopied: number;
  logBytesCopied: number;
  /** Good backups that the destination already had. */
  backupsPresent: number;
  /** Snapshots that were not copied because they are not good backups. `warnings` names the newest. */
  backupsSkipped: number;
  warnings: string[];
}
