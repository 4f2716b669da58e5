import { SnapferryError } from '../../common/errors.ts';
import type { Store } from '../../store/store.ts';
import { describeSkippedBackup, findNewestGood } from '../assess-backups.ts';
import { checkSingleCluster, filterByCluster } from '../backup-groups.ts';
import { listBackups } from '../backups.ts';
import type { BackupSelector } from '../select-backup.ts';
import { type LogFile, listLogFiles } from './log-files.ts';
import { listLogStates } from './log-state.ts';
import { readTableHistory, type TableHistory } from './table-history.ts';
import { type BaseWindow, mergeWindows } from './windows.ts';

/** Milliseconds since the epoch. */
export type RecoveryTime = number | 'latest';

/** The part of a log that continues a base backup. It is stored in workflow histories: only add optional fields. */
export interface LogRange {
  directory: string;
  /** With `fileCount`, these fix the files while the log grows. */
  endIndex: number;
  fileCount: number;
  /** Entries are replayed if their write time is after `after`, up to and including `until`. */
  after: number;
  until: number;
  /** The base has no entry that was written after this time. For earlier ones, its sequence ids decide. */
  baseUntil: number;
  /** Replay only what this later backup has, by its sequence ids. It has all entries up to `from`. */
  endBackup?: { name: string; from: number; creationTime: number };
}

export interface RecoveryPoint {
  /** The base backup. */
  name: string;
  log: LogRange;
  warnings?: string[];
}

/** The default `hbase.master.maxclockskew`. */
export const MAX_SKEW_MS = 30_000;

/** Chooses the newest good backup that the log continues to `at`. A name selects the base. Fails unless the result is exact. */
export async function selectRecoveryPoint(
  store: Store,
  selector: BackupSelector,
  at: RecoveryTime,
): Promise<RecoveryPoint> {
  const history = await openHistory(store, selector);
  const bases = history.bases.filter(({ from, to }) => from <= to);
  const time = at === 'latest' ? Math.max(...bases.map(({ to }) => to)) : at;
  const covering = bases.filter(({ from, to }) => from <= time && time <= to);
  if (covering.length === 0) throw createUncoveredError(store, history, at);
  const { good, skipped } = await findNewestGood(
    store,
    covering.map(({ backup }) => backup),
  );
  const warnings = skipped.slice(0, 5).map(describeSkippedBackup);
  const base = covering.find(({ backup }) => backup.snapshot === good?.snapshot);
  if (!base)
    throw new SnapferryError(
      'damaged',
      `No backup that the log continues to ${formatTime(time)} is good.`,
      warnings.join(' '),
    );
  if (at === 'latest' && base.endedBy && history.log.isArchiving)
    warnings.push(
      `The log has a gap after ${formatTime(time)}, so later writes are not included. ${base.endedBy.reason}`,
    );
  return { name: base.backup.snapshot, log: buildLogRange(history, base, time), warnings };
}

export function buildLogRange({ directory, log, files }: TableHistory, base: BaseWindow, until: number): LogRange {
  const times = { after: getLogStart(base), until };
  const fileCount = selectLogFiles(files, times).length;
  return { directory, endIndex: log.nextIndex, fileCount, ...times, baseUntil: base.from + MAX_SKEW_MS };
}

/** Entries up to this write time are in the backup, or belong to the time before a gap. */
export function getLogStart({ backup, logStart }: BaseWindow): number {
  return Math.max(logStart, backup.creationTime - MAX_SKEW_MS);
}

/** Fails if a file has been removed since the range was chosen. */
export async function listRangeFiles(store: Store, range: LogRange): Promise<LogFile[]> {
  const files = selectLogFiles(await listLogFiles(store, range.directory, range.endIndex), range);
  if (files.length === range.fileCount) return files;
  throw new SnapferryError(
    'damaged',
    `${range.directory} in ${store.url} has ${files.length} of the ${range.fileCount} log files that it had when the run began.`,
  );
}

function selectLogFiles(files: LogFile[], { after, until }: Pick<LogRange, 'after' | 'until'>): LogFile[] {
  return files.filter(({ firstWriteTime, lastWriteTime }) => lastWriteTime > after && firstWriteTime <= until);
}

/** With a name, that backup is the only base. */
export async function openHistory(store: Store, selector: BackupSelector): Promise<TableHistory> {
  const [{ backups }, states] = await Promise.all([listBackups(store), listLogStates(store)]);
  const isNamed = typeof selector === 'string';
  const matches = backups.filter(({ snapshot, table }) => (isNamed ? snapshot === selector : table === selector.table));
  const candidates = isNamed ? matches : filterByCluster(matches, selector.sourceCluster);
  const [first] = candidates;
  if (!first)
    throw new SnapferryError(
      'not-found',
      `${store.url} has no backup ${isNamed ? selector : `of table ${selector.table}`}.`,
      '"snapferry list" shows the snapshots of a root.',
    );
  const { table } = first;
  const getState = ({ sourceCluster }: typeof first): (typeof states)[number] | undefined =>
    states.find(({ clusterId, tables }) => clusterId === sourceCluster?.id && table in tables);
  checkSingleCluster(candidates, table);
  const state = candidates.map(getState).find(Boolean);
  if (state) return readTableHistory(store, state, table, candidates);
  throw new SnapferryError(
    'not-found',
    `${store.url} has no log of table ${table}.`,
    'Use --before to select a backup by its time. "snapferry wal start" starts a continuous backup.',
  );
}

function createUncoveredError(
  { url }: Store,
  { table, log, gaps, bases }: TableHistory,
  at: RecoveryTime,
): SnapferryError {
  const windows = mergeWindows(bases);
  if (at === 'latest' || windows.length === 0)
    return new SnapferryError(
      'refused',
      `${url} has no backup of table ${table} that its log continues. ${gaps.at(-1)?.reason ?? ''}`.trim(),
      '"snapferry wal status" shows the restorable times.',
    );
  const before = windows.findLast(({ to }) => to < at);
  const after = windows.find(({ from }) => from > at);
  const gap = before && gaps.find(({ from }) => from === before.to);
  let cause = 'The first base backup was completed later.';
  if (gap) cause = `The log has a gap from ${formatTime(gap.from)} to ${formatTime(gap.to)}. ${gap.reason}`;
  else if (before) cause = `The log ends at ${formatTime(log.completeThrough)}.`;
  const nearest = [before?.to ?? [], after?.from ?? []].flat().map(formatTime);
  return new SnapferryError(
    'refused',
    `Table ${table} cannot be restored to ${formatTime(at)} from ${url}. ${cause}`,
    `The nearest restorable ${nearest.length > 1 ? 'times are' : 'time is'} ${nearest.join(' and ')}.`,
  );
}

function formatTime(time: number): string {
  return new Date(time).toISOString();
}
