// Hashes one large region on several threads of a worker.
import { hash } from 'node:crypto';
import { availableParallelism } from 'node:os';
import { forEachSettled } from '../../common/for-each.ts';
import { type BatchHash, createEmptyBatch, type OpenBatch } from '../../rows/hash/hash.ts';
import { canHashInSlices, type SliceLink } from '../../rows/hash/hash-slice.ts';
import type { HashSegmentWriter } from '../../rows/hash/hash-writer.ts';
import type { RowRange } from '../../rows/scan/keys.ts';
import type { Extent } from '../../store/store.ts';
import type { ScanInputs } from './inputs.ts';
import { getRegionRanges, type SplitContext, splitRegionRange } from './plan.ts';

export interface SliceHost extends SliceLink {
  /** Resolves once the earlier slices have added theirs. */
  addHashes(batches: BatchHash[]): Promise<void>;
}

/** At a typical compression ratio, the cells of a slice fill half of its backlog. */
const SLICE_BYTES = 4 * 2 ** 20;
const MAX_SLICES = 8192;
/** Each thread holds a backlog. */
const MAX_THREADS = 8;
/** A region up to this multiple of a core's share of the job leaves little of the other cores idle. */
const MAX_UNSPLIT_SHARE = 1.2;
const MAX_CACHED_READ_BYTES = 256 * 2 ** 10;
const MAX_CACHED_READS = 64;

/** Returns slices of `ranges` if they are one region that would keep a single core busy after all others are done. */
export async function findHashSlices(
  { catalog, options, ranges: jobRanges }: ScanInputs,
  ranges: RowRange[],
  context: SplitContext,
): Promise<RowRange[]> {
  const [region, ...otherRegions] = getRegionRanges(catalog, ranges);
  if (!region || otherRegions.length > 0 || !canHashInSlices(options)) return [];
  const jobBytes = getRegionRanges(catalog, jobRanges).reduce((sum, { bytes }) => sum + bytes, 0);
  if (region.bytes <= (MAX_UNSPLIT_SHARE * jobBytes) / availableParallelism()) return [];
  const slices = await splitRegionRange(catalog, region, Math.max(SLICE_BYTES, region.bytes / MAX_SLICES), context);
  return slices.length > 1 ? slices.map(({ startRow, stopRow }) => ({ startRow, stopRow })) : [];
}

/** Slices start in row order, so the one that another waits for is always running or done. */
export async function hashSlices(
  slices: RowRange[],
  writer: Pick<HashSegmentWriter, 'add'>,
  runSlice: (slice: RowRange, host: SliceHost) => Promise<unknown>,
): Promise<void> {
  let previous: { openBatch: Promise<OpenBatch>; done: Promise<unknown> } = {
    openBatch: Promise.resolve(createEmptyBatch(slices[0]?.startRow)),
    done: Promise.resolve(),
  };
  await forEachSettled(slices, Math.min(MAX_THREADS, availableParallelism()), async (slice) => {
    const { openBatch, done: previousDone } = previous;
    const { promise, resolve, reject } = Promise.withResolvers<OpenBatch>();
    // The last slice has no successor to handle the rejection.
    promise.catch(() => {});
    const done = runSlice(slice, {
      receiveOpenBatch: () => openBatch,
      passOpenBatch: async (batch) => resolve(batch),
      addHashes: (batches) => previousDone.then(() => writer.add(batches)),
    });
    done.catch(reject);
    previous = { openBatch: promise, done };
    await done;
  });
  const { key, bytes } = await previous.openBatch;
  if (key !== undefined) await writer.add([{ key, digest: hash('md5', bytes) }]);
}

/** Every slice opens the same files, and reads their trailers and indexes again. */
export function cacheSmallReads<Role>(
  read: (role: Role, path: string, range: Extent) => Promise<Uint8Array>,
): typeof read {
  const cache = new Map<string, Promise<Uint8Array>>();
  return async (role, path, range) => {
    if (range.length > MAX_CACHED_READ_BYTES) return read(role, path, range);
    const key = JSON.stringify([role, path, range.offset, range.length]);
    const reading = cache.get(key) ?? read(role, path, range);
    // Insertion order is the order of last use.
    cache.delete(key);
    cache.set(key, reading);
    if (cache.size > MAX_CACHED_READS) cache.delete(cache.keys().next().value as string);
    // The caller transfers the buffer.
    return new Uint8Array(await reading);
  };
}
