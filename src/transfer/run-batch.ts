import { SnapferryError } from '../common/errors.ts';
import { forEachSettled } from '../common/for-each.ts';
import { addTotals, type FileTotals, type TransferStats } from '../common/transfer-stats.ts';
import { readDocument } from '../repository/metadata-files.ts';
import type { Store } from '../store/store.ts';
import { createThrottledStore } from './throttle.ts';
import { BATCH_FILE_CONCURRENCY, type TransferLimiter } from './transfer-limiter.ts';

const FINAL_FLUSH_TIMEOUT_MS = 2000;

export interface BatchRequest {
  directory: string;
  index: number;
  /** An earlier attempt may have completed some tasks. */
  isRetry: boolean;
  limiter: TransferLimiter;
  /** Receives a function that returns the batch's progress. */
  setProgressSource(progress: () => FileTotals): void;
}

interface StorePair {
  source: Store;
  destination: Store;
  signal?: AbortSignal;
}

export interface Batch<Task, Context extends StorePair> {
  tasks: Task[];
  /** Updated by `runTask`. */
  stats: TransferStats;
  log: { flush(store?: Store): Promise<void> };
  signal?: AbortSignal;
  open(signal: AbortSignal): Promise<Context>;
  getSize(task: Task): number;
  /** Runs first, and returns the tasks that it has left for `runTask`. */
  runTogether?(tasks: Task[]): Promise<Task[]>;
  /** Reads from the context's stores are throttled. */
  runTask(context: Context, task: Task, onProgress: (offset: number) => void): Promise<void>;
}

export async function readBatch<Task>(store: Store, directory: string, index: number): Promise<Task[]> {
  const batch = await readDocument<{ tasks: Task[] }>(store, `${directory}/${index}.json`);
  if (batch) return batch.tasks;
  throw new SnapferryError(
    'refused',
    `The plan ${directory} of this run is missing from ${store.url}.`,
    'Run the command again.',
  );
}

/** Runs tasks within the limiter's share of the rate and of the files in flight. */
export async function runBatch<Task, Context extends StorePair>(
  { limiter, setProgressSource }: BatchRequest,
  { tasks, stats, log, signal, open, getSize, runTogether, runTask }: Batch<Task, Context>,
): Promise<TransferStats> {
  const offsets = new Map<Task, number>();
  setProgressSource(() =>
    addTotals(addTotals(stats.done, stats.skipped), {
      files: 0,
      bytes: [...offsets.values()].reduce((a, b) => a + b, 0),
    }),
  );

  // One failure aborts the other files, but the receipts of finished ones are still written.
  const abortController = new AbortController();
  const context = await open(AbortSignal.any([abortController.signal, ...(signal ? [signal] : [])]));
  const throttledContext = {
    ...context,
    source: createThrottledStore(context.source, limiter.throttle, context.signal),
    destination: createThrottledStore(context.destination, limiter.throttle, context.signal),
  };
  async function runLimited(task: Task): Promise<void> {
    await limiter.runWithSlot(getSize(task), context.signal, () =>
      runTask(throttledContext, task, (offset) => offsets.set(task, offset)),
    );
    offsets.delete(task);
  }
  try {
    const remaining = (await runTogether?.(tasks)) ?? tasks;
    await forEachSettled(remaining, BATCH_FILE_CONCURRENCY, runLimited, (error) => abortController.abort(error));
    await log.flush();
    return stats;
  } catch (error) {
    const { destination } = await open(AbortSignal.timeout(FINAL_FLUSH_TIMEOUT_MS));
    await log.flush(destination).catch(() => {});
    throw error;
  }
}
