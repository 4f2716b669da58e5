// How a task that sorts cells reaches its files from any thread.

import { SnapferryError } from '../../common/errors.ts';
import type { Store } from '../../store/store.ts';
import type { FileHost, SourceFile } from './files.ts';

export type HostFileRole = 'input' | 'output';

/** Every call rejects once the task is cancelled. */
export interface ReadingHost extends FileHost {
  /** Returns exactly `length` bytes in a transferable buffer. */
  read(role: HostFileRole, path: string, offset: number, length: number): Promise<Uint8Array>;
}

export interface HostFiles {
  urls: Record<HostFileRole, string>;
  /** Directory for the task's temporary files. */
  scratch: string;
}

/** Small enough to stay in the CPU cache between decoding and encoding. */
const SLICE_BYTES = 2 ** 18;

export function openHostFile(
  host: ReadingHost,
  { urls }: HostFiles,
  role: HostFileRole,
  { path, size }: { path: string; size: number },
): SourceFile {
  return {
    name: `${path} in ${urls[role]}`,
    size,
    async *read(offset, length) {
      const bytes = Buffer.from((await host.read(role, path, offset, length)).buffer, 0, length);
      for (let position = 0; position < length; position += SLICE_BYTES)
        yield bytes.subarray(position, position + SLICE_BYTES);
    },
  };
}

/** Implements `ReadingHost.read` on a store. */
export async function readExactly(
  store: Store,
  path: string,
  offset: number,
  length: number,
  onRead?: (bytes: number) => void,
): Promise<Buffer> {
  const bytes = Buffer.allocUnsafeSlow(length);
  let filled = 0;
  for await (const chunk of store.read(path, { offset, length })) {
    bytes.set(chunk, filled);
    filled += chunk.length;
    onRead?.(chunk.length);
  }
  if (filled === length) return bytes;
  throw new SnapferryError('damaged', `${path} in ${store.url} was truncated while it was read.`);
}
