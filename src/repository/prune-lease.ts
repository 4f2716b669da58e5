// Prune writes its lease before it reads pins. Exports and readers write their pin before they read leases.
import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { Mutex } from 'async-mutex';
import { hasCode, hasKind, ignoreErrorKinds, SnapferryError } from '../common/errors.ts';
import { listAll } from '../store/reading.ts';
import { DEFAULT_STAGING, type FileInfo, type Store } from '../store/store.ts';
import { metadataPaths, writeDocument } from './metadata-files.ts';

const RENEWAL_INTERVAL_MS = 2000;
/** A prune stops deleting well before others stop waiting for it, since its last request may still be in flight. */
const VALIDITY_MS = 10_000;
const EXPIRY_MS = 25_000;
const POLL_INTERVAL_MS = 250;

export interface WaitOptions {
  signal?: AbortSignal;
  /** Shows the operator why the caller is waiting. */
  reportWaitReason?(text: string): void;
}

/** Call after writing a pin, which any later prune sees. Returns whether an earlier prune had a lease. */
export async function waitForPrune(store: Store, { signal, reportWaitReason }: WaitOptions = {}): Promise<boolean> {
  let leases = await listLeases(store);
  if (leases.length === 0) return false;
  const initialPaths = new Set(leases.map(({ path }) => path));
  const now = await createStoreClock(store, leases);
  for (;;) {
    const time = now();
    leases = await listLeases(store);
    if (!leases.some(({ path, modified }) => initialPaths.has(path) && time - modified < EXPIRY_MS)) break;
    reportWaitReason?.(
      `Waiting for a prune of ${store.url} to end, or for ${EXPIRY_MS / 1000} s if its process has exited`,
    );
    await sleep(POLL_INTERVAL_MS, undefined, { signal });
  }
  reportWaitReason?.('');
  return true;
}

/** The exclusive right to delete in a root. It cannot be renewed once it may have expired. */
export class PruneLease {
  private readonly store: Store;
  readonly path = `${metadataPaths.collection}/${randomUUID()}.json`;
  private readonly lostController = new AbortController();
  /** Delete requests must use this signal. */
  readonly lostSignal: AbortSignal = this.lostController.signal;
  private readonly renewalMutex = new Mutex();
  private renewalTimer?: NodeJS.Timeout;
  private watchdog?: NodeJS.Timeout;
  private hasUnconfirmedDelete = false;
  /** By the store's clock. */
  renewedAt = 0;
  /** The store was too full for a write of the lease, so others may have started without waiting for it. */
  hasGap = false;

  private constructor(store: Store) {
    this.store = store;
  }

  static async acquire(store: Store, waitOptions: WaitOptions): Promise<PruneLease> {
    for (;;) {
      await waitForPrune(store, waitOptions);
      const lease = new PruneLease(store);
      lease.renewedAt = await lease.write();
      const others = (await listLeases(store)).filter(({ path }) => path !== lease.path);
      if (others.every(({ modified }) => lease.renewedAt - modified >= EXPIRY_MS)) {
        await store.remove(others.map(({ path }) => path));
        lease.renewalTimer = setInterval(() => lease.renew().catch(() => {}), RENEWAL_INTERVAL_MS).unref();
        lease.watchdog = setTimeout(() => lease.markLost(), VALIDITY_MS).unref();
        return lease;
      }
      await store.remove([lease.path]);
      await sleep(Math.random() * POLL_INTERVAL_MS, undefined, { signal: waitOptions.signal });
    }
  }

  /** Runs one batch of deletes if, by the store's clock, the lease has never expired. After a gap, `checkAfterGap` decides. */
  async runDeletion(batch: () => Promise<void>, checkAfterGap: () => Promise<void>): Promise<void> {
    await this.renew();
    if (this.hasGap) await checkAfterGap();
    await batch().catch((error) => {
      this.hasUnconfirmedDelete ||= !hasKind(error, 'denied');
      throw error;
    });
  }

  /** A delete without a response may still take effect, so the lease is then left to expire. */
  async release(): Promise<void> {
    clearInterval(this.renewalTimer);
    await this.renewalMutex.waitForUnlock();
    clearTimeout(this.watchdog);
    if (!this.hasUnconfirmedDelete) await ignoreErrorKinds(this.store.remove([this.path]), 'denied', 'unavailable');
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }

  private renew(): Promise<void> {
    return this.renewalMutex.runExclusive(async () => {
      this.lostSignal.throwIfAborted();
      const time = await this.write();
      if (!this.hasGap && time - this.renewedAt > VALIDITY_MS) this.markLost();
      this.lostSignal.throwIfAborted();
      this.renewedAt = time;
      this.watchdog?.refresh();
    });
  }

  private async write(): Promise<number> {
    const time = await writeTimestampFile(this.store, this.path);
    this.hasGap ||= time === undefined;
    return time ?? Date.now();
  }

  private markLost(): void {
    this.lostController.abort(
      new SnapferryError('unavailable', `The prune of ${this.store.url} stalled and lost its lease.`),
    );
  }
}

async function listLeases(store: Store): Promise<FileInfo[]> {
  return (await listAll(store, metadataPaths.collection)).files;
}

/** Returns a clock that is never ahead of the store's. */
async function createStoreClock(store: Store, leases: FileInfo[]): Promise<() => number> {
  const path = `${DEFAULT_STAGING}/clock-${randomUUID()}`;
  const time = (await writeTimestampFile(store, path)) ?? Math.max(...leases.map(({ modified }) => modified));
  const startedAt = performance.now();
  await ignoreErrorKinds(store.remove([path]), 'denied');
  return () => time + performance.now() - startedAt;
}

/** Writes a file and returns its modification time, which a write's response may lack. Undefined if the store is full. */
async function writeTimestampFile(store: Store, path: string): Promise<number | undefined> {
  try {
    await writeDocument(store, path, { host: hostname() });
  } catch (error) {
    if (hasCode(error, 'storage-full')) return undefined;
    throw error;
  }
  const written = await store.stat(path);
  if (!written)
    throw new SnapferryError('unavailable', `${path} in ${store.url} was deleted concurrently after it was written.`);
  return written.modified;
}
