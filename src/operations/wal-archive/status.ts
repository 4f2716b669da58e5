import pMap from 'p-map';
import { SnapferryError } from '../../common/errors.ts';
import { formatClusterUrl } from '../../hbase/rpc/address.ts';
import { Admin } from '../../hbase/rpc/admin.ts';
import { Cluster } from '../../hbase/rpc/cluster.ts';
import { listArchivedWalFiles } from '../../hbase/wal/wal-files.ts';
import { assessBackups } from '../../repository/assess-backups.ts';
import { type Backup, listBackups } from '../../repository/backups.ts';
import { type LogState, listLogStates } from '../../repository/wal/log-state.ts';
import { mapTableHistories, type TableHistory } from '../../repository/wal/table-history.ts';
import { mergeWindows } from '../../repository/wal/windows.ts';
import { openStore } from '../../store/open.ts';
import type { Store } from '../../store/store.ts';
import { listRetentionPeers, type RetentionPeer, sumRetainedBytes } from './retention-peers.ts';
import type { PeerStatus, WalStatus, WalTableStatus } from './types.ts';
import { findWalRoots } from './wal-roots.ts';

const STALLED_AFTER_MS = 60_000;

/** Reads the root, and asks each cluster that has been archived to it for its peers. */
export async function getWalStatus(store: Store, signal?: AbortSignal): Promise<WalStatus> {
  const states = await listLogStates(store);
  if (states.length === 0)
    throw new SnapferryError(
      'not-found',
      `${store.url} has no continuous backup.`,
      '"snapferry wal start" starts one.',
    );
  const [tables, clusters] = await Promise.all([
    listTableStatuses(store, states),
    pMap(states, (state) => describeCluster(store, state, signal)),
  ]);
  return { root: store.url, tables, clusters: clusters.flat() };
}

/** Only good backups count as bases. `goodBackups` saves assessing them again. */
export async function listTableStatuses(
  store: Store,
  states: LogState[],
  goodBackups?: Backup[],
): Promise<WalTableStatus[]> {
  if (states.length === 0) return [];
  return mapTableHistories(store, states, goodBackups ?? (await listGoodBases(store, states)), toTableStatus);
}

export async function listGoodBases(store: Store, states: LogState[]): Promise<Backup[]> {
  const candidates = (await listBackups(store)).backups.filter(
    ({ table, record }) => record?.snapshotCompletedAt !== undefined && states.some(({ tables }) => table in tables),
  );
  return (await assessBackups(store, candidates)).backups.filter(({ state }) => state === 'good');
}

function toTableStatus(
  { table, clusterId, log, files, gaps, bases }: TableHistory,
  { archiver }: LogState,
): WalTableStatus {
  const now = Date.now();
  const windows = mergeWindows(bases);
  const toIsoTimes = <Times extends { from: number; to: number }>(times: Times) => ({
    ...times,
    from: new Date(times.from).toISOString(),
    to: new Date(times.to).toISOString(),
  });
  let state: WalTableStatus['state'] = isArchiverStalled(log.completeThrough) ? 'stalled' : 'archiving';
  if (!archiver || !log.isArchiving) state = archiver ? 'stopped' : 'mirrored';
  const last = windows.at(-1);
  return {
    table,
    clusterId,
    state,
    windows: windows.map(toIsoTimes),
    gaps: gaps.filter(({ from }) => from >= (windows[0]?.from ?? 1)).map(toIsoTimes),
    lagSeconds: last && archiver && log.isArchiving ? Math.max(0, now - last.to) / 1000 : undefined,
    logFiles: files.length,
    logBytes: files.reduce((sum, { size }) => sum + size, 0),
  };
}

export function isArchiverStalled(updatedAt: number): boolean {
  return Date.now() - updatedAt > STALLED_AFTER_MS;
}

export async function describeCluster(
  store: Store,
  state: LogState,
  signal?: AbortSignal,
): Promise<WalStatus['clusters']> {
  if (!state.archiver) return [];
  const { cluster, workflowId } = state.archiver;
  const summary = { id: state.clusterId, url: formatClusterUrl(cluster), workflowId };
  const isOrphaned = async (): Promise<boolean> => isArchiverStalled(state.updatedAt);
  try {
    const admin = new Admin(new Cluster(cluster, signal));
    return [{ ...summary, peers: await describePeers(admin, await listRetentionPeers(admin, store.url), isOrphaned) }];
  } catch (error) {
    // The windows matter most when the cluster is lost.
    if (!(error instanceof SnapferryError)) throw error;
    return [{ ...summary, peers: [], error: error.message }];
  }
}

export async function describePeers(
  admin: Admin,
  peers: RetentionPeer[],
  isOrphaned: (peer: RetentionPeer) => Promise<boolean>,
): Promise<PeerStatus[]> {
  if (peers.length === 0) return [];
  const { cluster } = admin;
  const files = await listArchivedWalFiles(
    await openStore((await findWalRoots(cluster)).walRoot, { signal: cluster.signal }),
  );
  return pMap(peers, async (peer) => ({
    id: peer.id,
    retainedBytes: sumRetainedBytes(peer, files),
    isOrphaned: await isOrphaned(peer),
    removal: `snapferry wal stop '*' --cluster ${cluster.url} --to '${peer.root.replaceAll("'", "'\\''")}'`,
  }));
}
