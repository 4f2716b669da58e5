import { hasKind, ignoreErrorKinds, SnapferryError } from '../../../common/errors.ts';
import type { SiteSettings } from '../../../hadoop/site-files.ts';
import { parseToken, type Token } from '../../../hadoop/token-formats.ts';
import type { Body, Range } from '../../store.ts';
import {
  type CreateOptions,
  describeOwnerChange,
  type FileStatus,
  HdfsClient,
  type StatusPage,
  toStatusPage,
} from '../client.ts';
import { hasReason, hasRemoteText } from '../errors.ts';
import type { HdfsConnection } from './connection.ts';
import type { Call, Redirect } from './http.ts';
import { MAX_SMALL_REQUEST_BYTES } from './redirect-cache.ts';

const DEFAULT_BLOCK_SIZE = 128 * 2 ** 20;
/** A DataNode collects the block checksums sequentially before it responds. */
const CHECKSUM_MS_PER_BLOCK = 200;

interface Page {
  partialListing: { FileStatuses: { FileStatus: FileStatus[] } };
  remainingEntries: number;
}

/** WebHDFS operations, with the differences between servers normalized. Paths are absolute. */
export class WebHdfsClient extends HdfsClient {
  private readonly connection: HdfsConnection;

  constructor(connection: HdfsConnection, settings: SiteSettings, origin: string, signal?: AbortSignal) {
    super(settings, origin, signal);
    this.connection = connection;
  }

  /** Sends a request whose response is JSON or empty. */
  private request<T>(verb: string, method: string, path: string, query: Call['query']): Promise<T> {
    return this.connection.requestJson(this.buildCall(verb, method, path, query));
  }

  async getDelegationToken(): Promise<Token | undefined> {
    const token = await this.connection.getDelegationToken();
    return token === undefined ? undefined : parseToken(token);
  }

  async getStatus(path: string): Promise<FileStatus> {
    const response = await this.request<{ FileStatus?: FileStatus }>('read', 'GET', path, { op: 'GETFILESTATUS' });
    if (!response.FileStatus)
      throw new SnapferryError(
        'usage',
        `${this.origin} is not a WebHDFS server: GETFILESTATUS returned no FileStatus.`,
      );
    return response.FileStatus;
  }

  async list(path: string, startAfter?: string): Promise<StatusPage> {
    const page = await ignoreErrorKinds(this.listPage(path, startAfter), 'not-found');
    return toStatusPage(page?.partialListing.FileStatuses.FileStatus ?? [], page?.remainingEntries ?? 0);
  }

  async *read(path: string, range?: Range): AsyncGenerator<Buffer> {
    try {
      const query = { op: 'OPEN', offset: range?.offset, length: range?.length };
      const isSmall = (range?.length ?? Infinity) <= MAX_SMALL_REQUEST_BYTES;
      yield* this.connection.requestStream(
        { ...this.buildCall('read', 'GET', path, query), isSmall },
        range?.chunkBytes,
      );
    } catch (error) {
      // HDFS truncates a range at the end of the file, but rejects an offset at the end.
      const mayBePastEnd = range && hasReason(error, 'IOException', 'EOFException');
      if (!mayBePastEnd || (await this.getStatus(path)).length > range.offset) throw error;
    }
  }

  create(path: string, body: Body, { blockSize, mode, makeParents }: CreateOptions): Promise<Redirect> {
    const query = {
      op: 'CREATE',
      blocksize: blockSize,
      permission: mode.toString(8),
      replication: this.settings.get('dfs.replication'),
      createparent: makeParents,
    };
    return this.connection.sendBody(
      { ...this.buildCall('write', 'PUT', path, query), isSmall: body.length <= MAX_SMALL_REQUEST_BYTES },
      body,
    );
  }

  async append(path: string, body: Body): Promise<void> {
    await this.connection.sendBody(this.buildCall('write', 'POST', path, { op: 'APPEND' }), body);
  }

  /** `writer` is the DataNode that just received the file. Using it saves a NameNode request. */
  async getChecksum(path: string, blocks = 1, writer?: Redirect): Promise<string | undefined> {
    if (this.connection.unsupportedOperations.has('GETFILECHECKSUM')) return undefined;
    const call = this.buildCall('check', 'GET', path, { op: 'GETFILECHECKSUM' });
    call.extraMs = blocks * CHECKSUM_MS_PER_BLOCK;
    call.isSmall = blocks <= 1;
    const isDataNode = writer?.url.searchParams.has('namenoderpcaddress') && !writer.authorization;
    const url = isDataNode ? new URL(String(writer?.url).replace(/(?<=[?&]op=)CREATE/, 'GETFILECHECKSUM')) : undefined;
    const response = this.connection.requestJson<{ FileChecksum?: { bytes: string } }>(call, url && { url });
    return (await ignoreErrorKinds(this.ignoreUnsupported('GETFILECHECKSUM', response), 'usage'))?.FileChecksum?.bytes;
  }

  async rename(from: string, to: string, replace = false): Promise<void> {
    const createExistsError = () => new SnapferryError('exists', `${this.getUrl(to)} already exists.`);
    const move = async () => {
      const query = { op: 'RENAME', destination: to, renameoptions: replace ? 'OVERWRITE' : 'NONE' };
      const response = await this.request<{ boolean?: boolean }>(`move to ${to} from`, 'PUT', from, query);
      this.connection.honoursRenameOptions = response.boolean === undefined;
      return response.boolean !== false;
    };
    // Without options, a rename onto a directory moves into it, and any other failure is a bare `false`.
    if (!this.connection.honoursRenameOptions && (await this.findStatus(to))?.type === 'DIRECTORY')
      throw createExistsError();
    if (await move()) return;
    await this.getStatus(from);
    if (!(await this.findStatus(to))) throw new SnapferryError('not-found', `${this.getUrl(to)} has no parent.`);
    if (!replace) throw createExistsError();
    await this.remove(to);
    if (!(await move())) throw new SnapferryError('unavailable', `Another writer is replacing ${this.getUrl(to)}.`);
  }

  async remove(path: string, recursive = false): Promise<void> {
    await this.request('remove', 'DELETE', path, { op: 'DELETE', recursive });
  }

  async concat(target: string, sources: string[]): Promise<void> {
    await this.request('join the blocks of', 'POST', target, { op: 'CONCAT', sources: sources.join(',') });
  }

  async makeDirectory(path: string): Promise<void> {
    await this.request('make the directory', 'PUT', path, { op: 'MKDIRS' });
  }

  async setMode(path: string, mode: number): Promise<void> {
    await this.request('set the mode of', 'PUT', path, { op: 'SETPERMISSION', permission: mode.toString(8) });
  }

  async setOwner(path: string, owner?: string, group?: string): Promise<void> {
    await this.request(describeOwnerChange(owner, group), 'PUT', path, { op: 'SETOWNER', owner, group });
  }

  async setPolicy(path: string, storagepolicy: string): Promise<void> {
    const query = { op: 'SETSTORAGEPOLICY', storagepolicy };
    await this.request(`set the storage policy ${storagepolicy} on`, 'PUT', path, query);
  }

  async setModificationTime(path: string, modificationtime: number): Promise<void> {
    await this.request('touch', 'PUT', path, { op: 'SETTIMES', modificationtime });
  }

  async getBlocks(path: string): Promise<{ hosts: string[]; length: number }[]> {
    type Result = { BlockLocations: { BlockLocation: { hosts: string[]; length: number }[] } };
    const response = this.request<Result>('locate', 'GET', path, { op: 'GETFILEBLOCKLOCATIONS' });
    // Older servers lack the operation.
    return (await ignoreErrorKinds(response, 'usage'))?.BlockLocations.BlockLocation ?? [];
  }

  async createSnapshot(path: string, snapshotname: string): Promise<void> {
    await this.request(`take the snapshot ${snapshotname} of`, 'PUT', path, { op: 'CREATESNAPSHOT', snapshotname });
  }

  async deleteSnapshot(path: string, snapshotname: string): Promise<void> {
    const query = { op: 'DELETESNAPSHOT', snapshotname };
    await this.request(`delete the snapshot ${snapshotname} of`, 'DELETE', path, query);
  }

  async listSnapshottableNames(): Promise<string[]> {
    type Result = { SnapshottableDirectoryList?: { dirStatus: FileStatus }[] | null };
    const response = this.request<Result>('list the snapshots of', 'GET', '/', { op: 'GETSNAPSHOTTABLEDIRECTORYLIST' });
    const directories = (await ignoreErrorKinds(response, 'usage'))?.SnapshottableDirectoryList ?? [];
    return directories.map(({ dirStatus }) => dirStatus.pathSuffix);
  }

  protected async getDefaultBlockSize(): Promise<number> {
    if (!this.connection.defaultBlockSize) {
      const query = { op: 'GETSERVERDEFAULTS' };
      const response = this.request<{ FsServerDefaults?: { blockSize: number } }>(
        'read the defaults of',
        'GET',
        '/',
        query,
      );
      this.connection.defaultBlockSize = (await ignoreErrorKinds(response, 'usage'))?.FsServerDefaults?.blockSize;
      this.connection.defaultBlockSize ??= DEFAULT_BLOCK_SIZE;
    }
    return this.connection.defaultBlockSize;
  }

  /** Ozone's statuses have no inode id. Nor do an old HttpFS's, but Ozone names itself when it rejects GETSERVERDEFAULTS. */
  async isOzone(status: FileStatus): Promise<boolean> {
    if (status.fileId !== undefined) return false;
    this.connection.isOzone ??= await this.request('read the defaults of', 'GET', '/', {
      op: 'GETSERVERDEFAULTS',
    }).then(
      () => false,
      (error) => {
        if (!hasKind(error, 'usage')) throw error;
        return hasRemoteText(error, 'OzoneFileSystem');
      },
    );
    return this.connection.isOzone;
  }

  /** A server without pagination returns the entire directory as one page. */
  private async listPage(path: string, startAfter?: string): Promise<Page> {
    const op = 'LISTSTATUS_BATCH';
    const paged = this.connection.unsupportedOperations.has(op)
      ? undefined
      : await this.ignoreUnsupported(
          op,
          this.request<{ DirectoryListing: Page }>('list', 'GET', path, { op, startAfter }),
        );
    if (paged) return paged.DirectoryListing;
    return { partialListing: await this.request('list', 'GET', path, { op: 'LISTSTATUS' }), remainingEntries: 0 };
  }

  private ignoreUnsupported<T>(
    op: 'LISTSTATUS_BATCH' | 'GETFILECHECKSUM',
    response: Promise<T>,
  ): Promise<T | undefined> {
    return response.catch((error) => {
      if (!hasReason(error, 'UnsupportedOperationException') || !hasRemoteText(error, op)) throw error;
      this.connection.unsupportedOperations.add(op);
      return undefined;
    });
  }

  private buildCall(verb: string, method: string, path: string, query: Call['query']): Call {
    return { method, path, query, action: `${verb} ${this.getUrl(path)}`, signal: this.signal };
  }
}
