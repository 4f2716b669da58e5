import { hasKind } from '../../common/errors.ts';
import type { RunIdentity } from '../../common/run-identity.ts';
import type { Admin } from '../../hbase/rpc/admin.ts';
import { selectTables } from '../backup/select-tables.ts';
import { retain } from '../prune/retention.ts';
import { isRetainedSnapshot, isTemporarySnapshot } from './names.ts';
import type { PolicyJob, PruneSummary } from './types.ts';

/** Reports dropped tables in `missing` instead of throwing, so that the other tables are still backed up. */
export async function findPolicyTables(admin: Admin, job: PolicyJob): Promise<{ tables: string[]; missing: string[] }> {
  const allTables = await admin.listTables();
  const cachedAdmin = { cluster: admin.cluster, listTables: async () => allTables };
  const missing: string[] = [];
  const hasMatch = async (selection: { tables: string[]; pattern?: string }): Promise<boolean> => {
    try {
      return (await selectTables(cachedAdmin, selection)).length > 0;
    } catch (error) {
      if (!hasKind(error, 'not-found')) throw error;
      missing.push(error.message);
      return false;
    }
  };
  const tables: string[] = [];
  for (const table of job.tables) if (await hasMatch({ tables: [table] })) tables.push(table);
  const pattern =
    job.pattern !== undefined && (await hasMatch({ tables: [], pattern: job.pattern })) ? job.pattern : undefined;
  return { tables: await selectTables(cachedAdmin, { tables, pattern }), missing };
}

/** Applies retention to the policy's snapshots on the cluster, and deletes temporary snapshots of dead runs. */
export async function pruneCluster(admin: Admin, job: PolicyJob, run: RunIdentity): Promise<PruneSummary> {
  const policy = job.scheduled.name;
  const snapshots = await admin.listSnapshots();
  const items = snapshots
    .filter((snapshot) => isRetainedSnapshot(snapshot, policy, run))
    .map(({ name, table, creationTime }) => ({ name, group: table, time: creationTime, good: true, policy }));
  const { keep, remove } = retain(items, job.keep ?? {}, policy, Date.now());
  const obsolete = [
    ...remove.toReversed(),
    ...snapshots.filter((snapshot) => isTemporarySnapshot(snapshot, policy, run)),
  ];
  for (const { name } of obsolete) await admin.deleteSnapshot(name);
  return { place: admin.cluster.url, snapshotsKept: keep.length, snapshotsRemoved: obsolete.length };
}
