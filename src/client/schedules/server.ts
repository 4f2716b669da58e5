import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from '@temporalio/common';
import { ignoreErrorKinds } from '../../common/errors.ts';
import type { RunMemo } from '../../temporal/protocol.ts';
import { isLegacyRun } from '../legacy-cleanups.ts';
import type { RunManager } from '../run-manager.ts';
import { revertAndReport } from './guard.ts';
import type { ScheduleStore } from './schedule-store.ts';

export interface ServeOptions {
  /** `host:port`, for Prometheus. */
  metricsAddress?: string;
  /** Receives the start and end of each run, and the result of the preflight checks. One per process is used for runs. */
  logger?: Logger;
  onNotice?(text: string): void;
  onReady?(): void;
}

const POLL_INTERVAL_MS = 1000;
const GUARD_INTERVAL_MS = 3000;
// A manual run has its schedule's workflow id too. Without a worker, it would block all later runs.
const OPEN_RUNS_QUERY =
  "ExecutionStatus = 'Running' AND (WorkflowType = 'fireSchedule' OR WorkflowType = 'archiveLog' OR WorkflowId STARTS_WITH 'policy-')";

/** Works on the runs of the embedded server's schedules until `signal`. A worker lasts only as long as its run. @internal */
export async function serveSchedules(
  runs: RunManager,
  store: ScheduleStore,
  signal: AbortSignal,
  onNotice: (text: string) => void,
): Promise<void> {
  const { embedded } = runs.service;
  if (!embedded) return;
  const unregister = embedded.stateDirectory.scheduleServers.register();
  const served = new Map<string, string>();
  let lastErrorMessage = '';
  let guardedAt = -Infinity;
  try {
    do {
      try {
        await embedded.server.acquire();
        embedded.server.checkDisk();
        if (performance.now() - guardedAt > GUARD_INTERVAL_MS) {
          await revertAndReport(store, onNotice);
          guardedAt = performance.now();
        }
        await reconcileWorkers(runs, served);
        lastErrorMessage = '';
      } catch (error) {
        const { message } = error as Error;
        if (message !== lastErrorMessage) onNotice(`Cannot serve the schedules: ${message}`);
        lastErrorMessage = message;
      }
    } while (await sleep(POLL_INTERVAL_MS, true, { signal }).catch(() => false));
  } finally {
    unregister();
  }
}

async function reconcileWorkers(runs: RunManager, served: Map<string, string>): Promise<void> {
  const { service, workerPool } = runs;
  const client = service.createClient();
  const activeQueues = new Set<string>();
  const executions = await Array.fromAsync(client.workflow.list({ query: OPEN_RUNS_QUERY }));
  // Migrate first: a worker on the queue would get the old run's tasks.
  for (const execution of executions)
    if (isLegacyRun(execution) && !(execution.memo as Partial<RunMemo>).run?.top)
      await ignoreErrorKinds(runs.find(execution.workflowId), 'refused');
  for (const { workflowId, runId, taskQueue } of executions) {
    activeQueues.add(taskQueue);
    if (!workerPool.canServe(taskQueue)) {
      // The list lags, and a run that has just ended has lost its key too.
      const handle = client.workflow.getHandle(workflowId, runId);
      if ((await handle.describe()).status.name === 'RUNNING')
        await handle.terminate('The state directory has no signing key for it.');
    } else if (!workerPool.hasAnyWorker(taskQueue)) {
      await workerPool.startWorker(undefined, workflowId, taskQueue);
      served.set(taskQueue, workflowId);
    }
  }
  for (const [taskQueue, workflowId] of served) {
    if (activeQueues.has(taskQueue) && workerPool.hasAnyWorker(taskQueue)) continue;
    served.delete(taskQueue);
    // `cancel` needs the key to clean up after a terminated run.
    const { status } = await client.workflow.getHandle(workflowId).describe();
    await workerPool.stopWorker(taskQueue, !activeQueues.has(taskQueue) && status.name !== 'TERMINATED');
  }
}
