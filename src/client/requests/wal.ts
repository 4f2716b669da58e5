import * as z from 'zod/mini';
import type { WalStartJob, WalStopJob } from '../../operations/wal-archive/types.ts';
import { formatRootUrl } from '../../store/root.ts';
import type { RunRequest } from '../run-manager.ts';
import { buildBackupRequest } from './backup.ts';
import { copyShape, type SharedCopyOptions } from './export.ts';
import {
  clusterSchema,
  type InferShape,
  optionalPositiveCount,
  optionalString,
  type RunOptions,
  rootSchema,
  runOptionsShape,
  validateOptions,
} from './validate.ts';
import { buildWorkflowId } from './workflow-id.ts';

const stopShape = {
  ...runOptionsShape,
  to: rootSchema,
  /** The cluster of bare table names. Defaults to the one in the worker's site files. */
  cluster: z.optional(clusterSchema),
  /** A regular expression that selects additional tables. It must match the entire name. */
  pattern: optionalString,
};
const stopSchema = z.strictObject(stopShape);
export type WalStopOptions = RunOptions & InferShape<typeof stopShape>;

const startShape = {
  ...stopShape,
  compare: copyShape.compare,
  storageClass: copyShape.storageClass,
  lock: copyShape.lock,
  /** The unread WALs that the cluster may retain before the archiver discards them. Defaults to 64 GiB. */
  maxRetainedBytes: optionalPositiveCount,
};
const startSchema = z.strictObject(startShape);
export type WalStartOptions = WalStopOptions &
  Pick<SharedCopyOptions, 'compare' | 'storageClass' | 'lock'> &
  InferShape<typeof startShape>;

export function buildWalStartRequest(tables: string | string[], options: WalStartOptions): RunRequest {
  validateOptions(startSchema, options);
  const { maxRetainedBytes, ...backupOptions } = options;
  const { job: backupJob } = buildBackupRequest(tables, backupOptions);
  const { compare, storageClass, lock } = backupJob.copying;
  const job: WalStartJob = { ...getSelection(backupJob), copying: { compare, storageClass, lock }, maxRetainedBytes };
  return { workflowType: 'startWal', ...describeRun('start', job), job };
}

export function buildWalStopRequest(tables: string | string[], options: WalStopOptions): RunRequest {
  validateOptions(stopSchema, options);
  const job = getSelection(buildBackupRequest(tables, options).job);
  return { workflowType: 'stopWal', ...describeRun('stop', job), job };
}

function getSelection({ cluster, tables, pattern, destination }: WalStopJob): WalStopJob {
  return { cluster, tables, pattern, destination };
}

function describeRun(verb: 'start' | 'stop', job: WalStopJob): Pick<RunRequest, 'workflowId' | 'title'> {
  return {
    workflowId: buildWorkflowId(`wal-${verb}`, JSON.stringify(getSelection(job))),
    title: `${verb === 'start' ? 'Start' : 'Stop'} the continuous backup to ${formatRootUrl(job.destination)}`,
  };
}
