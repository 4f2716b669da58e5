// Splits the reading of a snapshot into batches, so that a drill or a verification of hours resumes after a crash.
import { randomUUID } from 'node:crypto';
import { basename } from 'node:path/posix';
import { SnapferryError } from '../../common/errors.ts';
import { addFile, createEmptyTotals, type FileTotals } from '../../common/transfer-stats.ts';
import { parseTableDirectory } from '../../hbase/snapshot/layout.ts';
import { readDocument, writeDocument } from '../../repository/metadata-files.ts';
import { readGroupReceipts } from '../../repository/receipts.ts';
import type { Store } from '../../store/store.ts';
import type { TransferLimiter } from '../../transfer/transfer-limiter.ts';
import type { LocatedFile } from '../../transfer/verify-file.ts';
import { SnapshotVerifier } from './snapshot-verifier.ts';
import type { SnapshotSummary, VerifyStats } from './types.ts';

export interface VerifyPlan {
  /** Contains the batch files, numbered from `0.json`. */
  directory: string;
  batchCount: number;
  /** The totals of the files in the batches. */
  size: FileTotals;
  tables: string[];
  summary: SnapshotSummary;
  /** The problems that a listing shows. */
  stats: VerifyStats;
}

interface BatchOptions {
  directory: string;
  index: number;
  isRetry: boolean;
  limiter: TransferLimiter;
  signal: AbortSignal;
  setProgressSource(getProgress: () => FileTotals): void;
}

const MAX_FILES_PER_BATCH = 1000;
const [MIN_BATCH_BYTES, MAX_BATCH_BYTES] = [64 * 2 ** 20, 8 * 2 ** 30];

/** Writes the batches to `planStore`, below `parent`. */
export async function planVerification(
  store: Store,
  name: string,
  planStore: Store,
  parent: string,
): Promise<VerifyPlan> {
  // Each attempt writes its own plan, since one that timed out may still be running.
  const directory = `${parent}/${randomUUID()}`;
  const verifier = new SnapshotVerifier(store, name);
  const size = createEmptyTotals();
  let batchCount = 0;
  let batch = { files: [] as LocatedFile[], bytes: 0 };
  const writeBatch = async (): Promise<void> => {
    if (batch.files.length > 0)
      await writeDocument(planStore, `${directory}/${batchCount++}.json`, { files: batch.files });
    batch = { files: [], bytes: 0 };
  };
  for await (const located of verifier.listFiles(true)) {
    addFile(size, located.file.size);
    batch.bytes += located.file.size;
    // Batches grow with the backup, whose size is known only at the end.
    const targetBytes = Math.min(MAX_BATCH_BYTES, Math.max(MIN_BATCH_BYTES, size.bytes / 16));
    if (batch.files.push(located) === MAX_FILES_PER_BATCH || batch.bytes >= targetBytes) await writeBatch();
  }
  await writeBatch();
  await verifier.checkMetadata();
  const { summary, stats, tables } = verifier;
  return { directory, batchCount, size, tables: [...tables], summary, stats };
}

/** The group of the receipts that the batches of a plan write. */
export function getReceiptGroup(planDirectory: string): string {
  return basename(planDirectory);
}

/** A retry skips the files for which an earlier attempt wrote receipts. */
export async function verifyBatch(
  store: Store,
  name: string,
  planStore: Store,
  options: BatchOptions,
): Promise<VerifyStats> {
  const { directory, index, isRetry, limiter, signal, setProgressSource } = options;
  const batch = await readDocument<{ files: LocatedFile[] }>(planStore, `${directory}/${index}.json`);
  if (!batch) {
    throw new SnapferryError(
      'refused',
      `The plan ${directory} is not in ${planStore.url}: it was removed, or the workers do not share that directory.`,
    );
  }
  const verifier = new SnapshotVerifier(store, name);
  const { stats } = verifier;
  const receiptGroup = `${getReceiptGroup(directory)}/${index}`;
  const tables = batch.files.map(({ path }) => parseTableDirectory(path));
  const finished = isRetry ? await readGroupReceipts(store, tables, receiptGroup) : undefined;
  for (const { path, file } of batch.files) if (finished?.has(path)) addFile(stats.done, file.size);
  setProgressSource(() => ({ ...stats.done }));
  await verifier.readFiles(
    batch.files.filter(({ path }) => !finished?.has(path)),
    { limiter, signal, receiptGroup },
  );
  return stats;
}
