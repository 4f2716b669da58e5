// Verification within one process.
import { randomUUID } from 'node:crypto';
import { ignoreErrorKinds } from '../../common/errors.ts';
import { addFile, createEmptyTotals, type FileTotals } from '../../common/transfer-stats.ts';
import { compactReceipts } from '../../repository/receipt-compaction.ts';
import { isVerificationDue } from '../../repository/receipts.ts';
import { clearRepairedDamage } from '../../repository/write-record.ts';
import type { Store } from '../../store/store.ts';
import { TransferLimiter } from '../../transfer/transfer-limiter.ts';
import type { LocatedFile } from '../../transfer/verify-file.ts';
import { type ReadOptions, SnapshotVerifier } from './snapshot-verifier.ts';
import { buildVerification, type Verification } from './types.ts';

export interface VerifyOptions {
  /** Read every byte, against HFile block checksums and receipts. */
  deep?: boolean;
  /** Bytes per second. */
  maxRate?: number;
  onProgress?(done: FileTotals, total: FileTotals): void;
}

/** Checks a snapshot's files. Corruption voids their receipts, so that the next export repairs them. */
export async function verifySnapshot(store: Store, name: string, options: VerifyOptions = {}): Promise<Verification> {
  const { deep = false, maxRate, onProgress } = options;
  const verifier = new SnapshotVerifier(store, name);
  if (deep) {
    const total = createEmptyTotals();
    if (onProgress)
      for await (const { file } of new SnapshotVerifier(store, name).listFiles(true)) addFile(total, file.size);
    const limiter = new TransferLimiter();
    limiter.setShare({ rate: maxRate });
    const receiptGroup = randomUUID();
    const reportProgress = (): void => onProgress?.(verifier.stats.done, total);
    await verifier.readFiles(verifier.listFiles(true), { limiter, receiptGroup, onProgress: reportProgress });
    await finishVerification(store, name, verifier.tables, receiptGroup, verifier.stats.damaged.count === 0);
  } else {
    for await (const _ of verifier.listFiles(false));
  }
  await verifier.checkMetadata();
  return buildVerification(verifier.summary, verifier.stats, deep);
}

/** Reads only the files that have not been read in the last 30 days. Its receipts let a second call resume. */
export async function verifyDueFiles(
  store: Store,
  verifier: SnapshotVerifier,
  options: Omit<ReadOptions, 'receiptGroup'>,
): Promise<void> {
  async function* listDueFiles(): AsyncGenerator<LocatedFile> {
    for await (const located of verifier.listFiles(true)) if (isVerificationDue(located)) yield located;
  }
  const receiptGroup = randomUUID();
  await verifier.readFiles(listDueFiles(), { ...options, receiptGroup });
  await finishVerification(store, verifier.summary.snapshot, verifier.tables, receiptGroup, false);
}

/** `isIntact` means that every byte of the snapshot was read without an error. */
export async function finishVerification(
  store: Store,
  name: string,
  tables: Iterable<string>,
  receiptGroup: string,
  isIntact: boolean,
): Promise<void> {
  if (isIntact) await ignoreErrorKinds(clearRepairedDamage(store, name), 'denied');
  for (const table of tables)
    await ignoreErrorKinds(compactReceipts(store, table, receiptGroup), 'denied', 'unavailable');
}
