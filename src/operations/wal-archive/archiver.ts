import { setTimeout as sleep } from 'node:timers/promises';
import { SnapferryError } from '../../common/errors.ts';
import { formatBytes } from '../../common/units.ts';
import { listArchivedWalFiles } from '../../hbase/wal/wal-files.ts';
import type { LogState } from '../../repository/wal/log-state.ts';
import { type ArchiveContext, ArchiveSession } from './archive-session.ts';
import {
  addRetentionPeer,
  listRetentionPeers,
  ROTATION_INTERVAL_MS,
  removeRetentionPeers,
  sumRetainedBytes,
} from './retention-peers.ts';
import { Subscriptions } from './subscriptions.ts';

export interface ArchiverContext extends ArchiveContext {
  signal: AbortSignal;
  /** Keeps other archivers of this cluster out of the root. It is called before each cycle. */
  holdLease(): Promise<void>;
  /** Called with undefined when the wait has ended. */
  onWaiting(reason: string | undefined): void;
  onStatus(status: ArchiverStatus): void;
}

export interface ArchiverStatus {
  /** Absent until the root has been read. */
  tables?: LogState['tables'];
  retainedBytes: number;
  maxRetainedBytes: number;
}

const DEFAULT_CYCLE_INTERVAL_MS = 5000;
const URGENT_CYCLE_INTERVAL_MS = 1000;
const GUARD_INTERVAL_MS = 5000;
const ALERT_AFTER_MS = 5 * 60_000;
/** A peer is also replaced when it retains this share of the limit. */
const ROTATION_SHARE = 1 / 16;

/** Runs the cycles of a continuous backup, and bounds what their peer retains on the cluster. */
export class Archiver {
  readonly #context: ArchiverContext;
  readonly #subscriptions: Subscriptions;
  readonly #status: ArchiverStatus;
  #session: ArchiveSession | undefined;
  /** Set from when the unread WALs are discarded until the gap is recorded. */
  #abandonReason: string | undefined;

  constructor(context: ArchiverContext) {
    this.#context = context;
    this.#subscriptions = new Subscriptions(context.destination, context.job.clusterId);
    this.#status = { retainedBytes: 0, maxRetainedBytes: context.job.maxRetainedBytes };
  }

  /** Returns when no table is left and the peers are removed. No outage ends it. While `isPaused`, it only guards. */
  async run(isPaused: boolean): Promise<void> {
    const finished = new AbortController();
    const guarding = this.#guardRetention(AbortSignal.any([this.#context.signal, finished.signal]));
    try {
      await (isPaused ? guarding : this.#runCycles());
      this.#context.signal.throwIfAborted();
    } finally {
      finished.abort();
      await guarding;
    }
  }

  async #runCycles(): Promise<void> {
    const { signal, onWaiting, onEvent } = this.#context;
    const cycleIntervalMs = readCycleInterval();
    let failingSince: number | undefined;
    for (;;) {
      const startedAt = performance.now();
      const outcome = await this.#runCycle().catch((error) => {
        signal.throwIfAborted();
        if (!(error instanceof SnapferryError)) throw error;
        this.#session = undefined;
        return { incompleteReason: `${error.message} ${error.hint ?? ''}`.trim(), isUrgent: false };
      });
      if (outcome === 'finished') return;
      const { incompleteReason, isUrgent } = outcome;
      onWaiting(incompleteReason && `Waiting to archive. ${incompleteReason}`);
      failingSince = incompleteReason ? (failingSince ?? startedAt) : undefined;
      if (performance.now() - (failingSince ?? Infinity) > ALERT_AFTER_MS) {
        onEvent({ alert: `The log has not advanced for ${ALERT_AFTER_MS / 60_000} minutes. ${incompleteReason}` });
        failingSince = Infinity;
      }
      const intervalMs = Math.min(cycleIntervalMs, isUrgent ? URGENT_CYCLE_INTERVAL_MS : Infinity);
      await sleep(Math.max(0, startedAt + intervalMs - performance.now()), undefined, { signal });
    }
  }

  async #runCycle(): Promise<'finished' | { incompleteReason?: string; isUrgent: boolean }> {
    const { admin, destination, onEvent, holdLease } = this.#context;
    await holdLease();
    const subscriptions = await this.#subscriptions.list();
    if (subscriptions.length > 0)
      this.#status.maxRetainedBytes = Math.min(...subscriptions.map((each) => each.maxRetainedBytes));
    const isResuming = !this.#session;
    this.#session ??= await ArchiveSession.open(this.#context);
    const session = this.#session;
    this.#status.tables = session.state.tables;
    // Before the backlog of an outage is read.
    if (isResuming) await this.#checkRetention();
    const abandonReason = this.#abandonReason;
    if (abandonReason) session.skipBacklog(abandonReason);

    const peers = await listRetentionPeers(admin, destination.url);
    if (subscriptions.length === 0 && !session.hasTables) {
      await removeRetentionPeers(admin, peers);
      if (abandonReason) await session.commit();
      return 'finished';
    }
    const newest = peers.at(-1);
    if (session.hasTables && (!newest || newest.isEnabled))
      onEvent({
        alert: `The peer that retains WALs for ${destination.url} was removed or enabled, and is added again.`,
      });
    const isFull = this.#status.retainedBytes > ROTATION_SHARE * this.#status.maxRetainedBytes;
    const isDue = peers.length === 1 && (isFull || Date.now() - (newest?.createdAt ?? 0) > ROTATION_INTERVAL_MS);
    if (!newest || newest.isEnabled || isDue) peers.push(await addRetentionPeer(admin, destination.url));

    const result = await session.runCycle(subscriptions);
    if (abandonReason) this.#abandonReason = undefined;
    if (!result.incompleteReason && peers.length > 1) {
      await removeRetentionPeers(admin, peers.slice(0, -1));
      this.#status.retainedBytes = 0;
    }
    this.#context.onStatus(this.#status);
    return { ...result, isUrgent: result.isUrgent || !session.hasTables };
  }

  /** Needs only the cluster, so it holds while the root is unreachable. */
  async #guardRetention(signal: AbortSignal): Promise<void> {
    while (await sleep(GUARD_INTERVAL_MS, true, { signal }).catch(() => false)) {
      // The cycles report a cluster that is unreachable.
      await this.#checkRetention().catch(() => {});
      this.#context.onStatus(this.#status);
    }
  }

  async #checkRetention(): Promise<void> {
    const { admin, walRoot, destination, onEvent } = this.#context;
    const [peers, files] = await Promise.all([
      listRetentionPeers(admin, destination.url),
      listArchivedWalFiles(walRoot),
    ]);
    this.#status.retainedBytes = sumRetainedBytes(peers[0], files);
    // The next rotation frees the files that have been read.
    const unreadBytes = sumRetainedBytes(
      peers[0],
      files.filter((file) => this.#session?.isUnread(file) ?? true),
    );
    const { maxRetainedBytes } = this.#status;
    if (unreadBytes <= maxRetainedBytes) return;
    const reason = `The cluster retained ${formatBytes(unreadBytes)} of unread WALs, over the limit of ${formatBytes(maxRetainedBytes)}, so they were discarded.`;
    await removeRetentionPeers(admin, peers);
    this.#abandonReason = reason;
    onEvent({ alert: `The log in ${destination.url} has a gap. ${reason}` });
  }
}

/** Returns milliseconds. */
export function readCycleInterval(text = process.env.SNAPFERRY_WAL_INTERVAL_SECONDS): number {
  if (!text) return DEFAULT_CYCLE_INTERVAL_MS;
  if (Number(text) >= 0.1 && Number(text) <= 50) return 1000 * Number(text);
  throw new SnapferryError('usage', `SNAPFERRY_WAL_INTERVAL_SECONDS is ${text}, but must be a number from 0.1 to 50.`);
}
