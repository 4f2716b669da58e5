import { type ErrorCode, type ErrorKind, SnapferryError } from './errors.ts';

const DISK_FULL_HINT = 'Free some space, then run the same command again: it resumes where it stopped.';
const PERMISSION_HINT = 'Check the owner and permissions of that path and of the directories above it.';

const ERRORS_BY_ERRNO: Record<string, [kind: ErrorKind, cause: string, hint?: string, code?: ErrorCode]> = {
  ENOENT: ['not-found', 'no such file'],
  EISDIR: ['not-found', 'it is a directory'],
  EEXIST: ['exists', 'it already exists'],
  ENOTEMPTY: ['exists', 'it already exists'],
  ENOTDIR: ['denied', 'a part of the path is not a directory', 'Check the path of the root.'],
  ENOSPC: ['denied', 'no space left on the disk', DISK_FULL_HINT, 'storage-full'],
  EDQUOT: ['denied', 'the disk quota is exceeded', DISK_FULL_HINT, 'storage-full'],
  EFBIG: ['denied', 'the file is too large for this file system or for ulimit -f', DISK_FULL_HINT],
  EACCES: ['denied', 'permission denied', PERMISSION_HINT],
  EPERM: ['denied', 'operation not permitted', PERMISSION_HINT],
  EROFS: ['denied', 'the file system is read-only', 'Mount it for writing.'],
  EXDEV: ['denied', 'the root spans file systems', 'Keep .snapferry, .hbase-snapshot and archive on one file system.'],
  ESTALE: ['unavailable', 'stale NFS handle'],
  ETIMEDOUT: ['unavailable', 'timed out'],
  EMFILE: ['unavailable', 'too many open files', 'Lower -mappers or raise ulimit -n.'],
};

export function getErrno(error: unknown): string | undefined {
  return error instanceof Error && 'syscall' in error ? (error as NodeJS.ErrnoException).code : undefined;
}

/** Converts a system error to a `SnapferryError`. Returns any other error unchanged. */
export function translateError(error: unknown, verb: string, path: string): unknown {
  const errno = getErrno(error);
  if (!errno) return error;
  const [kind, cause, hint, code] = ERRORS_BY_ERRNO[errno] ?? [
    'denied',
    (error as Error).message,
    'Check the disk and its mount.',
  ];
  return new SnapferryError(kind, `Cannot ${verb} ${path}: ${cause} (${errno}).`, hint, { code, path, cause: error });
}

/** Returns a `catch` handler that ignores the given system errors. */
export function ignoreErrnos(...errnos: string[]): (error: unknown) => undefined {
  return (error) => {
    if (!errnos.includes(getErrno(error) ?? '')) throw error;
  };
}
