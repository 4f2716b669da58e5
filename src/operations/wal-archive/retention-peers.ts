// A disabled replication peer keeps the cluster's cleaner from deleting WALs. It never advances, so it is replaced by a
// newer one, which retains from each server's current file on, once everything before that has been archived.

import { hash } from 'node:crypto';
import type { Admin } from '../../hbase/rpc/admin.ts';
import { addDisabledPeer, listPeers, PEER_PREFIX, type Peer, removePeer } from '../../hbase/rpc/peers.ts';
import type { WalFile } from '../../hbase/wal/wal-files.ts';

export interface RetentionPeer extends Peer {
  createdAt: number;
  /** The URL of the root that it retains WALs for. */
  root: string;
}

/** A running archiver replaces its peer at least this often. HBase keeps archived WALs this long by default. */
export const ROTATION_INTERVAL_MS = 10 * 60_000;

/** It ships nothing, and needs no other cluster. */
const ENDPOINT = 'org.apache.hadoop.hbase.replication.VerifyWALEntriesReplicationEndpoint';
const ID_PREFIX = `${PEER_PREFIX}wal_`;
const ROOT_KEY = 'snapferry.root';

/** Oldest first. Without `root`, those of all roots. */
export async function listRetentionPeers(admin: Admin, root?: string): Promise<RetentionPeer[]> {
  return (await listPeers(admin))
    .filter(({ id }) => id.startsWith(ID_PREFIX))
    .map((peer) => ({
      ...peer,
      createdAt: Number(peer.id.split('_').at(-1)),
      root: peer.configuration[ROOT_KEY] ?? '',
    }))
    .filter((peer) => root === undefined || peer.root === root)
    .sort((a, b) => a.createdAt - b.createdAt);
}

export async function addRetentionPeer(admin: Admin, root: string): Promise<RetentionPeer> {
  const createdAt = Date.now();
  const id = `${ID_PREFIX}${hash('sha256', root).slice(0, 8)}_${createdAt}`;
  const configuration = [{ name: ROOT_KEY, value: root }];
  await addDisabledPeer(admin, id, { endpointClass: ENDPOINT, replicateAll: false, configuration });
  return { id, isEnabled: false, configuration: { [ROOT_KEY]: root }, createdAt, root };
}

export async function removeRetentionPeers(admin: Admin, peers: RetentionPeer[]): Promise<void> {
  for (const { id } of peers) await removePeer(admin, id);
}

/** The size of the archived files that were still being written when `peer` was added, or later. */
export function sumRetainedBytes(peer: RetentionPeer | undefined, files: WalFile[]): number {
  return files
    .filter(({ state, modified }) => state === 'archived' && modified >= (peer?.createdAt ?? Infinity))
    .reduce((sum, { size }) => sum + size, 0);
}
