import * as z from 'zod/mini';
import { formatClusterUrl } from '../../hbase/rpc/address.ts';
import { checkTableGlob } from '../../operations/backup/wildcards.ts';
import type { RestoreAllJob } from '../../operations/restore/types.ts';
import { formatRootUrl } from '../../store/root.ts';
import { toCluster } from '../clusters.ts';
import { type RootOption, toRoot } from '../roots.ts';
import type { RunRequest } from '../run-manager.ts';
import { checkPattern } from './backup.ts';
import { copyShape, toCopyOptions } from './export.ts';
import {
  clusterSchema,
  type InferShape,
  optionalBoolean,
  optionalString,
  type RunOptions,
  runOptionsShape,
  validateOptions,
} from './validate.ts';
import { buildWorkflowId } from './workflow-id.ts';

const { allowDamaged, compare, title } = copyShape;
const restoreAllShape = {
  allowDamaged,
  compare,
  title,
  cluster: clusterSchema,
  /** Names, in which `*` and `?` are wildcards. Without these and `pattern`, all tables are restored. */
  tables: z.optional(z.array(z.string()).check(z.minLength(1))),
  /** A regular expression that selects additional tables. It must match the entire name. */
  pattern: z.optional(z.string().check(z.minLength(1))),
  /** Consider only backups taken before this time. */
  before: z.optional(z.union([z.int(), z.date()])),
  /** The id or the root of a cluster. Required if the root has backups from several clusters. */
  sourceCluster: optionalString,
  /** `false` applies no ACL, quota or namespace setting of the backups. */
  metadata: optionalBoolean,
  /** Return the plan, and change nothing. */
  dryRun: optionalBoolean,
};
const restoreAllSchema = z.strictObject({ ...runOptionsShape, ...restoreAllShape });

export type RestoreAllOptions = RunOptions & InferShape<typeof restoreAllShape>;

export function buildRestoreAllRequest(root: RootOption, options: RestoreAllOptions): RunRequest {
  validateOptions(restoreAllSchema, options);
  const { tables = [], pattern, before, sourceCluster, dryRun } = options;
  const job: RestoreAllJob = {
    source: toRoot(root),
    cluster: toCluster(options.cluster),
    tables: [...new Set(tables.map(checkTableGlob))].sort(),
    pattern: pattern && checkPattern(pattern),
    before: before === undefined ? undefined : Number(before),
    sourceCluster,
    copying: toCopyOptions({ ...options, compare: options.compare ?? 'full' }),
    skipMetadata: options.metadata === false || undefined,
    dryRun: dryRun || undefined,
  };
  const [from, to] = [formatRootUrl(job.source), formatClusterUrl(job.cluster)];
  const subject = tables.length > 0 || pattern ? 'the selected tables' : 'all tables';
  return {
    workflowType: 'restoreAllTables',
    workflowId: buildWorkflowId(
      dryRun ? 'plan-restore-all' : 'restore-all',
      JSON.stringify([from, to, job.cluster.settings, job.tables, pattern]),
    ),
    title: options.title ?? `${dryRun ? 'Plan to restore' : 'Restore'} ${subject} from ${from} on ${to}`,
    job,
  };
}
