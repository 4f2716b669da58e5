import { setMaxListeners } from 'node:events';
import { join, resolve } from 'node:path/posix';
import pMap from 'p-map';
import { ignoreErrorKinds } from '../../common/errors.ts';
import type { Root } from '../root.ts';
import {
  type Body,
  DEFAULT_STAGING,
  type FileInfo,
  type FileSystem,
  getPartSize,
  joinPath,
  type Listing,
  type NativeChecksum,
  type Permissions,
  type Range,
  type ResumePoint,
  type Store,
  type StoreOptions,
  type Upload,
  type WriteOptions,
} from '../store.ts';
import type { HdfsAddress } from './address.ts';
import type { FileStatus, HdfsClient } from './client.ts';
import type { DirectoryTree } from './directory-tree.ts';
import { HdfsSnapshots } from './snapshots.ts';
import { Staging } from './staging.ts';

/** Each part costs a checkpoint. HDFS keeps the received bytes of an unfinished part. */
const LARGE_PART_BYTES = 64 * 2 ** 20;
const DELETE_CONCURRENCY = 16;

export interface HdfsUpload extends Pick<Upload, 'offset' | 'append' | 'close'> {
  commit(crc32c: number): Promise<FileStatus>;
}

/** The part of a store on HDFS that is the same for both protocols. */
export abstract class HdfsStore<Client extends HdfsClient> implements Store {
  readonly url: string;
  readonly snapshots: HdfsSnapshots;
  readonly hdfs: Client;
  protected readonly staging: Staging<Client>;
  private readonly root: string;
  private readonly tree: DirectoryTree;

  constructor(
    root: Root,
    address: HdfsAddress,
    hdfs: Client,
    { signal, attributes, staging = DEFAULT_STAGING }: StoreOptions,
  ) {
    // Every request in flight adds a listener.
    if (signal) setMaxListeners(0, signal);
    this.url = address.url;
    this.root = address.path;
    this.hdfs = hdfs;
    this.staging = new Staging(hdfs, this.root, this.toAbsolute(staging), attributes);
    this.tree = this.staging.tree;
    this.snapshots = new HdfsSnapshots(hdfs, root, this.root);
  }

  /** `path` is relative to the root, in both methods. */
  abstract writeFile(path: string, body: Body, options: WriteOptions): Promise<FileStatus>;
  abstract startUpload(path: string, size: number, options: WriteOptions, resume?: ResumePoint): Promise<HdfsUpload>;

  async stat(path: string): Promise<FileInfo | undefined> {
    const status = await this.hdfs.findStatus(this.toAbsolute(path));
    return status?.type === 'FILE' ? toFileInfo(path, status) : undefined;
  }

  async list(directory: string, cursor?: string): Promise<Listing> {
    const { entries, next } = await this.hdfs.list(this.toAbsolute(directory), cursor);
    const listing: Listing = { files: [], directories: [], cursor: next };
    for (const entry of entries) {
      const path = joinPath(directory, entry.pathSuffix);
      if (entry.type === 'DIRECTORY') listing.directories.push(path);
      else if (entry.type === 'FILE') listing.files.push(toFileInfo(path, entry));
    }
    return listing;
  }

  read(path: string, range?: Range): AsyncIterable<Uint8Array> {
    return this.hdfs.read(this.toAbsolute(path), range);
  }

  async write(path: string, body: Body, options: WriteOptions = {}): Promise<FileInfo> {
    return toFileInfo(path, await this.writeFile(path, body, options));
  }

  async upload(path: string, size: number, options: WriteOptions = {}, resume?: ResumePoint): Promise<Upload> {
    const upload = await this.staging.translateErrors(
      this.startUpload(path, size, options, resume),
      this.toAbsolute(path),
    );
    return {
      offset: upload.offset,
      partSize: size >= 2 * LARGE_PART_BYTES ? Math.max(LARGE_PART_BYTES, getPartSize(size)) : undefined,
      append: (part) => upload.append(part),
      commit: async (crc32c) => toFileInfo(path, await upload.commit(crc32c)),
      close: () => upload.close(),
    };
  }

  abortUploads(path: string): Promise<void> {
    return this.hdfs.remove(this.staging.getAttemptsDirectory(path), true);
  }

  async getChecksum(path: string): Promise<NativeChecksum | undefined> {
    // A file that is still being written has none.
    const reported = await ignoreErrorKinds(this.hdfs.getChecksum(this.toAbsolute(path)), 'unavailable', 'not-found');
    return reported ? (await import('./checksum.ts')).parseNativeChecksum(reported) : undefined;
  }

  async remove(paths: string[]): Promise<void> {
    await pMap(paths, (path) => this.hdfs.remove(this.toAbsolute(path)), { concurrency: DELETE_CONCURRENCY });
  }

  async removeDirectory(directory: string): Promise<void> {
    await this.hdfs.remove(this.toAbsolute(directory), true);
    this.tree.clearCache();
  }

  readonly permissions: Permissions = {
    getMode: async (path) => {
      const status = await this.hdfs.getStatus(resolve(this.root, path));
      return (await this.hdfs.isOzone(status)) ? undefined : Number.parseInt(status.permission, 8);
    },
    setMode: (path, mode) => this.hdfs.setMode(this.toAbsolute(path), mode),
  };

  readonly fileSystem: FileSystem = {
    rename: (from, to, options) =>
      this.tree.move(this.toAbsolute(from), this.toAbsolute(to), options?.replace, options?.storageClass),
    makeDirectory: (path) => this.tree.makeDirectory(this.toAbsolute(path)),
    removeIfEmpty: async (directory) => {
      if ((await this.hdfs.findStatus(this.toAbsolute(directory)))?.type !== 'DIRECTORY') return;
      await ignoreErrorKinds(this.hdfs.remove(this.toAbsolute(directory)), 'exists');
      this.tree.clearCache();
    },
    append: (path, _size, body) => this.hdfs.append(this.toAbsolute(path), body),
    touch: (path) => this.hdfs.setModificationTime(this.toAbsolute(path), Date.now()),
    getOwner: async (path) => {
      const { owner, group } = await this.hdfs.getStatus(this.toAbsolute(path));
      return { user: owner, group };
    },
    getDelegationToken: () => this.hdfs.getDelegationToken(),
    getBlockHosts: async (path) => {
      const bytes = new Map<string, number>();
      for (const { hosts, length } of await this.hdfs.getBlocks(this.toAbsolute(path))) {
        for (const host of hosts) bytes.set(host, (bytes.get(host) ?? 0) + length);
      }
      return [...bytes].sort(([, a], [, b]) => b - a).map(([host]) => host);
    },
  };

  protected toAbsolute(path: string): string {
    return join(this.root, path);
  }
}

function toFileInfo(path: string, status: FileStatus): FileInfo {
  const { length: size, modificationTime: modified, fileId: id, permission, replication } = status;
  return {
    path,
    size,
    version: `${modified}-${id ?? 0}`,
    modified,
    mode: Number.parseInt(permission, 8) & 0o777,
    id,
    replication,
  };
}
