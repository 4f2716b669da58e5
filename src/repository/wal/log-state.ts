// The state of a cluster's archived log in a root. docs/formats.md describes the files.

import { basename } from 'node:path/posix';
import pMap from 'p-map';
import type { ClusterAddress } from '../../hbase/rpc/address.ts';
import { listAll } from '../../store/reading.ts';
import type { Store } from '../../store/store.ts';
import { METADATA_DIRECTORY, readDocument, writeDocument } from '../metadata-files.ts';

/** Times after `from` cannot be restored from a backup that was taken at or before `to`. */
export interface LogGap {
  from: number;
  to: number;
  cause: 'not-archived' | 'missing-edits' | 'table-replaced' | 'schema-changed' | 'retention-limit' | 'missing-file';
  /** A sentence. */
  reason: string;
}

/** All times are milliseconds since the epoch. */
export interface TableLog {
  /** Tells this log from one that was started again in an emptied root. */
  createdAt: number;
  /** The log has every edit that was acknowledged up to this time, except in its gaps. */
  completeThrough: number;
  /** Oldest first. */
  gaps: LogGap[];
  /** The index of the next file, and the latest write time in the files before it. */
  nextIndex: number;
  lastWriteTime: number;
  /** False after `wal stop`. */
  isArchiving: boolean;
  /** Why the last gap continues, so that a new base backup would not help. */
  blocker?: string;
}

export interface LogState<Checkpoint = unknown> {
  clusterId: string;
  updatedAt: number;
  tables: Record<string, TableLog>;
  /** Absent in a mirror. `checkpoint` is where the archiver resumes. */
  archiver?: { cluster: ClusterAddress; workflowId: string; checkpoint: Checkpoint };
}

const WAL_DIRECTORY = `${METADATA_DIRECTORY}/wal`;

export const walPaths = {
  state: (clusterId: string): string => `${WAL_DIRECTORY}/${clusterId}/state.json`,
  subscriptions: (clusterId: string): string => `${WAL_DIRECTORY}/${clusterId}/tables`,
  /** HDFS does not allow a colon in a name. */
  subscription: (clusterId: string, table: string): string =>
    `${walPaths.subscriptions(clusterId)}/${table.replace(':', '=')}.json`,
  log: (clusterId: string, table: string): string => `${WAL_DIRECTORY}/${clusterId}/log/${table.replace(':', '=')}`,
};

export async function readLogState<Checkpoint>(
  store: Store,
  clusterId: string,
): Promise<LogState<Checkpoint> | undefined> {
  const state = await readDocument<LogState<Checkpoint>>(store, walPaths.state(clusterId));
  // A table may be named like a property of Object.
  if (state) Object.setPrototypeOf(state.tables, null);
  return state;
}

export async function writeLogState(store: Store, state: LogState): Promise<void> {
  await writeDocument(store, walPaths.state(state.clusterId), state);
}

export async function listLogStates(store: Store): Promise<LogState[]> {
  const { directories } = await listAll(store, WAL_DIRECTORY);
  return (await pMap(directories.sort(), (path) => readLogState(store, basename(path)))).flatMap(
    (state) => state ?? [],
  );
}
