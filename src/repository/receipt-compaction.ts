import { basename, dirname } from 'node:path/posix';
import pMap, { pMapIterable } from 'p-map';
import { DiskSort } from '../common/disk-sort.ts';
import { listFilesRecursively } from '../store/reading.ts';
import type { FileInfo, Store } from '../store/store.ts';
import { metadataPaths } from './metadata-files.ts';
import { pickLatestReceipt, type Receipt, readSegment, SEGMENT_CONCURRENCY, writeSegment } from './receipts.ts';

const SMALL_SEGMENT_BYTES = 2 ** 20;
const MAX_SMALL_SEGMENTS = 8;
export const RECEIPTS_PER_SEGMENT = 6000;
/** Names the segments of a full rewrite, which hold no superseded receipt. */
export const BASE_SEGMENT_PREFIX = 'base-';

/**
 * Merges small segments and those of a finished group, so that reading receipts never takes a request per file. Every
 * scrub supersedes receipts, so all segments are rewritten once the newer ones are larger than those of the last
 * rewrite.
 */
export async function compactReceipts(store: Store, table: string, finishedGroup: string): Promise<void> {
  const directory = metadataPaths.receipts(table);
  const segments = await listFilesRecursively(store, directory);
  const isInGroup = ({ path }: FileInfo): boolean => path.startsWith(`${directory}/${finishedGroup}/`);
  const finished = segments.filter((segment) => dirname(segment.path) === directory || isInGroup(segment));
  const baseBytes = sumSizes(finished.filter(({ path }) => basename(path).startsWith(BASE_SEGMENT_PREFIX)));
  if (sumSizes(finished) - baseBytes > Math.max(baseBytes, SMALL_SEGMENT_BYTES)) {
    await rewriteSegments(store, directory, finished);
  } else {
    const small = segments.filter((segment) => segment.size < SMALL_SEGMENT_BYTES || isInGroup(segment));
    await mergeSegments(store, directory, small.length > MAX_SMALL_SEGMENTS ? small : small.filter(isInGroup));
  }
  if (segments.some(isInGroup)) await store.removeDirectory(`${directory}/${finishedGroup}`);
}

/** Whether a table has too many small segments, as after exports without delete permission. */
export function isFragmented(segments: FileInfo[]): boolean {
  return segments.filter(({ size }) => size < SMALL_SEGMENT_BYTES).length > MAX_SMALL_SEGMENTS;
}

async function mergeSegments(store: Store, directory: string, pending: FileInfo[]): Promise<void> {
  while (pending.length > 0) {
    let count = 0;
    for (let bytes = 0; count < pending.length && bytes < SMALL_SEGMENT_BYTES; count++)
      bytes += pending[count]?.size ?? 0;
    const merged = pending.splice(0, count);
    const pages = await pMap(merged, (segment) => readSegment(store, segment), { concurrency: SEGMENT_CONCURRENCY });
    const latest = new Map<string, Receipt>();
    for (const receipt of pages.flat()) latest.set(receipt.path, pickLatestReceipt(latest.get(receipt.path), receipt));
    await writeSegment(store, directory, [...latest.values()]);
    await store.remove(merged.map(({ path }) => path));
  }
}

async function rewriteSegments(store: Store, directory: string, segments: FileInfo[]): Promise<void> {
  await using sort = new DiskSort();
  const pages = pMapIterable(segments, (each) => readSegment(store, each), { concurrency: SEGMENT_CONCURRENCY });
  for await (const page of pages)
    await sort.add(page.map(({ path, ...fields }) => JSON.stringify({ path, ...fields })));
  const latest: Receipt[] = [];
  for await (const lines of sort.sorted()) {
    for (const line of lines) {
      const receipt: Receipt = JSON.parse(line);
      if (latest.at(-1)?.path === receipt.path) latest.push(pickLatestReceipt(latest.pop(), receipt));
      else if (latest.push(receipt) > RECEIPTS_PER_SEGMENT)
        await writeSegment(store, directory, latest.splice(0, RECEIPTS_PER_SEGMENT), BASE_SEGMENT_PREFIX);
    }
  }
  await writeSegment(store, directory, latest, BASE_SEGMENT_PREFIX);
  await store.remove(segments.map(({ path }) => path));
}

function sumSizes(segments: FileInfo[]): number {
  return segments.reduce((total, { size }) => total + size, 0);
}
