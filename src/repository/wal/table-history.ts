import pMap from 'p-map';
import type { Store } from '../../store/store.ts';
import type { Backup } from '../backups.ts';
import { findMissingFileGaps, type LogFile, listLogFiles } from './log-files.ts';
import { type LogGap, type LogState, type TableLog, walPaths } from './log-state.ts';
import { type BaseWindow, computeBaseWindows } from './windows.ts';

/** A table's log in a root, with the backups that it continues. */
export interface TableHistory {
  clusterId: string;
  table: string;
  log: TableLog;
  directory: string;
  files: LogFile[];
  /** Including those of missing files. Oldest first. */
  gaps: LogGap[];
  bases: BaseWindow[];
}

/** `backups` are those of the root that may serve as a base. */
export async function readTableHistory(
  store: Store,
  { clusterId, tables }: LogState,
  table: string,
  backups: Backup[],
): Promise<TableHistory> {
  const log = tables[table] as TableLog;
  return buildTableHistory(
    clusterId,
    table,
    log,
    await listLogFiles(store, walPaths.log(clusterId, table), log.nextIndex),
    backups,
  );
}

export function buildTableHistory(
  clusterId: string,
  table: string,
  log: TableLog,
  files: LogFile[],
  backups: Backup[],
): TableHistory {
  const directory = walPaths.log(clusterId, table);
  const gaps = [...log.gaps, ...findMissingFileGaps(log, files)].sort((a, b) => a.to - b.to);
  const candidates = backups.filter((backup) => backup.table === table && backup.sourceCluster?.id === clusterId);
  return {
    clusterId,
    table,
    log,
    directory,
    files,
    gaps,
    bases: computeBaseWindows(candidates, log.completeThrough, gaps),
  };
}

/** Reads a few tables at a time, since a log can have millions of files. `visit` should not retain them. */
export function mapTableHistories<Result>(
  store: Store,
  states: LogState[],
  backups: Backup[],
  visit: (history: TableHistory, state: LogState) => Promise<Result> | Result,
): Promise<Result[]> {
  const tables = states.flatMap((state) =>
    Object.keys(state.tables)
      .sort()
      .map((table) => ({ state, table })),
  );
  return pMap(tables, async ({ state, table }) => visit(await readTableHistory(store, state, table, backups), state), {
    concurrency: 4,
  });
}
