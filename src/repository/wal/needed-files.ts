import type { LogFile } from './log-files.ts';
import { getLogStart } from './recovery-point.ts';
import type { TableHistory } from './table-history.ts';

/** The log files that continue `history.bases`. Without the others, each base keeps its window. */
export function selectNeededFiles({ files, bases, gaps, log }: TableHistory): Set<LogFile> {
  const spans = bases.map((base) => ({ after: getLogStart(base), until: base.endedBy?.from ?? Infinity }));
  // The base backup that follows the last gap may be running.
  if (log.isArchiving && bases.every(({ endedBy }) => endedBy))
    spans.push({ after: gaps.at(-1)?.to ?? 0, until: Infinity });
  const needed = new Set<LogFile>();
  for (const [until, group] of Map.groupBy(spans, (span) => span.until)) {
    const after = group.reduce((min, span) => Math.min(min, span.after), Infinity);
    const first = files.find(({ lastWriteTime }) => lastWriteTime > after);
    for (const file of files) {
      if (!first || file.index < first.index) continue;
      needed.add(file);
      // This file's name proves that no earlier one is missing.
      if (file.previousCompleteThrough >= until) break;
    }
  }
  return needed;
}
