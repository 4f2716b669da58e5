import { basename } from 'node:path/posix';
import pMap from 'p-map';
import { SnapferryError } from '../../common/errors.ts';
import { listAll, listFilesRecursively } from '../../store/reading.ts';
import type { FileInfo, Store } from '../../store/store.ts';

export interface WalFile extends FileInfo {
  /** One server's WAL, or one group of it under multiwal. A stream's files succeed each other. */
  stream: string;
  /** From its name, by the server's clock. */
  creationTime: number;
  /** `open`: in a running server's directory, where the listed size may be stale. `splitting`: its server has crashed. */
  state: 'open' | 'splitting' | 'archived';
}

export interface WalListing {
  files: WalFile[];
  /** `host:port` of each server that has a directory and is not known to have crashed. */
  servers: string[];
  /** False if a server's directory was renamed or removed during the listing, which may then lack files. */
  isComplete: boolean;
}

const LIVE_DIRECTORY = 'WALs';
const ARCHIVE_DIRECTORIES = ['oldWALs', 'corrupt'];
const SPLITTING_SUFFIX = '-splitting';
/** Excludes the WALs of `hbase:meta` and of the master's own store, whose names have suffixes. */
const FILE_NAME = /^(.+%2C\d+%2C\d+.*)\.(\d{13})$/;

/** `store` is the cluster's `hbase.wal.dir`, by default its root. */
export async function listWalFiles(store: Store): Promise<WalListing> {
  const { directories } = await listAll(store, LIVE_DIRECTORY);
  if (directories.length === 0)
    throw new SnapferryError(
      'not-found',
      `${store.url} has no ${LIVE_DIRECTORY} directory with a region server.`,
      "If the cluster sets hbase.wal.dir, give it in the worker's site files, or with -D.",
    );
  const live = await pMap(directories, (directory) => listAll(store, directory), { concurrency: 16 });
  // Files only move towards the archive, so listing it last misses none. A later entry replaces an earlier one.
  const files = [...live.flatMap(({ files }) => files.flatMap(toWalFile)), ...(await listArchivedWalFiles(store))];
  const remaining = new Set((await listAll(store, LIVE_DIRECTORY)).directories);
  return {
    files: [...new Map(files.map((file) => [basename(file.path), file])).values()].sort(
      (a, b) => a.creationTime - b.creationTime,
    ),
    servers: directories
      .filter((directory) => !directory.endsWith(SPLITTING_SUFFIX))
      .map((directory) => basename(directory).split(',', 2).join(':')),
    isComplete: directories.every((directory) => remaining.has(directory)),
  };
}

export async function listArchivedWalFiles(store: Store): Promise<WalFile[]> {
  const listings = await Promise.all(ARCHIVE_DIRECTORIES.map((directory) => listFilesRecursively(store, directory)));
  return listings.flat().flatMap(toWalFile);
}

function toWalFile(file: FileInfo): WalFile | [] {
  const [, stream, time] = FILE_NAME.exec(basename(file.path)) ?? [];
  if (stream === undefined) return [];
  const [area, server] = file.path.split('/');
  const liveState = server?.endsWith(SPLITTING_SUFFIX) ? 'splitting' : 'open';
  return { ...file, stream, creationTime: Number(time), state: area === LIVE_DIRECTORY ? liveState : 'archived' };
}
