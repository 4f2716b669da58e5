import {
  ActivityFailure,
  type ActivityOptions,
  CancellationScope,
  condition,
  isCancellation,
  makeContinueAsNewFunc,
  TimeoutFailure,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import type { FileTotals } from '../../common/transfer-stats.ts';
import { getHostTaskQueue } from '../../temporal/protocol.ts';
import { executeLinkedChild } from './children.ts';
import { getRun, runState } from './run-state.ts';
import { reportProgress } from './steps.ts';

const DEFAULT_CONCURRENCY = 16;
/** With `DEFAULT_HISTORY_EVENTS`, this keeps a history under 2,000 events while the running batches drain. */
const MAX_CONCURRENCY = 128;
const DEFAULT_HISTORY_EVENTS = 1000;
/** A batch adds about ten events, so an inline plan takes at most a third of the history. */
const HISTORY_EVENTS_PER_INLINE_BATCH = 30;

/** The input of a batch workflow. `cursor` is set only if it runs as a child workflow, and so may continue as new. */
export interface BatchInput {
  cursor?: { step: string; nextIndex: number; total?: unknown; unservedHosts: string[] };
}

interface BatchSpec<Total> {
  count: number;
  /** The total of all batches, for the progress. */
  size: FileTotals;
  /** Unless the run sets `mappers`. */
  concurrency?: number;
  initial: Total;
  merge(total: Total, batch: Total): Total;
  getProgress(total: Total): FileTotals;
  getPreferredHost?(index: number): string | undefined;
  /** `isRetry` is set for a batch that a pause has interrupted. */
  runBatch(index: number, isRetry: boolean, options: ActivityOptions): Promise<Total>;
}

/** Runs a small plan inline, and a large one as a child workflow, so that the caller's history stays short and complete. */
export function runBatches<Input extends BatchInput, Total>(
  workflow: (input: Input) => Promise<Total>,
  input: Input,
  batchCount: number,
): Promise<Total> {
  if (batchCount * HISTORY_EVENTS_PER_INLINE_BATCH <= getMaxHistoryEvents()) return workflow(input);
  const [run, { step }] = [getRun(), runState.progress];
  const workflowId = `${(run.top ?? run).workflowId}/batches/${uuid4()}`;
  const cursor = { step, nextIndex: 0, unservedHosts: [] };
  const memo = { batchParentId: workflowInfo().workflowId, job: undefined };
  return executeLinkedChild(workflow, { ...input, cursor }, { workflowId, title: step, run, memo });
}

/** The body of a batch workflow. A pause cancels the running batches, which frees their connections and slots. */
export async function fanOut<Total>(input: BatchInput, spec: BatchSpec<Total>): Promise<Total> {
  const { step, unservedHosts } = input.cursor ?? { step: runState.progress.step, unservedHosts: [] as string[] };
  let nextIndex = input.cursor?.nextIndex ?? 0;
  let total = (input.cursor?.total ?? spec.initial) as Total;
  const running = new Set<CancellationScope>();
  const interrupted: number[] = [];
  const failures: unknown[] = [];
  const report = (): void => reportProgress({ step, done: spec.getProgress(total), total: spec.size });

  async function runOnPreferredHost(index: number, isRetry: boolean): Promise<Total> {
    const host = spec.getPreferredHost?.(index);
    const summary = `${step}: batch ${index + 1} of ${spec.count}`;
    if (host === undefined || unservedHosts.includes(host))
      return spec.runBatch(index, isRetry, { summary, allowEagerDispatch: false });
    try {
      const taskQueue = getHostTaskQueue(workflowInfo().taskQueue, host);
      return await spec.runBatch(index, isRetry, { summary, taskQueue, scheduleToStartTimeout: '5 seconds' });
    } catch (error) {
      if (!(error instanceof ActivityFailure && error.cause instanceof TimeoutFailure)) throw error;
      unservedHosts.push(host);
      return runOnPreferredHost(index, true);
    }
  }

  async function startBatch(index: number, isRetry: boolean): Promise<void> {
    const scope = new CancellationScope();
    running.add(scope);
    try {
      const batch = await scope.run(() => runOnPreferredHost(index, isRetry));
      total = spec.merge(total, batch);
      report();
    } catch (error) {
      if (isCancellation(error)) interrupted.push(index);
      else failures.push(error);
    } finally {
      running.delete(scope);
    }
  }

  // Temporal's suggestion also counts bytes: batches with long row keys reach its 50 MiB within 1,000 events.
  const shouldContinueAsNew = (): boolean =>
    input.cursor !== undefined &&
    (workflowInfo().continueAsNewSuggested || workflowInfo().historyLength > getMaxHistoryEvents());
  const hasWork = (): boolean => interrupted.length > 0 || (nextIndex < spec.count && !shouldContinueAsNew());
  const hasCapacity = (): boolean =>
    running.size < Math.min(runState.controls.mappers ?? spec.concurrency ?? DEFAULT_CONCURRENCY, MAX_CONCURRENCY);
  const mustStop = (): boolean => runState.controls.paused === true || failures.length > 0;
  const cancelAll = (): Promise<void> => {
    for (const scope of running) scope.cancel();
    return CancellationScope.nonCancellable(() => condition(() => running.size === 0));
  };

  report();
  try {
    while (failures.length === 0 && (hasWork() || running.size > 0)) {
      await condition(() => mustStop() || (hasWork() ? hasCapacity() : running.size === 0));
      if (mustStop()) {
        await cancelAll();
        await condition(() => failures.length > 0 || !runState.controls.paused);
      } else if (hasWork()) {
        const retryIndex = interrupted.shift();
        void startBatch(retryIndex ?? nextIndex++, retryIndex !== undefined);
      }
    }
  } finally {
    await cancelAll();
  }
  if (failures.length > 0) throw failures[0];
  if (nextIndex === spec.count) return total;
  return makeContinueAsNewFunc()({
    ...input,
    controls: runState.controls,
    cursor: { step, nextIndex, total, unservedHosts },
  });
}

function getMaxHistoryEvents(): number {
  return runState.historyEvents ?? DEFAULT_HISTORY_EVENTS;
}
