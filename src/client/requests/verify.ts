import { join } from 'node:path';
import { checkSnapshotName } from '../../hbase/snapshot/layout.ts';
import type { VerifyJob } from '../../operations/verify/types.ts';
import { formatRootUrl } from '../../store/root.ts';
import { type RootOption, toRoot } from '../roots.ts';
import type { RunRequest } from '../run-manager.ts';
import { type RunOptions, runOptionsSchema, validateOptions } from './validate.ts';
import { buildWorkflowId } from './workflow-id.ts';

/** `stateDirectory` is the embedded server's. The plan is stored there, so the root may be read-only. */
export function buildVerifyRequest(
  root: RootOption,
  name: string,
  options: RunOptions,
  stateDirectory?: string,
): RunRequest {
  validateOptions(runOptionsSchema, options);
  const job: VerifyJob = {
    root: toRoot(root),
    snapshot: checkSnapshotName(name),
    planRoot: stateDirectory === undefined ? undefined : toRoot(join(stateDirectory, 'verify-plans')),
  };
  const url = formatRootUrl(job.root);
  return {
    workflowType: 'verifyBackup',
    workflowId: buildWorkflowId('verify', url, name),
    title: `Verify ${url}#${name}`,
    job,
  };
}
