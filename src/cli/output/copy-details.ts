import type { Comparison, ExportResult } from '../../client/index.ts';
import { describeFileErrors } from '../../common/transfer-stats.ts';
import { formatTotals } from '../../common/units.ts';

export function formatCopyDetails(result: ExportResult): string[] {
  const { filesCopied, bytesCopied, filesSkipped, bytesSkipped, damaged, clone } = result;
  return [
    `Copied ${formatTotals({ files: filesCopied, bytes: bytesCopied })}, skipped ${formatTotals({ files: filesSkipped, bytes: bytesSkipped })}.`,
    ...(result.filesScrubbed
      ? [
          `Re-read ${formatTotals({ files: result.filesScrubbed, bytes: result.bytesScrubbed ?? 0 })} that the destination already had.`,
        ]
      : []),
    ...(clone ? [`Restored table ${clone.table}, and all its regions are online.`] : []),
    ...(clone?.safetySnapshot
      ? [`Its previous rows are in snapshot ${clone.safetySnapshot}. Delete it when it is no longer needed.`]
      : []),
    formatComparison(result.comparison),
    ...(result.lock ? [`Locked in ${result.lock.mode} mode until ${result.lock.until}.`] : []),
    ...(damaged.count > 0
      ? [`Published with damaged files, so it does not count as a good backup:\n${describeFileErrors(damaged)}`]
      : []),
  ];
}

function formatComparison({ compared, reason, whole, rows, cells }: Comparison): string {
  if (!compared) return `Its rows were not compared: ${reason}`;
  return `Compared ${whole ? 'all' : 'a sample of'} ${rows} rows (${cells} cells) with the source's: equal.`;
}
