import { type BatchSplitter, splitAtKeys, splitBySize } from '../hash/batching.ts';
import { type BatchHash, EMPTY_DIGEST, hashRange } from '../hash/hash.ts';
import { addCounts } from '../scan/count.ts';
import type { RowRange } from '../scan/keys.ts';
import type { RowSource } from '../scan/source.ts';
import type { RepairCounts } from './repair.ts';
import { DiffCounters, type Difference, type DiffOptions, RowDiff, ScanCursor } from './row-diff.ts';

export type { Difference, DiffOptions };

/** SyncTable's counters. MATCHINGROWS and MATCHINGCELLS count only within batches that differ. */
export type Counters = Record<
  | keyof DiffCounters
  | 'BATCHES'
  | 'EMPTY_BATCHES'
  | 'HASHES_MATCHED'
  | 'HASHES_NOT_MATCHED'
  | 'RANGESMATCHED'
  | 'RANGESNOTMATCHED',
  number
>;

/** Receives differences in row order, and the repair cells if requested. The comparison awaits each call. */
export type DifferenceReporter = (
  differences: Difference[],
  repairs?: Uint8Array,
  counts?: RepairCounts,
) => void | Promise<void>;

type DiffChunk = Pick<RowDiff, 'batches' | 'differences' | 'repairs'>;

export function createEmptyCounters(): Counters {
  const batches = { BATCHES: 0, EMPTY_BATCHES: 0, HASHES_MATCHED: 0, HASHES_NOT_MATCHED: 0 };
  return { ...batches, RANGESMATCHED: 0, RANGESNOTMATCHED: 0, ...new DiffCounters() };
}

/**
 * Compares cell by cell in one pass, with the counters that HashTable on `source` and SyncTable would report. The sides
 * are equal if HASHES_NOT_MATCHED is 0. `rows` and `cells` count the source.
 */
export async function compareRange(
  source: RowSource,
  target: RowSource,
  range: RowRange,
  options: DiffOptions,
  report: DifferenceReporter,
): Promise<{ counters: Counters; rows: number; cells: number }> {
  let counters = createEmptyCounters();
  let rows = 0;
  let cells = 0;
  for await (const chunk of diffScans(source, target, range, options, splitBySize(options))) {
    for (const { counters: batchCounters } of chunk.batches) {
      const inBoth = batchCounters.MATCHINGCELLS + batchCounters.DIFFERENTCELLVALUES;
      rows += batchCounters.MATCHINGROWS + batchCounters.ROWSWITHDIFFS - batchCounters.SOURCEMISSINGROWS;
      cells += inBoth + batchCounters.TARGETMISSINGCELLS;
      countBatch(counters, batchCounters.ROWSWITHDIFFS === 0, inBoth + batchCounters.SOURCEMISSINGCELLS === 0);
      if (batchCounters.ROWSWITHDIFFS > 0) counters = addRescanCounters(counters, batchCounters);
    }
    await reportChunk(report, chunk, () => true);
  }
  return { counters, rows, cells };
}

/**
 * Compares `target` with stored hashes, the last of which ends at `stopRow`, and returns the ranges that differ.
 * Identifying the rows requires `rescan`, the table from which the hashes were computed.
 */
export async function compareHashes(
  stored: { batches: BatchHash[]; stopRow: string },
  target: RowSource,
  options: DiffOptions,
  rescan?: { source: RowSource; report: DifferenceReporter },
): Promise<{ counters: Counters; differing: RowRange[] }> {
  const keys = stored.batches.map(({ key }) => key);
  const getRange = (first: number, last: number): RowRange => ({
    startRow: keys[first] ?? '',
    stopRow: keys[last + 1] ?? stored.stopRow,
  });
  let counters = createEmptyCounters();
  const mismatches: number[] = [];
  for await (const batches of hashRange(target, getRange(0, keys.length), options, splitAtKeys(keys.slice(1)))) {
    for (const { digest } of batches) {
      const matches = digest === stored.batches[counters.BATCHES]?.digest;
      if (!matches) mismatches.push(counters.BATCHES);
      countBatch(counters, matches, digest === EMPTY_DIGEST);
    }
  }

  const [first, last] = [mismatches[0], mismatches.at(-1)];
  if (rescan && first !== undefined && last !== undefined) {
    // One scan covers all mismatches, because each scan reopens every file.
    const mismatchedKeys = new Set(mismatches.map((index) => keys[index]));
    const splitter = splitAtKeys(keys.slice(first + 1, last + 1));
    for await (const chunk of diffScans(rescan.source, target, getRange(first, last), options, splitter)) {
      for (const { key, counters: batchCounters } of chunk.batches)
        if (mismatchedKeys.has(key)) counters = addRescanCounters(counters, batchCounters);
      await reportChunk(rescan.report, chunk, (key) => mismatchedKeys.has(key));
    }
  }
  return { counters, differing: mismatches.map((index) => getRange(index, index)) };
}

async function reportChunk(
  report: DifferenceReporter,
  chunk: DiffChunk,
  isIncluded: (key: string) => boolean,
): Promise<void> {
  const differences = chunk.differences.filter(({ key }) => isIncluded(key)).map(({ difference }) => difference);
  const actions = chunk.repairs.filter(({ key }) => isIncluded(key));
  const cells = actions.flatMap(({ cell }) => cell ?? []);
  const destructiveCount = actions.filter(({ isDestructive }) => isDestructive).length;
  const counts = { destructiveCount, refusedCount: actions.length - cells.length };
  if (actions.length > 0) await report(differences, Buffer.concat(cells), counts);
  else if (differences.length > 0) await report(differences);
}

async function* diffScans(
  source: RowSource,
  target: RowSource,
  range: RowRange,
  options: DiffOptions,
  splitter: BatchSplitter,
): AsyncGenerator<DiffChunk> {
  const openCursor = (rows: RowSource): ScanCursor => new ScanCursor(rows.scan(range, options)[Symbol.asyncIterator]());
  const cursors = [openCursor(source), openCursor(target)] as const;
  const rowDiff = new RowDiff(...cursors, range.startRow, splitter, options);
  try {
    for (let hasMore = true; hasMore;) {
      await Promise.all(cursors.map((cursor) => cursor.isDrained && cursor.refill()));
      hasMore = rowDiff.run();
      const { batches, differences, repairs } = rowDiff;
      yield { batches: batches.splice(0), differences: differences.splice(0), repairs: repairs.splice(0) };
    }
  } finally {
    await Promise.all(cursors.map((cursor) => cursor.close()));
  }
}

function countBatch(counters: Counters, matches: boolean, isEmptyInTarget: boolean): void {
  counters.BATCHES++;
  counters[matches ? 'HASHES_MATCHED' : 'HASHES_NOT_MATCHED']++;
  if (isEmptyInTarget) counters.EMPTY_BATCHES++;
}

function addRescanCounters(counters: Counters, batchCounters: DiffCounters): Counters {
  const counterName = batchCounters.ROWSWITHDIFFS === 0 ? 'RANGESMATCHED' : 'RANGESNOTMATCHED';
  return addCounts(counters, { ...createEmptyCounters(), ...batchCounters, [counterName]: 1 });
}
