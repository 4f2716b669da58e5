// The steps of `wal start` and `wal stop`. They reach the archiver through the root.

import { hash } from 'node:crypto';
import { basename } from 'node:path/posix';
import { setTimeout as sleep } from 'node:timers/promises';
import { SnapferryError } from '../../common/errors.ts';
import { KEY_HINT, readMasterKeys } from '../../hbase/hfile/encryption.ts';
import type { Admin } from '../../hbase/rpc/admin.ts';
import { LiveTable } from '../../hbase/rpc/live-table.ts';
import { getReadPoint } from '../../hbase/rpc/region-probes.ts';
import { isLiveRoot } from '../../hbase/snapshot/live-root.ts';
import { listWalFiles } from '../../hbase/wal/wal-files.ts';
import { WalReader } from '../../hbase/wal/wal-reader.ts';
import { type LogState, listLogStates, readLogState } from '../../repository/wal/log-state.ts';
import { mapTableHistories } from '../../repository/wal/table-history.ts';
import { openStore } from '../../store/open.ts';
import { restrictNewRoot } from '../../store/permissions.ts';
import type { Root } from '../../store/root.ts';
import type { Store } from '../../store/store.ts';
import { globToRegex } from '../backup/wildcards.ts';
import { readCycleInterval } from './archiver.ts';
import { listRetentionPeers } from './retention-peers.ts';
import { listGoodBases } from './status.ts';
import { Subscriptions } from './subscriptions.ts';
import { findUnsupportedSetting, isEncryptedTable } from './table-support.ts';
import { type ArchiverJob, DEFAULT_MAX_RETAINED_BYTES, type Subscription, type WalStopJob } from './types.ts';
import { findWalRoots } from './wal-roots.ts';

export interface ArchiverRef {
  job: ArchiverJob;
  workflowId: string;
  /** The root's URL. */
  destination: string;
}

const POLL_INTERVAL_MS = 250;
const WAIT_TIMEOUT_MS = 15_000;

export async function resolveArchiver(
  admin: Admin,
  destination: Root,
  maxRetainedBytes = DEFAULT_MAX_RETAINED_BYTES,
): Promise<ArchiverRef> {
  const { cluster } = admin;
  await admin.checkIsAdmin('add and remove replication peers');
  const [clusterId, roots, { url }] = await Promise.all([
    cluster.getId(),
    findWalRoots(cluster),
    openStore(destination),
  ]);
  return {
    job: { cluster: cluster.address, clusterId, ...roots, destination, maxRetainedBytes },
    workflowId: `wal-archive-${hash('sha256', `${clusterId} ${url}`).slice(0, 12)}`,
    destination: url,
  };
}

/** Checks what the archiver will need, so that a failure ends this command and not a later cycle. */
export async function checkArchivable(admin: Admin, job: ArchiverJob, tables: string[]): Promise<void> {
  const { signal } = admin.cluster;
  readCycleInterval();
  const [destination, walRoot] = [
    await openStore(job.destination, { signal }),
    await openStore(job.walRoot, { signal }),
  ];
  if (await isLiveRoot(destination))
    throw new SnapferryError('refused', `${destination.url} is the root of a cluster, and a log needs a backup root.`);
  const newest = (await listWalFiles(walRoot)).files.findLast(({ state }) => state === 'open');
  if (newest) await new WalReader(basename(newest.path)).readHeader((offset) => walRoot.read(newest.path, { offset }));
  for (const [table, schema] of await admin.findTableSchemas(tables)) {
    const reason = findUnsupportedSetting(table, schema);
    if (reason) throw new SnapferryError('refused', reason, 'Back it up with snapshots alone.');
    if (isEncryptedTable(schema) && readMasterKeys().length === 0)
      throw new SnapferryError(
        'undecodable',
        `Table ${table} is encrypted, and no master key is set to encrypt its log.`,
        KEY_HINT,
      );
    const [region] = await new LiveTable(admin.cluster, table).listRegions();
    if (region) await getReadPoint(admin.cluster, region);
  }
}

export async function subscribe(
  job: ArchiverJob,
  tables: string[],
  copying: Subscription['copying'],
  signal: AbortSignal,
): Promise<void> {
  await restrictNewRoot(job.destination, job.clusterRoot, { signal });
  const subscriptions = new Subscriptions(await openStore(job.destination, { signal }), job.clusterId);
  await subscriptions.add(tables.map((table) => ({ table, copying, maxRetainedBytes: job.maxRetainedBytes })));
}

export async function listSubscriptions(job: ArchiverJob, signal: AbortSignal): Promise<Subscription[]> {
  return new Subscriptions(await openStore(job.destination, { signal }), job.clusterId).list();
}

export async function unsubscribe(job: ArchiverJob, tables: string[], signal: AbortSignal): Promise<void> {
  await new Subscriptions(await openStore(job.destination, { signal }), job.clusterId).remove(tables);
}

export async function unsubscribePolicy(root: Root, policy: string, signal: AbortSignal): Promise<void> {
  const store = await openStore(root, { signal });
  for (const { clusterId } of await listLogStates(store)) {
    const subscriptions = new Subscriptions(store, clusterId);
    await subscriptions.remove(
      (await subscriptions.list()).flatMap(({ table, copying }) => (copying.policy === policy ? table : [])),
    );
  }
}

/** Selects among the tables that have a log, which need not exist any more. An orphaned peer needs none. */
export async function selectTablesToStop(
  admin: Admin,
  archiver: ArchiverRef,
  { tables, pattern }: WalStopJob,
): Promise<string[]> {
  const { job, destination } = archiver;
  const store = await openStore(job.destination, { signal: admin.cluster.signal });
  const subscribed = (await new Subscriptions(store, job.clusterId).list()).map(({ table }) => table);
  const known = [...new Set([...subscribed, ...Object.keys((await readLogState(store, job.clusterId))?.tables ?? {})])];
  if (known.length === 0 && (await listRetentionPeers(admin, destination)).length > 0) return [];
  const selectors = [...tables.map((name) => [name, globToRegex(name)]), ...(pattern ? [[pattern, pattern]] : [])];
  const selected = selectors.flatMap(([selector, source]) => {
    const matches = known.filter((table) => new RegExp(`^(?:${source})$`, 'u').test(table));
    if (matches.length > 0) return matches;
    throw new SnapferryError(
      'not-found',
      `${destination} has no continuous backup of ${selector} from ${admin.cluster.url}.`,
      '"snapferry wal status" lists its tables.',
    );
  });
  return [...new Set(selected)].sort();
}

/** The subscribed tables that no good backup continues up to the end of their log, although one could. */
export async function findTablesWithoutBase(
  job: ArchiverJob,
  signal: AbortSignal,
): Promise<(Subscription & { isAfterGap: boolean })[]> {
  const store = await openStore(job.destination, { signal });
  const state = await readLogState(store, job.clusterId);
  if (!state) return [];
  const subscriptions = new Map((await listSubscriptions(job, signal)).map((each) => [each.table, each]));
  const found = await mapTableHistories(
    store,
    [state],
    await listGoodBases(store, [state]),
    ({ table, log, gaps, bases }) => {
      const subscription = subscriptions.get(table);
      if (!subscription || !log.isArchiving || log.blocker || bases.some(({ endedBy }) => !endedBy)) return [];
      return [{ ...subscription, isAfterGap: gaps.at(-1)?.cause !== 'not-archived' }];
    },
  );
  return found.flat();
}

/** What `waitForLog` waits for in each table. */
export type LogCondition = { isArchiving: boolean; completeThrough?: number };

/** Returns false after a short time, so that the caller can check that the archiver is running. */
export async function waitForLog(
  store: Store,
  clusterId: string,
  tables: string[],
  expected: LogCondition,
  signal: AbortSignal,
): Promise<boolean> {
  const isMet = (state: LogState | undefined, table: string): boolean => {
    const { isArchiving = false, completeThrough = 0 } = (state?.archiver && state.tables[table]) || {};
    return isArchiving === expected.isArchiving && completeThrough >= (expected.completeThrough ?? 0);
  };
  for (const deadline = performance.now() + WAIT_TIMEOUT_MS; performance.now() < deadline;) {
    const state = await readLogState(store, clusterId);
    if (tables.every((table) => isMet(state, table))) return true;
    await sleep(POLL_INTERVAL_MS, undefined, { signal });
  }
  return false;
}
