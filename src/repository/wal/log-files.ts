// A table's log is a sequence of files, whose names alone show which times they cover and whether one is missing.

import { basename } from 'node:path/posix';
import { listAll } from '../../store/reading.ts';
import type { Store } from '../../store/store.ts';
import type { LogGap, TableLog } from './log-state.ts';

/** Times are milliseconds since the epoch. */
export interface LogFileName {
  /** An attempt that crashed can leave a second file with the same index. Its edits are real, and replay ignores duplicates. */
  index: number;
  /** `TableLog.completeThrough` and `TableLog.lastWriteTime` before this file. */
  previousCompleteThrough: number;
  previousWriteTime: number;
  firstWriteTime: number;
  lastWriteTime: number;
  /** Set for a bulk-loaded HFile: the sequence id of its load. */
  bulkSequenceId?: number;
}

export interface LogFile extends LogFileName {
  path: string;
  size: number;
}

const NAME = /^(\d+)-(\d+)-(\d+)-(\d+)-(\d+)-[0-9a-f]+\.(?:log|(\d+)\.hfile)$/;

/** `nonce` keeps the files of overlapping attempts apart. */
export function formatLogFileName(name: LogFileName, nonce: string): string {
  const times = [name.previousCompleteThrough, name.previousWriteTime, name.firstWriteTime, name.lastWriteTime];
  const extension = name.bulkSequenceId === undefined ? 'log' : `${name.bulkSequenceId}.hfile`;
  return `${String(name.index).padStart(10, '0')}-${times.join('-')}-${nonce}.${extension}`;
}

/** Returns the files before `endIndex` in order. Later ones are not committed yet. */
export async function listLogFiles(store: Store, directory: string, endIndex: number): Promise<LogFile[]> {
  const files = (await listAll(store, directory)).files.flatMap(({ path, size }): LogFile | [] => {
    const [, ...fields] = NAME.exec(basename(path)) ?? [];
    const [
      index = Infinity,
      previousCompleteThrough = 0,
      previousWriteTime = 0,
      firstWriteTime = 0,
      lastWriteTime = 0,
    ] = fields.map(Number);
    const bulkSequenceId = fields[5] === undefined ? undefined : Number(fields[5]);
    return index < endIndex
      ? { path, size, index, previousCompleteThrough, previousWriteTime, firstWriteTime, lastWriteTime, bulkSequenceId }
      : [];
  });
  return files.sort((a, b) => (a.path < b.path ? -1 : 1));
}

/** The gaps that missing files leave, whether a prune or an accident has removed them. */
export function findMissingFileGaps(log: TableLog, files: LogFile[]): LogGap[] {
  const successors = [...files, { index: log.nextIndex, previousWriteTime: log.lastWriteTime }];
  return successors.flatMap(({ index, previousWriteTime }, position): LogGap | [] => {
    const previous = files[position - 1];
    const firstMissing = (previous?.index ?? -1) + 1;
    if (index <= firstMissing) return [];
    const reason = `The root lacks log files ${firstMissing} to ${index - 1}.`;
    return { from: previous?.previousCompleteThrough ?? 0, to: previousWriteTime, cause: 'missing-file', reason };
  });
}
