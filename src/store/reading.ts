import { ignoreErrorKinds, SnapferryError } from '../common/errors.ts';
import { CHUNK_BYTES } from './large-chunks.ts';
import type { FileInfo, Listing, Range, Store } from './store.ts';

const LIST_CONCURRENCY = 16;

export async function concatChunks(chunks: Iterable<Uint8Array> | AsyncIterable<Uint8Array>): Promise<Buffer> {
  const all: Uint8Array[] = [];
  for await (const chunk of chunks) all.push(chunk);
  return Buffer.concat(all);
}

export function readBytes(store: Store, path: string, range?: Range): Promise<Buffer> {
  return concatChunks(store.read(path, range));
}

/** Reads a file of known `size`. S3 checksums only a read without a range, and only a ranged read can resume. */
export function readEntireFile(
  store: Store,
  { path, size }: Pick<FileInfo, 'path' | 'size'>,
): AsyncIterable<Uint8Array> {
  return store.read(path, size < CHUNK_BYTES ? undefined : { offset: 0, length: size });
}

/** Reads an entire metadata file. A file larger than `maxBytes` is reported as damaged. */
export function readIfPresent(store: Store, path: string, maxBytes = 2 ** 28): Promise<Buffer | undefined> {
  async function* readBounded(): AsyncGenerator<Uint8Array> {
    let length = 0;
    for await (const chunk of store.read(path)) {
      length += chunk.length;
      if (length > maxBytes)
        throw new SnapferryError('damaged', `${path} in ${store.url} is longer than ${maxBytes} bytes.`, undefined, {
          url: store.url,
          path,
        });
      yield chunk;
    }
  }
  return ignoreErrorKinds(concatChunks(readBounded()), 'not-found');
}

/** Lists all direct children of a directory. */
export async function listAll(store: Store, directory: string): Promise<Listing> {
  const pages: Listing[] = [];
  do pages.push(await store.list(directory, pages.at(-1)?.cursor));
  while (pages.at(-1)?.cursor !== undefined);
  return { files: pages.flatMap((page) => page.files), directories: pages.flatMap((page) => page.directories) };
}

/** Yields pages of the files below a directory, unordered. `shouldDescend` only saves requests: other files may appear. */
export async function* walkDirectory(
  store: Store,
  directory: string,
  shouldDescend: (directory: string) => boolean = () => true,
): AsyncGenerator<FileInfo[]> {
  const list = (store.listDeep ?? store.list).bind(store);
  const pending: { directory: string; cursor?: string }[] = [{ directory }];
  while (pending.length > 0) {
    const round = pending.splice(-LIST_CONCURRENCY);
    const pages = await Promise.all(
      round.map(async (next) => ({ next, page: await list(next.directory, next.cursor) })),
    );
    for (const { next, page } of pages) {
      if (page.cursor !== undefined) pending.push({ directory: next.directory, cursor: page.cursor });
      for (const child of page.directories) if (shouldDescend(child)) pending.push({ directory: child });
      yield page.files;
    }
  }
}

export async function listFilesRecursively(store: Store, directory: string): Promise<FileInfo[]> {
  const pages: FileInfo[][] = [];
  for await (const page of walkDirectory(store, directory)) pages.push(page);
  return pages.flat();
}
