import * as z from 'zod/mini';
import { SnapferryError } from '../../common/errors.ts';
import { checkTableName, isClusterUrl } from '../../hbase/rpc/address.ts';
import type { SourceRef } from '../../operations/row-scan/types.ts';
import type { BackupSelector } from '../../repository/select-backup.ts';
import type { RecoveryTime } from '../../repository/wal/recovery-point.ts';
import type { Root } from '../../store/root.ts';
import { toRoot } from '../roots.ts';
import {
  type RowSelection,
  type SnapshotOption,
  type SourceOption,
  toSnapshotRef,
  toSourceRef,
} from './row-options.ts';
import { type InferShape, optionalString, rootSchema, validateOptions } from './validate.ts';

const latestBackupShape = {
  root: rootSchema,
  table: z.string(),
  /** Consider only backups taken before this time. */
  before: z.optional(z.union([z.int(), z.date()])),
  /** The id or the root of a cluster. Required if `root` has backups of the table from several clusters. */
  sourceCluster: optionalString,
};

const latestBackupSchema = z.strictObject(latestBackupShape);

/** A snapshot, or the newest good backup of a table. */
export type BackupOption = SnapshotOption | InferShape<typeof latestBackupShape>;

export const recoveryShape = {
  /** The table as it was at this time, from a continuous backup. */
  at: z.optional(z.union([z.int().check(z.gte(0)), z.date(), z.literal('latest')])),
};
export type RecoveryOptions = InferShape<typeof recoveryShape>;

export function toRecoveryTime({ at }: RecoveryOptions): RecoveryTime | undefined {
  return at instanceof Date ? at.getTime() : at;
}

export function parseBackupOption(
  backup: BackupOption,
  options: RecoveryOptions = {},
): { source: Root; backup: BackupSelector; at?: RecoveryTime } {
  const at = toRecoveryTime(options);
  if (typeof backup === 'string' || !('table' in backup)) {
    const { root, name } = toSnapshotRef(backup);
    return { source: root, backup: name, at };
  }
  validateOptions(latestBackupSchema, backup);
  if (at !== undefined && backup.before !== undefined)
    throw new SnapferryError('usage', '--before selects a backup and --at a point in time, so only one may be set.');
  const before = backup.before === undefined ? undefined : Number(backup.before);
  return {
    source: toRoot(backup.root),
    backup: { table: checkTableName(backup.table), before, sourceCluster: backup.sourceCluster },
    at,
  };
}

/** With `at`, the source is a backup that a run continues to that time before it reads it. */
export function toRecoverableSource(
  source: SourceOption | BackupOption,
  options: RowSelection & RecoveryOptions,
): SourceRef {
  if (options.at === undefined) return toSourceRef(source as SourceOption, options);
  if (typeof source === 'string' ? isClusterUrl(source) : 'cluster' in source)
    throw new SnapferryError('usage', '--at requires a backup root, not a live table.');
  const { source: root, backup, at } = parseBackupOption(source as BackupOption, options);
  return {
    root,
    name: typeof backup === 'string' ? backup : backup.table,
    recovery: { backup, at: at as RecoveryTime },
  };
}
