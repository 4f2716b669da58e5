import { formatCount, formatTotals } from '../../common/units.ts';
import type { MirroredBackup, MirrorResult } from '../../operations/mirror/types.ts';
import { formatColumns, print, printJson, printWarnings } from './print.ts';

export function printMirrorResult(result: MirrorResult, json: boolean | undefined): void {
  printWarnings(result.warnings);
  if (json) printJson(result);
  else printSummary(result);
}

function printSummary(result: MirrorResult): void {
  const { dryRun, backups, destination, backupsPresent, backupsSkipped } = result;
  const formatCopied = ({ filesCopied, bytesCopied }: MirrorResult | MirroredBackup): string =>
    formatTotals({ files: filesCopied, bytes: bytesCopied });
  if (backups.length > 0)
    print(formatColumns(backups.map((backup) => [backup.snapshot, backup.table, dryRun ? '' : formatCopied(backup)])));
  const count = formatCount(backups.length, 'backup');
  print(
    [
      dryRun
        ? `Would mirror ${count} to ${destination}.`
        : `Mirrored ${count} to ${destination}, copying ${formatCopied(result)}.`,
      ...(result.logFilesCopied > 0
        ? [`Copied ${formatTotals({ files: result.logFilesCopied, bytes: result.logBytesCopied })} of the log.`]
        : []),
      `It already had ${backupsPresent}.`,
      ...(backupsSkipped > 0 ? [`Skipped as not good: ${backupsSkipped}.`] : []),
    ].join(' '),
  );
}
