import type { Client } from '@temporalio/client';
import type { DataConverter } from '@temporalio/common';
import type { RunLauncher } from '../activities/runtime/launch-run.ts';
import { SnapferryError } from '../common/errors.ts';
import type { Plugins } from '../operations/export/grouping.ts';
import { describeWorkflowTree, listStartedActivities } from '../temporal/workflow-tree.ts';
import { ScheduleRecords } from '../workers/embedded/schedule-records.ts';
import { createSigningConverter } from '../workers/embedded/signing.ts';
import type { RunningWorker } from '../workers/worker.ts';
import type { TemporalService } from './connection.ts';

/**
 * The workers of this process on the embedded server. Each run has a task queue of its own there, named by its id, so
 * a command does no work but its own, with its own credentials. With a fleet, the pool stays empty.
 */
export class EmbeddedWorkerPool {
  private readonly service: TemporalService;
  private readonly plugins: Plugins | undefined;
  private readonly launchRun: RunLauncher;
  isClosed = false;
  private readonly workers = new Map<string, Promise<RunningWorker>>();

  constructor(service: TemporalService, plugins: Plugins | undefined, launchRun: RunLauncher) {
    this.launchRun = launchRun;
    this.service = service;
    this.plugins = plugins;
  }

  getConverter(taskQueue: string): DataConverter | undefined {
    const key = this.service.embedded?.stateDirectory.getSigningKey(taskQueue);
    return key && createSigningConverter(key, this.service.encryption);
  }

  canServe(taskQueue: string): boolean {
    return !this.service.embedded || this.getConverter(taskQueue) !== undefined;
  }

  /** Whether this process works on the queue. */
  hasLocalWorker(taskQueue: string): boolean {
    return this.workers.has(taskQueue);
  }

  hasAnyWorker(taskQueue: string): boolean {
    return this.service.embedded?.stateDirectory.getWorkerRegistry(taskQueue).hasLiveProcess() ?? false;
  }

  /** Pass `client` for a run that an earlier process may have worked on. */
  async startWorker(client: Client | undefined, workflowId: string, taskQueue: string): Promise<void> {
    const { embedded, settings } = this.service;
    if (!embedded || this.workers.has(taskQueue)) return;
    const dataConverter = this.getConverter(taskQueue);
    if (!dataConverter) throw createMissingKeyError(workflowId);

    const start = async (): Promise<RunningWorker> => {
      const wasOrphaned = !this.hasAnyWorker(taskQueue);
      const unregister = embedded.stateDirectory.getWorkerRegistry(taskQueue).register();
      try {
        if (client && wasOrphaned) await failOrphanedActivities(client, workflowId);
        const { startWorker } = await import('../workers/worker.ts');
        const worker = await startWorker({
          connection: settings.connectionOptions,
          namespace: settings.namespace,
          taskQueue,
          dataConverter,
          plugins: this.plugins,
          launchRun: this.launchRun,
          recordOutcome: (...outcome) => new ScheduleRecords(embedded.stateDirectory).recordOutcome(...outcome),
        });
        worker.stopped.then(unregister, unregister);
        return worker;
      } catch (error) {
        unregister();
        throw error;
      }
    };
    this.workers.set(taskQueue, start());
    await this.workers.get(taskQueue)?.catch((error) => {
      // Lets the schedule server retry.
      this.workers.delete(taskQueue);
      throw error;
    });
  }

  /** Rejects if this process's worker of the run fails. */
  async waitForWorkerFailure(taskQueue: string): Promise<never> {
    await (await this.workers.get(taskQueue))?.stopped;
    return new Promise(() => {});
  }

  /** Stops this process's worker. `deletesKey` is for a run that has closed and needs no cleanup. */
  async stopWorker(taskQueue: string, deletesKey: boolean): Promise<void> {
    if (deletesKey) this.service.embedded?.stateDirectory.deleteSigningKey(taskQueue);
    try {
      await (await this.workers.get(taskQueue))?.stop();
    } finally {
      this.workers.delete(taskQueue);
    }
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.allSettled([...this.workers.keys()].map((taskQueue) => this.stopWorker(taskQueue, false)));
  }
}

export function createMissingKeyError(workflowId: string): SnapferryError {
  return new SnapferryError(
    'refused',
    `No signing key for run ${workflowId} in this SNAPFERRY_HOME: it was started from another state directory.`,
    `End it with: snapferry cancel ${workflowId}`,
  );
}

/** Fails the attempts of workers that are known to be dead, rather than wait for their heartbeats to time out. */
async function failOrphanedActivities(client: Client, workflowId: string): Promise<void> {
  const failing = listStartedActivities(await describeWorkflowTree(client, workflowId)).map(
    ({ workflowId, runId, activityId }) =>
      client.activity.fail({ workflowId, runId, activityId: activityId ?? '' }, new Error('Its worker has exited.')),
  );
  await Promise.allSettled(failing);
}
