import { hostname } from 'node:os';
import { SnapferryError } from '../common/errors.ts';
import type { RunningWorker, WorkerSettings } from '../workers/worker.ts';
import { loadFleetSettings, openService } from './service.ts';
import { resolveTaskQueue } from './task-queues.ts';

const MIGRATION_INTERVAL_MS = 60_000;

export type WorkerOptions = Partial<
  Pick<WorkerSettings, 'taskQueue' | 'host' | 'slots' | 'graceMs' | 'plugins' | 'logger' | 'metricsAddress'>
>;

/** Starts a worker for the Temporal service that `TEMPORAL_ADDRESS` and its kin name. */
export async function startWorker(options: WorkerOptions = {}): Promise<RunningWorker> {
  if (options.slots !== undefined && !(options.slots >= 1))
    throw new SnapferryError('usage', 'A worker needs at least one slot.');
  const settings = loadFleetSettings();
  if (!settings) {
    throw new SnapferryError(
      'usage',
      'A worker needs a Temporal service, and no settings name one.',
      'Set TEMPORAL_ADDRESS. Without it, each command does its own work and needs no worker.',
    );
  }
  // The client's errors name the cause, where the worker's own only say "transport error".
  const service = await openService({});
  const { getRetentionDays: retentionDays } = await import('./connection.ts');
  await using resources = new AsyncDisposableStack();
  resources.defer(() => service.close());
  await retentionDays(service);
  // With a wrong key, fail now and not in every task.
  await (await import('./fleet-keys.ts')).getFleetSecrets(service.createClient({}));
  const [{ RunManager }, { Schedules }] = await Promise.all([
    import('./run-manager.ts'),
    import('./schedules/schedules.ts'),
  ]);
  const [runs, taskQueue] = [new RunManager(service, undefined), resolveTaskQueue(options.taskQueue)];
  const migrateRuns = (): Promise<void> =>
    runs
      .migrateLegacyRuns(taskQueue)
      .catch((error: Error) => options.logger?.warn('Cannot migrate the open runs of 0.1.0', { error }));
  await migrateRuns();
  // A command of 0.1.0 can still start one.
  resources.use(setInterval(migrateRuns, MIGRATION_INTERVAL_MS).unref());
  const worker = await import('../workers/worker.ts');
  const running = await worker.startWorker({
    ...options,
    connection: settings.connectionOptions,
    namespace: settings.namespace,
    taskQueue,
    host: options.host ?? hostname(),
    dataConverter: { payloadCodecs: [service.encryption] },
  });
  const ended = new AbortController();
  const serving = new Schedules(runs)
    .serve(ended.signal, { metricsAddress: options.metricsAddress })
    .catch((error: Error) => options.logger?.warn('Cannot read the schedules', { error }));
  resources.defer(() => {
    ended.abort();
    return serving;
  });
  const held = resources.move();
  const stopped = running.stopped.finally(() => held.disposeAsync());
  stopped.catch(() => {});
  return { stopped, stop: () => running.stop().then(() => stopped) };
}
