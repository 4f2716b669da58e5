import { closeSync, openSync } from 'node:fs';
import { statfs } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { release } from 'node:os';
import type Koffi from 'koffi';

/** ext4, XFS, Btrfs, tmpfs and overlayfs. On others, such as FUSE, syncfs can return before the data is durable. */
const SUPPORTED_TYPES = [0xef53, 0x58465342, 0x9123683e, 0x01021994, 0x794c7630];
/** Before this release of Linux, syncfs reported no write error. */
const MIN_KERNEL = '5.8';

let syncfs: ((descriptor: number) => number) | undefined;

/** Whether `directory` is on a local disk, where one syncfs makes every file durable. */
export async function supportsFileSystemSync(directory: string): Promise<boolean> {
  const isRecent = release().localeCompare(MIN_KERNEL, 'en', { numeric: true }) >= 0;
  const stats = await statfs(directory).catch(() => undefined);
  return process.platform === 'linux' && isRecent && SUPPORTED_TYPES.includes(stats?.type ?? 0);
}

/** `sync` blocks, and returns false if any write to the file system has failed since this call. */
export function openFileSystemSync(directory: string): Disposable & { sync(): boolean } {
  syncfs ??= (createRequire(import.meta.url)('koffi') as typeof Koffi).load(null).func('int syncfs(int)');
  const descriptor = openSync(directory, 'r');
  return { sync: () => syncfs?.(descriptor) === 0, [Symbol.dispose]: () => closeSync(descriptor) };
}
