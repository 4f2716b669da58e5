// The CPU-bound part of an import. All I/O goes through the host, so it can run in any thread.

import { hash } from 'node:crypto';
import { BufferWriter } from '../../hbase/hfile/buffer-writer.ts';
import { CellBuffer, getTagsOffset } from '../../hbase/hfile/cell-buffer.ts';
import { loadCompressor } from '../../hbase/hfile/compressors.ts';
import { type CellFilter, CellTransformer, type ImportRules } from '../../rows/bulk/cell-transformer.ts';
import type { FamilyFormat } from '../../rows/bulk/family-format.ts';
import { mergeFiles } from '../../rows/bulk/merge-files.ts';
import { createMergeContext, getScratchSpace, PartitionSorter } from '../../rows/bulk/partition-sorter.ts';
import { RollingHFileWriter, type SortedFile } from '../../rows/bulk/rolling-hfile-writer.ts';
import { type HostFiles, openHostFile } from '../../rows/formats/host-files.ts';
import { readCells } from '../../rows/formats/read-cells.ts';
import type { RowRange } from '../../rows/scan/keys.ts';
import { type ReplayHost, type ReplayTask, runReplayTask } from '../wal-replay/replay-task.ts';
import type { FileSpan } from './input.ts';
import type { ImportPlan } from './types.ts';

export interface ImportHost extends ReplayHost {
  /** Takes ownership of `buffer`, an RPC cell block. */
  mutate(buffer: ArrayBuffer, length: number): Promise<void>;
  yieldToEventLoop(): Promise<void>;
}

interface ReadTask extends HostFiles {
  kind: 'mutate' | 'sort';
  spans: FileSpan[];
  rules: ImportRules;
  table: string;
  families: ImportPlan['families'];
  /** The table's region boundaries, in hex. */
  boundaries: string[];
  /** Default timestamp for lines that have none. */
  now: number;
}

interface MergeTask extends HostFiles {
  kind: 'merge';
  family: FamilyFormat;
  files: SortedFile[];
  range: RowRange;
  /** Output directory. File names are derived from `seed`. */
  directory: string;
  seed: string;
}

export type ImportTask = ReadTask | MergeTask | ReplayTask;

export interface ImportTaskResult {
  readCount: number;
  keptCount: number;
  refusedCount?: number;
  files: SortedFile[];
}

const MUTATION_BYTES = 2 * 2 ** 20;
const YIELD_INTERVAL_MS = 200;

export function runImportTask(task: ImportTask, host: ImportHost, filter?: CellFilter): Promise<ImportTaskResult> {
  if (task.kind === 'replay') return runReplayTask(task, host);
  if (task.kind === 'merge') return mergeSortedFiles(task, host);
  return task.kind === 'sort' ? writeSortedFiles(task, host, filter) : writeMutations(task, host, filter);
}

/** Returns a deterministic name in HBase's format of 32 hex digits. */
export function buildHFileName(seed: string, index: number): string {
  return hash('md5', `${seed}/${index}`);
}

async function writeMutations(task: ReadTask, host: ImportHost, filter?: CellFilter): Promise<ImportTaskResult> {
  const pending = new CellBuffer();
  const families = new Map(task.families.map(({ name }) => [name, pending]));
  const transformer = new CellTransformer(task.rules, { table: task.table, families }, filter);
  const output = new BufferWriter();
  let inFlight = Promise.resolve();

  // One batch is in flight at a time, so that the later of two cells with the same key wins.
  async function send(): Promise<void> {
    const { view } = pending;
    for (const cell of pending.cells) {
      const tags = getTagsOffset(view, cell);
      const length = tags - cell + (view.getUint16(tags) === 0 ? 0 : 2 + view.getUint16(tags));
      output.writeInt32(length).copy(view, cell, length);
    }
    pending.clear();
    const { buffer, length } = output.detach();
    await inFlight;
    inFlight = host.mutate(buffer as ArrayBuffer, length);
    // The next `await` rethrows the error.
    inFlight.catch(() => {});
  }

  for await (const _ of readSpans(task, host, transformer)) if (pending.length >= MUTATION_BYTES) await send();
  await send();
  await inFlight;
  const { readCount, keptCount, refusedCount } = transformer;
  return { readCount, keptCount, refusedCount, files: [] };
}

async function writeSortedFiles(task: ReadTask, host: ImportHost, filter?: CellFilter): Promise<ImportTaskResult> {
  const sorter = await PartitionSorter.create(
    task.families as FamilyFormat[],
    task.boundaries,
    getScratchSpace(host, task),
  );
  const transformer = new CellTransformer(task.rules, { table: task.table, families: sorter.pending }, filter);
  for await (const _ of readSpans(task, host, transformer)) await sorter.drain();
  const { readCount, keptCount, refusedCount } = transformer;
  return { readCount, keptCount, refusedCount, files: await sorter.finish() };
}

async function mergeSortedFiles(task: MergeTask, host: ImportHost): Promise<ImportTaskResult> {
  const { family, directory, seed } = task;
  let count = 0;
  const writer = new RollingHFileWriter(
    family,
    await loadCompressor(family.compression),
    host,
    () => `${directory}/${buildHFileName(seed, count++)}`,
  );
  return {
    readCount: 0,
    keptCount: 0,
    files: await mergeFiles(
      task.files,
      task.range,
      writer,
      await createMergeContext(family, getScratchSpace(host, task)),
    ),
  };
}

/** Yields after each chunk. */
async function* readSpans(task: ReadTask, host: ImportHost, transformer: CellTransformer): AsyncGenerator<void> {
  let lastYieldTime = performance.now();
  for (const span of task.spans) {
    for await (const _ of readCells(openHostFile(host, task, 'input', span), span, task.now, transformer.addCell)) {
      yield;
      if (performance.now() - lastYieldTime < YIELD_INTERVAL_MS) continue;
      await host.yieldToEventLoop();
      lastYieldTime = performance.now();
    }
  }
}
