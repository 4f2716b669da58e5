import * as z from 'zod/mini';
import { formatTableUrl } from '../../hbase/rpc/address.ts';
import { checkSnapshotName } from '../../hbase/snapshot/layout.ts';
import type { CopyOptions } from '../../operations/backup/types.ts';
import type { RestoreJob } from '../../operations/restore/types.ts';
import { formatRootUrl } from '../../store/root.ts';
import type { RunRequest } from '../run-manager.ts';
import { type BackupOption, parseBackupOption, type RecoveryOptions, recoveryShape } from './backup-option.ts';
import { copyShape, type SharedCopyOptions, toCloneJob, toCopyOptions } from './export.ts';
import {
  clusterSchema,
  type InferShape,
  optionalBoolean,
  optionalString,
  type RunOptions,
  runOptionsShape,
  tableSchema,
  validateOptions,
} from './validate.ts';
import { buildWorkflowId } from './workflow-id.ts';

const restoreShape = {
  ...runOptionsShape,
  ...recoveryShape,
  ...copyShape,
  as: tableSchema,
  /** The cluster of `as`, if that is a bare table name. Defaults to the one in the worker's site files. */
  cluster: z.optional(clusterSchema),
  /** Roll the snapshot's own table back to the backup, after taking a safety snapshot. */
  replace: optionalBoolean,
  /** The name of the imported snapshot on the cluster. Defaults to the backup's name. */
  target: optionalString,
  /** `false` applies no ACL, quota or namespace setting of the backup. */
  metadata: optionalBoolean,
};
const restoreSchema = z.strictObject(restoreShape);

export type RestoreOptions = RunOptions & RecoveryOptions & SharedCopyOptions & InferShape<typeof restoreShape>;

export function buildRestoreRequest(backup: BackupOption, options: RestoreOptions): RunRequest & { job: RestoreJob } {
  validateOptions(restoreSchema, options);
  const copying: CopyOptions = toCopyOptions({ ...options, compare: options.compare ?? 'full' });
  const clone = toCloneJob(options.as, options);
  const job: RestoreJob = {
    ...parseBackupOption(backup, options),
    target: options.target && checkSnapshotName(options.target),
    clone,
    copying,
    skipMetadata: options.metadata === false || undefined,
  };
  const backupLabel = typeof job.backup === 'string' ? job.backup : `a backup of ${job.backup.table}`;
  return {
    workflowType: 'restoreTable',
    workflowId: buildWorkflowId(
      'restore',
      JSON.stringify([formatTableUrl(clone), clone.cluster.settings]),
      clone.table,
    ),
    title: options.title ?? `Restore ${backupLabel} from ${formatRootUrl(job.source)} as ${formatTableUrl(clone)}`,
    job,
  };
}
