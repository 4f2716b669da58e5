import { formatBytes, formatSeconds } from '../../common/units.ts';
import { createTableLabeler } from '../../repository/backup-groups.ts';
import { type Content, html, type Markup } from '../../repository/pages/html.ts';
import {
  formatTime,
  renderCode,
  renderFigures,
  renderPage,
  renderSection,
  renderStatus,
  renderTable,
  renderTime,
  renderVerdict,
  renderWarnings,
} from '../../repository/pages/page.ts';
import type { BackupSummary, DrillSummary, Overview, TableOverview } from './overview.ts';
import { getTimeSpan, renderTimeline, TONES } from './timeline.ts';

export function overviewPage(overview: Overview): string {
  const { tables, maxAgeSeconds } = overview;
  const span = getTimeSpan(overview);
  const getLabel = createTableLabeler(tables);
  return renderPage('Backups', overview.root, [
    maxAgeSeconds !== undefined &&
      (overview.ok
        ? renderVerdict(
            'good',
            'Up to date',
            `Every table has a good backup of the last ${formatSeconds(maxAgeSeconds)}.`,
          )
        : renderVerdict('bad', 'Overdue', describeOverdue(overview))),
    renderFigures({
      Tables: tables.length,
      Backups: tables.reduce((count, { backups }) => count + backups.length, 0),
      Stored: formatBytes(overview.bytesStored),
      'Saved by sharing': formatBytes(overview.bytesShared),
    }),
    html`<p class="faint">As of ${formatTime(overview.at)}. A bar is a backup: its height is its size, and its solid part
what it had to copy. A cross marks a backup that is not good, and grey a snapshot with no record. ◆ is a drill that passed and ▼ one that failed.
A band under the axis shows the times that a continuous backup can restore.</p>`,
    renderWarnings(overview.warnings),
    tables.map((tableOverview) =>
      renderSection(
        `Table ${getLabel(tableOverview)}`,
        renderTableFigures(tableOverview),
        renderTimeline(tableOverview, span),
        renderDetails(tableOverview),
      ),
    ),
  ]);
}

export function describeOverdue({ tables, root, maxAgeSeconds = 0 }: Overview): string {
  if (tables.length === 0) return `There is no backup in ${root}.`;
  const getLabel = createTableLabeler(tables);
  const overdue = tables
    .filter(({ overdue }) => overdue)
    .map(
      (tableOverview) =>
        `${getLabel(tableOverview)} (${tableOverview.lastGood ? `${formatSeconds(tableOverview.lastGood.ageSeconds)} old` : 'none'})`,
    );
  return `No good backup of the last ${formatSeconds(maxAgeSeconds)}: ${overdue.join(', ')}.`;
}

export function formatRate(bytesPerSecond: number | undefined): string {
  return bytesPerSecond === undefined ? '-' : `${formatBytes(bytesPerSecond)}/s`;
}

function renderTableFigures({ lastGood, lastDrill, overdue, ...rest }: TableOverview): Markup {
  return renderFigures({
    'Last good backup': lastGood
      ? renderStatus(overdue ? 'bad' : 'good', `${formatSeconds(lastGood.ageSeconds)} old`)
      : renderStatus('bad', 'none'),
    Stored: formatBytes(rest.bytesStored),
    'Saved by sharing': formatBytes(rest.bytesShared),
    Throughput: formatRate(rest.bytesPerSecond),
    'Last drill': lastDrill
      ? html`${renderOutcome(lastDrill)}<small>${renderTime(lastDrill.finishedAt)}</small>`
      : 'never',
  });
}

function renderDetails({ backups, drills }: TableOverview): Content {
  const renderList = (title: string, headings: string[], rows: Content[][]): Content =>
    rows.length > 0 &&
    html`<details><summary>${title} (${rows.length})</summary>${renderTable(headings, rows.reverse())}</details>`;
  return [
    renderList('Backups', ['Snapshot', 'Taken', 'State', 'Size', 'Copied', 'Throughput'], backups.map(renderBackupRow)),
    renderList(
      'Drills',
      ['Snapshot', 'Finished', 'Result', 'Restored on', 'Time to restore'],
      drills.map(renderDrillRow),
    ),
  ];
}

function renderBackupRow({
  snapshot,
  takenAt,
  state,
  fault,
  bytes,
  bytesCopied,
  bytesPerSecond,
}: BackupSummary): Content[] {
  const copied = bytesCopied === undefined ? '-' : formatBytes(bytesCopied);
  const status = html`${renderStatus(TONES[state], state)} ${fault}`;
  return [renderCode(snapshot), renderTime(takenAt), status, formatBytes(bytes), copied, formatRate(bytesPerSecond)];
}

function renderDrillRow(drill: DrillSummary): Content[] {
  const { snapshot, finishedAt, cluster, restoreSeconds } = drill;
  const duration = restoreSeconds === undefined ? '-' : formatSeconds(restoreSeconds);
  return [
    renderCode(snapshot),
    renderTime(finishedAt),
    renderOutcome(drill),
    renderCode(cluster) || 'not restored',
    duration,
  ];
}

function renderOutcome({ passed }: DrillSummary): Markup {
  return passed ? renderStatus('good', 'passed') : renderStatus('bad', 'failed');
}
