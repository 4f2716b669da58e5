import { randomUUID } from 'node:crypto';
import {
  type Client,
  WorkflowExecutionAlreadyStartedError,
  type WorkflowExecutionDescription,
  WorkflowNotFoundError,
} from '@temporalio/client';
import pMap from 'p-map';
import { ignoreErrorKinds, SnapferryError } from '../common/errors.ts';
import { describeOperator } from '../common/operator.ts';
import type { Plugins } from '../operations/export/grouping.ts';
import { translateTemporalError } from '../temporal/errors.ts';
import { buildStartOptions, type RunMemo } from '../temporal/protocol.ts';
import { isWorkflowRunning } from '../temporal/workflow-tree.ts';
import { startBackgroundWorker } from './background-worker.ts';
import type { TemporalService } from './connection.ts';
import { createMissingKeyError, EmbeddedWorkerPool } from './embedded-worker-pool.ts';
import { getHeartbeatSeconds } from './heartbeat-interval.ts';
import { isLegacyRun } from './legacy-cleanups.ts';
import type { RunOptions } from './requests/validate.ts';
import { Run } from './run.ts';
import { buildRunStatus, isOpen, type RunStatus } from './status.ts';
import { resolveTaskQueue } from './task-queues.ts';

const WORKFLOW_TYPES = [
  'exportSnapshot',
  'cleanUpRun',
  'abortLegacyRun',
  'countRows',
  'hashRows',
  'compareRows',
  'syncRows',
  'createSnapshot',
  'backUpTables',
  'restoreTable',
  'restoreAllTables',
  'pruneRoot',
  'replicateDirectory',
  'runDrill',
  'verifyBackup',
  'runPolicy',
  'exportRows',
  'importRows',
  'undeleteRows',
  'startWal',
  'stopWal',
  'archiveLog',
  'mirrorRoot',
] as const;
const RUNS_QUERY = `WorkflowType IN (${WORKFLOW_TYPES.map((type) => `'${type}'`).join(', ')})`;

export interface RunRequest {
  workflowType: (typeof WORKFLOW_TYPES)[number] | 'checkSchedules';
  /** Derived from the job, so that a rerun finds its open run. */
  workflowId: string;
  title: string;
  job: object;
  /** Further fields of the workflow's input, too large for the memo that holds `job`. */
  attachments?: object;
}

/** Starts and finds runs of any kind. @internal */
export class RunManager {
  readonly service: TemporalService;
  readonly workerPool: EmbeddedWorkerPool;

  constructor(service: TemporalService, plugins: Plugins | undefined) {
    this.service = service;
    this.workerPool = new EmbeddedWorkerPool(service, plugins, (request) => this.launch(request));
  }

  /** Starts a run, or attaches to the open run of the same job. */
  async start<Result>(request: RunRequest, options: RunOptions): Promise<Run<Result>> {
    const { workflowType, workflowId, title, job } = request;
    const { embedded, owner } = this.service;
    const run = {
      id: randomUUID(),
      workflowId,
      owner,
      startedAt: new Date().toISOString(),
      startedBy: describeOperator(),
      outageTimeoutSeconds: options.patienceSeconds,
      heartbeatSeconds: getHeartbeatSeconds(embedded !== undefined),
    };
    const taskQueue = embedded ? run.id : resolveTaskQueue(options.taskQueue);
    const controls = { cap: options.maxRate, mappers: options.mappers };
    embedded?.stateDirectory.createSigningKey(taskQueue);
    const client = this.getClient(taskQueue);
    const input = { ...request.attachments, job, run, controls, historyEvents: options.historyEvents };
    // A worker takes longer to start than a run does, so start it first.
    const workerStarted = options.detach ? undefined : this.workerPool.startWorker(undefined, workflowId, taskQueue);
    workerStarted?.catch(() => {});
    try {
      await client.workflow.start(workflowType, {
        workflowId,
        taskQueue,
        ...buildStartOptions(title, input),
      });
    } catch (error) {
      await this.workerPool.stopWorker(taskQueue, true);
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw translateTemporalError(error) ?? error;
      return (await this.rejoin<Result>(request, options)) ?? this.start(request, options);
    }
    await workerStarted;
    return new Run(this.service, this.workerPool, client, workflowId, taskQueue);
  }

  /** An open run of 0.1.0 is migrated first. */
  async find<Result>(workflowId: string): Promise<Run<Result>> {
    const { run, description } = await this.describe<Result>(workflowId);
    if (description.status.name !== 'RUNNING' || !isLegacyRun(description) || !this.workerPool.canServe(run.taskQueue))
      return run;
    if (this.workerPool.hasAnyWorker(run.taskQueue))
      throw new SnapferryError(
        'refused',
        `A process of snapferry 0.1.0 is working on run ${workflowId}.`,
        'Stop it with Ctrl-C, then retry.',
      );
    const { migrateLegacyRun } = await import('./legacy-runs.ts');
    const outcome = await migrateLegacyRun(
      this.getClient(run.taskQueue),
      description,
      getHeartbeatSeconds(this.service.embedded !== undefined),
    );
    if (outcome === 'aborted' && this.service.embedded) {
      await run.work();
      await run.result().catch(() => {});
    }
    return run;
  }

  /** Migrates the open runs of 0.1.0 on a fleet's task queue. */
  async migrateLegacyRuns(taskQueue: string): Promise<void> {
    for await (const execution of this.service
      .createClient()
      .workflow.list({ query: `${RUNS_QUERY} AND ExecutionStatus = 'Running'` })) {
      const isTopLevel = !(execution.memo as Partial<RunMemo> | undefined)?.run?.top;
      if (execution.taskQueue === taskQueue && isTopLevel && isLegacyRun(execution))
        await ignoreErrorKinds(this.find(execution.workflowId), 'not-found');
    }
  }

  async isOpen(workflowId: string): Promise<boolean> {
    return isWorkflowRunning(this.service.createClient(), workflowId);
  }

  /** The latest top-level run of each id, newest first. */
  async list(limit: number): Promise<RunStatus[]> {
    const ids = new Set<string>();
    try {
      // Each entry includes its memo, so the server's default page of 1,000 is too large.
      for await (const { workflowId, memo } of this.service
        .createClient()
        .workflow.list({ query: RUNS_QUERY, pageSize: 100 })) {
        if (ids.size >= limit) break;
        // A child can have the type of a top-level run, as a drill's count has.
        if (!(memo as Partial<RunMemo> | undefined)?.run?.top) ids.add(workflowId);
      }
    } catch (error) {
      throw translateTemporalError(error) ?? error;
    }
    // The list lags behind the runs themselves, and may include one that has expired.
    const getStatus = async (id: string): Promise<RunStatus | undefined> =>
      (await ignoreErrorKinds(this.describe(id), 'not-found'))?.run.status();
    return (await pMap(ids, getStatus, { concurrency: 8 })).filter((status) => status !== undefined);
  }

  async close(): Promise<void> {
    await this.workerPool.close();
    await this.service.close();
  }

  /** Starts a run that outlasts this process, unless it is open. A running `snapferry server` works on it, or else a background process. */
  private async launch(request: RunRequest): Promise<void> {
    const { workflowId } = request;
    const run = (await this.isOpen(workflowId))
      ? await this.find(workflowId)
      : await this.start(request, { detach: true });
    const stateDirectory = this.service.embedded?.stateDirectory;
    if (!stateDirectory?.scheduleServers.hasLiveProcess() && !(await run.hasWorker()))
      await startBackgroundWorker(run, stateDirectory?.directory);
  }

  private getClient(taskQueue: string): Client {
    return this.service.createClient(this.workerPool.getConverter(taskQueue));
  }

  private async describe<Result>(
    workflowId: string,
  ): Promise<{ run: Run<Result>; description: WorkflowExecutionDescription }> {
    try {
      const description = await this.service.createClient().workflow.getHandle(workflowId).describe();
      const { taskQueue } = description;
      return {
        run: new Run(this.service, this.workerPool, this.getClient(taskQueue), workflowId, taskQueue, true),
        description,
      };
    } catch (error) {
      if (!(error instanceof WorkflowNotFoundError)) throw translateTemporalError(error) ?? error;
      throw new SnapferryError('not-found', `There is no run ${workflowId}.`, '"snapferry status" lists the runs.');
    }
  }

  /** Undefined if the run has closed in the meantime. */
  private async rejoin<Result>({ workflowId, job }: RunRequest, options: RunOptions): Promise<Run<Result> | undefined> {
    const run = await this.find<Result>(workflowId);
    const description = await this.getClient(run.taskQueue).workflow.getHandle(workflowId).describe();
    // Its error says what to do, and a new run would hide it.
    if (description.type === 'abortLegacyRun') return run;
    if (!isOpen(buildRunStatus(description))) return undefined;
    if (!this.workerPool.canServe(run.taskQueue)) throw createMissingKeyError(workflowId);

    const running = (description.memo?.job ?? {}) as Record<string, unknown>;
    const requested = job as Record<string, unknown>;
    const differing = Object.keys({ ...running, ...requested }).filter(
      (key) => JSON.stringify(running[key]) !== JSON.stringify(requested[key]),
    );
    if (differing.length > 0) {
      throw new SnapferryError(
        'refused',
        `Run ${workflowId} is running with other settings: ${differing.map((key) => `${key} is ${JSON.stringify(running[key]) ?? 'unset'}`).join(', ')}.`,
        `Only the rate limit and mappers may change. Repeat its command, or end it with: snapferry cancel ${workflowId}`,
      );
    }
    // The run may have closed just now.
    await ignoreErrorKinds(
      run.updateControls({ cap: options.maxRate ?? null, mappers: options.mappers ?? null, paused: false }),
      'refused',
    );
    if (!options.detach && this.workerPool.canServe(run.taskQueue)) await run.work();
    return run;
  }
}
