// Deletes unreferenced store files and their receipts.
import { basename, dirname } from 'node:path/posix';
import pMap from 'p-map';
import { hasCode, ignoreErrorKinds } from '../../common/errors.ts';
import { forEachSettled } from '../../common/for-each.ts';
import { addFile, createEmptyTotals, type FileTotals } from '../../common/transfer-stats.ts';
import { ARCHIVE, parseTableDirectory } from '../../hbase/snapshot/layout.ts';
import { metadataPaths } from '../../repository/metadata-files.ts';
import { BASE_SEGMENT_PREFIX, isFragmented, RECEIPTS_PER_SEGMENT } from '../../repository/receipt-compaction.ts';
import { pickLatestReceipt, type Receipt, readSegment, writeReceipts } from '../../repository/receipts.ts';
import type { FileInfo, Locks, Store } from '../../store/store.ts';
import { LOCK_CONCURRENCY } from '../export/lock.ts';
import type { Deleter } from './deleter.ts';
import { type FileReference, type FileReferenceIndex, getRegionDirectory } from './file-reference-index.ts';

const FILES_PER_BATCH = 1000;
/** For object stores. On a file system one batch is already many calls, and more would delay the lease renewal. */
const BATCH_CONCURRENCY = 10;
/** Superseded receipts are tolerated up to this count, so that not every prune rewrites them all. */
const MAX_RECEIPTS_PER_FILE = 3;

export interface Sweep {
  store: Store;
  references: FileReferenceIndex;
  locks?: Locks;
  /** The receipt segments that were added to `references`, by table. */
  segments: Map<string, FileInfo[]>;
  /** Tables whose receipts must be rewritten. */
  stale: Set<string>;
}

/** Adds the receipts to `references`, except those of running exports. */
export async function prepareSweep(
  store: Store,
  references: FileReferenceIndex,
  listed: FileInfo[],
  runningIds: Set<string>,
): Promise<Sweep> {
  const sweep: Sweep = { store, references, segments: new Map(), stale: new Set() };
  for (const segment of listed) {
    const [namespace, table, group = ''] = segment.path.slice(metadataPaths.receipts('data/').length).split('/');
    // A missing segment was compacted into a newer one, which the next prune reads.
    const receipts = runningIds.has(group)
      ? undefined
      : await ignoreErrorKinds(readSegment(store, segment), 'unavailable');
    if (!receipts) continue;
    await references.addReceipts(receipts);
    const key = `data/${namespace}/${table}`;
    if (!sweep.segments.get(key)?.push(segment)) sweep.segments.set(key, [segment]);
  }
  for (const [table, segments] of sweep.segments) if (isFragmented(segments)) sweep.stale.add(table);

  for await (const page of references.entries()) {
    for (const { path, isNeeded, receipts } of page)
      if (receipts.length > (isNeeded ? MAX_RECEIPTS_PER_FILE : 0)) sweep.stale.add(parseTableDirectory(path));
  }
  return sweep;
}

export async function sweepFiles(
  { store, references, locks, segments, stale }: Sweep,
  deleter: Deleter,
  removed: FileTotals,
): Promise<{ locked: FileTotals }> {
  const locked = createEmptyTotals();
  const emptied = new Set<string>();
  const occupied = new Set(references.regionsWithForeignFiles);
  const surviving: Receipt[] = [];
  let areReceiptsSaved = true;
  const saveReceipts = (): Promise<void> =>
    writeReceipts(store, surviving.splice(0), '', BASE_SEGMENT_PREFIX).catch((error) => {
      // On a full store the old segments stay, and the next prune replaces them.
      if (!hasCode(error, 'storage-full')) throw error;
      areReceiptsSaved = false;
    });

  async function keepIfLocked(entry: FileReference): Promise<void> {
    if (entry.isNeeded || entry.size === undefined || !(await locks?.describe(`${ARCHIVE}/${entry.path}`))) return;
    entry.isNeeded = true;
    addFile(locked, entry.size);
  }

  async function* listBatches(): AsyncGenerator<FileReference[]> {
    const batch: FileReference[] = [];
    for await (const page of references.entries()) {
      if (locks) await pMap(page, keepIfLocked, { concurrency: LOCK_CONCURRENCY });
      for (const entry of page) {
        const { path, isNeeded, receipts } = entry;
        if (store.fileSystem) (isNeeded ? occupied : emptied).add(getRegionDirectory(path));
        if (!isNeeded && (entry.size !== undefined || entry.hasChecksumFile)) batch.push(entry);
        if (batch.length === FILES_PER_BATCH) yield batch.splice(0);
        if (isNeeded && deleter.isEnabled && receipts.length > 0 && stale.has(parseTableDirectory(path)))
          surviving.push(receipts.map((json): Receipt => JSON.parse(json)).reduce(pickLatestReceipt));
      }
      if (surviving.length >= RECEIPTS_PER_SEGMENT) await saveReceipts();
    }
    yield batch;
  }

  await forEachSettled(listBatches(), store.fileSystem ? 1 : BATCH_CONCURRENCY, async (batch) => {
    await deleter.remove(batch.flatMap(getPathsToDelete));
    for (const { size } of batch) if (size !== undefined) addFile(removed, size);
  });
  await saveReceipts();
  const replaced = [...stale].flatMap((table) => segments.get(table) ?? []).map(({ path }) => path);
  if (areReceiptsSaved) await deleter.remove(replaced);
  await deleter.removeIfEmpty([...emptied].filter((path) => !occupied.has(path)).map((path) => `${ARCHIVE}/${path}`));
  return { locked };
}

function getPathsToDelete({ path, size, hasChecksumFile }: FileReference): string[] {
  return [
    ...(size === undefined ? [] : [`${ARCHIVE}/${path}`]),
    ...(hasChecksumFile ? [`${ARCHIVE}/${dirname(path)}/.${basename(path)}.crc`] : []),
  ];
}
