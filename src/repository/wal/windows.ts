// Which times a table can be restored to. It does no I/O.

import type { Backup } from '../backups.ts';
import type { LogGap } from './log-state.ts';

/** A base backup, and the times from `from` up to and including `to` that the log continues it to. */
export interface BaseWindow {
  backup: Backup;
  from: number;
  to: number;
  /** The gap that ends the window. */
  endedBy?: LogGap;
  /** The end of the last gap before the backup. Entries up to then may be of an earlier table of that name. */
  logStart: number;
}

/** `backups` are the table's, from the log's cluster, oldest first. A window is empty until the log reaches its `from`. */
export function computeBaseWindows(backups: Backup[], completeThrough: number, gaps: LogGap[]): BaseWindow[] {
  return backups.flatMap((backup): BaseWindow | [] => {
    const from = backup.record?.snapshotCompletedAt;
    if (from === undefined) return [];
    const { earlier = [], later = [] } = Object.groupBy(gaps, ({ to }) =>
      to < backup.creationTime ? 'earlier' : 'later',
    );
    const [endedBy] = later.sort((a, b) => a.from - b.from);
    if (endedBy && endedBy.from < from) return [];
    const logStart = earlier.reduce((max, { to }) => Math.max(max, to), 0);
    return { backup, from, to: Math.min(completeThrough, endedBy?.from ?? Infinity), endedBy, logStart };
  });
}

/** The union of the windows that are not empty, oldest first. */
export function mergeWindows(windows: BaseWindow[]): { from: number; to: number }[] {
  const merged: { from: number; to: number }[] = [];
  for (const { from, to } of windows.filter(({ from, to }) => from <= to).sort((a, b) => a.from - b.from)) {
    const last = merged.at(-1);
    if (last && from <= last.to) last.to = Math.max(last.to, to);
    else merged.push({ from, to });
  }
  return merged;
}
