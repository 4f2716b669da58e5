import { basename } from 'node:path/posix';
import { SnapferryError } from '../../common/errors.ts';
import { forEachSettled } from '../../common/for-each.ts';
import { SNAPSHOT_INFO, SNAPSHOTS, WORKING_SNAPSHOTS } from '../../hbase/snapshot/layout.ts';
import { metadataPaths } from '../../repository/metadata-files.ts';
import type { PruneLease } from '../../repository/prune-lease.ts';
import { listAll, listFilesRecursively } from '../../store/reading.ts';
import type { Store } from '../../store/store.ts';

const PATHS_PER_BATCH = 1000;
const DIRECTORIES_PER_BATCH = 200;

/** Lists the markers of exports, readers, holds and prunes, and the published snapshots. */
export async function listClaims(store: Store): Promise<Set<string>> {
  const paths: string[] = [];
  for (const directory of [metadataPaths.holds, metadataPaths.readers, metadataPaths.collection])
    paths.push(...(await listAll(store, directory)).files.map(({ path }) => path));
  for (const target of (await listAll(store, metadataPaths.runs('').slice(0, -1))).directories)
    paths.push(...(await listAll(store, target)).directories);
  return new Set([...paths, ...(await listAll(store, SNAPSHOTS)).directories]);
}

/** Performs all of a prune's deletions. Without a lease it does nothing, which makes the prune a dry run. */
export class Deleter {
  private readonly store: Store;
  private readonly lease: PruneLease | undefined;
  /** The names of the snapshots and pins that were read. */
  private readonly knownNames: Set<string>;
  /** What `listClaims` returned before the pins were read, if the store was already too full for the lease. */
  private readonly claims: Set<string> | undefined;

  constructor(store: Store, lease: PruneLease | undefined, knownNames: Set<string>, claims?: Set<string>) {
    this.store = store;
    this.lease = lease;
    this.knownNames = knownNames;
    this.claims = claims;
  }

  get isEnabled(): boolean {
    return this.lease !== undefined;
  }

  async runBatch(operation: () => Promise<void>): Promise<void> {
    if (!this.lease) return;
    await this.checkNoForeignExport();
    await this.lease.runDeletion(operation, () => this.checkNoNewClaim());
  }

  async remove(paths: string[]): Promise<void> {
    for (let start = 0; start < paths.length; start += PATHS_PER_BATCH)
      await this.runBatch(() => this.store.remove(paths.slice(start, start + PATHS_PER_BATCH)));
  }

  async removeIfEmpty(directories: string[]): Promise<void> {
    const { store } = this;
    for (let start = 0; store.fileSystem && start < directories.length; start += DIRECTORIES_PER_BATCH) {
      await this.runBatch(() =>
        forEachSettled(directories.slice(start, start + DIRECTORIES_PER_BATCH), 16, async (directory) => {
          if ((await listFilesRecursively(store, directory)).length === 0) await store.removeDirectory(directory);
        }),
      );
    }
  }

  /** Other runs do not wait for a lease that could not be written, so the prune restarts if any has started. */
  private async checkNoNewClaim(): Promise<void> {
    const { store, claims, lease } = this;
    const isNew = (path: string): boolean => path !== lease?.path && !claims?.has(path);
    if (claims && !(await listClaims(store)).values().some(isNew)) return;
    throw new SnapferryError(
      'unavailable',
      `${store.url} was too full for the prune's lease, and its pins may have changed.`,
    );
  }

  /** ExportSnapshot writes a pin but ignores leases, so the prune must restart. */
  private async checkNoForeignExport(): Promise<void> {
    const { store, knownNames } = this;
    for (const parent of [WORKING_SNAPSHOTS, SNAPSHOTS]) {
      for (const directory of (await listAll(store, parent)).directories) {
        const name = basename(directory);
        if (knownNames.has(name) || name.startsWith('.') || !(await store.stat(`${directory}/${SNAPSHOT_INFO}`)))
          continue;
        if ((await listAll(store, metadataPaths.runs(name))).directories.length > 0) continue;
        throw new SnapferryError(
          'unavailable',
          `Another tool began to export ${name} to ${store.url} during the prune.`,
        );
      }
    }
  }
}
