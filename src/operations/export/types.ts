import type { CompareMode } from '../../common/compare-mode.ts';
import type { ClusterAddress, TableRef } from '../../hbase/rpc/address.ts';
import type { AlternateMobPath } from '../../hbase/snapshot/store-file.ts';
import type { PolicyDefinition } from '../../repository/backup-metadata.ts';
import type { FileStateInRoot } from '../../repository/file-states.ts';
import type { Root } from '../../store/root.ts';
import type { Attributes, FileInfo, Lock } from '../../store/store.ts';

/** The input of an export. A rerun must have the same one. It is stored in workflow histories: only add optional fields. */
export interface ExportJob {
  snapshot: string;
  target: string;
  source: Root;
  destination: Root;
  overwrite: boolean;
  resetTtl: boolean;
  verifySource: boolean;
  verifyTarget: boolean;
  /** Whether an existing file is compared by content, or only by length. */
  compareContent: boolean;
  allowDamaged: boolean;
  /** Absent in runs that began before there was a comparison. */
  compare?: CompareMode;
  attributes?: Attributes;
  /** For store files: an S3 storage class or an HDFS storage policy, by column family or for all. */
  storageClass?: string;
  familyStorageClasses?: Record<string, string>;
  /** The destination master's `hbase.snapshot.working.dir`, where its cleaner looks for pins. */
  workingDirectory?: Root;
  /** The table to clone from the copy. The destination is then that cluster's root. */
  clone?: CloneJob;
  /** Names of functions that are registered on the workers. */
  grouper?: string;
  locator?: string;
  /** The policy that makes this backup, and whose retention alone may remove it. */
  policy?: string;
  /** S3 Object Lock, for `seconds` from the end of the export. */
  lock?: { mode: Lock['mode']; seconds: number };
  /** The cluster whose metadata the backup stores. Without it, a copy of a backup has that backup's metadata. */
  metadata?: { cluster: ClusterAddress; policy?: PolicyDefinition };
  /** See `BackupRecord`. */
  snapshotCompletedAt?: number;
  /** The source is a backup, and the copy gets its record. */
  isMirror?: boolean;
  /** From the step that chose the snapshot, for the result. */
  warnings?: string[];
}

export interface CloneJob extends TableRef {
  /** If the table exists and is the snapshot's own table, restore it in place. */
  replace?: boolean;
  /** An earlier restore has cloned the table from this snapshot, and did not finish. */
  isResumed?: boolean;
}

/** `path` is a `StoreFile.path`. */
export function getStorageClass(job: ExportJob, path: string): string | undefined {
  const family = path.split('/')[4] ?? '';
  return Object.entries(job.familyStorageClasses ?? {}).find(([name]) => name === family)?.[1] ?? job.storageClass;
}

/** One file that the destination lacks, or has without a valid receipt. */
export interface ExportTask {
  path: string;
  source: FileStateInRoot & { file: FileInfo };
  destination: FileStateInRoot;
  twin?: AlternateMobPath;
  /** The file could be skipped, and is due to be read again. */
  isScrub?: true;
}
