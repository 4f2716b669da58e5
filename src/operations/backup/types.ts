// The jobs and results of snapshot and backup runs. Workflow ids and stored schedules depend on their fields.

import type { RunIdentity } from '../../common/run-identity.ts';
import type { ClusterAddress, TableRef } from '../../hbase/rpc/address.ts';
import type { SnapshotDescription } from '../../hbase/snapshot/description.ts';
import type { ExportResult } from '../../repository/record.ts';
import type { Root } from '../../store/root.ts';
import type { ExportJob } from '../export/types.ts';

/** The export settings that a backup or a restore passes on. */
export type CopyOptions = Omit<
  ExportJob,
  'snapshot' | 'target' | 'source' | 'destination' | 'workingDirectory' | 'clone' | 'metadata'
>;

/** All verification is enabled, and nothing is overwritten. */
export const DEFAULT_COPY_OPTIONS: CopyOptions = {
  overwrite: false,
  resetTtl: false,
  verifySource: true,
  verifyTarget: true,
  compareContent: true,
  allowDamaged: false,
};

/** S3's classes whose objects cannot be read until they are restored. */
export const ARCHIVE_CLASSES = ['GLACIER', 'DEEP_ARCHIVE'];

export interface SnapshotJob extends TableRef {
  /** Defaults to the table's name with a timestamp. */
  name?: string;
  skipFlush?: boolean;
  /** Defaults to the cluster's setting. */
  ttlSeconds?: number;
}

export interface SnapshotResult extends SnapshotDescription {
  kind: 'snapshot';
  workflowId: string;
  cluster: string;
}

export interface TableSelection {
  cluster: ClusterAddress;
  /** Names, in which `*` and `?` are wildcards. */
  tables: string[];
  /** A regular expression that must match the entire table name. */
  pattern?: string;
}

export interface BackupJob extends TableSelection {
  destination: Root;
  /** The snapshot's name. Requires a single table. */
  name?: string;
  skipFlush?: boolean;
  keepSnapshot?: boolean;
  skipMetadata?: true;
  copying: CopyOptions;
}

export interface BackupResult {
  kind: 'backup';
  workflowId: string;
  /** One for each table, in the order of their names. */
  backups: ExportResult[];
}

/** Leaves room for the rest of a snapshot's name in 255 bytes. */
const MAX_STEM_LENGTH = 70;

/** Like `orders-20270104T143900Z-3fa2`. Names sort by time, and the suffix distinguishes runs. */
export function buildSnapshotName(table: string, run: RunIdentity, infix = ''): string {
  const time = run.startedAt.replace(/[-:]|\.\d+/g, '');
  // Namespaces contain no dot, so each table has a distinct stem.
  const stem = table.includes(':') || !table.includes('.') ? table.replace(':', '.') : `default.${table}`;
  const shortStem = stem.length > MAX_STEM_LENGTH ? `${stem.slice(0, MAX_STEM_LENGTH - 9)}-${hashText(stem)}` : stem;
  return `${shortStem}${infix}-${time}-${run.id.slice(0, 4)}`;
}

/** Replaces the time in a name from `buildSnapshotName`. A run may start hours before it takes the snapshot. */
export function replaceTimeInName(name: string, epochMilliseconds: number): string {
  const time = new Date(epochMilliseconds).toISOString().replace(/[-:]|\.\d+/g, '');
  return name.replace(/\d{8}T\d{6}Z(?=-\w+$)/, time);
}

/** A non-cryptographic hash, because workflow code cannot use node:crypto. */
export function hashText(text: string): string {
  return [...text].reduce((sum, char) => (Math.imul(sum, 31) + char.charCodeAt(0)) >>> 0, 0).toString(16);
}

export const SCRATCH_TABLE_PREFIX = 'snapferry_drill_';

/** Whether `table` is the temporary clone of a drill. */
export function isScratchTable(table: string): boolean {
  return new RegExp(`^${SCRATCH_TABLE_PREFIX}[0-9a-f]{12}$`).test(table);
}

/** Why a run fails although it has stored the rows of `backup`. Undefined if it has read all metadata. */
export function getUnreadMetadataFailure({
  snapshot,
  unreadMetadata,
}: ExportResult): { kind: 'denied'; message: string; hint: string } | undefined {
  return (
    unreadMetadata && {
      kind: 'denied',
      message: `Backup ${snapshot} has all rows, but lacks ${unreadMetadata.join(', and ')}.`,
      hint: "Grant that permission to the worker's user, or back up rows only: --no-metadata, or metadata: false in a policy.",
    }
  );
}
