import pMap from 'p-map';
import type { FileTotals } from '../../common/transfer-stats.ts';
import { addFile, createEmptyTotals } from '../../common/transfer-stats.ts';
import { listLogStates } from '../../repository/wal/log-state.ts';
import { selectNeededFiles } from '../../repository/wal/needed-files.ts';
import { mapTableHistories } from '../../repository/wal/table-history.ts';
import type { Locks, Store } from '../../store/store.ts';
import { LOCK_CONCURRENCY } from '../export/lock.ts';
import type { Deleter } from './deleter.ts';
import type { Backup } from './inventory.ts';

/** Removes the log files that none of the `kept` backups needs, unless they are locked. */
export async function pruneLogs(
  store: Store,
  kept: Backup[],
  deleter: Deleter,
  locks: Locks | undefined,
): Promise<FileTotals> {
  const removed = createEmptyTotals();
  const backups = kept
    .map((backup) => ({ ...backup, snapshot: backup.name }))
    .sort((a, b) => a.creationTime - b.creationTime);
  await mapTableHistories(store, await listLogStates(store), backups, async (history) => {
    const needed = selectNeededFiles(history);
    const unneeded = history.files.filter((file) => !needed.has(file));
    const locked = await pMap(unneeded, ({ path }) => locks?.describe(path), { concurrency: LOCK_CONCURRENCY });
    const removable = unneeded.filter((_, index) => !locked[index]);
    await deleter.remove(removable.map(({ path }) => path));
    for (const { size } of removable) addFile(removed, size);
  });
  return removed;
}
