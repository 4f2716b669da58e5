import { setTimeout as sleep } from 'node:timers/promises';
import {
  ApplicationFailure,
  CancelledFailure,
  type Client,
  TerminatedFailure,
  WorkflowFailedError,
  type WorkflowHandle,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { ignoreErrorKinds, SnapferryError } from '../common/errors.ts';
import { type ControlUpdate, controlSignal } from '../temporal/controls.ts';
import { translateTemporalError } from '../temporal/errors.ts';
import type { FailureDetails } from '../temporal/protocol.ts';
import { describeWorkflowTree, type WorkflowTree } from '../temporal/workflow-tree.ts';
import type { RateLimit } from '../transfer/run-controls.ts';
import type { TemporalService } from './connection.ts';
import type { EmbeddedWorkerPool } from './embedded-worker-pool.ts';
import { startPendingCleanups } from './pending-cleanups.ts';
import { rateLimitSchema, validateOptions } from './requests/validate.ts';
import { buildRunStatus, isOpen, type RunStatus } from './status.ts';
import { listPollers } from './task-queues.ts';

const POLL_INTERVAL_MS = 500;
/** Each poll costs the server a call for every running workflow, so a watch slows down once it is this old. */
const SLOW_POLL_AFTER_MS = 5000;
const STOP_POLL_INTERVAL_MS = 100;
/** How long to watch before checking that a worker serves the task queue. */
const UNSERVED_AFTER_MS = 3000;
/** How long to wait for Temporal or for a worker. */
const WAIT_TIMEOUT_MS = 3_600_000;
/** Failures that are further apart belong to separate outages. */
const OUTAGE_GAP_MS = 300_000;

/** A handle to a run. The run continues regardless of this object. */
export class Run<Result = unknown> {
  private readonly service: TemporalService;
  private readonly workerPool: EmbeddedWorkerPool;
  private readonly client: Client;
  readonly workflowId: string;
  readonly taskQueue: string;
  /** The run was already open when it was requested. */
  readonly resumed: boolean;
  private readonly handle: WorkflowHandle;
  private readonly createdAt = performance.now();
  private servedAt = performance.now();
  private outcome?: Promise<Result>;

  /** @internal */
  constructor(
    service: TemporalService,
    workerPool: EmbeddedWorkerPool,
    client: Client,
    workflowId: string,
    taskQueue: string,
    resumed = false,
  ) {
    this.service = service;
    this.workerPool = workerPool;
    this.client = client;
    this.workflowId = workflowId;
    this.taskQueue = taskQueue;
    this.resumed = resumed;
    this.handle = client.workflow.getHandle(workflowId);
  }

  /** The run's page in the embedded server's UI, while that is running. */
  get uiUrl(): string | undefined {
    const server = this.service.embedded?.server;
    return server && `${server.uiUrl}/namespaces/default/workflows/${encodeURIComponent(this.workflowId)}`;
  }

  async status(): Promise<RunStatus> {
    const status = buildRunStatus(...(await this.describe()));
    if (status.state !== 'running' || (await this.hasWorker())) this.servedAt = performance.now();
    else {
      const { workflowId, taskQueue } = this;
      const advice = this.service.embedded
        ? `No process is working on this run. Run its command again, or: snapferry resume ${workflowId}`
        : `No worker serves the task queue ${taskQueue}. Start one: snapferry worker --task-queue ${taskQueue}`;
      status.notes.unshift(advice);
    }
    return status;
  }

  async hasWorker(): Promise<boolean> {
    if (this.service.embedded) return this.workerPool.hasAnyWorker(this.taskQueue);
    return (await listPollers(this.service, this.taskQueue)).length > 0;
  }

  /** Yields the status twice a second, and after 5 s once a second, until the run has closed. */
  async *watch(): AsyncGenerator<RunStatus> {
    const closed = new AbortController();
    const close = (): void => closed.abort();
    this.result().then(close, close);
    let last: RunStatus | undefined;
    const slowAt = performance.now() + SLOW_POLL_AFTER_MS;
    const getIntervalMs = (): number => POLL_INTERVAL_MS * (performance.now() < slowAt ? 1 : 2);
    while (await sleep(getIntervalMs(), true, { signal: closed.signal }).catch(() => false)) {
      try {
        last =
          performance.now() - this.createdAt > UNSERVED_AFTER_MS
            ? await this.status()
            : buildRunStatus(...(await this.describe()));
        if (performance.now() - this.servedAt > WAIT_TIMEOUT_MS) break;
        yield last;
      } catch (error) {
        if (!isOutage(error)) throw error;
        this.servedAt = performance.now();
        if (last) yield { ...last, notes: ['Waiting for Temporal, which is unreachable.'] };
      }
    }
    if (!closed.signal.aborted) throw this.createTimeoutError(`No worker has served the task queue ${this.taskQueue}`);
  }

  /** Waits until the run has closed. Rejects with a `SnapferryError` if it failed or was cancelled. */
  result(): Promise<Result> {
    if (this.outcome) return this.outcome;
    const ended = new AbortController();
    const outcomes = [
      this.waitForClose(),
      this.workerPool.waitForWorkerFailure(this.taskQueue),
      this.monitorDisk(ended.signal),
    ];
    this.outcome = Promise.race(outcomes).finally(() => ended.abort());
    return this.outcome;
  }

  /** Sets the total rate in bytes per second, or a timetable. Null removes the rate limit. */
  async throttle(cap: RateLimit | null): Promise<void> {
    if (cap !== null) validateOptions(rateLimitSchema, cap);
    await this.updateControls({ cap });
  }

  pause(): Promise<void> {
    return this.updateControls({ paused: true });
  }

  resume(): Promise<void> {
    return this.updateControls({ paused: false });
  }

  /** On the embedded server, makes this process a worker of the run until it is closed. A fleet has its own. */
  work(): Promise<void> {
    return this.workerPool.startWorker(this.client, this.workflowId, this.taskQueue);
  }

  /** Stops this process's worker of the run, but never while the run has a table disabled. Returns the final status. */
  async stopWork(onStatus?: (status: RunStatus) => void): Promise<RunStatus> {
    for (let wasStopped = false; ;) {
      const status = await this.status();
      onStatus?.(status);
      const isWorking = this.workerPool.hasLocalWorker(this.taskQueue);
      if (isOpen(status) && status.isTableOffline && (isWorking || wasStopped)) {
        // The workflow may have reached that step while the worker was stopping.
        await this.work();
        await sleep(STOP_POLL_INTERVAL_MS);
      } else if (isWorking) {
        await this.workerPool.stopWorker(this.taskQueue, false);
        wasStopped = true;
      } else return status;
    }
  }

  /** Ends the run and waits until it has cleaned up. A terminated or failed run has its remaining files and pins removed. */
  async cancel(onStatus?: (status: RunStatus) => void): Promise<void> {
    const [description] = await this.describe();
    // Its error has the table's state.
    if (description.type === 'abortLegacyRun') await this.result();
    const status = buildRunStatus(description);
    const isOurs = this.workerPool.canServe(this.taskQueue);
    if (isOpen(status) && !isOurs) {
      await this.handle.terminate('The state directory has no signing key for it.');
      return;
    }
    if (isOpen(status)) await this.handle.cancel();
    else if (!isOurs || !(await startPendingCleanups(this.client, description))) throw this.createClosedError(status);
    this.outcome = undefined;
    await this.work();
    for await (const latest of this.watch()) onStatus?.(latest);
    await ignoreErrorKinds(this.result(), 'cancelled');
  }

  /** @internal */
  async updateControls(update: ControlUpdate): Promise<void> {
    try {
      await this.handle.signal(controlSignal, update);
    } catch (error) {
      throw error instanceof WorkflowNotFoundError ? this.createClosedError(await this.status()) : error;
    }
  }

  /** A full disk does not fail the embedded server's calls: it retries them for ever. */
  private async monitorDisk(signal: AbortSignal): Promise<never> {
    while (this.service.embedded && (await sleep(POLL_INTERVAL_MS, true, { signal, ref: false }).catch(() => false)))
      this.service.embedded.server.checkDisk();
    return new Promise(() => {});
  }

  private describe(): Promise<WorkflowTree> {
    return this.client.withDeadline(Date.now() + 10_000, () => describeWorkflowTree(this.client, this.workflowId));
  }

  private async addTableState(failure: SnapferryError): Promise<SnapferryError> {
    const status = await this.status().catch(() => undefined);
    if (status?.tableState === undefined) return failure;
    return new SnapferryError(
      failure.kind,
      failure.message,
      [failure.hint, status.tableState].filter(Boolean).join('\n'),
    );
  }

  private createTimeoutError(reason: string): SnapferryError {
    return new SnapferryError(
      'unavailable',
      `${reason} for ${WAIT_TIMEOUT_MS / 60_000} minutes. Run ${this.workflowId} is still open.`,
      `Follow it again with: snapferry watch ${this.workflowId}`,
    );
  }

  private createClosedError({ state }: RunStatus): SnapferryError {
    return new SnapferryError('refused', `Run ${this.workflowId} is not running: it is ${state}.`);
  }

  private async waitForClose(): Promise<Result> {
    for (let outage: { since: number; lastAt: number } | undefined; ;) {
      try {
        const result: Result | null = await this.handle.result();
        if (!result)
          throw new SnapferryError(
            'refused',
            `The result of run ${this.workflowId} has no valid signature.`,
            'Run the command again.',
          );
        await this.workerPool.stopWorker(this.taskQueue, true);
        return result;
      } catch (error) {
        if (error instanceof WorkflowFailedError) {
          const failure = translateWorkflowError(error, this.workflowId);
          // `cancel` needs the key to clean up after these.
          const mayNeedCleanup =
            ['denied', 'unavailable', 'cancelled'].includes(failure.kind) && !(error.cause instanceof CancelledFailure);
          await this.workerPool.stopWorker(this.taskQueue, !mayNeedCleanup);
          const verdictResult = error.cause instanceof ApplicationFailure && getFailureDetails(error.cause)?.result;
          if (verdictResult) return verdictResult as Result;
          throw await this.addTableState(failure);
        }
        if (!isOutage(error) || this.workerPool.isClosed) throw error;
        const now = performance.now();
        outage = { since: outage && now - outage.lastAt < OUTAGE_GAP_MS ? outage.since : now, lastAt: now };
        if (now - outage.since > WAIT_TIMEOUT_MS) throw this.createTimeoutError('Temporal has been unreachable');
        await this.service.embedded?.server.acquire();
        await sleep(POLL_INTERVAL_MS);
      }
    }
  }
}

function isOutage(error: unknown): boolean {
  return translateTemporalError(error)?.kind === 'unavailable';
}

function translateWorkflowError(error: Error, workflowId: string): SnapferryError {
  if (error instanceof CancelledFailure) return new SnapferryError('cancelled', `Run ${workflowId} was cancelled.`);
  if (error instanceof TerminatedFailure)
    return new SnapferryError(
      'cancelled',
      `Run ${workflowId} was terminated.`,
      `To clean up after it: snapferry cancel ${workflowId}`,
    );
  const details = error instanceof ApplicationFailure ? getFailureDetails(error) : undefined;
  if (details) return new SnapferryError(details.kind, details.message, details.hint);
  return error.cause instanceof Error
    ? translateWorkflowError(error.cause, workflowId)
    : new SnapferryError('internal', error.message);
}

function getFailureDetails(failure: ApplicationFailure): FailureDetails | undefined {
  return failure.details?.[0] as FailureDetails | undefined;
}
