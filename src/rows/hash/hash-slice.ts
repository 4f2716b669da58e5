// Hashes one slice of a region, in parallel with the others and with the result of one pass. Where a batch starts depends
// on all earlier rows, but only on their sizes. So a slice stages its cells, waits for the open batch of the previous
// slice, passes its own to the next, and only then computes its digests.
import { hash } from 'node:crypto';
import type { RowRange } from '../scan/keys.ts';
import type { CellBatch, RowSource } from '../scan/source.ts';
import { DEFAULT_BATCH_SIZE, type HashOptions, splitBySize } from './batching.ts';
import { CellStager } from './cell-stager.ts';
import { BATCHES_PER_CHUNK, type BatchHash, Hasher, type OpenBatch, STAGING_BYTES } from './hash.ts';

/** Connects a slice with its neighbours. */
export interface SliceLink {
  receiveOpenBatch(): Promise<OpenBatch>;
  passOpenBatch(batch: OpenBatch): Promise<void>;
}

/** A slice with more cells hashes the rest as it reads them, and delays the next slice by that long. */
const BACKLOG_BYTES = 24 * 2 ** 20;
/** Bounds the row list and the result, for tiny rows. */
const MAX_BACKLOG_ROWS = 2 ** 18;
const EMPTY = new Uint8Array();

/** An open batch must fit the staging buffer, since an MD5 state cannot move between threads. */
export function canHashInSlices({ batchSize = DEFAULT_BATCH_SIZE }: HashOptions): boolean {
  return batchSize <= STAGING_BYTES;
}

/** Yields the batches that end in `range`, in chunks. */
export async function* hashSlice(
  source: RowSource,
  range: RowRange,
  options: HashOptions,
  link: SliceLink,
  backlogBytes = BACKLOG_BYTES,
): AsyncGenerator<BatchHash[]> {
  const { batchSize = DEFAULT_BATCH_SIZE, ignoreTimestamps } = options;
  using backlog = new Backlog(backlogBytes, !ignoreTimestamps);
  const createHasher = async (): Promise<Hasher> =>
    new Hasher(backlog.findBatches(await link.receiveOpenBatch(), batchSize), splitBySize(options), !ignoreTimestamps);
  let hasher: Hasher | undefined;
  for await (const cells of source.scan(range, options)) {
    const next = hasher ? 0 : backlog.add(cells);
    if (next === cells.length) continue;
    if (!hasher) {
      hasher = await createHasher();
      yield backlog.drain();
    }
    hasher.add(cells, next);
    if (hasher.finished.length >= BATCHES_PER_CHUNK) yield hasher.finished.splice(0);
  }
  hasher ??= await createHasher();
  await link.passOpenBatch(hasher.takeOpenBatch(batchSize));
  yield backlog.drain().concat(hasher.finished);
}

interface BacklogBuffers {
  stager: CellStager;
  /** For each row: its offset in the staged bytes, the size of the cells before it, and the length of its key. */
  rows: Int32Array;
}

/** Those of the thread's last slice. New ones for every slice would cause a full garbage collection for every other one. */
let idleBuffers: WeakRef<BacklogBuffers> | undefined;

/** The cells that a slice has read before it knows where its batches start. */
class Backlog {
  private readonly buffers: BacklogBuffers;
  private rowsLength = 0;
  private readonly batches: { key: string; bytes: Uint8Array }[] = [];

  constructor(capacity: number, withTimestamps: boolean) {
    const idle = idleBuffers?.deref();
    idleBuffers = undefined;
    const isReusable = idle?.stager.capacity === capacity && idle.stager.withTimestamps === withTimestamps;
    this.buffers = isReusable
      ? idle
      : { stager: new CellStager(capacity, withTimestamps), rows: new Int32Array(3 * MAX_BACKLOG_ROWS) };
  }

  [Symbol.dispose](): void {
    this.buffers.stager.clear();
    idleBuffers = new WeakRef(this.buffers);
  }

  /** Returns the index of the first cell that did not fit. */
  add(cells: CellBatch): number {
    const { stager, rows } = this.buffers;
    let index = 0;
    while (index < cells.length && this.rowsLength < rows.length) {
      const { length, size } = stager;
      const next = stager.stage(cells, index);
      if (next === index) break;
      if (cells.startsRow(index)) {
        rows[this.rowsLength++] = length;
        rows[this.rowsLength++] = size;
        rows[this.rowsLength++] = cells.getBlock(index).getRowLength(cells.getCell(index));
      }
      index = next;
    }
    return index;
  }

  /** Continues `previous` with the staged rows, and returns the batch that is open after them. */
  findBatches(previous: OpenBatch, batchSize: number): OpenBatch {
    const { stager, rows } = this.buffers;
    let { key, bytes: prefix } = previous;
    let start = 0;
    let startSize = -previous.size;
    const getBytes = (end: number): Uint8Array => {
      const bytes = stager.bytes.subarray(start, end);
      return prefix.length > 0 ? Buffer.concat([prefix, bytes]) : bytes;
    };
    for (let row = 0; row < this.rowsLength; row += 3) {
      const size = rows[row + 1] as number;
      if (size - startSize < batchSize) continue;
      const offset = rows[row] as number;
      if (key !== undefined) this.batches.push({ key, bytes: getBytes(offset) });
      key = stager.bytes.toString('hex', offset, offset + (rows[row + 2] as number));
      [start, startSize, prefix] = [offset, size, EMPTY];
    }
    return { key, bytes: getBytes(stager.length), size: stager.size - startSize };
  }

  /** Hashes the batches that `findBatches` has completed. */
  drain(): BatchHash[] {
    return this.batches.splice(0).map(({ key, bytes }) => ({ key, digest: hash('md5', bytes) }));
  }
}
