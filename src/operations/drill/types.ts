// The job and result of a drill. Workflow ids and stored schedules depend on the job's fields.

import type { RunIdentity } from '../../common/run-identity.ts';
import type { ClusterAddress } from '../../hbase/rpc/address.ts';
import type { SourceCluster } from '../../repository/record.ts';
import type { LogRange, RecoveryPoint, RecoveryTime } from '../../repository/wal/recovery-point.ts';
import type { Root } from '../../store/root.ts';
import { SCRATCH_TABLE_PREFIX } from '../backup/types.ts';
import type { ScheduleRef } from '../schedule/types.ts';
import type { BackupEvidence, DrillReport } from './report.ts';

export const PICK_MODES = ['newest', 'random'] as const;

export const LOG_CHECK = 'The log since the previous backup';
export const SOURCE_CHECK = 'Against the source';

export interface DrillJob {
  root: Root;
  /** With no `snapshot`, one good backup of each table is selected. */
  snapshot?: string;
  tables?: string[];
  /** The id or the root of the one cluster whose backups are drilled. */
  sourceCluster?: string;
  pick: (typeof PICK_MODES)[number];
  /** The root of the source snapshots. Defaults to the one in each backup's record. */
  source?: Root;
  /** The root for the drill's plans and reports. Defaults to `root`. */
  reports?: Root;
  /** The cluster to restore on. */
  cluster?: ClusterAddress;
  targetSeconds?: number;
  /** The target for the age of each table's recovery point. */
  maxAgeSeconds?: number;
  scheduled?: ScheduleRef;
  /** Drill each table as it was at this time. */
  at?: RecoveryTime;
}

/** For a table that has a log. `point` continues an earlier backup to the drilled one, if the log can. */
export interface LogProof {
  point?: RecoveryPoint;
}

export interface SelectedBackup extends BackupEvidence {
  snapshot: string;
  table: string;
  creationTime: number;
  /** The root's canonical URL. */
  root: string;
  sourceCluster?: SourceCluster;
  logProof?: LogProof;
  /** With `at`: the range that continues the backup to that time. */
  log?: LogRange;
}

export interface DrillResult {
  kind: 'drill';
  workflowId: string;
  passed: boolean;
  drills: DrillReport[];
  /** Tables that should have been drilled, and have no good backup. */
  tablesWithoutBackup: string[];
  warnings: string[];
  /** The URL of the audit report's page. Absent if the drill failed and it could not be stored. */
  auditPage?: string;
}

/** Undefined if all passed. */
export function describeFailures({ drills, tablesWithoutBackup }: DrillResult): string | undefined {
  const lines = drills.flatMap(({ table, failure }) => (failure ? `${table}: ${failure.message}` : []));
  if (tablesWithoutBackup.length > 0) lines.push(`There is no good backup of ${tablesWithoutBackup.join(', ')}.`);
  return lines.join('\n') || undefined;
}

/** The name of the drill's table and snapshot. It is in the default namespace, so a drill creates no namespace. */
export function buildScratchName({ id }: RunIdentity): string {
  return `${SCRATCH_TABLE_PREFIX}${id.replaceAll('-', '').slice(0, 12)}`;
}
