import { hasCapability } from '../registry.ts';
import type { Root } from '../root.ts';
import { DEFAULT_STAGING, type FileInfo, type StoreOptions } from '../store.ts';
import { callDiskThread } from './disk-threads.ts';
import { getFileMode, toFileInfo } from './file-store.ts';
import { supportsFileSystemSync } from './file-system-sync.ts';

/**
 * Reads and writes many small files of a root on a local disk in one call. The result for a file that has failed is
 * undefined: repeat it through the root's store to get the error.
 */
export class FileGroups {
  private readonly root: Root;
  private readonly options: StoreOptions;

  private constructor(root: Root, options: StoreOptions) {
    this.root = root;
    this.options = options;
  }

  /** Undefined for any other root, and if new files need an owner or a fixed mode. */
  static async open(root: Root, options: StoreOptions): Promise<FileGroups | undefined> {
    const hasAttributes = Object.values(options.attributes ?? {}).some((value) => value !== undefined);
    const isSupported = hasCapability(root, 'local') && !hasAttributes && (await supportsFileSystemSync(root.path));
    return isSupported ? new FileGroups(root, options) : undefined;
  }

  async read(files: Pick<FileInfo, 'path' | 'size'>[]): Promise<(Uint8Array | undefined)[]> {
    this.options.signal?.throwIfAborted();
    const request = files.map(({ path, size }) => ({ path: `${this.root.path}/${path}`, size }));
    const { bytes, isRead } = await callDiskThread('readFiles', request);
    let end = 0;
    return files.map(({ size }, index) => {
      end += size;
      return isRead[index] ? Buffer.from(bytes.buffer, end - size, size) : undefined;
    });
  }

  /** Like `Store.write` without `replace`, for each file. */
  async write(files: { path: string; content: Uint8Array; mode?: number }[]): Promise<(FileInfo | undefined)[]> {
    this.options.signal?.throwIfAborted();
    const entries = files.map(({ path, content, mode }) => ({ path, size: content.length, mode: getFileMode(mode) }));
    // Not Buffer.concat, whose result may share a pool and so cannot be moved.
    const bytes = new Uint8Array(entries.reduce((sum, { size }) => sum + size, 0));
    let offset = 0;
    for (const { content } of files) {
      bytes.set(content, offset);
      offset += content.length;
    }
    const times = await callDiskThread(
      'writeFiles',
      {
        staging: `${this.root.path}/${this.options.staging ?? DEFAULT_STAGING}`,
        files: entries.map((entry) => ({ ...entry, path: `${this.root.path}/${entry.path}` })),
        bytes,
      },
      [bytes.buffer],
    );
    return entries.map(({ path, size, mode }, index) => {
      const mtimeMs = times[index];
      return mtimeMs === undefined ? undefined : toFileInfo(path, { size, mode, mtimeMs });
    });
  }
}
