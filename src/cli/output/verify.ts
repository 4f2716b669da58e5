import type { Verification } from '../../client/index.ts';
import { SnapferryError } from '../../common/errors.ts';
import { describeFileErrors } from '../../common/transfer-stats.ts';
import { formatFileCount, formatTotals } from '../../common/units.ts';
import { print, printJson, printNotice, printWarnings } from './print.ts';

/** Prints the result, then throws if any file is unreadable. */
export function printVerification(result: Verification, json: boolean | undefined): void {
  const { snapshot, deep } = result;
  if (result.expired)
    printNotice('Warning: the snapshot has expired, so HBase restores it only after an export with -reset-ttl.');
  printWarnings(result.warnings);
  if (json) printJson(result);
  if (!result.ok) {
    const problems = describeFileErrors({ count: result.problemCount, first: result.problems });
    throw new SnapferryError(
      'damaged',
      `Snapshot ${snapshot} in ${result.root} is damaged:\n${problems}`,
      'Export it again from its source to repair it. An archived file can also be restored in S3.',
    );
  }
  if (json) return;
  print(
    `${snapshot} is intact: ${formatTotals(result)}, ${deep ? 'every byte read' : 'checked by size; --deep reads every byte'}.`,
  );
  if (deep && result.filesWithoutReceipt > 0)
    print(
      `Verified by block checksums only, because they have no receipt: ${formatFileCount(result.filesWithoutReceipt)}.`,
    );
}
