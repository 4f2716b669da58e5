import { formatBytes, formatSeconds, getDurationSeconds } from '../common/units.ts';
import type { Markup } from './pages/html.ts';
import {
  formatTime,
  renderCode,
  renderDamagedFiles,
  renderFigures,
  renderPage,
  renderProperties,
  renderSection,
  renderStatus,
  renderTable,
  renderTime,
  renderTotals,
  renderVerdict,
  renderWarnings,
} from './pages/page.ts';
import type { BackupRecord } from './record.ts';

/** Bytes copied per second of the whole run. Undefined if it copied none. */
export function getThroughput(record: BackupRecord): number | undefined {
  return record.bytesCopied > 0 && getDurationSeconds(record) > 0
    ? record.bytesCopied / getDurationSeconds(record)
    : undefined;
}

export function renderBackupPage(record: BackupRecord): string {
  const { checks, comparison } = record;
  const throughput = getThroughput(record);
  const renderCheck = (
    name: string,
    wasRun: boolean,
    detail: string,
    skipReason = 'It was turned off.',
  ): (string | Markup)[] =>
    wasRun ? [name, renderStatus('good', 'passed'), detail] : [name, renderStatus('plain', 'skipped'), skipReason];
  return renderPage('Backup report', record.snapshot, [
    renderBackupVerdict(record),
    renderFigures({
      Size: renderTotals({
        files: record.filesCopied + record.filesSkipped,
        bytes: record.bytesCopied + record.bytesSkipped,
      }),
      Copied: renderTotals({ files: record.filesCopied, bytes: record.bytesCopied }),
      'Already there': renderTotals({ files: record.filesSkipped, bytes: record.bytesSkipped }),
      'Read again': record.filesScrubbed
        ? renderTotals({ files: record.filesScrubbed, bytes: record.bytesScrubbed ?? 0 })
        : undefined,
      Took: formatSeconds(getDurationSeconds(record)),
      Throughput: throughput !== undefined && `${formatBytes(throughput)}/s`,
    }),
    renderDamagedFiles(record.damaged),
    renderSection(
      'Checks when it was made',
      renderTable(
        ['Check', 'Result', 'Detail'],
        [
          renderCheck('Source', checks.source, 'Every file existed and had the expected length.'),
          record.damaged.count > 0
            ? ['Bytes', renderStatus('bad', 'failed'), 'Files of the source failed their checksums.']
            : renderCheck('Bytes', true, 'Every copied byte was checksummed from source to destination.'),
          renderCheck(
            'Existing files',
            checks.content,
            'Matched by a receipt, or compared by content.',
            'Compared by length only.',
          ),
          renderCheck('Destination', checks.destination, 'A reader can locate every file.'),
          renderCheck(
            'Rows',
            comparison.compared,
            `${comparison.whole ? 'All' : 'A sample of'} ${comparison.rows} rows (${comparison.cells} cells) equalled the source's.`,
            `Not compared: ${comparison.reason}`,
          ),
        ],
      ),
    ),
    renderWarnings(record.warnings),
    renderSection(
      'Details',
      renderProperties({
        Table: renderCode(record.table),
        'Snapshot taken': renderTime(record.creationTime),
        Source: renderCode(`${record.source}#${record.sourceSnapshot}`),
        'Source cluster': renderCode(record.sourceCluster?.id),
        Destination: renderCode(record.destination),
        'Mirrored from': renderCode(record.mirror?.source),
        Mirrored: record.mirror && renderTime(record.mirror.finishedAt),
        Policy: renderCode(record.policy),
        'Locked until': record.lock && renderTime(record.lock.until),
        Started: renderTime(record.startedAt),
        Finished: renderTime(record.finishedAt),
        Run: renderCode(record.workflowId),
        Identity: renderCode(record.identity),
      }),
    ),
  ]);
}

function renderBackupVerdict({ passed, damageFoundAt, table }: BackupRecord): Markup {
  if (passed) return renderVerdict('good', 'Good', `This backup of table ${table} passed the checks below.`);
  const when = damageFoundAt ? `A check at ${formatTime(damageFoundAt)} found damage` : 'It was published with damage';
  return renderVerdict('bad', 'Damaged', `${when}, so this backup of table ${table} does not count as good.`);
}
