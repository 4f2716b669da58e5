import { openSnapshot } from '../../hbase/snapshot/snapshot.ts';
import { createAlteredManifestError, isManifestAltered, readMatchingRecord } from '../../repository/backups.ts';
import { selectBackup } from '../../repository/select-backup.ts';
import { type LogRange, selectRecoveryPoint } from '../../repository/wal/recovery-point.ts';
import { openStore } from '../../store/open.ts';
import type { UndeleteJob } from './types.ts';

export interface ChosenBackup {
  name: string;
  log?: LogRange;
  /** `ROOT#NAME`. */
  url: string;
  createdAt: string;
  warnings: string[];
}

export async function chooseBackup(job: UndeleteJob, signal: AbortSignal): Promise<ChosenBackup> {
  const store = await openStore(job.source, { signal });
  const point = job.at === undefined ? undefined : await selectRecoveryPoint(store, job.backup, job.at);
  const { name, warnings = [] } = point ?? (await selectBackup(store, job.backup));
  const snapshot = await openSnapshot(store, name);
  const { table, creationTime } = snapshot.description;
  if (await isManifestAltered(snapshot, await readMatchingRecord(store, name, creationTime)))
    throw createAlteredManifestError(name);
  if (table !== job.table.table) warnings.push(`${name} is a backup of table ${table}, not of ${job.table.table}.`);
  return {
    name,
    log: point?.log,
    url: `${store.url}#${name}`,
    createdAt: new Date(creationTime).toISOString(),
    warnings,
  };
}
