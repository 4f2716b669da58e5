import { hasKind, SnapferryError } from '../../common/errors.ts';
import { type Extent, type FileInfo, joinPath, type Store } from '../../store/store.ts';
import { FILE_AREAS } from './layout.ts';

/** Finds a store file as HBase does. `path` is a `StoreFile.path`; the result's path includes the area. */
export async function locateFile(store: Store, path: string): Promise<FileInfo | undefined> {
  for (const area of FILE_AREAS) {
    const file = await store.stat(joinPath(area, path));
    if (file) return file;
  }
  return undefined;
}

/** Converts a located path back to a `StoreFile.path`. */
export function stripArea(path: string): string {
  return path.startsWith('data/') ? path : path.slice(path.indexOf('/') + 1);
}

/** Reads exactly `range` of a located store file, and relocates it if a compaction archives it concurrently. */
export async function* readStoreFile(
  store: Store,
  file: Pick<FileInfo, 'path' | 'size'>,
  range: Extent,
): AsyncGenerator<Uint8Array> {
  const end = range.offset + range.length;
  let { path } = file;
  let { offset } = range;
  for (let moveCount = 0; offset < end; moveCount++) {
    try {
      for await (const chunk of store.read(path, { ...range, offset, length: end - offset })) {
        offset += chunk.length;
        yield chunk;
      }
    } catch (error) {
      if (!hasKind(error, 'not-found')) throw error;
    }
    if (offset === end) return;
    const found = await locateFile(store, stripArea(path));
    if (!found)
      throw new SnapferryError('damaged', `${path} is missing from ${store.url}.`, undefined, { url: store.url, path });
    if (found.size !== file.size)
      throw new SnapferryError(
        'damaged',
        `${found.path} in ${store.url} has ${found.size} bytes, not ${file.size}.`,
        undefined,
        { url: store.url, path },
      );
    if (moveCount === FILE_AREAS.length)
      throw new SnapferryError(
        'unavailable',
        `Reads of ${path} in ${store.url} repeatedly end at byte ${offset}; expected ${end}.`,
      );
    path = found.path;
  }
}
