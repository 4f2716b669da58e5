import pMap from 'p-map';
import { readDocument, writeDocument } from '../../repository/metadata-files.ts';
import { walPaths } from '../../repository/wal/log-state.ts';
import { listAll } from '../../store/reading.ts';
import type { Store } from '../../store/store.ts';
import type { Subscription } from './types.ts';

const CONCURRENCY = 16;

/** The tables of one cluster that are archived to a root. */
export class Subscriptions {
  readonly #store: Store;
  readonly #clusterId: string;
  /** By path and version. */
  #cache = new Map<string, Subscription | undefined>();

  constructor(store: Store, clusterId: string) {
    this.#store = store;
    this.#clusterId = clusterId;
  }

  /** Reads only the documents that have changed since the last call. */
  async list(): Promise<Subscription[]> {
    const { files } = await listAll(this.#store, walPaths.subscriptions(this.#clusterId));
    const entries = await pMap(
      files,
      async ({ path, version }) => {
        const key = `${path} ${version}`;
        return [key, this.#cache.get(key) ?? (await readDocument<Subscription>(this.#store, path))] as const;
      },
      { concurrency: CONCURRENCY },
    );
    this.#cache = new Map(entries);
    return entries.flatMap(([, subscription]) => subscription ?? []);
  }

  async add(subscriptions: Subscription[]): Promise<void> {
    const write = (subscription: Subscription): Promise<unknown> =>
      writeDocument(this.#store, walPaths.subscription(this.#clusterId, subscription.table), subscription);
    await pMap(subscriptions, write, { concurrency: CONCURRENCY });
  }

  remove(tables: string[]): Promise<void> {
    return this.#store.remove(tables.map((table) => walPaths.subscription(this.#clusterId, table)));
  }
}
