import * as z from 'zod/mini';
import { pruneRoot } from '../../operations/prune/prune.ts';
import { type KeepRules, PERIODS } from '../../operations/prune/retention.ts';
import type { PruneJob, PruneResult } from '../../operations/prune/types.ts';
import { addHold, releaseHold as release } from '../../repository/claims.ts';
import { openStore } from '../../store/open.ts';
import { formatRootUrl } from '../../store/root.ts';
import { type RootOption, toRoot } from '../roots.ts';
import type { RunRequest } from '../run-manager.ts';
import {
  type InferShape,
  optionalBoolean,
  optionalCount,
  optionalString,
  type RunOptions,
  runOptionsShape,
  timeZoneSchema,
  validateOptions,
} from './validate.ts';
import { buildWorkflowId } from './workflow-id.ts';

const keepSchema: z.ZodMiniType<KeepRules> = z.strictObject({
  ...Object.fromEntries(['last', ...PERIODS, 'atMost'].map((rule) => [rule, optionalCount])),
  timeZone: z.optional(timeZoneSchema),
});
const optionsShape = {
  ...runOptionsShape,
  /** Without rules, all snapshots are kept and only unreferenced files are removed. */
  keep: z.optional(keepSchema),
  /** The policy whose backups the rules apply to. Defaults to the backups that no policy owns. */
  policy: optionalString,
  /** Without it, the prune is a dry run. */
  delete: optionalBoolean,
};
const schema = z.strictObject(optionsShape);
export type PruneOptions = RunOptions & InferShape<typeof optionsShape>;

export function buildPruneRequest(root: RootOption, options: PruneOptions): RunRequest & { job: PruneJob } {
  validateOptions(schema, options);
  const { keep = {}, policy } = options;
  const job: PruneJob = { root: toRoot(root), keep, policy, delete: options.delete ?? false };
  const url = formatRootUrl(job.root);
  return {
    workflowType: 'pruneRoot',
    workflowId: buildWorkflowId('prune', JSON.stringify([url, policy, job.delete])),
    title: `${job.delete ? 'Prune' : 'Plan a prune of'} ${url}${policy ? ` for policy ${policy}` : ''}`,
    job,
  };
}

/** A dry run of `prune`. It reads the root from this process and writes nothing. */
export async function planPrune(root: RootOption, options: Omit<PruneOptions, 'delete'> = {}): Promise<PruneResult> {
  return pruneRoot({ ...buildPruneRequest(root, options).job, delete: false });
}

/** Protects a snapshot from prune and `-overwrite` until it is released. Waits for a running prune to finish. */
export async function holdSnapshot(
  root: RootOption,
  name: string,
  onWaiting?: (reason: string) => void,
): Promise<void> {
  await addHold(await openStore(toRoot(root)), name, { reportWaitReason: onWaiting });
}

/** Returns whether the snapshot was on hold. */
export async function releaseHold(root: RootOption, name: string): Promise<boolean> {
  return release(await openStore(toRoot(root)), name);
}
