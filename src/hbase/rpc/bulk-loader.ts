import { posix } from 'node:path';
import { ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import type { hbase } from '../../generated/hbase.js';
import { parseNameService } from '../../store/hadoop-paths.ts';
import { openStore } from '../../store/open.ts';
import { resolveMountedRoot } from '../../store/registry.ts';
import { formatRootUrl, type Root } from '../../store/root.ts';
import type { FileSystem, Store } from '../../store/store.ts';
import { encodeTableName } from '../snapshot/layout.ts';
import type { LiveTable } from './live-table.ts';
import { BULK_LOAD } from './methods.ts';
import { type LiveRegion, locateRegion } from './regions.ts';
import { toRegionSpecifier } from './scanner.ts';

/** A server replies `loaded: false` both while a region closes and for a permanent failure. */
const MAX_REJECTIONS = 5;
const INITIAL_BACKOFF_MS = 100;

interface LoadableFile {
  family: string;
  /** Relative to the loader's root. */
  path: string;
  /** In hex. */
  firstRow: string;
  lastRow: string;
}

/** Creates a staging directory on HBase's file system and returns its URL. All attempts for a file must share it. */
export function prepareStaging(table: LiveTable): Promise<string> {
  return table.runWithRetries(async () => {
    const region = await locateRegion(table.cluster, table.name, '');
    const request = { tableName: encodeTableName(table.name), region: toRegionSpecifier(region) };
    return (await table.cluster.call(region.server, BULK_LOAD.prepare, request)).bulkToken;
  });
}

/** Deletes the staging directory recursively. */
export async function removeStaging(table: LiveTable, bulkToken: string): Promise<void> {
  await table.runWithRetries(async () => {
    const region = await locateRegion(table.cluster, table.name, '');
    await table.cluster.call(region.server, BULK_LOAD.cleanUp, { bulkToken, region: toRegionSpecifier(region) });
  });
}

/**
 * Bulk-loads HFiles exactly once across retries. A region server moves a file to the staging directory and then into its
 * region, so the file's location shows the progress of the load.
 */
export class BulkLoader {
  private readonly table: LiveTable;
  private readonly root: Root;
  /** Rooted at `/`, to reach both the files and the staging directory. */
  private readonly store: Store;
  private readonly fileSystem: FileSystem;
  private readonly bulkToken: string;
  private readonly fsToken: hbase.BulkLoadRequest.DelegationToken.$Properties | undefined;

  private constructor(
    table: LiveTable,
    root: Root,
    store: Store,
    fileSystem: FileSystem,
    bulkToken: string,
    fsToken: hbase.BulkLoadRequest.DelegationToken.$Properties | undefined,
  ) {
    this.table = table;
    this.root = root;
    this.store = store;
    this.fileSystem = fileSystem;
    this.bulkToken = bulkToken;
    this.fsToken = fsToken;
  }

  /** Throws `usage` unless `root` is on the same file system as the staging directory. */
  static async open(table: LiveTable, givenRoot: Root, bulkToken: string): Promise<BulkLoader> {
    const { cluster } = table;
    const root = await resolveMountedRoot(givenRoot);
    const store = await openStore({ ...root, path: '/' }, { signal: cluster.signal });
    const { fileSystem } = store;
    const { origin, path } = splitUrl(bulkToken);
    if (!fileSystem || !(await ignoreErrorKinds(fileSystem.getOwner(path), 'not-found'))) {
      throw new SnapferryError(
        'usage',
        `HBase can load only from its own file system, and ${formatRootUrl(root)} is not on ${origin}.`,
        "Write the HFiles there, or omit --load and use HBase's completebulkload.",
      );
    }
    // `usesKerberos` is known only after the first successful call.
    await table.runWithRetries(() => locateRegion(cluster, table.name, ''));
    const [identifier, password, , service] = (cluster.usesKerberos && (await fileSystem.getDelegationToken?.())) || [];
    const nameService = parseNameService(origin);
    const fsToken = identifier && {
      identifier,
      password,
      kind: 'HDFS_DELEGATION_TOKEN',
      service: nameService ? `ha-hdfs:${nameService}` : String(service),
    };
    return new BulkLoader(table, root, store, fileSystem, bulkToken, fsToken);
  }

  /**
   * Returns false, leaving the file unmoved, if it now spans several regions. `byCopy` is for stores with a file tracker,
   * where a moved file is not yet loaded; a retry may then load the same cells twice.
   */
  async load(file: LoadableFile, byCopy: boolean): Promise<boolean> {
    const { table } = this;
    for (let rejectionCount = 0; rejectionCount < MAX_REJECTIONS; rejectionCount++) {
      const outcome = await table.runWithRetries(async () => {
        if (!(await this.reclaimIfNotLoaded(file, byCopy))) return 'loaded';
        const region = await locateRegion(table.cluster, table.name, file.firstRow);
        if (region.stopRow !== '' && file.lastRow >= region.stopRow) return 'too wide';
        return (await this.requestLoad(region, file, byCopy)) ? 'loaded' : 'refused';
      });
      if (outcome === 'loaded' && byCopy) await this.store.remove([this.getAbsolutePath(file)]);
      if (outcome !== 'refused') return outcome === 'loaded';
      await table.cluster.sleep(INITIAL_BACKOFF_MS * 2 ** rejectionCount);
    }
    if (!(await this.reclaimIfNotLoaded(file, byCopy))) return true;
    throw new SnapferryError(
      'refused',
      `HBase rejected the bulk load of ${file.path} in ${formatRootUrl(this.root)} into table ${table.name}.`,
      "See the region server's log for the cause. The worker must use the same user for HBase and the file system.",
    );
  }

  /** Moves the file back from staging after an interrupted load. A concurrent load either fails or wins the rename. */
  private async reclaimIfNotLoaded(file: LoadableFile, byCopy: boolean): Promise<boolean> {
    const { store, fileSystem } = this;
    const path = this.getAbsolutePath(file);
    if (await store.stat(path)) return true;
    if (byCopy) return false;
    const staged = posix.join(splitUrl(this.bulkToken).path, file.family, posix.basename(path));
    await ignoreErrorKinds(fileSystem.rename(staged, path), 'not-found', 'exists');
    return (await store.stat(path)) !== undefined;
  }

  private async requestLoad(region: LiveRegion, file: LoadableFile, copyFile: boolean): Promise<boolean> {
    const { bulkToken, fsToken } = this;
    const files = [
      { family: Buffer.from(file.family), path: `${splitUrl(bulkToken).origin}/${this.getAbsolutePath(file)}` },
    ];
    const request = { region: toRegionSpecifier(region), files, assignSequenceId: true, fsToken, bulkToken, copyFile };
    return (await this.table.cluster.call(region.server, BULK_LOAD.load, request)).loaded;
  }

  private getAbsolutePath({ path }: LoadableFile): string {
    return posix.join(this.root.path, path).slice(1);
  }
}

function splitUrl(url: string): { origin: string; path: string } {
  const [, origin = '', path = ''] = /^([^/]*(?:\/\/[^/]*)?)\/(.*)$/s.exec(url) ?? [];
  return { origin, path };
}
