import { createHash, type Hash, hash } from 'node:crypto';
import type { RowRange } from '../scan/keys.ts';
import type { CellBatch, RowSource } from '../scan/source.ts';
import { type BatchSplitter, getCellSize, type HashOptions, splitBySize } from './batching.ts';
import { CellStager } from './cell-stager.ts';

/** The MD5 of the rows from `key` up to the next batch's. Both are in hex. */
export interface BatchHash {
  key: string;
  digest: string;
}

export const EMPTY_DIGEST = 'd41d8cd98f00b204e9800998ecf8427e';

export const BATCHES_PER_CHUNK = 256;
export const STAGING_BYTES = 2 ** 17;

/** Yields batch hashes in chunks. They equal HashTable's if `range` is the scanned part of exactly one region. */
export async function* hashRange(
  source: RowSource,
  range: RowRange,
  options: HashOptions,
  splitter: BatchSplitter = splitBySize(options),
): AsyncGenerator<BatchHash[]> {
  const hasher = new Hasher(createEmptyBatch(range.startRow), splitter, !options.ignoreTimestamps);
  for await (const cells of source.scan(range, options)) {
    hasher.add(cells);
    if (hasher.finished.length >= BATCHES_PER_CHUNK) yield hasher.finished.splice(0);
  }
  for (const key of [...splitter.getRemainingKeys(), range.stopRow]) hasher.startBatch(key);
  yield hasher.finished;
}

/** A batch that more rows may join. Without `key` it is empty, and the next row starts a batch. */
export interface OpenBatch {
  key?: string;
  bytes: Uint8Array;
  size: number;
}

export function createEmptyBatch(key?: string): OpenBatch {
  return { key, bytes: new Uint8Array(), size: key === undefined ? Infinity : 0 };
}

/** Stages cells in a buffer, so that a typical batch needs one MD5 call. */
export class Hasher {
  readonly finished: BatchHash[] = [];
  private key: string | undefined;
  private readonly splitter: BatchSplitter;
  private readonly withTimestamps: boolean;
  private stager: CellStager;
  /** The size of the open batch without the cells in `stager`. */
  private baseSize: number;
  /** Incremental hash for a batch that exceeds the staging buffer. */
  private overflow: Hash | undefined;

  constructor({ key, bytes, size }: OpenBatch, splitter: BatchSplitter, withTimestamps: boolean) {
    this.key = key;
    this.splitter = splitter;
    this.withTimestamps = withTimestamps;
    this.stager = new CellStager(STAGING_BYTES, withTimestamps);
    this.baseSize = size;
    if (bytes.length > STAGING_BYTES) this.overflow = createHash('md5').update(bytes);
    else this.stager.length = Buffer.from(bytes).copy(this.stager.bytes);
  }

  add(cells: CellBatch, first = 0): void {
    const { splitter } = this;
    for (let index = first; index < cells.length;) {
      if (cells.startsRow(index)) {
        const block = cells.getBlock(index);
        const cell = cells.getCell(index);
        const size = this.baseSize + this.stager.size;
        for (let key = splitter.nextKey(block, cell, size); key; key = splitter.nextKey(block, cell, 0))
          this.startBatch(key);
      }
      let next = this.stager.stage(cells, index);
      if (next === index) {
        this.spill(getCellSize(cells.getBlock(index), cells.getCell(index)));
        next = this.stager.stage(cells, index);
      }
      index = next;
    }
  }

  /** Finishes the current batch and starts one at `key`. */
  startBatch(key: string | undefined): void {
    const { stager, overflow } = this;
    if (this.key !== undefined)
      this.finished.push({
        key: this.key,
        digest: overflow?.update(stager.staged).digest('hex') ?? hash('md5', stager.staged),
      });
    this.key = key;
    this.overflow = undefined;
    this.baseSize = 0;
    stager.clear();
  }

  /** Call it after a complete row. It finishes a batch that has reached `batchSize`, at most `STAGING_BYTES`. */
  takeOpenBatch(batchSize: number): OpenBatch {
    const { key, stager } = this;
    const size = this.baseSize + stager.size;
    if (size < batchSize) return { key, bytes: new Uint8Array(stager.staged), size };
    this.startBatch(undefined);
    return createEmptyBatch();
  }

  /** Empties the staging buffer, and enlarges it to `minBytes`. */
  private spill(minBytes: number): void {
    const { stager } = this;
    this.overflow ??= createHash('md5');
    this.overflow.update(stager.staged);
    this.baseSize += stager.size;
    stager.clear();
    if (minBytes > stager.capacity) this.stager = new CellStager(minBytes, this.withTimestamps);
  }
}
