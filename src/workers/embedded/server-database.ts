import { existsSync, rmSync, statfsSync } from 'node:fs';
import { DatabaseSync } from 'node:sqlite';
import { SnapferryError } from '../../common/errors.ts';
import { formatBytes } from '../../common/units.ts';

/** A new database and the write-ahead log of a short run need this much. */
export const MIN_FREE_BYTES_TO_START = 8 * 2 ** 20;
/** Below this, the server's writes fail and it retries them for ever. */
export const MIN_FREE_BYTES_TO_RUN = 256 * 2 ** 10;

const SQLITE_ERROR = 1;

export function checkFreeSpace(directory: string, minBytes: number): void {
  const { bavail, bfree, bsize } = statfsSync(directory);
  const freeBytes = (process.getuid?.() === 0 ? bfree : bavail) * bsize;
  if (freeBytes >= minBytes) return;
  throw new SnapferryError(
    'denied',
    `The disk of the state directory ${directory} is full: ${formatBytes(freeBytes)} is free, and Temporal needs ${formatBytes(MIN_FREE_BYTES_TO_START)}.`,
    'Free some space or set SNAPFERRY_HOME to a directory on another disk, then run the same command to resume.',
  );
}

/**
 * Temporal creates its schema only if the file is absent, so it cannot recover from a first start that was interrupted.
 * The namespace is the last thing that it creates: a database without one holds no run and no schedule.
 */
export function removeIncompleteDatabase(path: string): void {
  if (!existsSync(path) || hasNamespace(path)) return;
  for (const suffix of ['-wal', '-shm', '-journal', '']) rmSync(path + suffix, { force: true });
}

function hasNamespace(path: string): boolean {
  try {
    using database = new DatabaseSync(path);
    return database.prepare("SELECT 1 FROM namespaces WHERE name = 'default'").get() !== undefined;
  } catch (error) {
    // The table does not exist.
    if ((error as { errcode?: number }).errcode === SQLITE_ERROR) return false;
    throw new SnapferryError(
      'denied',
      `Cannot read Temporal's database ${path}: ${(error as Error).message}.`,
      'If it is corrupt, move it away. Backups are not affected, but histories and schedules are lost: apply snapferry.yaml again.',
    );
  }
}
