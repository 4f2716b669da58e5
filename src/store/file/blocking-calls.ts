// Blocking calls on many small files. A file that fails is only reported, since its caller repeats it alone.
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { dirname } from 'node:path';
import { getErrno } from '../../common/file-errors.ts';
import { releaseBuffers } from '../release-buffers.ts';
import { openFileSystemSync } from './file-system-sync.ts';

interface SizedPath {
  path: string;
  size: number;
}

/**
 * Returns each directory's names, and the size, modification time and mode of each name. Undefined for a directory with
 * more than `maxEntries`, and after an error.
 */
export function listDirectories(
  requests: { path: string; useLstat: boolean; maxEntries: number }[],
): ({ names: string[]; values: number[] } | undefined)[] {
  return requests.map(({ path, useLstat, maxEntries }) =>
    ignoreSystemError(() => {
      const names = fs.readdirSync(path);
      if (names.length > maxEntries) return undefined;
      const values: number[] = [];
      for (const name of names) {
        const { size, mtimeMs, mode } = useLstat ? fs.lstatSync(`${path}/${name}`) : fs.statSync(`${path}/${name}`);
        values.push(size, mtimeMs, mode);
      }
      return { names, values };
    }),
  );
}

/** `bytes` has the files' contents in order, and `isRead` tells which of them are valid. */
export function readFiles(files: SizedPath[]): { bytes: Uint8Array<ArrayBuffer>; isRead: boolean[] } {
  const bytes = new Uint8Array(files.reduce((sum, { size }) => sum + size, 0));
  let end = 0;
  const isRead = files.map(({ path, size }) => {
    const content = bytes.subarray(end, end + size);
    end += size;
    return ignoreSystemError(() => withFile(path, 'r', (file) => fs.readSync(file, content) === size)) ?? false;
  });
  return { bytes, isRead };
}

/**
 * Stages and reads back all files, syncs them together, links each to its path unless that exists, and syncs again.
 * Returns the modification time of each file that it has written.
 */
export function writeFiles(request: {
  staging: string;
  files: (SizedPath & { mode: number })[];
  bytes: Uint8Array;
}): (number | undefined)[] {
  const { staging, files, bytes } = request;
  const directory = `${staging}/${randomUUID()}`;
  const commitGroup = (): (number | undefined)[] => {
    fs.mkdirSync(directory, { recursive: true });
    using fileSystem = openFileSystemSync(directory);
    const scratch = Buffer.allocUnsafe(Math.max(0, ...files.map(({ size }) => size)) + 1);
    let end = 0;
    const times = files.map(({ size, mode }, index) => {
      end += size;
      return stageFile(`${directory}/${index}`, bytes.subarray(end - size, end), mode, scratch);
    });
    if (!fileSystem.sync()) return [];
    const parents = new Set<string>();
    const linkedTimes = files.map(({ path }, index) =>
      ignoreSystemError(() => {
        const parent = dirname(path);
        if (!parents.has(parent)) fs.mkdirSync(parent, { recursive: true });
        parents.add(parent);
        if (times[index] !== undefined) fs.linkSync(`${directory}/${index}`, path);
        return times[index];
      }),
    );
    fs.rmSync(directory, { recursive: true });
    return fileSystem.sync() ? linkedTimes : [];
  };
  const times = ignoreSystemError(commitGroup) ?? [];
  ignoreSystemError(() => fs.rmSync(directory, { recursive: true, force: true }));
  releaseBuffers([bytes]);
  return times;
}

/** Returns the modification time if the file reads back as written. */
function stageFile(path: string, content: Uint8Array, mode: number, scratch: Buffer): number | undefined {
  return withFile(path, 'wx+', (file) => {
    fs.writeSync(file, content);
    const length = fs.readSync(file, scratch, 0, scratch.length, 0);
    fs.fchmodSync(file, mode);
    return scratch.subarray(0, length).equals(content) ? fs.fstatSync(file).mtimeMs : undefined;
  });
}

function withFile<Result>(path: string, flags: string, work: (descriptor: number) => Result): Result {
  const descriptor = fs.openSync(path, flags, 0o600);
  try {
    return work(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

function ignoreSystemError<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch (error) {
    if (!getErrno(error)) throw error;
    return undefined;
  }
}
