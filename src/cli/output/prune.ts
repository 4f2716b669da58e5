import type { PruneResult } from '../../client/index.ts';
import { formatTotals } from '../../common/units.ts';
import { createTableLabeler } from '../../repository/backup-groups.ts';
import { formatColumns, print, printJson, printWarnings } from './print.ts';

export function printPruneResult(result: PruneResult, json: boolean | undefined): void {
  printWarnings(result.warnings);
  if (json) printJson(result);
  else print([...formatSnapshotTable(result), ...formatSummary(result)].join('\n'));
}

function formatSnapshotTable({ kept, removed, snapshotsKept, snapshotsRemoved }: PruneResult): string[] {
  const getLabel = createTableLabeler([...kept, ...removed]);
  const rows = [
    ...kept.map((snapshot) => ({ ...snapshot, action: 'keep', reason: snapshot.reasons.join(', ') })),
    ...removed.map((snapshot) => ({ ...snapshot, action: 'remove', reason: snapshot.good ? '' : 'failed' })),
  ]
    .map((row) => ({ ...row, table: getLabel(row) }))
    .sort((a, b) => a.table.localeCompare(b.table) || b.creationTime - a.creationTime)
    .map(({ action, name, table, creationTime, reason }) => [
      action,
      name,
      table,
      `${new Date(creationTime).toISOString().slice(0, 19)}Z`,
      reason,
    ]);
  if (rows.length === 0) return [];
  const omittedCount = snapshotsKept + snapshotsRemoved - rows.length;
  return [
    formatColumns([['', 'SNAPSHOT', 'TABLE', 'CREATED', 'REASON'], ...rows]),
    omittedCount > 0 ? `and ${omittedCount} older\n` : '',
  ];
}

function formatSummary(result: PruneResult): string[] {
  const { deleted, snapshotsKept, snapshotsRemoved, leftoversRemoved, uploadsAbandoned, filesLocked } = result;
  const verb = deleted ? 'Removed' : 'Would remove';
  const files = formatTotals({ files: result.filesRemoved, bytes: result.bytesRemoved });
  const lines = [`${verb} ${snapshotsRemoved} of ${snapshotsKept + snapshotsRemoved} snapshots and ${files}.`];
  if (result.logFilesRemoved)
    lines.push(
      `${verb} ${formatTotals({ files: result.logFilesRemoved, bytes: result.logBytesRemoved ?? 0 })} of the log.`,
    );
  if (result.filesVerified > 0) {
    const verified = formatTotals({ files: result.filesVerified, bytes: result.bytesVerified });
    lines.push(`${deleted ? 'First verified' : 'Would first verify'} ${verified} that had not been read in 30 days.`);
  }
  if (leftoversRemoved + uploadsAbandoned > 0)
    lines.push(`${verb} ${leftoversRemoved} working files and ${uploadsAbandoned} incomplete uploads of ended runs.`);
  if (filesLocked > 0)
    lines.push(`Skipped because of Object Lock: ${formatTotals({ files: filesLocked, bytes: result.bytesLocked })}.`);
  if (!deleted) lines.push('Nothing was deleted. Add --delete to apply this plan.');
  return lines;
}
