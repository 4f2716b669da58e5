import type { FileTotals } from '../common/transfer-stats.ts';

/** The per-file overhead, in bytes. */
const FILE_WEIGHT = 2 ** 18;
const FILES_PER_BATCH = 1000;
const TARGET_BATCH_COUNT = 32;
const MIN_BATCH_WEIGHT = 64 * 2 ** 20;
const MAX_BATCH_WEIGHT = 8 * 2 ** 30;
const MIN_BATCH_SECONDS = 2;
const SIZE_UPPER_BOUND = 2e12;

/** The lines sort by placement, then by descending size. */
export function formatTaskLine(task: unknown, size: number, placement: { host?: string; group?: string } = {}): string {
  return [JSON.stringify(placement), SIZE_UPPER_BOUND - size, JSON.stringify(task)].join('\t');
}

/** Splits sorted task lines, whose sum is `total`, into batches of similar weight. */
export async function* splitIntoBatches<Task>(
  pages: AsyncIterable<string[]>,
  total: FileTotals,
  rate?: number,
): AsyncGenerator<{ host?: string; batch: Task[] }> {
  const minWeight = Math.min(MIN_BATCH_WEIGHT, (rate ?? Infinity) * MIN_BATCH_SECONDS);
  const evenWeight = (total.bytes + total.files * FILE_WEIGHT) / TARGET_BATCH_COUNT;
  const targetWeight = Math.min(MAX_BATCH_WEIGHT, Math.max(minWeight, evenWeight));
  let current = { placement: '{}', batch: [] as Task[], weight: 0 };
  const getCurrentBatch = (): { host?: string; batch: Task[] } => ({
    host: JSON.parse(current.placement).host,
    batch: current.batch,
  });
  for await (const lines of pages) {
    for (const line of lines) {
      const [placement = '', rank, json = ''] = line.split('\t');
      if (
        placement !== current.placement ||
        current.weight >= targetWeight ||
        current.batch.length === FILES_PER_BATCH
      ) {
        if (current.batch.length > 0) yield getCurrentBatch();
        current = { placement, batch: [], weight: 0 };
      }
      current.batch.push(JSON.parse(json));
      current.weight += SIZE_UPPER_BOUND - Number(rank) + FILE_WEIGHT;
    }
  }
  if (current.batch.length > 0) yield getCurrentBatch();
}
