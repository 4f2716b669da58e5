// Chooses the backups and the metadata of `restore --all`. It changes nothing.
import pMap from 'p-map';
import { hasKind, ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import type { Admin } from '../../hbase/rpc/admin.ts';
import { parseTableName } from '../../hbase/snapshot/layout.ts';
import { readManifest } from '../../hbase/snapshot/manifest.ts';
import { openSnapshot } from '../../hbase/snapshot/snapshot.ts';
import { checkSingleCluster, filterByCluster } from '../../repository/backup-groups.ts';
import { type PolicyDefinition, readBackupMetadata } from '../../repository/backup-metadata.ts';
import { type Backup, listBackups } from '../../repository/backups.ts';
import { selectNewestGood } from '../../repository/select-backup.ts';
import type { Store } from '../../store/store.ts';
import { selectTableNames } from '../backup/select-tables.ts';
import { MetadataRestorer } from './metadata-restorer.ts';
import { readRestoreProgress } from './restore-marker.ts';
import type { MetadataTarget, PlannedRestore, RestoreAllJob, RestoreAllPlan } from './types.ts';

interface PlanContext {
  job: RestoreAllJob;
  admin: Admin;
  source: Store;
  clusterRoot: Store;
}

const LIST_HINT = '"snapferry list" shows the snapshots of a root.';
const TABLE_CONCURRENCY = 8;
/** These two keep the plan within Temporal's payload limit. */
const MAX_WARNINGS = 100;
const MAX_MESSAGE_LENGTH = 400;

export async function planRestoreAll(context: PlanContext): Promise<RestoreAllPlan> {
  const { job, admin, source } = context;
  await admin.checkIsAdmin('restore tables');
  const { backups, strays } = await listBackups(source);
  const candidates = filterByCluster(backups, job.sourceCluster).filter(({ table }) => !table.startsWith('hbase:'));
  if (candidates.length === 0) throw new SnapferryError('not-found', `${source.url} has no backup.`, LIST_HINT);
  const backupsByTable = Map.groupBy(candidates, ({ table }) => table);
  const { before = Infinity } = job;
  const isEarlyEnough = ({ creationTime }: Backup): boolean => creationTime < before;
  const hasSelection = job.tables.length > 0 || job.pattern !== undefined;
  const tables = selectTableNames([...backupsByTable.keys()], hasSelection ? job : { tables: ['*'] }, source.url);
  const selected = tables.flatMap((table) => backupsByTable.get(table) ?? []);
  checkSingleCluster(selected.filter(isEarlyEnough), `The root ${source.url}`);

  const warnings = strays.map((reason) => `A snapshot of an unknown table is unreadable. ${reason}`);
  const existingTables = new Set(await admin.listTables());
  const chosen: Backup[] = [];
  const planTable = async (table: string): Promise<PlannedRestore> => {
    const tableBackups = backupsByTable.get(table) ?? [];
    try {
      const mayBeSkipped = !tableBackups.some(isEarlyEnough) && !job.tables.includes(table);
      if (mayBeSkipped && (await isCreatedAfter(source, tableBackups[0] as Backup, before)))
        return { table, state: 'skipped' };
      const selection = await selectNewestGood(source, tableBackups, table, before);
      chosen.push(selection.backup);
      warnings.push(...selection.warnings);
      return await planBackup(context, selection.backup, existingTables.has(table));
    } catch (error) {
      if (!hasKind(error, 'not-found', 'damaged', 'refused', 'undecodable')) throw error;
      const { kind, message, hint } = error;
      return { table, state: 'failed', error: { kind, message, hint: hint?.slice(0, MAX_MESSAGE_LENGTH) } };
    }
  };
  const restores = await pMap(tables, planTable, { concurrency: TABLE_CONCURRENCY });
  if (restores.every(({ state }) => state === 'skipped'))
    throw new SnapferryError(
      'not-found',
      `${source.url} has no backup from before ${new Date(before).toISOString()}.`,
      LIST_HINT,
    );
  const plan = { restores, source: source.url, cluster: admin.cluster.url, targets: [], policies: [] };
  if (job.skipMetadata) return { ...plan, warnings: warnings.slice(0, MAX_WARNINGS) };

  chosen.sort((a, b) => b.creationTime - a.creationTime);
  const { targets, policies } = await findSharedMetadata(source, chosen, !hasSelection, warnings);
  const ownTables = new Set(restores.filter(({ progress }) => progress).map(({ table }) => table));
  const restorer = new MetadataRestorer(admin, source, true);
  const inspected = await restorer.inspectTargets(targets, ownTables);
  const tableTargets = restores.flatMap(({ state, table, snapshot = '', progress }) =>
    state === 'planned' ? { table, snapshot, ...(progress && { hasAcl: progress.hasAppliedAcl === true }) } : [],
  );
  const preview =
    job.dryRun && (await restorer.applyAll([...inspected, ...(await restorer.inspectTargets(tableTargets))]));
  return {
    ...plan,
    targets: inspected,
    policies,
    preview: preview || undefined,
    warnings: warnings.slice(0, MAX_WARNINGS),
  };
}

/** A region's id is its creation time. It tells a newer table from one whose older backups were pruned. */
async function isCreatedAfter(source: Store, { snapshot }: Backup, time: number): Promise<boolean> {
  for await (const entry of readManifest(await openSnapshot(source, snapshot), { allowGaps: true }))
    if ('region' in entry && Number(entry.region.id) < time) return false;
  return true;
}

async function planBackup(
  { job, admin, source, clusterRoot }: PlanContext,
  { table, snapshot, creationTime, bytes }: Backup & { bytes: number },
  tableExists: boolean,
): Promise<PlannedRestore> {
  const planned = { table, snapshot, backupTime: new Date(creationTime).toISOString(), bytes };
  if (!tableExists) return { ...planned, state: 'planned' };
  const progress = await readRestoreProgress(admin.cluster, clusterRoot, await openSnapshot(source, snapshot));
  if (!progress) {
    const message = `${admin.cluster.url} already has a table ${table}, which was left unchanged.`;
    const hint = 'Select the other tables by name, or restore this one alone with --as or --replace.';
    return { ...planned, state: 'failed', error: { kind: 'exists', message, hint } };
  }
  const isComplete = job.skipMetadata ? progress.hasComparedRows : progress.hasAppliedMetadata;
  return { ...planned, state: isComplete ? 'already-restored' : 'planned', progress };
}

/**
 * Takes each namespace and policy from the newest of `backups` that has it. With `isEntireCluster`, the newest backup
 * also provides the namespaces without a selected table, and the cluster-wide quotas.
 */
async function findSharedMetadata(
  source: Store,
  backups: Backup[],
  isEntireCluster: boolean,
  warnings: string[],
): Promise<{ targets: MetadataTarget[]; policies: PolicyDefinition[] }> {
  const snapshotByNamespace = new Map<string, string>();
  const policies = new Map<string, PolicyDefinition | undefined>();
  let newest: string | undefined;
  for (const { table, snapshot, record } of backups) {
    const { namespace } = parseTableName(table);
    const isNewPolicy = record?.policy !== undefined && !policies.has(record.policy);
    if (snapshotByNamespace.has(namespace) && !isNewPolicy) continue;
    // The restore of that table reports a corrupt file.
    const metadata = await ignoreErrorKinds(readBackupMetadata(source, record), 'damaged');
    if (!metadata) continue;
    if (isNewPolicy) policies.set(record.policy as string, metadata.policy);
    for (const { name } of metadata.namespaces)
      if (name === namespace || (isEntireCluster && !newest)) snapshotByNamespace.getOrInsert(name, snapshot);
    newest ??= snapshot;
  }
  const countWithout = backups.filter(({ record }) => !record?.metadataSha256).length;
  if (countWithout > 0)
    warnings.unshift(
      `${countWithout} of the ${backups.length} backups have no metadata, so their tables get no ACLs or quotas.`,
    );
  const targets: MetadataTarget[] = [...snapshotByNamespace].map(([namespace, snapshot]) => ({ namespace, snapshot }));
  if (isEntireCluster && newest) targets.push({ snapshot: newest });
  return { targets, policies: [...policies.values()].filter((policy) => policy !== undefined) };
}
