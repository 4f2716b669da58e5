import { formatSeconds, getDurationSeconds } from '../../common/units.ts';
import type { Content } from '../../repository/pages/html.ts';
import {
  renderCode,
  renderDamagedFiles,
  renderFigures,
  renderOmittedCount,
  renderPage,
  renderProperties,
  renderSection,
  renderStatus,
  renderTable,
  renderTime,
  renderTotals,
  renderVerdict,
  renderWarnings,
} from '../../repository/pages/page.ts';
import type { RowDifference } from '../row-scan/types.ts';
import { type DrillReport, describeVerification } from './report.ts';

const TONES = { passed: 'good', failed: 'bad', skipped: 'plain', cited: 'plain' } as const;

export function renderChecks({ checks }: DrillReport): Content {
  const rows = checks.map(({ name, outcome, detail }) => [name, renderStatus(TONES[outcome], outcome), detail]);
  return renderTable(['Check', 'Result', 'Detail'], rows);
}

export function renderDrillPage(report: DrillReport): string {
  const { failure, read, restoreSeconds, targetSeconds, damaged, differences } = report;
  return renderPage('Restore drill', report.snapshot, [
    failure
      ? renderVerdict('bad', 'Failed', `${failure.message} ${failure.hint ?? ''}`.trim())
      : renderVerdict('good', 'Passed', describeVerification(report)),
    renderFigures({
      Read: read && renderTotals(read),
      Rows: report.rows?.toLocaleString('en'),
      Cells: report.cells?.toLocaleString('en'),
      'Time to restore': restoreSeconds !== undefined && formatSeconds(restoreSeconds),
      Target: targetSeconds !== undefined && formatSeconds(targetSeconds),
      'Total time': formatSeconds(getDurationSeconds(report)),
    }),
    renderSection('Checks', renderChecks(report)),
    damaged && renderDamagedFiles(damaged),
    differences &&
      renderSection(
        'Differences',
        renderTable(['Row', 'Column', 'Timestamp', 'Difference'], differences.first.map(renderDifferenceRow)),
        renderOmittedCount(differences.count, differences.first.length),
      ),
    renderWarnings(report.warnings),
    renderSection(
      'Details',
      renderProperties({
        Table: renderCode(report.table),
        'Snapshot taken': renderTime(report.creationTime),
        Root: renderCode(report.root),
        Cluster: renderCode(report.cluster),
        'Scratch table': renderCode(report.scratchTable),
        Started: renderTime(report.startedAt),
        Finished: renderTime(report.finishedAt),
        Run: renderCode(report.workflowId),
      }),
    ),
  ]);
}

function renderDifferenceRow(difference: RowDifference): Content[] {
  const { family, qualifier, timestamp } = 'stopRow' in difference ? ({} as Record<string, undefined>) : difference;
  const column = family === undefined ? undefined : `${family}:${qualifier}`;
  return [renderCode(difference.row), renderCode(column), timestamp, difference.reason.replaceAll('-', ' ')];
}
