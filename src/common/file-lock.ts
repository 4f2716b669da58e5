import { DatabaseSync } from 'node:sqlite';
import { setTimeout as sleep } from 'node:timers/promises';

const SQLITE_BUSY = 5;
const POLL_INTERVAL_MS = 10;

/**
 * Takes an exclusive lock on `path`, or returns undefined if it is still held after `timeoutMs`.
 * SQLite uses the kernel's file locks, so the lock is released when its process dies, however it dies.
 */
export async function acquireFileLock(path: string, timeoutMs: number): Promise<Disposable | undefined> {
  const deadline = performance.now() + timeoutMs;
  do {
    using stack = new DisposableStack();
    const database = stack.use(new DatabaseSync(path));
    try {
      // Without a journal file, locking needs no disk space.
      database.exec('PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE');
      return stack.move();
    } catch (error) {
      if ((error as { errcode?: number }).errcode !== SQLITE_BUSY) throw error;
    }
    await sleep(POLL_INTERVAL_MS);
  } while (performance.now() < deadline);
  return undefined;
}
