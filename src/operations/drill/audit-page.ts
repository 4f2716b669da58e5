import { formatSeconds, formatTotals } from '../../common/units.ts';
import { createTableLabeler } from '../../repository/backup-groups.ts';
import { type Content, html } from '../../repository/pages/html.ts';
import {
  renderCode,
  renderFigures,
  renderPage,
  renderProperties,
  renderSection,
  renderStatus,
  renderTable,
  renderTime,
  renderVerdict,
  renderWarnings,
} from '../../repository/pages/page.ts';
import type { AuditReport } from './audit.ts';
import type { DrillReport } from './report.ts';
import { renderChecks } from './report-page.ts';

export function renderAuditPage(audit: AuditReport): string {
  const { drills, tablesWithoutBackup, targetSeconds, maxAgeSeconds } = audit;
  const getLabel = createTableLabeler(drills);
  const passedCount = drills.filter(({ passed }) => passed).length;
  const tableCount = drills.length + tablesWithoutBackup.length;
  const restoreTimes = drills.flatMap(({ restoreSeconds }) => restoreSeconds ?? []);
  const ages = drills.flatMap(({ recoveryPointAgeSeconds }) => recoveryPointAgeSeconds ?? []);
  const results = [
    ...tablesWithoutBackup.map((table) => [renderCode(table), renderStatus('bad', 'no good backup'), '-', '-', '-']),
    ...drills.map((report) => [
      renderCode(getLabel(report)),
      report.passed ? renderStatus('good', 'passed') : renderStatus('bad', 'failed'),
      report.rows?.toLocaleString('en') ?? '-',
      renderAgainstTarget(report.recoveryPointAgeSeconds, maxAgeSeconds),
      renderAgainstTarget(report.restoreSeconds, targetSeconds),
    ]),
  ];
  return renderPage('Audit report', `Backup recovery test of ${audit.startedAt.slice(0, 10)}`, [
    renderAuditVerdict(audit),
    renderFigures({
      'Tables passed': `${passedCount} of ${tableCount}`,
      'Oldest recovery point': renderWorst(ages, 'RPO', maxAgeSeconds),
      'Longest recovery time': renderWorst(restoreTimes, 'RTO', targetSeconds),
    }),
    renderProperties({
      Scope: audit.scope,
      'Backup location': renderCode(audit.root),
      'Test cluster': renderCode(drills[0]?.cluster),
      Operator: renderCode(audit.operator),
      Host: renderCode(audit.host),
      Software: `snapferry ${audit.version}`,
      Period: html`${renderTime(audit.startedAt)} to ${renderTime(audit.finishedAt)} UTC`,
      Run: renderCode(`${audit.workflowId} (${audit.runId})`),
    }),
    renderSection(
      'Results',
      renderTable(['Table', 'Result', 'Rows', 'Recovery point age', 'Recovery time'], results),
      html`<p class="faint">The recovery point age is the period of changes that a loss of the table at the start of this test would have cost. The recovery time runs from the start of the restore until the whole table is served. Tables are restored one at a time, and each is measured against the objectives.</p>`,
    ),
    renderSection(
      'Not checked',
      html`<ul>${audit.notChecked.map(({ statement, tables }) => html`<li>${statement}${tables && html` Applies to: ${renderCode(tables.join(', '))}`}</li>`)}</ul>`,
    ),
    renderWarnings([audit, ...drills].flatMap(({ warnings }) => warnings)),
    drills.map((report) => renderEvidence(getLabel(report), report)),
  ]);
}

function renderAuditVerdict({ passed, drills, tablesWithoutBackup }: AuditReport): Content {
  if (passed) {
    const restore = drills[0]?.cluster
      ? 'It was then restored on a test cluster, and all restored rows equalled those of the backup.'
      : 'No restore was performed.';
    return renderVerdict('good', 'Passed', `Each backup in scope was read in full and found intact. ${restore}`);
  }
  const exceptions = [
    ...tablesWithoutBackup.map((table) => `${table}: There is no good backup.`),
    ...drills.flatMap(({ table, failure }) => (failure ? `${table}: ${failure.message.split('\n')[0]}` : [])),
  ];
  return renderVerdict('bad', 'Failed', `Exceptions:\n${exceptions.join('\n')}`);
}

function renderAgainstTarget(seconds: number | undefined, targetSeconds: number | undefined): Content {
  if (seconds === undefined) return 'not measured';
  if (targetSeconds === undefined) return formatSeconds(seconds);
  const status =
    seconds <= targetSeconds ? renderStatus('good', 'objective met') : renderStatus('bad', 'objective missed');
  return html`${formatSeconds(seconds)}, ${status}`;
}

function renderWorst(values: number[], objective: string, targetSeconds: number | undefined): Content {
  const target = targetSeconds === undefined ? 'not set' : formatSeconds(targetSeconds);
  return html`${values.length > 0 ? formatSeconds(Math.max(...values)) : 'Not measured'}<small>Objective (${objective}): ${target}</small>`;
}

function renderEvidence(label: string, report: DrillReport): Content {
  return renderSection(
    `Evidence: ${label}`,
    renderProperties({
      Backup: renderCode(report.snapshot),
      'Data as of': renderTime(report.creationTime),
      'Source cluster': renderCode(report.sourceCluster?.root),
      'Manifest hash (SHA-256)': renderCode(report.manifestHash),
      Read: report.read && formatTotals(report.read),
      'Detailed report': renderCode(report.page),
    }),
    renderChecks(report),
  );
}
