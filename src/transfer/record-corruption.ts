import { hasKind, ignoreErrorKinds } from '../common/errors.ts';
import { parseTableDirectory } from '../hbase/snapshot/layout.ts';
import { locateFile } from '../hbase/snapshot/locate.ts';
import {
  buildVoidReceipt,
  pickLatestReceipt,
  type Receipt,
  readReceipts,
  writeReceipts,
} from '../repository/receipts.ts';
import { readRecord } from '../repository/record.ts';
import { recordDamage } from '../repository/write-record.ts';
import { withRetries } from '../store/retrying.ts';
import type { Store } from '../store/store.ts';
import { type LocatedFile, verifyFile } from './verify-file.ts';

/**
 * Marks a file of snapshot `name` as corrupt, for every backup that shares it. Returns false if the root is read-only.
 * A root in which snapferry has neither a receipt for the file nor a record for the snapshot is not written to.
 */
export async function recordCorruption(store: Store, name: string, located: LocatedFile): Promise<boolean> {
  async function writeMarks(): Promise<true> {
    const receipt = buildVoidReceipt(located);
    if (receipt && (located.receipt || (await readRecord(store, name)))) await writeReceipts(store, [receipt]);
    await recordDamage(store, name, 'files');
    return true;
  }
  return (await ignoreErrorKinds(writeMarks(), 'denied')) ?? false;
}

/**
 * Call with the error of a failed row scan. If it names a file of `store`, that file is read again and its corruption
 * recorded: the scan may have read bytes that were corrupted in transit.
 */
export async function recordScanError(store: Store, name: string, error: unknown): Promise<void> {
  if (!hasKind(error, 'damaged') || error.code !== 'invalid-content' || error.url !== store.url) return;
  const path = error.path as string;
  async function confirmAndRecord(): Promise<void> {
    const [file, receipt] = await Promise.all([locateFile(store, path), withRetries(() => findReceipt(store, path))]);
    if (!file || receipt?.state || !(receipt || (await readRecord(store, name)))) return;
    const located = { path, file, receipt };
    if ((await verifyFile(store, located)).error?.kind === 'corrupt') await recordCorruption(store, name, located);
  }
  // The scan's own error is the one to report.
  await ignoreErrorKinds(confirmAndRecord(), 'denied', 'unavailable');
}

async function findReceipt(store: Store, path: string): Promise<Receipt | undefined> {
  let latest: Receipt | undefined;
  for await (const page of readReceipts(store, parseTableDirectory(path)))
    for (const receipt of page) if (receipt.path === path) latest = pickLatestReceipt(latest, receipt);
  return latest;
}
