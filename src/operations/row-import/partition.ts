import pMap from 'p-map';
import { openStore } from '../../store/open.ts';
import { throttleChunks } from '../../transfer/throttle.ts';
import { ConflictChecker } from './conflict-checker.ts';
import { type ImportContext, openBulkOutput, scheduleImportTask } from './context.ts';
import { createInputChangedError, getFileSpans, type InputFiles, listInput } from './input.ts';
import { putStepStateIfAbsent } from './step-state.ts';
import type { ImportStats } from './types.ts';

/** Caches the listing across the partitions of a run. */
let cachedInput: InputFiles | undefined;

/** Writes the cells of one input partition through the region servers, or into sorted HFiles. */
export async function importPartition(context: ImportContext, index: number): Promise<ImportStats> {
  const { job, run, plan, table, signal } = context;
  const input = cachedInput?.fingerprint === plan.fingerprint ? cachedInput : await listInput(job.input, signal);
  if (input.fingerprint !== plan.fingerprint) throw createInputChangedError(job.input);
  cachedInput = input;
  const spans = getFileSpans(input, index * plan.partitionLength, (index + 1) * plan.partitionLength);
  const store = await openStore(input.root, { signal });
  const versions = await pMap(spans, async ({ path }) => (await store.stat(path))?.version, { concurrency: 16 });
  if (spans.some(({ version }, i) => version !== versions[i])) throw createInputChangedError(job.input);

  const { readCount, keptCount, refusedCount, files } = await scheduleImportTask(
    context,
    {
      kind: job.output ? 'sort' : 'mutate',
      spans,
      rules: job.rules,
      table: table.name,
      families: plan.families,
      boundaries: job.output ? (await table.listRegions()).slice(1).map(({ startRow }) => startRow) : [],
      now: Date.parse(run.startedAt),
    },
    input.root,
  );
  if (job.output) await putStepStateIfAbsent(await openBulkOutput(context), run, `piece-${index}`, { files });
  const bytes = spans.reduce((sum, { start, end }) => sum + end - start, 0);
  return { done: { files: 1, bytes }, readCount, keptCount, refusedCount, files: 0 };
}

/** Counts the conflicts between one input partition and the table, without writing. */
export async function checkPartition(context: ImportContext, index: number): Promise<ImportStats> {
  const { job, plan, table, throttle, signal } = context;
  const checker = new ConflictChecker(table, plan.unmaskedFamilies ?? [], (chunks) =>
    throttleChunks(chunks, throttle, signal),
  );
  const consumeBatch = (cells: Buffer): Promise<void> => checker.checkBatch(cells);
  const stats = await importPartition({ ...context, job: { ...job, output: undefined }, consumeBatch }, index);
  return { ...stats, ...checker.counts };
}
