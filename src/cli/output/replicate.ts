import type { ReplicaResult } from '../../client/index.ts';
import { formatSeconds, formatTotals, getDurationSeconds } from '../../common/units.ts';
import { print, printJson, printNotice, printWarnings } from './print.ts';

export function printReplicaResult(result: ReplicaResult, json: boolean | undefined): void {
  if (result.fallback) printNotice(`Fell back to listing and checksums. ${result.fallback}`);
  printWarnings(result.warnings);
  if (json) printJson(result);
  else print(formatResult(result));
}

function formatResult(result: ReplicaResult): string {
  const methods = { full: 'in full', diff: `as a diff from ${result.base}`, listing: 'by listing and checksums' };
  const copied = formatTotals({ files: result.filesCopied, bytes: result.bytesCopied });
  const skipped = formatTotals({ files: result.filesSkipped, bytes: result.bytesSkipped });
  return [
    `Replicated ${result.source} to ${result.destination} in ${formatSeconds(getDurationSeconds(result))}.`,
    `Applied snapshot ${result.snapshot} ${methods[result.method]}.`,
    `Copied ${copied}, skipped ${skipped}. Appended to ${result.filesAppended}, renamed ${result.filesRenamed}, deleted ${result.filesDeleted}.`,
  ].join('\n');
}
