import { SnapferryError } from '../../common/errors.ts';
import { formatBytes } from '../../common/units.ts';
import type { ClusterAddress } from '../../hbase/rpc/address.ts';
import { Admin } from '../../hbase/rpc/admin.ts';
import { Cluster } from '../../hbase/rpc/cluster.ts';
import { listLogStates, readLogState } from '../../repository/wal/log-state.ts';
import { openStore } from '../../store/open.ts';
import { parseRoot } from '../../store/registry.ts';
import type { Root } from '../../store/root.ts';
import { listRetentionPeers, type RetentionPeer, ROTATION_INTERVAL_MS } from '../wal-archive/retention-peers.ts';
import { describeCluster, describePeers, isArchiverStalled } from '../wal-archive/status.ts';
import type { PeerStatus } from '../wal-archive/types.ts';
import { DiagnosticRunner, type DoctorStep } from './diagnostic-runner.ts';

const STEP = 'WAL retention';

/** Checks that the cluster answers, and lists what the peers of snapferry retain on it. */
export async function diagnoseCluster(address: ClusterAddress, signal?: AbortSignal): Promise<DoctorStep[]> {
  const admin = new Admin(new Cluster(address, signal));
  const runner = new DiagnosticRunner();
  const peers: PeerStatus[] = [];
  await runner.runStep('connect', async () => `cluster id ${await admin.cluster.getId()}`);
  await runner.runStep('peers', async () => {
    const clusterId = await admin.cluster.getId();
    peers.push(
      ...(await describePeers(admin, await listRetentionPeers(admin), (peer) => isOrphaned(peer, clusterId, signal))),
    );
    return `${peers.length} of snapferry`;
  });
  return [...runner.steps, ...peers.map(toStep)];
}

/** No steps for a root without a continuous backup. */
export async function diagnoseRetention(root: Root, signal?: AbortSignal): Promise<DoctorStep[]> {
  const store = await openStore(root, { signal });
  const clusters = await Promise.all(
    (await listLogStates(store)).map((state) => describeCluster(store, state, signal)),
  );
  return clusters
    .flat()
    .flatMap(({ url, peers, error }): DoctorStep[] =>
      error
        ? [{ step: STEP, status: 'warning', detail: `The peers of ${url} cannot be listed. ${error}` }]
        : peers.map(toStep),
    );
}

/** This host may be unable to read the peer's root. A running archiver replaces its peer regularly. */
async function isOrphaned(
  { root, createdAt }: RetentionPeer,
  clusterId: string,
  signal?: AbortSignal,
): Promise<boolean> {
  try {
    const state = await readLogState(await openStore(parseRoot(root), { signal }), clusterId);
    return isArchiverStalled(state?.updatedAt ?? createdAt);
  } catch (error) {
    if (!(error instanceof SnapferryError)) throw error;
    return Date.now() - createdAt > 3 * ROTATION_INTERVAL_MS;
  }
}

function toStep({ id, retainedBytes, isOrphaned, removal }: PeerStatus): DoctorStep {
  const detail = `peer ${id} retains ${formatBytes(retainedBytes)}`;
  if (!isOrphaned) return { step: STEP, status: 'ok', detail };
  return {
    step: STEP,
    status: 'warning',
    detail: `${detail}, and no archiver reads it`,
    fix: `Repeat "snapferry wal start" to resume, or remove it: ${removal}`,
  };
}
