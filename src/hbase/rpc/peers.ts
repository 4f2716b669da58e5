import { hbase } from '../../generated/hbase.js';
import type { Admin } from './admin.ts';
import { REPLICATION } from './methods.ts';

export interface Peer {
  id: string;
  isEnabled: boolean;
  configuration: Record<string, string>;
}

/** Peers of snapferry have ids with this prefix. An id cannot contain a hyphen. */
export const PEER_PREFIX = 'snapferry_';

export async function listPeers(admin: Admin): Promise<Peer[]> {
  return (await admin.call(REPLICATION.list, {})).peers.map(({ id, state, config }) => ({
    id,
    isEnabled: state.state === hbase.PeerState.State.ENABLED,
    configuration: Object.fromEntries((config.configuration ?? []).map(({ name, value }) => [name, value])),
  }));
}

/** Adds a disabled peer, and waits until every region server has its queue. Succeeds if the peer exists. */
export function addDisabledPeer(admin: Admin, id: string, config: hbase.PeerConfig.$Properties): Promise<void> {
  const request = { id, config, state: { state: hbase.PeerState.State.DISABLED } };
  return changePeer(
    admin,
    id,
    () => admin.call(REPLICATION.add, request),
    (peer) => peer !== undefined,
  );
}

/** Succeeds if the peer does not exist. */
export function removePeer(admin: Admin, id: string): Promise<void> {
  return changePeer(
    admin,
    id,
    () => admin.call(REPLICATION.remove, { id }),
    (peer) => peer === undefined,
  );
}

/** These calls have no nonce, so a repeated one fails. It waits for the first, and the peer's state then tells. */
async function changePeer(
  admin: Admin,
  id: string,
  start: () => Promise<hbase.Procedure.$Properties>,
  isDone: (peer: Peer | undefined) => boolean,
): Promise<void> {
  try {
    await admin.waitForProcedure(await start(), `Replication peer ${id}`);
  } catch (error) {
    if (!isDone((await listPeers(admin)).find((peer) => peer.id === id))) throw error;
  }
}
