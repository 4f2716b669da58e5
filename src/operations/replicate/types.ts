import {
  createTransferStats,
  type FileTotals,
  mergeTransferStats,
  type TransferStats,
} from '../../common/transfer-stats.ts';
import type { Root } from '../../store/root.ts';

/** The settings of a replication. A rerun must specify the same ones. */
export interface ReplicaJob {
  source: Root;
  destination: Root;
  /** Delete replica files that no longer exist in the source. */
  delete: boolean;
  /** Treat every destination file as owned by the replica. */
  overwrite: boolean;
  /** Ignore the ledger, and compare every file by content. */
  checksum: boolean;
}

/** The snapshot that a run copies. */
export interface SourceSnapshotRef {
  snapshot: string;
  /** The source directory within that snapshot. */
  root: Root;
}

/** The batches of one phase, `0.json` and up. */
export interface PlanPhase {
  directory: string;
  batches: number;
  size: FileTotals;
}

export interface ReplicaPlan {
  /** Files to delete or move, before anything is written. */
  removeOrMove: PlanPhase;
  /** Directories to remove after that, deepest first. */
  emptyDirectories: PlanPhase;
  /** Files and directories to create or update. */
  copy: PlanPhase;
  unchanged: FileTotals;
  pathsCompared: number;
  base?: string;
  /** Why the diff from the base was not usable. */
  fallback?: string;
  warnings: string[];
}

/** `done` counts the bytes sent, and `damaged` lists conflicting foreign files. */
export interface ReplicaStats extends TransferStats {
  appended: number;
  renamed: number;
  deleted: number;
  setAside: number;
  directories: number;
}

export interface ReplicaResult {
  kind: 'replicate';
  workflowId: string;
  source: string;
  destination: string;
  /** The source's snapshot that the destination now has. */
  snapshot: string;
  /** The snapshot that it had before the run. */
  base?: string;
  /** A first copy, the diff from `base`, or listing and checksums. */
  method: 'full' | 'diff' | 'listing';
  /** Why the method is `listing`. */
  fallback?: string;
  /** The paths of both trees that the plan looked at: all of them, or those of HDFS's snapshot diff. */
  pathsCompared: number;
  /** Includes appended files, counting only their new bytes. */
  filesCopied: number;
  bytesCopied: number;
  /** Files that the destination had, under this name or another. */
  filesSkipped: number;
  bytesSkipped: number;
  filesAppended: number;
  filesRenamed: number;
  filesDeleted: number;
  filesSetAside: number;
  warnings: string[];
  startedAt: string;
  finishedAt: string;
}

export function createEmptyReplicaStats(): ReplicaStats {
  return { ...createTransferStats(), appended: 0, renamed: 0, deleted: 0, setAside: 0, directories: 0 };
}

export function mergeReplicaStats(a: ReplicaStats, b: ReplicaStats): ReplicaStats {
  return {
    ...mergeTransferStats(a, b),
    appended: a.appended + b.appended,
    renamed: a.renamed + b.renamed,
    deleted: a.deleted + b.deleted,
    setAside: a.setAside + b.setAside,
    directories: a.directories + b.directories,
  };
}
