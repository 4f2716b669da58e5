import { findNewestGood } from '../../repository/assess-backups.ts';
import type { Backup } from '../../repository/backups.ts';
import type { LogState } from '../../repository/wal/log-state.ts';
import { buildLogRange, MAX_SKEW_MS } from '../../repository/wal/recovery-point.ts';
import { readTableHistory } from '../../repository/wal/table-history.ts';
import type { Store } from '../../store/store.ts';
import type { LogProof } from './types.ts';

/** Finds the newest earlier backup that the log continues to `backup`. `backups` are the table's. Undefined without a log. */
export async function selectLogProof(
  store: Store,
  states: LogState[],
  backups: Backup[],
  backup: Backup,
): Promise<LogProof | undefined> {
  const { table, snapshot, creationTime, record, sourceCluster } = backup;
  const state = states.find(({ clusterId, tables }) => clusterId === sourceCluster?.id && table in tables);
  if (!state) return undefined;
  const history = await readTableHistory(store, state, table, backups);
  const completedAt = record?.snapshotCompletedAt ?? Infinity;
  const bases = history.bases.filter(({ from, to }) => from < creationTime && to >= completedAt);
  const { good } = await findNewestGood(
    store,
    bases.map((base) => base.backup),
  );
  const base = bases.find((each) => each.backup.snapshot === good?.snapshot);
  if (!base) return {};
  // A region server's clock may be ahead, and the backup's sequence ids end the replay.
  const log = buildLogRange(history, base, Math.min(base.endedBy?.from ?? Infinity, completedAt + MAX_SKEW_MS));
  return {
    point: {
      name: base.backup.snapshot,
      log: { ...log, endBackup: { name: snapshot, from: creationTime - MAX_SKEW_MS, creationTime } },
    },
  };
}
