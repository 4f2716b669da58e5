import { writeFile } from 'node:fs/promises';
import { SnapferryError } from '../../common/errors.ts';
import { translateError } from '../../common/file-errors.ts';
import { formatBytes, formatSeconds } from '../../common/units.ts';
import type { Overview, TableOverview } from '../../operations/report/overview.ts';
import { describeOverdue, formatRate, overviewPage } from '../../operations/report/overview-page.ts';
import { getTimeSpan } from '../../operations/report/timeline.ts';
import { createTableLabeler } from '../../repository/backup-groups.ts';
import { formatTime } from '../../repository/pages/page.ts';
import { formatColumns, print, printJson, printWarnings } from './print.ts';

const TIMELINE_WIDTH = 30;
const STATE_SYMBOLS = { unchecked: '?', good: '#', 'future-dated': 'X', archived: 'X', damaged: 'X' };

/** Prints the result, then throws if a table is overdue. */
export async function printOverview(
  overview: Overview,
  { json, html }: { json?: boolean; html?: string },
): Promise<void> {
  if (html !== undefined) {
    await writeFile(html, overviewPage(overview)).catch((error) => {
      throw translateError(error, 'write', html);
    });
  }
  printWarnings(overview.warnings);
  if (json) printJson(overview);
  else print(overview.tables.length > 0 ? formatOverview(overview) : `There is no backup in ${overview.root}.`);
  if (!overview.ok) throw new SnapferryError('damaged', describeOverdue(overview));
}

function formatOverview(overview: Overview): string {
  const span = getTimeSpan(overview);
  const getLabel = createTableLabeler(overview.tables);
  const rows = overview.tables.map((item) => {
    const { lastGood, lastDrill } = item;
    return [
      getLabel(item),
      formatTimeline(item, span),
      String(item.backups.length),
      lastGood ? `${formatSeconds(lastGood.ageSeconds)} old` : 'none',
      formatBytes(item.bytesStored),
      formatBytes(item.bytesShared),
      formatRate(item.bytesPerSecond),
      lastDrill ? `${lastDrill.passed ? 'passed' : 'FAILED'} ${lastDrill.finishedAt.slice(0, 10)}` : 'never',
    ];
  });
  const badBackups = overview.tables.flatMap(({ backups }) =>
    backups.filter(({ state }) => state === 'damaged' || state === 'archived'),
  );
  return [
    formatColumns([
      ['TABLE', 'TIMELINE', 'BACKUPS', 'LAST GOOD', 'STORED', 'SHARED', 'THROUGHPUT', 'LAST DRILL'],
      ...rows,
    ]),
    '',
    `The timeline runs from ${formatTime(span.from)} UTC to now: # good, X not good, ? no record.`,
    `In total, ${formatBytes(overview.bytesStored)} are stored, and sharing files saves ${formatBytes(overview.bytesShared)}.`,
    ...overview.tables.flatMap(
      (item) =>
        item.windows?.map(({ from, to }) => `${getLabel(item)} is restorable to any time from ${from} to ${to}.`) ?? [],
    ),
    ...badBackups.map(
      ({ snapshot, state, fault }) => `${state === 'damaged' ? 'Damaged' : 'Archived'}: ${snapshot}: ${fault}`,
    ),
  ].join('\n');
}

function formatTimeline({ backups }: TableOverview, { from, to }: ReturnType<typeof getTimeSpan>): string {
  const cells = Array.from({ length: TIMELINE_WIDTH }, () => '.');
  // If backups share a cell, a bad state overwrites a good one.
  for (const [state, symbol] of Object.entries(STATE_SYMBOLS)) {
    for (const { takenAt } of backups.filter((backup) => backup.state === state))
      cells[Math.round((Math.max(0, Math.min(Date.parse(takenAt), to) - from) / (to - from)) * (TIMELINE_WIDTH - 1))] =
        symbol;
  }
  return cells.join('');
}
