// Holds and reader pins, which prevent a prune from removing a published snapshot.
import { hash } from 'node:crypto';
import { basename } from 'node:path/posix';
import { ignoreErrorKinds, SnapferryError } from '../common/errors.ts';
import { isLiveRoot } from '../hbase/snapshot/live-root.ts';
import { findSnapshot, openSnapshot } from '../hbase/snapshot/snapshot.ts';
import { listAll } from '../store/reading.ts';
import type { Store } from '../store/store.ts';
import { metadataPaths, writeDocument } from './metadata-files.ts';
import { type WaitOptions, waitForPrune } from './prune-lease.ts';

export interface ReaderPin {
  snapshot: string;
  reader: string;
  /** The pin's lifetime after its last write. Defaults to the maximum run duration. */
  lastsMs?: number;
  /** Set by a reader without delete permission. */
  released?: true;
}

export async function addHold(store: Store, name: string, waitOptions?: WaitOptions): Promise<void> {
  await openSnapshot(store, name);
  if (await isLiveRoot(store)) {
    throw new SnapferryError(
      'refused',
      `${store.url} is the root of a cluster, and HBase does not support holds.`,
      'Export the snapshot to a backup root, and hold it there.',
    );
  }
  await writeDocument(store, metadataPaths.hold(name), { heldAt: new Date().toISOString() });
  await waitForPrune(store, waitOptions);
  if (await findSnapshot(store, name)) return;
  await store.remove([metadataPaths.hold(name)]);
  throw createPrunedError(store, name);
}

/** Returns whether there was a hold. */
export async function releaseHold(store: Store, name: string): Promise<boolean> {
  const wasHeld = await isHeld(store, name);
  await (wasHeld ? store.remove([metadataPaths.hold(name)]) : openSnapshot(store, name));
  return wasHeld;
}

export async function isHeld(store: Store, name: string): Promise<boolean> {
  return (await store.stat(metadataPaths.hold(name))) !== undefined;
}

export async function listHeldNames(store: Store): Promise<Set<string>> {
  return new Set((await listAll(store, metadataPaths.holds)).files.map(({ path }) => basename(path)));
}

/** Pins a snapshot that a prune could remove, if the root is writable. Returns whether it wrote a pin. */
export async function pinForReading(store: Store, pin: ReaderPin, waitOptions?: WaitOptions): Promise<boolean> {
  if (!(await ignoreErrorKinds(store.stat(metadataPaths.record(pin.snapshot)), 'denied')) || (await isLiveRoot(store)))
    return false;
  if (!(await ignoreErrorKinds(writeDocument(store, getPinPath(pin), pin), 'denied'))) return false;
  await waitForPrune(store, waitOptions);
  if (await findSnapshot(store, pin.snapshot)) return true;
  await unpinReader(store, pin);
  throw createPrunedError(store, pin.snapshot);
}

/** Ignores a failure to remove the pin, since it expires. */
export async function unpinReader(store: Store, pin: ReaderPin): Promise<void> {
  const path = getPinPath(pin);
  async function unpin(): Promise<void> {
    if (!(await store.stat(path))) return;
    const isRemoved = await ignoreErrorKinds(
      store.remove([path]).then(() => true),
      'denied',
    );
    if (!isRemoved) await writeDocument(store, path, { ...pin, released: true });
  }
  await ignoreErrorKinds(unpin(), 'denied', 'unavailable');
}

/** Runs `operation` under a pin that expires 10 minutes after the process exits. */
export async function withReaderPin<T>(store: Store, snapshot: string, operation: () => Promise<T>): Promise<T> {
  const pin = { snapshot, reader: crypto.randomUUID(), lastsMs: 10 * 60_000 };
  if (!(await pinForReading(store, pin))) return operation();
  let renewing: Promise<unknown> | undefined;
  const timer = setInterval(() => {
    renewing = writeDocument(store, getPinPath(pin), pin).catch(() => {});
  }, pin.lastsMs / 10);
  try {
    return await operation();
  } finally {
    clearInterval(timer);
    await renewing;
    await unpinReader(store, pin);
  }
}

function getPinPath({ snapshot, reader }: ReaderPin): string {
  return `${metadataPaths.readers}/${hash('sha1', `${snapshot} ${reader}`)}.json`;
}

function createPrunedError(store: Store, name: string): SnapferryError {
  return new SnapferryError('not-found', `Snapshot ${name} has just been pruned from ${store.url}.`);
}
