import { ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import { HFile } from '../../hbase/hfile/hfile.ts';
import { ARCHIVE } from '../../hbase/snapshot/layout.ts';
import { locateFile, readStoreFile } from '../../hbase/snapshot/locate.ts';
import { readBytes } from '../../store/reading.ts';
import type { FileInfo, Store } from '../../store/store.ts';

export const OPEN_CONCURRENCY = 16;
const MAX_CACHED_FILES = 128;

/** Opens store files. Most are in the same area, so trying the previous file's area first avoids a lookup. */
export class FileOpener {
  private readonly store: Store;
  private area = `${ARCHIVE}/`;

  constructor(store: Store) {
    this.store = store;
  }

  /** `path` is a `StoreFile.path`. */
  async open(path: string, knownSize?: number): Promise<HFile> {
    const { store } = this;
    let file = knownSize === undefined ? await this.locate(path) : undefined;
    const size = knownSize ?? file?.size ?? 0;

    const readFromLastArea = async (offset: number, length: number): Promise<Buffer | undefined> => {
      const candidate = { path: this.area + path, size };
      const bytes = await ignoreErrorKinds(readBytes(store, candidate.path, { offset, length }), 'not-found');
      if (bytes?.length === length) {
        file = candidate;
        return bytes;
      }
      file = await this.locate(path);
      this.area = file.path.slice(0, -path.length);
      if (file.size === size) return undefined;
      throw new SnapferryError(
        'damaged',
        `${file.path} in ${store.url} has ${file.size} bytes, not ${size}.`,
        undefined,
        { url: store.url, path },
      );
    };

    return HFile.open({
      get name() {
        return `${file?.path ?? path} in ${store.url}`;
      },
      location: { url: store.url, path },
      size,
      async *read(offset, length, chunkBytes) {
        const bytes = file ? undefined : await readFromLastArea(offset, length);
        if (bytes) yield bytes;
        else if (file) yield* readStoreFile(store, file, { offset, length, chunkBytes });
      },
    });
  }

  private async locate(path: string): Promise<Pick<FileInfo, 'path' | 'size'>> {
    const file = await locateFile(this.store, path);
    if (file) return file;
    throw new SnapferryError('damaged', `${path} is missing from ${this.store.url}.`, undefined, {
      url: this.store.url,
      path,
    });
  }
}

/** For many short scans, which would otherwise each read the same indexes again. */
export class CachingFileOpener extends FileOpener {
  /** FIFO cache. The scans ascend, so they do not return to an earlier region. */
  readonly #files = new Map<string, Promise<HFile>>();

  override open(path: string, knownSize?: number): Promise<HFile> {
    const file = this.#files.getOrInsertComputed(path, () => super.open(path, knownSize));
    if (this.#files.size > MAX_CACHED_FILES) this.#files.delete(this.#files.keys().next().value as string);
    return file;
  }
}
