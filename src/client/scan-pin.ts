import type { SnapshotRef } from '../operations/row-scan/types.ts';
import { pinForReading, unpinReader } from '../repository/claims.ts';
import { openStore } from '../store/open.ts';

const PIN_TTL_MS = 10 * 60_000;

/**
 * Protects a backup from prune, and returns the function that unpins it. A caller may abandon an iterator, so the
 * renewal timer is unreferenced and the pin expires `PIN_TTL_MS` after the process exits.
 */
export async function pinForScan({ root, name }: SnapshotRef, signal?: AbortSignal): Promise<() => Promise<void>> {
  const pin = { snapshot: name, reader: crypto.randomUUID(), lastsMs: PIN_TTL_MS };
  if (!(await pinForReading(await openStore(root, { signal }), pin, { signal }))) return async () => {};
  const store = await openStore(root);
  const abortController = new AbortController();
  let pendingRenewal: Promise<unknown> = Promise.resolve();
  const timer = setInterval(() => {
    pendingRenewal = pendingRenewal.then(() => pinForReading(store, pin, abortController)).catch(() => {});
  }, PIN_TTL_MS / 10).unref();
  return async () => {
    clearInterval(timer);
    abortController.abort();
    await pendingRenewal;
    await unpinReader(store, pin);
  };
}
