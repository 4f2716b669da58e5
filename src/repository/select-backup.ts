import { SnapferryError } from '../common/errors.ts';
import type { Store } from '../store/store.ts';
import { type AssessedBackup, describeSkippedBackup, findNewestGood } from './assess-backups.ts';
import { checkSingleCluster, filterByCluster } from './backup-groups.ts';
import { type Backup, listBackups } from './backups.ts';

/** A name, or the newest good backup of a table that was taken before a time. */
export type BackupSelector = string | { table: string; before?: number; sourceCluster?: string };

const MAX_SKIPPED_LISTED = 5;

export async function selectBackup(
  store: Store,
  backup: BackupSelector,
): Promise<{ name: string; warnings?: string[] }> {
  if (typeof backup === 'string') return { name: backup };
  const { table, before = Infinity, sourceCluster } = backup;
  const tableBackups = (await listBackups(store)).backups.filter((item) => item.table === table);
  const clusterBackups = filterByCluster(tableBackups, sourceCluster);
  checkSingleCluster(clusterBackups, `Table ${table}`);
  const { backup: selected, warnings } = await selectNewestGood(store, clusterBackups, table, before);
  return { name: selected.snapshot, warnings };
}

/** `backups` are those of `table`, oldest first. */
export async function selectNewestGood(
  store: Store,
  backups: Backup[],
  table: string,
  before: number,
): Promise<{ backup: AssessedBackup; warnings: string[] }> {
  const { good, skipped } = await findNewestGood(
    store,
    backups.filter(({ creationTime }) => creationTime < before),
  );
  const reasons = skipped.slice(0, MAX_SKIPPED_LISTED).map(describeSkippedBackup);
  if (good) return { backup: good, warnings: reasons };
  const timeClause = before === Infinity ? '' : ` from before ${new Date(before).toISOString()}`;
  throw new SnapferryError(
    'not-found',
    `${store.url} has no good backup of table ${table}${timeClause}.`,
    reasons.length > 0
      ? `${reasons.join(' ')} To restore one regardless, name it as ROOT#NAME.`
      : '"snapferry list" shows the snapshots of a root.',
  );
}
