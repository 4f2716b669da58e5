import { hash, randomUUID } from 'node:crypto';
import { constants } from 'node:fs';
import { chmod, open, readdir, rename, rm, rmdir, stat, utimes } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { crc32c } from '../../common/crc.ts';
import { SnapferryError } from '../../common/errors.ts';
import { ignoreErrnos, translateError } from '../../common/file-errors.ts';
import { CHUNK_BYTES } from '../large-chunks.ts';
import { formatRootUrl, type Root } from '../root.ts';
import {
  type Body,
  DEFAULT_STAGING,
  type FileInfo,
  type FileSystem,
  getChunks,
  joinPath,
  type Listing,
  type Permissions,
  type Range,
  type ResumePoint,
  type Store,
  type StoreOptions,
  type Upload,
  type WriteOptions,
} from '../store.ts';
import { DurableFileSystem } from './durable-file-system.ts';
import { supportsFileSystemSync } from './file-system-sync.ts';
import { type FileStats, listOnThread } from './list-on-thread.ts';
import { StagedFile } from './staged-file.ts';
import { statPaths } from './stat-paths.ts';

const PAGE_ENTRIES = 5000;
/** Until the process has listed this many entries, a thread would not repay its start. */
const MIN_ENTRIES_FOR_THREAD = 2000;
const { S_IFMT, S_IFDIR, S_IFREG, S_IFLNK } = constants;
const DEFAULT_MODE = 0o666;
const UMASK = process.umask();

let listedEntryCount = 0;

export class FileStore implements Store {
  private readonly root: Root;
  private readonly options: StoreOptions;
  readonly url: string;
  private readonly disk: DurableFileSystem;
  private readonly staging: string;
  /** A directory can only be read from its start, so its names are kept between pages. */
  private readonly remainingNames = new Map<string, string[]>();

  private isLocalDisk?: Promise<boolean>;

  constructor(root: Root, options: StoreOptions) {
    this.root = root;
    this.options = options;
    this.url = formatRootUrl(root);
    this.disk = new DurableFileSystem(options);
    this.staging = join(root.path, options.staging ?? DEFAULT_STAGING);
  }

  stat(path: string): Promise<FileInfo | undefined> {
    return this.runOnPath('read', path, async (absolute) => {
      const [stats] = await statPaths([absolute], this.options.verbatim);
      return stats && isListed(stats) ? toFileInfo(path, stats) : undefined;
    });
  }

  list(directory: string, cursor?: string): Promise<Listing> {
    return this.runOnPath('list', directory, async (absolute) => {
      const { verbatim: useLstat = false } = this.options;
      // A thread makes one call at a time, which suits only a disk without latency.
      const usesThread = !cursor && listedEntryCount > MIN_ENTRIES_FOR_THREAD && (await this.checkLocalDisk());
      const listed = usesThread && (await listOnThread({ path: absolute, useLstat, maxEntries: PAGE_ENTRIES }));
      const { entries, nextCursor } = listed ? { entries: listed } : await this.listPage(absolute, cursor);
      listedEntryCount += entries.length;
      const listing: Listing = { files: [], directories: [], ...(nextCursor && { cursor: nextCursor }) };
      for (const [name, stats] of entries) {
        const path = joinPath(directory, name);
        if (stats && hasType(stats, S_IFDIR)) listing.directories.push(path);
        else if (stats && isListed(stats)) listing.files.push(toFileInfo(path, stats));
      }
      return listing;
    });
  }

  async *read(path: string, range?: Range): AsyncGenerator<Uint8Array> {
    await using handle = await this.runOnPath('read', path, (absolute) => open(absolute, 'r'));
    let position = range?.offset ?? 0;
    const end = range?.length === undefined ? (await handle.stat()).size : position + range.length;
    while (position < end) {
      const buffer = Buffer.allocUnsafe(Math.min(range?.chunkBytes ?? CHUNK_BYTES, end - position));
      const { bytesRead } = await this.runOnPath('read', path, () => handle.read(buffer, 0, buffer.length, position));
      if (bytesRead === 0) return;
      position += bytesRead;
      yield buffer.subarray(0, bytesRead);
    }
  }

  write(path: string, body: Body, options: WriteOptions = {}): Promise<FileInfo> {
    return this.runOnPath('write', path, async () => {
      const name = join(this.staging, randomUUID());
      await using staged = await this.disk.withDirectory(this.staging, () => StagedFile.open(name, body.length));
      try {
        let checksum = 0;
        await staged.append(body, this.options.signal, (chunk) => {
          checksum = crc32c(chunk, checksum);
        });
        return await this.commit(staged, checksum, path, options);
      } catch (error) {
        await staged.discard();
        throw error;
      }
    });
  }

  async upload(path: string, size: number, options: WriteOptions = {}, resume?: ResumePoint): Promise<Upload> {
    const directory = this.getUploadDirectory(path);
    const stagedPath = join(directory, randomUUID());
    const { offset, staged } = await this.runOnPath(
      'write',
      path,
      async () => {
        await this.disk.makeDirectory(directory);
        let offset = 0;
        for (const name of await readdir(directory)) {
          const previousFile = join(directory, name);
          if (resume && offset === 0 && (await stat(previousFile)).size >= resume.offset) {
            await rename(previousFile, stagedPath);
            offset = resume.offset;
          } else await rm(previousFile, { force: true });
        }
        return { offset, staged: await StagedFile.open(stagedPath, size, offset) };
      },
      'unavailable',
    );
    return {
      offset,
      append: (part) =>
        this.runOnPath('write', path, async () => {
          await staged.append(part, this.options.signal);
          staged.syncInBackground();
          return '';
        }),
      commit: (checksum) =>
        this.runOnPath('write', path, () => this.commit(staged, checksum, path, options), 'unavailable'),
      close: () => staged.close(),
    };
  }

  abortUploads(path: string): Promise<void> {
    return this.runOnPath('remove', path, () => rm(this.getUploadDirectory(path), { recursive: true, force: true }));
  }

  async remove(paths: string[]): Promise<void> {
    await Promise.all(paths.map((path) => this.runOnPath('remove', path, (absolute) => rm(absolute, { force: true }))));
  }

  removeDirectory(directory: string): Promise<void> {
    return this.runOnPath('remove', directory, (absolute) =>
      rm(absolute, { recursive: true, force: true, maxRetries: 3 }),
    );
  }

  readonly permissions: Permissions = {
    getMode: async (path) => (await this.runOnPath('read', path, (absolute) => stat(absolute))).mode & 0o7777,
    setMode: (path, mode) => this.runOnPath('set the mode of', path, (absolute) => chmod(absolute, mode)),
  };

  readonly fileSystem: FileSystem = {
    rename: (from, to, options) =>
      this.runOnPath('move a file to', to, (absolute) =>
        this.disk.move(join(this.root.path, from), absolute, options?.replace ?? false),
      ),
    makeDirectory: (path) =>
      this.runOnPath('make the directory', path, (absolute) => this.disk.makeDirectory(absolute)),
    removeIfEmpty: (directory) =>
      this.runOnPath('remove', directory, (absolute) =>
        rmdir(absolute).catch(ignoreErrnos('ENOENT', 'ENOTEMPTY', 'EEXIST', 'ENOTDIR')),
      ),
    append: (path, size, body) =>
      this.runOnPath('append to', path, async (absolute) => {
        const handle = await open(absolute, 'r+');
        await pipeline(getChunks(body), handle.createWriteStream({ start: size, flush: true }));
      }),
    touch: (path) => this.runOnPath('touch', path, (absolute) => utimes(absolute, new Date(), new Date())),
    getOwner: async (path) => {
      const { uid, gid } = await this.runOnPath('read', path, (absolute) => stat(absolute));
      return { user: String(uid), group: String(gid) };
    },
  };

  private async commit(staged: StagedFile, checksum: number, path: string, options: WriteOptions): Promise<FileInfo> {
    const absolute = join(this.root.path, path);
    if (!(await staged.hasChecksum(checksum, this.options.signal))) {
      await staged.discard();
      throw new SnapferryError(
        'unavailable',
        `The bytes staged for ${absolute} do not read back as written.`,
        'Check the disk.',
      );
    }
    await this.disk.setAttributes(staged.path, this.options.attributes?.mode ?? getFileMode(options.mode));
    const written = toFileInfo(path, await stat(staged.path));
    await this.disk.moveFile(staged.path, absolute, options.replace ?? false);
    return written;
  }

  private async listPage(
    absolute: string,
    cursor = '',
  ): Promise<{ entries: [name: string, stats?: FileStats][]; nextCursor?: string }> {
    const names = this.remainingNames.get(cursor) ?? (await readdir(absolute).catch(ignoreErrnos('ENOENT'))) ?? [];
    const page = names.slice(0, PAGE_ENTRIES);
    const stats = await statPaths(
      page.map((name) => `${absolute}/${name}`),
      this.options.verbatim,
    );
    this.remainingNames.delete(cursor);
    const nextCursor = names.length > PAGE_ENTRIES ? randomUUID() : undefined;
    if (nextCursor) this.remainingNames.set(nextCursor, names.slice(PAGE_ENTRIES));
    return { entries: page.map((name, index) => [name, stats[index]]), nextCursor };
  }

  private checkLocalDisk(): Promise<boolean> {
    this.isLocalDisk ??= supportsFileSystemSync(this.root.path);
    return this.isLocalDisk;
  }

  private getUploadDirectory(path: string): string {
    return join(this.staging, hash('sha1', path));
  }

  /** Translates system errors. `notFoundKind` replaces `not-found`: a staged file is renamed by an attempt that takes it over. */
  private async runOnPath<T>(
    verb: string,
    path: string,
    operation: (absolute: string) => Promise<T>,
    notFoundKind?: 'unavailable',
  ): Promise<T> {
    this.options.signal?.throwIfAborted();
    const absolute = join(this.root.path, path);
    try {
      return await operation(absolute);
    } catch (error) {
      const translated = translateError(error, verb, absolute);
      if (!notFoundKind || !(translated instanceof SnapferryError) || translated.kind !== 'not-found') throw translated;
      throw new SnapferryError(notFoundKind, `Another attempt took over the upload of ${absolute}.`);
    }
  }
}

/** The mode of a new file whose source has `mode`. */
export function getFileMode(mode = DEFAULT_MODE): number {
  return mode & ~UMASK;
}

function hasType({ mode }: FileStats, type: number): boolean {
  return (mode & S_IFMT) === type;
}

function isListed(stats: FileStats): boolean {
  return hasType(stats, S_IFREG) || hasType(stats, S_IFLNK);
}

export function toFileInfo(path: string, stats: FileStats): FileInfo {
  const { size, mtimeMs: modified } = stats;
  const file = { path, size, version: String(modified), modified, mode: stats.mode & 0o777 };
  return hasType(stats, S_IFLNK) ? { ...file, isLink: true } : file;
}
