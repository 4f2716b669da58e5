import { randomUUID } from 'node:crypto';
import { pMapIterable } from 'p-map';
import { isInFuture } from '../common/clock-skew.ts';
import { hasCode, hasKind, SnapferryError } from '../common/errors.ts';
import { parseTableDirectory } from '../hbase/snapshot/layout.ts';
import { listFilesRecursively } from '../store/reading.ts';
import { type FileInfo, joinPath, type Store } from '../store/store.ts';
import { metadataPaths, readDocument, writeDocument } from './metadata-files.ts';

/** The result of checking one store file in this root. Receipts are append-only, and the highest revision counts. */
export interface Receipt {
  /** A `StoreFile.path`. */
  path: string;
  revision: number;
  size: number;
  /** Absent in the void receipt of a file that had none. */
  crc32c?: number;
  /** The roots known to hold the same bytes. */
  from: string[];
  /** The file's version tag when it was checked. */
  version: string;
  /** `void`: a later check found the file corrupt. `flawed`: it was corrupt in the source, and copied with `--allow-damaged`. */
  state?: 'void' | 'flawed';
  /** The file already existed and was not copied. */
  found?: true;
  /** When every byte was last checked, in milliseconds since the epoch. */
  verifiedAt?: number;
}

export const SEGMENT_CONCURRENCY = 8;
const VERIFICATION_INTERVAL_MS = 30 * 86_400_000;

interface FileWithReceipt {
  file?: FileInfo;
  receipt?: Receipt;
}

export function isReceiptValid(
  receipt: Receipt | undefined,
  file: FileInfo | undefined,
): receipt is Receipt & { crc32c: number } {
  return receipt !== undefined && !receipt.state && receipt.version === file?.version && receipt.size === file.size;
}

export function pickLatestReceipt(a: Receipt | undefined, b: Receipt): Receipt {
  if (!a || a.revision !== b.revision) return a && a.revision > b.revision ? a : b;
  return a.state || (!b.state && (a.verifiedAt ?? 0) > (b.verifiedAt ?? 0)) ? a : b;
}

/** When every byte of this version of the file was last checked, or 0 if that is unknown. */
export function getVerificationTime({ file, receipt }: FileWithReceipt): number {
  const time = (isReceiptValid(receipt, file) && receipt.verifiedAt) || 0;
  return isInFuture(time, Date.now()) ? 0 : time;
}

export function isVerificationDue(fileWithReceipt: FileWithReceipt): boolean {
  return Date.now() - getVerificationTime(fileWithReceipt) > VERIFICATION_INTERVAL_MS;
}

/** The receipt that marks a file as corrupt. Undefined if its receipt already does. */
export function buildVoidReceipt({
  path,
  file,
  receipt,
}: FileWithReceipt & { path: string; file: FileInfo }): Receipt | undefined {
  if (receipt?.state) return undefined;
  const base = receipt ?? { path, revision: 0, size: file.size, from: [], version: file.version };
  return { ...base, revision: base.revision + 1, state: 'void' };
}

/** `group` names a subdirectory, so that these receipts can be read separately. */
export async function writeReceipts(store: Store, receipts: Receipt[], group = '', prefix = ''): Promise<void> {
  for (const table of new Set(receipts.map((receipt) => parseTableDirectory(receipt.path)))) {
    await writeSegment(
      store,
      joinPath(metadataPaths.receipts(table), group),
      receipts.filter((receipt) => parseTableDirectory(receipt.path) === table),
      prefix,
    );
  }
}

/** Yields pages of a table's receipts in all revisions, or only those of `group`. */
export async function* readReceipts(store: Store, table: string, group = ''): AsyncGenerator<Receipt[]> {
  const segments = await listFilesRecursively(store, joinPath(metadataPaths.receipts(table), group));
  yield* pMapIterable(segments, (segment) => readSegment(store, segment), { concurrency: SEGMENT_CONCURRENCY });
}

/** The latest receipt of each path in one group. `tables` may repeat. */
export async function readGroupReceipts(store: Store, tables: string[], group: string): Promise<Map<string, Receipt>> {
  const receipts = new Map<string, Receipt>();
  for (const table of new Set(tables)) {
    for await (const page of readReceipts(store, table, group))
      for (const receipt of page) receipts.set(receipt.path, pickLatestReceipt(receipts.get(receipt.path), receipt));
  }
  return receipts;
}

export async function writeSegment(store: Store, directory: string, receipts: Receipt[], prefix = ''): Promise<void> {
  await writeDocument(store, `${directory}/${prefix}${randomUUID()}.json`, { receipts });
}

export async function readSegment(store: Store, { path }: FileInfo): Promise<Receipt[]> {
  try {
    const segment = await readDocument<{ receipts: Receipt[] }>(store, path);
    if (segment) return segment.receipts;
  } catch (error) {
    // A file without a receipt is compared by content, so a damaged segment only costs time.
    if (hasKind(error, 'damaged') || hasCode(error, 'archived')) return [];
    throw error;
  }
  throw new SnapferryError(
    'unavailable',
    `The receipts in ${store.url} were compacted while they were read.`,
    'Try again.',
  );
}
