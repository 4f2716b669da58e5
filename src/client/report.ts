import * as z from 'zod/mini';
import { formatTableName, parseTableName } from '../hbase/snapshot/layout.ts';
import { buildOverview, type Overview, type OverviewOptions, overviewShape } from '../operations/report/overview.ts';
import { openStore } from '../store/open.ts';
import { validateOptions } from './requests/validate.ts';
import { listSnapshots } from './root-snapshots.ts';
import { type RootOption, toRoot } from './roots.ts';

/** The health of a root's backups. It reads from this process, and needs no Temporal. An overdue table is a result. */
export async function report(root: RootOption, options: OverviewOptions = {}): Promise<Overview> {
  validateOptions(z.strictObject(overviewShape), options);
  const tables = options.tables?.map((table) => formatTableName(parseTableName(table)));
  const overview = await buildOverview(await openStore(toRoot(root)), { ...options, tables });
  // Throws if the root does not exist.
  if (overview.tables.every(({ backups }) => backups.length === 0)) await listSnapshots(root);
  return overview;
}
