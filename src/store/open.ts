import { getBackend } from './registry.ts';
import { createRetryingStore } from './retrying.ts';
import type { Root } from './root.ts';
import type { Store, StoreOptions } from './store.ts';

/** Cheap, because connections are shared within the process: open a store for each operation. */
export async function openStore(root: Root, options: StoreOptions = {}): Promise<Store> {
  return createRetryingStore(await openBareStore(root, options), options.signal);
}

/** Opens a store without retries. */
export async function openBareStore(root: Root, options: StoreOptions = {}): Promise<Store> {
  return getBackend(root).openStore(root, options);
}
