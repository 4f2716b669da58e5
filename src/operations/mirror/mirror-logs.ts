import { hasKind, retryIfDamaged } from '../../common/errors.ts';
import { forEachSettled } from '../../common/for-each.ts';
import {
  addFile,
  addFileError,
  createEmptyTotals,
  createFileErrors,
  type FileErrors,
  type FileTotals,
} from '../../common/transfer-stats.ts';
import { type Backup, listBackups } from '../../repository/backups.ts';
import { type LogFile, listLogFiles } from '../../repository/wal/log-files.ts';
import {
  type LogState,
  listLogStates,
  readLogState,
  type TableLog,
  walPaths,
  writeLogState,
} from '../../repository/wal/log-state.ts';
import { selectNeededFiles } from '../../repository/wal/needed-files.ts';
import { verifySegment } from '../../repository/wal/segment.ts';
import { buildTableHistory } from '../../repository/wal/table-history.ts';
import { readBytes } from '../../store/reading.ts';
import type { Store } from '../../store/store.ts';
import { copyBulkFile } from '../wal-archive/copy-log-file.ts';
import { lockLogFile } from '../wal-archive/log-writer.ts';
import type { MirrorJob } from './types.ts';

export interface LogMirrorStats {
  copied: FileTotals;
  damaged: FileErrors;
  /** Tables for which the destination holds another log. */
  conflicts: string[];
}

const COPY_CONCURRENCY = 16;

/** Copies the log files that the destination's backups of `tables` need, then the state that commits them. */
export async function mirrorLogs(
  source: Store,
  destination: Store,
  job: MirrorJob,
  tables: string[],
  stats: LogMirrorStats,
): Promise<void> {
  const { backups } = await listBackups(destination);
  for (const original of await listLogStates(source)) {
    const { clusterId } = original;
    const copy: LogState = (await readLogState(destination, clusterId)) ?? {
      clusterId,
      updatedAt: 0,
      tables: Object.create(null),
    };
    const selected = Object.entries(original.tables).filter(([table]) => tables.includes(table));
    for (const [table, log] of selected) {
      const previous = copy.tables[table];
      if (copy.archiver || (previous && previous.createdAt !== log.createdAt)) stats.conflicts.push(table);
      else if (log.nextIndex >= (previous?.nextIndex ?? 0)) {
        await mirrorTableLog({ source, destination, job, stats, backups }, clusterId, table, log);
        // Nothing archives to the destination, so its prune need not wait for a base backup.
        copy.tables[table] = { ...log, isArchiving: false };
      }
    }
    if (selected.length > 0 && !copy.archiver) await writeLogState(destination, { ...copy, updatedAt: Date.now() });
  }
}

export function createLogMirrorStats(): LogMirrorStats {
  return { copied: createEmptyTotals(), damaged: createFileErrors(), conflicts: [] };
}

async function mirrorTableLog(
  {
    source,
    destination,
    job,
    stats,
    backups,
  }: { source: Store; destination: Store; job: MirrorJob; stats: LogMirrorStats; backups: Backup[] },
  clusterId: string,
  table: string,
  log: TableLog,
): Promise<void> {
  const directory = walPaths.log(clusterId, table);
  const [available, present] = await Promise.all([
    listLogFiles(source, directory, log.nextIndex),
    listLogFiles(destination, directory, log.nextIndex),
  ]);
  const presentPaths = new Set(present.map(({ path }) => path));
  const files = [...present, ...available.filter(({ path }) => !presentPaths.has(path))].sort((a, b) =>
    a.path < b.path ? -1 : 1,
  );
  const needed = selectNeededFiles(buildTableHistory(clusterId, table, { ...log, isArchiving: false }, files, backups));

  async function copyFile({ path, size, bulkSequenceId }: LogFile): Promise<void> {
    if (bulkSequenceId === undefined) {
      const bytes = await readBytes(source, path);
      verifySegment(source.url, path, bytes);
      await destination.write(path, bytes, { replace: true });
    } else await copyBulkFile(source, { path, size }, destination, path);
    await lockLogFile(destination, path, job.lock);
    addFile(stats.copied, size);
  }
  await forEachSettled(
    files.filter((file) => needed.has(file) && !presentPaths.has(file.path)),
    COPY_CONCURRENCY,
    async (file) => {
      try {
        await retryIfDamaged(() => copyFile(file));
      } catch (error) {
        if (!hasKind(error, 'damaged')) throw error;
        addFileError(stats.damaged, { path: file.path, reason: 'it fails its checksum' });
      }
    },
  );
}
