import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { availableParallelism } from 'node:os';
import { setImmediate } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import { retryIfDamaged } from '../../common/errors.ts';
import type { RunIdentity } from '../../common/run-identity.ts';
import type { LiveTable } from '../../hbase/rpc/live-table.ts';
import type { CellFilter } from '../../rows/bulk/cell-transformer.ts';
import { readExactly } from '../../rows/formats/host-files.ts';
import { callInThread } from '../../rows/threads/thread-pool.ts';
import { openStore } from '../../store/open.ts';
import type { Root } from '../../store/root.ts';
import type { Store } from '../../store/store.ts';
import { createThrottledStore, type Throttle } from '../../transfer/throttle.ts';
import { createFileHost } from '../row-scan/file-host.ts';
import { getWorkPath, openWorkStore } from '../row-scan/output.ts';
import { createSequenceLimitReader } from '../wal-replay/sequence-limits.ts';
import { type ImportHost, type ImportTask, type ImportTaskResult, runImportTask } from './task.ts';
import type { ImportJob, ImportPlan } from './types.ts';

/** The dependencies of one attempt of an import activity. */
export interface ImportContext {
  job: ImportJob;
  run: RunIdentity;
  plan: ImportPlan;
  table: LiveTable;
  throttle: Throttle;
  signal: AbortSignal;
  filter?: CellFilter;
  onRead?(bytes: number): void;
  /** If set, receives the batches of a `mutate` task instead of the table. */
  consumeBatch?(cells: Buffer): Promise<void>;
}

type TaskSpec<Task> = Task extends unknown ? Omit<Task, 'urls' | 'scratch'> : never;

/** Per-run limit of one task per core, keyed by the throttle that the run's activities in a process share. */
const limits = new WeakMap<Throttle, LimitFunction>();

export function openBulkOutput({ job, run, signal }: Pick<ImportContext, 'job' | 'run' | 'signal'>): Promise<Store> {
  return openWorkStore(job.output as Root, run, signal);
}

export async function scheduleImportTask(
  context: ImportContext,
  task: TaskSpec<ImportTask>,
  input = context.job.input,
): Promise<ImportTaskResult> {
  const { throttle, plan } = context;
  const limit = limits.get(throttle) ?? pLimit(availableParallelism());
  limits.set(throttle, limit);
  // A task that waits for region servers leaves its core idle.
  const run = (): Promise<ImportTaskResult> => executeTask(context, task, input);
  const attempt = task.kind === 'mutate' && !plan.isSmall ? run : () => limit(run);
  return retryIfDamaged(attempt);
}

/** I/O stays in the main thread, which owns the connections, the credentials and the rate limit. */
async function executeTask(context: ImportContext, spec: TaskSpec<ImportTask>, input: Root): Promise<ImportTaskResult> {
  const { job, run, plan, table, throttle, filter } = context;
  // Cancels pending read-aheads when the task ends.
  const taskController = new AbortController();
  const signal = AbortSignal.any([context.signal, taskController.signal]);
  signal.throwIfAborted();
  setMaxListeners(0, signal);
  const source = await openStore(input, { signal });
  const stores = { input: source, output: job.output ? await openBulkOutput({ job, run, signal }) : source };
  const files = createFileHost((storeSignal) => openWorkStore(job.output as Root, run, storeSignal), throttle, signal);
  const host: ImportHost = {
    ...files,
    read: (role, path, offset, length) =>
      readExactly(createThrottledStore(stores[role], throttle, signal), path, offset, length, context.onRead),
    getSequenceLimits: createSequenceLimitReader(createThrottledStore(source, throttle, signal)),
    async mutate(buffer, length) {
      if (context.consumeBatch) return context.consumeBatch(Buffer.from(buffer, 0, length));
      for await (const _ of throttle.acquireSlices(length, signal));
      await table.mutate(Buffer.from(buffer, 0, length));
    },
    yieldToEventLoop: () => setImmediate(undefined, { signal }),
  };
  const urls = { input: stores.input.url, output: stores.output.url };
  const task: ImportTask = { ...spec, urls, scratch: getWorkPath(run, randomUUID()) };
  try {
    // A filter function cannot be sent to a worker thread.
    const runsInline = plan.isSmall || (filter && task.kind !== 'merge');
    return await (runsInline
      ? runImportTask(task, host, filter)
      : callInThread<typeof runImportTask>('runImportTask', task, host));
  } finally {
    taskController.abort();
    await files.close();
  }
}
