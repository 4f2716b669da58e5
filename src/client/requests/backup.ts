import * as z from 'zod/mini';
import { SnapferryError } from '../../common/errors.ts';
import {
  type ClusterAddress,
  formatClusterUrl,
  formatTableUrl,
  isClusterUrl,
  parseClusterUrl,
} from '../../hbase/rpc/address.ts';
import { checkSnapshotName } from '../../hbase/snapshot/layout.ts';
import type { BackupJob, SnapshotJob } from '../../operations/backup/types.ts';
import { checkTableGlob } from '../../operations/backup/wildcards.ts';
import { formatRootUrl } from '../../store/root.ts';
import { type ClusterOption, type TableOption, toCluster, toTableRef } from '../clusters.ts';
import { toRoot } from '../roots.ts';
import type { RunRequest } from '../run-manager.ts';
import { copyShape, type SharedCopyOptions, toCopyOptions } from './export.ts';
import {
  clusterSchema,
  type InferShape,
  optionalBoolean,
  optionalPositiveCount,
  optionalString,
  type RunOptions,
  rootSchema,
  runOptionsShape,
  validateOptions,
} from './validate.ts';
import { buildWorkflowId } from './workflow-id.ts';

const commonShape = {
  ...runOptionsShape,
  /** The cluster of bare table names. Defaults to the one in the worker's site files. */
  cluster: z.optional(clusterSchema),
  /** The snapshot's name. Defaults to the table's name with a timestamp. */
  name: optionalString,
  /** Do not flush memstores, so the snapshot excludes unflushed cells. */
  skipFlush: optionalBoolean,
};
const snapshotShape = {
  ...commonShape,
  /** The master deletes the snapshot after this time. Defaults to the cluster's `hbase.master.snapshot.ttl`. */
  ttlSeconds: optionalPositiveCount,
};
const snapshotSchema = z.strictObject(snapshotShape);
export type SnapshotOptions = RunOptions & InferShape<typeof commonShape> & InferShape<typeof snapshotShape>;

const backupShape = {
  ...commonShape,
  ...copyShape,
  to: rootSchema,
  /** A regular expression that selects additional tables. It must match the entire name. */
  pattern: optionalString,
  /** Keep the snapshot on the cluster after the export. */
  keepSnapshot: optionalBoolean,
  /** `false` omits the namespaces, ACLs and quotas. */
  metadata: optionalBoolean,
};
const backupSchema = z.strictObject(backupShape);
export type BackupOptions = RunOptions &
  SharedCopyOptions &
  InferShape<typeof commonShape> &
  InferShape<typeof backupShape>;

export function buildSnapshotRequest(table: TableOption, options: SnapshotOptions): RunRequest {
  validateOptions(snapshotSchema, options);
  const { name, skipFlush, ttlSeconds } = options;
  const job: SnapshotJob = {
    ...toTableRef(table, options.cluster),
    name: name && checkSnapshotName(name),
    skipFlush,
    ttlSeconds,
  };
  return {
    workflowType: 'createSnapshot',
    workflowId: buildWorkflowId('snapshot', formatTableUrl(job), name ?? job.table),
    title: `Snapshot ${formatTableUrl(job)}${name ? ` as ${name}` : ''}`,
    job,
  };
}

/** In a table's name, `*` and `?` are wildcards. */
export function buildBackupRequest(tables: string | string[], options: BackupOptions): RunRequest & { job: BackupJob } {
  validateOptions(backupSchema, options);
  validateOptions(z.array(z.string()), [tables].flat());
  const { pattern, name, skipFlush, keepSnapshot } = options;
  const destination = toRoot(options.to);
  const job: BackupJob = {
    ...parseTableSelection([tables].flat(), options.cluster),
    pattern: pattern && checkPattern(pattern),
    destination,
    name: name && checkSnapshotName(name),
    skipFlush,
    keepSnapshot,
    skipMetadata: options.metadata === false || undefined,
    copying: toCopyOptions(options, destination),
  };
  const selectors = [...job.tables, ...(pattern ? [`/${pattern}/`] : [])];
  if (selectors.length === 0)
    throw new SnapferryError('usage', 'No tables are selected.', "For all tables, write '*'.");
  const [from, to] = [formatClusterUrl(job.cluster), formatRootUrl(destination)];
  const stem = selectors.length === 1 && !/[*?/]/.test(selectors[0] ?? '') ? selectors[0] : 'tables';
  return {
    workflowType: 'backUpTables',
    workflowId: buildWorkflowId('backup', JSON.stringify([from, job.cluster.settings, selectors, to]), stem),
    title:
      options.title ?? `Back up ${selectors.length > 5 ? `${selectors.length} tables` : selectors.join(', ')} to ${to}`,
    job,
  };
}

function parseTableSelection(
  names: string[],
  option: ClusterOption | undefined,
): { cluster: ClusterAddress; tables: string[] } {
  const parsed = names.map((name) =>
    isClusterUrl(name) ? parseClusterUrl(name) : { cluster: undefined, table: name },
  );
  const explicitCluster = option === undefined ? undefined : toCluster(option);
  const clusters = [
    ...parsed.flatMap(({ cluster }) => cluster ?? []),
    ...(explicitCluster?.servers.length ? [explicitCluster] : []),
  ];
  const urls = [...new Set(clusters.map(formatClusterUrl))];
  if (urls.length > 1)
    throw new SnapferryError('usage', `All tables of a backup must be on one cluster; got ${urls.join(' and ')}.`);
  const tables = parsed.map(({ table }, index) => {
    if (table === undefined)
      throw new SnapferryError(
        'usage',
        `${names[index]} does not include a table name.`,
        "For all tables, append '/*'.",
      );
    return checkTableGlob(table);
  });
  return { cluster: { ...(explicitCluster ?? toCluster()), ...clusters[0] }, tables: [...new Set(tables)].sort() };
}

export function checkPattern(pattern: string): string {
  try {
    return new RegExp(pattern, 'u') && pattern;
  } catch (error) {
    throw new SnapferryError('usage', `${(error as Error).message}.`);
  }
}
