import * as z from 'zod/mini';
import { SnapferryError } from '../../common/errors.ts';
import { checkTableGlob } from '../../operations/backup/wildcards.ts';
import type { MirrorJob } from '../../operations/mirror/types.ts';
import { formatRootUrl } from '../../store/root.ts';
import { type RootOption, toRoot } from '../roots.ts';
import type { RunRequest } from '../run-manager.ts';
import { copyShape, type SharedCopyOptions, toCopyOptions } from './export.ts';
import {
  type InferShape,
  optionalBoolean,
  optionalString,
  type RunOptions,
  runOptionsShape,
  validateOptions,
} from './validate.ts';
import { buildWorkflowId } from './workflow-id.ts';

const mirrorShape = {
  ...runOptionsShape,
  storageClass: copyShape.storageClass,
  lock: copyShape.lock,
  /** Select only these tables. `*` and `?` are wildcards. */
  tables: z.optional(z.array(z.string()).check(z.minLength(1))),
  /** Select only the backups of this policy. */
  policy: optionalString,
  /** List the backups that would be copied. */
  dryRun: optionalBoolean,
};
const mirrorSchema = z.strictObject(mirrorShape);
export type MirrorOptions = RunOptions &
  Pick<SharedCopyOptions, 'storageClass' | 'lock'> &
  InferShape<typeof mirrorShape>;

export function buildMirrorRequest(from: RootOption, to: RootOption, options: MirrorOptions): RunRequest {
  validateOptions(mirrorSchema, options);
  const [source, destination] = [toRoot(from), toRoot(to)];
  const { storageClass, lock, policy } = toCopyOptions(options, destination);
  const { dryRun } = options;
  const job: MirrorJob = {
    source,
    destination,
    tables: options.tables?.map(checkTableGlob),
    policy,
    storageClass,
    lock,
    dryRun,
  };
  const urls = [formatRootUrl(source), formatRootUrl(destination)];
  if (urls[0] === urls[1]) throw new SnapferryError('usage', `Source and destination are both ${urls[0]}.`);
  return {
    workflowType: 'mirrorRoot',
    workflowId: buildWorkflowId(dryRun ? 'mirror-plan' : 'mirror', JSON.stringify(urls)),
    title: `${dryRun ? 'Plan a mirror of' : 'Mirror'} ${urls.join(' to ')}`,
    job,
  };
}
