import type { CompareMode } from '../common/compare-mode.ts';
import { ignoreErrorKinds } from '../common/errors.ts';
import type { FileErrors } from '../common/transfer-stats.ts';
import type { Lock, Store } from '../store/store.ts';
import { metadataPaths, readDocument } from './metadata-files.ts';

/** The comparison of the copy's rows with the source's. A difference fails the export, so compared rows are equal. */
export interface Comparison {
  mode: CompareMode;
  compared: boolean;
  /** Why the rows were not compared. */
  reason?: string;
  /** The rows were unreadable because the copy is damaged, which `allowDamaged` permitted. */
  damaged?: true;
  /** All rows were compared, not a sample. */
  whole: boolean;
  rows: number;
  cells: number;
}

/** The live table that an export created. */
export interface Clone {
  table: string;
  /** A snapshot of the replaced table. It remains on the cluster until an operator deletes it. */
  safetySnapshot?: string;
}

/** The result of an export. The counters cover all attempts of the run. */
export interface ExportResult {
  /** The name in the destination. */
  snapshot: string;
  table: string;
  workflowId: string;
  source: string;
  destination: string;
  filesCopied: number;
  bytesCopied: number;
  filesSkipped: number;
  bytesSkipped: number;
  /** Files that the destination had and that were read again. Absent in records of 0.1.0, like `filesRepaired`. */
  filesScrubbed?: number;
  bytesScrubbed?: number;
  /** Files that the destination had corrupt or archived. They also count as copied. */
  filesRepaired?: number;
  /** Files that were published although the source's are damaged. */
  damaged: FileErrors;
  /** With a clone, it is the clone's rows that were compared. */
  clone?: Clone;
  comparison: Comparison;
  /** The minimum S3 Object Lock of its files. */
  lock?: Lock;
  /** The parts of the cluster's metadata that the backup lacks, because they could not be read. */
  unreadMetadata?: string[];
  warnings: string[];
  startedAt: string;
  finishedAt: string;
}

/** The cluster that took a snapshot. */
export interface SourceCluster {
  /** From its `hbase.id`. Absent if the root had none, or it was not readable. */
  id?: string;
  /** The URL of the root from which the snapshot was first exported. */
  root: string;
}

/** Stored with a backup, so it outlasts Temporal's history of the run. */
export interface BackupRecord extends ExportResult {
  /** The checksum of the snapshot's manifest. The record does not apply to another snapshot of the same name. */
  identity: string;
  sourceSnapshot: string;
  /** Absent in records of 0.1.0. */
  sourceCluster?: SourceCluster;
  creationTime: number;
  /** The checksum of the backup's metadata. Absent if it has none. */
  metadataSha256?: string;
  /** When the snapshot was known to be complete. Set only if it was flushed, which lets a log continue it. */
  snapshotCompletedAt?: number;
  /** The policy that made it. */
  policy?: string;
  /** The backup counts as good only if this is true. */
  passed: boolean;
  checks: { source: boolean; content: boolean; destination: boolean };
  /** Set if `mirror` copied the backup from another root. The other fields then describe its original export. */
  mirror?: Pick<ExportResult, 'source' | 'workflowId' | 'finishedAt'>;
  /** Set when a later check finds damage. */
  damageFoundAt?: string;
  /** `files`: the damage shows in listings or receipts, and ends when those files are repaired. */
  damageScope?: 'files';
}

export function readRecord(store: Store, name: string): Promise<BackupRecord | undefined> {
  return ignoreErrorKinds(readDocument<BackupRecord>(store, metadataPaths.record(name)), 'damaged');
}
