import type { FileHost } from '../../rows/formats/files.ts';
import type { Store } from '../../store/store.ts';
import { StreamedFile } from '../../store/streamed-file.ts';
import { type Throttle, throttleSlices } from '../../transfer/throttle.ts';

const ABORT_TIMEOUT_MS = 5000;

/** Writes a task's files under the run's rate limit. `close` must be called even if the task fails. */
export function createFileHost(
  open: (signal: AbortSignal) => Promise<Store>,
  throttle: Throttle,
  signal: AbortSignal,
): FileHost & { close(): Promise<void> } {
  const files = new Map<string, StreamedFile>();

  let storePromise: Promise<Store> | undefined;

  async function getFile(path: string): Promise<StreamedFile> {
    storePromise ??= open(signal);
    const store = await storePromise;
    signal.throwIfAborted();
    const file = files.get(path) ?? new StreamedFile(store, path, (chunks) => throttleSlices(chunks, throttle, signal));
    files.set(path, file);
    return file;
  }

  async function abortFile([path, file]: [string, StreamedFile]): Promise<void> {
    await file.close();
    // On a file system the parts are in the run's working directory. An object store would retain them invisibly.
    const store = await open(AbortSignal.timeout(ABORT_TIMEOUT_MS));
    if (file.isMultipart && !store.fileSystem) await store.abortUploads(path);
  }

  return {
    append: async (path, buffer, length) => (await getFile(path)).write(Buffer.from(buffer, 0, length)),
    async commit(path) {
      const file = await getFile(path);
      await file.commit();
      await file.close();
      files.delete(path);
    },
    async close() {
      await Promise.allSettled([...files].map(abortFile));
    },
  };
}
