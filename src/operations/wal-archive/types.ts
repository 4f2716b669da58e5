// The jobs and results of continuous backup. Jobs are stored in workflow histories: only add optional fields.

import type { ClusterAddress } from '../../hbase/rpc/address.ts';
import type { ExportResult } from '../../repository/record.ts';
import type { LogGap } from '../../repository/wal/log-state.ts';
import type { Root } from '../../store/root.ts';
import type { CopyOptions, TableSelection } from '../backup/types.ts';
import type { ScheduleRef } from '../schedule/types.ts';

/** One archiver serves all tables of a cluster that go to one root. */
export interface ArchiverJob {
  cluster: ClusterAddress;
  clusterId: string;
  /** The cluster's `hbase.rootdir` and `hbase.wal.dir`. */
  clusterRoot: Root;
  walRoot: Root;
  destination: Root;
  /** Applies until the subscriptions have been read. */
  maxRetainedBytes: number;
  /** The policy that started it, whose webhook receives its alerts. */
  scheduled?: ScheduleRef;
}

/** The request to archive one table. It is stored in the root, so that it outlasts Temporal's state. */
export interface Subscription {
  table: string;
  maxRetainedBytes: number;
  /** For the base backups that follow a gap. `lock` also applies to the log. */
  copying: Pick<CopyOptions, 'policy' | 'compare' | 'lock' | 'storageClass'>;
}

export interface WalStopJob extends TableSelection {
  destination: Root;
}

export interface WalStartJob extends WalStopJob, Pick<Subscription, 'copying'> {
  maxRetainedBytes?: number;
}

/** What the archiver tells its workflow. */
export interface ArchiverEvent {
  /** Set if an operator should know. */
  alert?: string;
}

export interface WalTableStatus {
  table: string;
  clusterId: string;
  /** `stalled`: it should be archiving, and the log is more than a minute behind. `mirrored`: a copy of another root's log. */
  state: 'archiving' | 'stalled' | 'stopped' | 'mirrored';
  /** The restorable times in ISO 8601, both inclusive, oldest first. */
  windows: { from: string; to: string }[];
  /** Those after the start of the first window. */
  gaps: (Omit<LogGap, 'from' | 'to'> & { from: string; to: string })[];
  /** How far the last restorable time trails the present. Absent unless the table should be archiving and has a window. */
  lagSeconds?: number;
  logFiles: number;
  logBytes: number;
}

export interface PeerStatus {
  id: string;
  /** The archived WALs that it keeps on the cluster, without HDFS replicas. */
  retainedBytes: number;
  /** No archiver reads the WALs that it retains. */
  isOrphaned: boolean;
  /** The command that removes it. */
  removal: string;
}

export interface WalStatus {
  root: string;
  tables: WalTableStatus[];
  /** `error` says why `peers` could not be read. */
  clusters: { id: string; url: string; workflowId: string; peers: PeerStatus[]; error?: string }[];
}

export interface WalStartResult {
  kind: 'wal-start';
  workflowId: string;
  /** The run that continues until `wal stop`. */
  archiverWorkflowId: string;
  destination: string;
  tables: WalTableStatus[];
  /** The base backups. A table that already had an open window gets none. */
  backups: ExportResult[];
}

export interface WalStopResult {
  kind: 'wal-stop';
  workflowId: string;
  destination: string;
  tables: WalTableStatus[];
  /** The tables that the cluster still archives to this root. Without any, its peer is removed. */
  remainingTables: string[];
}

export const DEFAULT_MAX_RETAINED_BYTES = 64 * 2 ** 30;
