import * as z from 'zod/mini';
import { SnapferryError } from '../../common/errors.ts';
import { checkTableName } from '../../hbase/rpc/address.ts';
import { checkSnapshotName } from '../../hbase/snapshot/layout.ts';
import { type DrillJob, PICK_MODES } from '../../operations/drill/types.ts';
import { formatRootUrl } from '../../store/root.ts';
import { toCluster } from '../clusters.ts';
import { type RootOption, toRoot } from '../roots.ts';
import type { RunRequest } from '../run-manager.ts';
import { type RecoveryOptions, recoveryShape, toRecoveryTime } from './backup-option.ts';
import {
  clusterSchema,
  type InferShape,
  type RunOptions,
  rootSchema,
  runOptionsShape,
  validateOptions,
} from './validate.ts';
import { buildWorkflowId } from './workflow-id.ts';

const optionsShape = {
  ...runOptionsShape,
  ...recoveryShape,
  /** The backup to drill. By default, one good backup of each table is selected. */
  snapshot: z.optional(z.string()),
  /** Defaults to all tables that have backups in the root. */
  tables: z.optional(z.array(z.string()).check(z.minLength(1))),
  /** The id or the root of a cluster. By default, each cluster's backups of a table are drilled. */
  sourceCluster: z.optional(z.string()),
  /** Defaults to `newest`. */
  pick: z.optional(z.enum(PICK_MODES)),
  /** The cluster to restore on. Without one, the drill reads every byte and row from the files. */
  cluster: z.optional(clusterSchema),
  /** The drill fails if the restore takes longer. */
  targetSeconds: z.optional(z.number().check(z.positive())),
  /** The drill fails if a table's newest good backup is older. */
  maxAgeSeconds: z.optional(z.number().check(z.positive())),
  /** The root of the source snapshots. Defaults to the one in each backup's record. */
  source: z.optional(rootSchema),
  /** The root for the drill's plans and reports, if the backup root is read-only. */
  reports: z.optional(rootSchema),
};
const schema = z.strictObject(optionsShape);
export type DrillOptions = RunOptions & RecoveryOptions & InferShape<typeof optionsShape>;

export function buildDrillRequest(root: RootOption, options: DrillOptions): RunRequest {
  validateOptions(schema, options);
  const { snapshot, tables, pick, source, reports, cluster, targetSeconds, sourceCluster } = options;
  if (targetSeconds !== undefined && cluster === undefined)
    throw new SnapferryError(
      'usage',
      'A target time requires a cluster to restore on.',
      'Specify a cluster, or omit the target.',
    );
  if (snapshot !== undefined && (tables || pick || sourceCluster))
    throw new SnapferryError(
      'usage',
      `Backup ${snapshot} is specified by name, so tables, pick and sourceCluster cannot be set.`,
    );
  if (options.at !== undefined && pick)
    throw new SnapferryError('usage', 'at selects the backups, so pick cannot be set.');
  const job: DrillJob = {
    root: toRoot(root),
    snapshot: snapshot === undefined ? undefined : checkSnapshotName(snapshot),
    tables: tables?.map(checkTableName),
    pick: pick ?? 'newest',
    cluster: cluster === undefined ? undefined : toCluster(cluster),
    targetSeconds,
    source: source === undefined ? undefined : toRoot(source),
    reports: reports === undefined ? undefined : toRoot(reports),
    sourceCluster,
    maxAgeSeconds: options.maxAgeSeconds,
    at: toRecoveryTime(options),
  };
  return {
    workflowType: 'runDrill',
    workflowId: buildWorkflowId('drill', JSON.stringify(job)),
    title: `Drill ${formatRootUrl(job.root)}${snapshot ? `#${snapshot}` : ''}`,
    job,
  };
}
