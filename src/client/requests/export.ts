import * as z from 'zod/mini';
import { COMPARE_MODES } from '../../common/compare-mode.ts';
import { SnapferryError } from '../../common/errors.ts';
import { checkSnapshotName } from '../../hbase/snapshot/layout.ts';
import { ARCHIVE_CLASSES, type CopyOptions } from '../../operations/backup/types.ts';
import type { CloneJob, ExportJob } from '../../operations/export/types.ts';
import { hasCapability } from '../../store/registry.ts';
import { formatRootUrl, type Root } from '../../store/root.ts';
import { LOCK_MODES } from '../../store/store.ts';
import { type ClusterOption, type TableOption, toTableRef } from '../clusters.ts';
import { toRoot } from '../roots.ts';
import type { RunRequest } from '../run-manager.ts';
import {
  clusterSchema,
  type InferShape,
  optionalBoolean,
  optionalString,
  type RunOptions,
  rootSchema,
  runOptionsShape,
  tableSchema,
  validateOptions,
} from './validate.ts';
import { buildWorkflowId } from './workflow-id.ts';

/** S3's limit on a bucket's default retention period. */
const MAX_LOCK_SECONDS = 36_500 * 86_400;

/** The options that export, backup and restore share. */
export const copyShape = {
  /** Publish even if source files fail their checksums. The record lists those files. */
  allowDamaged: optionalBoolean,
  /** Which rows to compare with the source. Defaults to `sample` (about 1%), or to `full` for a restore. */
  compare: z.optional(z.enum(COMPARE_MODES)),
  /** An S3 storage class or an HDFS storage policy for the store files. */
  storageClass: optionalString,
  /** The policy that owns the backup. Only a prune for that policy removes it. */
  policy: optionalString,
  /** S3 Object Lock for the backup, including the files that it shares with other backups. */
  lock: z.optional(
    z.strictObject({ mode: z.enum(LOCK_MODES), seconds: z.number().check(z.positive(), z.lte(MAX_LOCK_SECONDS)) }),
  ),
  /** The run's title in `status` and in Temporal's UI. */
  title: optionalString,
};
export type SharedCopyOptions = InferShape<typeof copyShape>;

const optionsShape = {
  ...runOptionsShape,
  ...copyShape,
  snapshot: z.string(),
  from: rootSchema,
  to: rootSchema,
  /** The snapshot's name in the destination. Defaults to `snapshot`. */
  target: z.optional(z.string()),
  /** Replace a different snapshot of that name. It stays restorable until the new one is verified. */
  overwrite: optionalBoolean,
  /** Remove the TTL from the copy. */
  resetTtl: optionalBoolean,
  /** Reject a source whose regions leave a gap. Defaults to true. */
  verifySource: optionalBoolean,
  /** Verify the published snapshot. Defaults to true. */
  verifyTarget: optionalBoolean,
  /** Compare existing destination files by content instead of by length. Defaults to true. */
  checksumVerify: optionalBoolean,
  user: optionalString,
  group: optionalString,
  mode: z.optional(z.int().check(z.gte(1), z.lte(0o7777))),
  /** Overrides `storageClass` by column family. */
  familyStorageClasses: z.optional(z.record(z.string(), z.string())),
  /** The destination cluster's `hbase.snapshot.working.dir`, if it is set. */
  workingDirectory: z.optional(rootSchema),
  /** A table to clone from the copy. `to` must be the root of its cluster. */
  clone: z.optional(tableSchema),
  /** The cluster of `clone`, if that is a bare table name. Defaults to the one in the worker's site files. */
  cluster: z.optional(clusterSchema),
  /** The name of a function in the workers' `plugins.groupers`, or the built-in `block-location`. */
  grouper: optionalString,
  /** The name of a function in the workers' `plugins.locators`, or the built-in `block-location`. */
  locator: optionalString,
};
const schema = z.strictObject(optionsShape);
export type ExportOptions = RunOptions & SharedCopyOptions & InferShape<typeof optionsShape>;

/** Validates everything that needs no access to a store. */
export function buildExportRequest(options: ExportOptions): RunRequest & { job: ExportJob } {
  validateOptions(schema, options);
  const to = toRoot(options.to);
  const job: ExportJob = {
    snapshot: checkSnapshotName(options.snapshot),
    target: checkSnapshotName(options.target ?? options.snapshot),
    source: toRoot(options.from),
    destination: to,
    ...toCopyOptions(options, to),
    workingDirectory: options.workingDirectory === undefined ? undefined : toRoot(options.workingDirectory),
    clone: options.clone === undefined ? undefined : toCloneJob(options.clone, options),
  };
  const destination = formatRootUrl(job.destination);
  if (destination === formatRootUrl(job.source) && job.target === job.snapshot && !job.clone) {
    throw new SnapferryError(
      'usage',
      `Source and destination are both ${destination}.`,
      'Specify another root, or another name with -target.',
    );
  }
  return {
    workflowType: 'exportSnapshot',
    workflowId: buildWorkflowId('export', destination, job.target),
    title:
      options.title ??
      `Export ${job.snapshot} to ${destination}${job.target === job.snapshot ? '' : ` as ${job.target}`}`,
    job,
  };
}

/** Applies the defaults, and rejects options that `destination` does not support. */
export function toCopyOptions(options: Partial<ExportOptions>, destination?: Root): CopyOptions {
  const { user, group, mode, storageClass } = options;
  if (storageClass && destination && hasCapability(destination, 'local'))
    throw new SnapferryError(
      'usage',
      `A storage class requires S3 or HDFS, but the destination is ${formatRootUrl(destination)}.`,
    );
  if (options.lock && !(destination && hasCapability(destination, 'objectLock')))
    throw new SnapferryError('usage', 'Object Lock requires an S3 destination.');
  if (ARCHIVE_CLASSES.includes(storageClass ?? '')) {
    throw new SnapferryError(
      'usage',
      `Objects of class ${storageClass} cannot be read, so the backup could be neither verified nor restored.`,
      'Use GLACIER_IR, which allows immediate reads.',
    );
  }
  return {
    overwrite: options.overwrite ?? false,
    resetTtl: options.resetTtl ?? false,
    verifySource: options.verifySource ?? true,
    verifyTarget: options.verifyTarget ?? true,
    compareContent: options.checksumVerify ?? true,
    allowDamaged: options.allowDamaged ?? false,
    compare: options.compare ?? 'sample',
    attributes: user || group || mode ? { user, group, mode } : undefined,
    storageClass,
    familyStorageClasses: options.familyStorageClasses,
    grouper: options.grouper,
    locator: options.locator,
    policy: options.policy,
    lock: options.lock,
  };
}

export function toCloneJob(
  table: TableOption,
  { cluster, replace }: { cluster?: ClusterOption; replace?: boolean },
): CloneJob {
  const clone = { ...toTableRef(table, cluster), replace };
  if (!clone.table.startsWith('hbase:')) return clone;
  throw new SnapferryError(
    'usage',
    `${clone.table} is in HBase's system namespace.`,
    'For a cluster, write hbase://MASTER:16000/TABLE.',
  );
}
