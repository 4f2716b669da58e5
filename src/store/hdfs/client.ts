import { hasKind, SnapferryError } from '../../common/errors.ts';
import type { SiteSettings } from '../../hadoop/site-files.ts';
import type { Token } from '../../hadoop/token-formats.ts';
import type { Body, Range, SnapshotChanges, TreeUsage } from '../store.ts';
import { hasReason } from './errors.ts';

/** In the format of WebHDFS. */
export interface FileStatus {
  type: 'FILE' | 'DIRECTORY' | 'SYMLINK';
  pathSuffix: string;
  length: number;
  blockSize: number;
  modificationTime: number;
  owner: string;
  group: string;
  /** Octal. */
  permission: string;
  replication?: number;
  fileId?: number;
  childrenNum?: number;
  encBit?: boolean;
  ecBit?: boolean;
  snapshotEnabled?: boolean;
}

export interface StatusPage {
  entries: FileStatus[];
  /** The name after which the next page starts. */
  next?: string;
}

export interface CreateOptions {
  blockSize: number;
  mode: number;
  makeParents: boolean;
}

/** The operations of HDFS that both of its protocols have. Paths are absolute. */
export abstract class HdfsClient {
  protected readonly settings: SiteSettings;
  /** The prefix of a path in error messages. */
  protected readonly origin: string;
  readonly signal?: AbortSignal;

  constructor(settings: SiteSettings, origin: string, signal?: AbortSignal) {
    this.settings = settings;
    this.origin = origin;
    this.signal = signal;
  }

  /** Fails with `not-found`. */
  abstract getStatus(path: string): Promise<FileStatus>;
  /** Returns one page, sorted by name. A missing directory is empty. */
  abstract list(path: string, startAfter?: string): Promise<StatusPage>;
  abstract read(path: string, range?: Range): AsyncIterable<Uint8Array>;
  abstract append(path: string, body: Body): Promise<void>;
  /** The `bytes` of HDFS's default file checksum in hex, if the server has one. */
  abstract getChecksum(path: string): Promise<string | undefined>;
  /** Fails with `not-found` if `from` or the parent of `to` is missing. */
  abstract rename(from: string, to: string, replace?: boolean): Promise<void>;
  abstract remove(path: string, recursive?: boolean): Promise<void>;
  /** Also creates the parents. */
  abstract makeDirectory(path: string): Promise<void>;
  abstract setMode(path: string, mode: number): Promise<void>;
  abstract setOwner(path: string, user?: string, group?: string): Promise<void>;
  abstract setPolicy(path: string, policy: string): Promise<void>;
  abstract setModificationTime(path: string, time: number): Promise<void>;
  abstract getBlocks(path: string): Promise<{ hosts: string[]; length: number }[]>;
  abstract createSnapshot(path: string, name: string): Promise<void>;
  abstract deleteSnapshot(path: string, name: string): Promise<void>;
  /** The last path segment of each snapshottable directory, which is `''` for `/`. */
  abstract listSnapshottableNames(): Promise<string[]>;
  /** Paths are relative to the snapshottable directory `path`. */
  listChanges?(path: string, from: string, to: string): AsyncIterable<SnapshotChanges>;
  getUsage?(path: string): Promise<TreeUsage>;
  abstract getDelegationToken(): Promise<Token | undefined>;
  abstract isOzone(status: FileStatus): Promise<boolean>;
  protected abstract getDefaultBlockSize(): Promise<number>;

  getUrl(path: string): string {
    return this.origin + path;
  }

  findStatus(path: string): Promise<FileStatus | undefined> {
    return this.getStatus(path).catch((error) => {
      if (hasKind(error, 'not-found') || hasReason(error, 'NotDirectory')) return undefined;
      throw error;
    });
  }

  async listAll(path: string): Promise<FileStatus[]> {
    const pages = [await this.list(path)];
    while (pages.at(-1)?.next) pages.push(await this.list(path, pages.at(-1)?.next));
    return pages.flatMap((page) => page.entries);
  }

  /** For new files: the client's setting, as in Hadoop, or else the cluster's. */
  async getBlockSize(): Promise<number> {
    const configured = this.settings.get('dfs.blocksize');
    return configured ? parseBlockSize(configured) : this.getDefaultBlockSize();
  }
}

/** A file lists as itself, without a name. */
export function toStatusPage(statuses: FileStatus[], remainingCount: number): StatusPage {
  const entries = statuses.filter((entry) => entry.pathSuffix !== '');
  return { entries, next: remainingCount > 0 ? entries.at(-1)?.pathSuffix : undefined };
}

/** Describes a change of owner in an error message. */
export function describeOwnerChange(user?: string, group?: string): string {
  return user ? `set the owner ${user}${group ? `:${group}` : ''} on` : `set the group ${group} on`;
}

function parseBlockSize(text: string): number {
  const [, count, unit = ''] = /^(\d+)([kmg])?$/.exec(text.toLowerCase()) ?? [];
  const bytes = Number(count) * 1024 ** ['', 'k', 'm', 'g'].indexOf(unit);
  if (bytes > 0 && bytes % 512 === 0) return bytes;
  throw new SnapferryError('usage', `dfs.blocksize is ${text}, which is not a multiple of 512 bytes such as 128m.`);
}
