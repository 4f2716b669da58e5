import * as z from 'zod/mini';
import { SnapferryError } from '../../common/errors.ts';
import type { ReplicaJob } from '../../operations/replicate/types.ts';
import { hasCapability } from '../../store/registry.ts';
import { formatRootUrl } from '../../store/root.ts';
import { type RootOption, toRoot } from '../roots.ts';
import type { RunRequest } from '../run-manager.ts';
import {
  type InferShape,
  optionalBoolean,
  type RunOptions,
  rootSchema,
  runOptionsShape,
  validateOptions,
} from './validate.ts';
import { buildWorkflowId } from './workflow-id.ts';

const optionsShape = {
  ...runOptionsShape,
  /** Delete replica files that no longer exist in the source. */
  delete: optionalBoolean,
  /** Also replace (and with `delete`, remove) files that no replication wrote. */
  overwrite: optionalBoolean,
  /** Compare every file by content, ignoring what earlier runs recorded. */
  checksum: optionalBoolean,
};
export type ReplicateOptions = RunOptions & InferShape<typeof optionsShape>;
const schema = z.strictObject({ ...optionsShape, source: rootSchema, destination: rootSchema });

/** Validates everything that needs no access to a store. */
export function buildReplicateRequest(
  source: RootOption,
  destination: RootOption,
  options: ReplicateOptions,
): RunRequest & { job: ReplicaJob } {
  validateOptions(schema, { ...options, source, destination });
  const job: ReplicaJob = {
    source: toRoot(source),
    destination: toRoot(destination),
    delete: options.delete ?? false,
    overwrite: options.overwrite ?? false,
    checksum: options.checksum ?? false,
  };
  const [from, to] = [formatRootUrl(job.source), formatRootUrl(job.destination)];
  if (!hasCapability(job.source, 'directorySnapshots')) {
    throw new SnapferryError(
      'usage',
      `${from} does not support snapshots, so it cannot be replicated.`,
      'The source must be an HDFS directory or an Ozone bucket: hdfs://, webhdfs:// or swebhdfs://.',
    );
  }
  return {
    workflowType: 'replicateDirectory',
    workflowId: buildWorkflowId('replicate', to),
    title: `Replicate ${from} to ${to}`,
    job,
  };
}
