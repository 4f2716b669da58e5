import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { fileURLToPath } from 'node:url';
import type { DataConverter, Logger } from '@temporalio/common';
import { NativeConnection, type NativeConnectionOptions, Runtime, Worker } from '@temporalio/worker';
import { createActivities } from '../activities/index.ts';
import { PROGRESS_INTERVAL_MS } from '../activities/runtime/heartbeater.ts';
import type { RunLauncher } from '../activities/runtime/launch-run.ts';
import type { OutcomeRecorder } from '../activities/schedule.ts';
import { SnapferryError } from '../common/errors.ts';
import type { Plugins } from '../operations/export/grouping.ts';
import { getHostTaskQueue } from '../temporal/protocol.ts';

export interface WorkerSettings {
  /** @internal */
  connection: NativeConnectionOptions;
  namespace: string;
  taskQueue: string;
  /** Also serve the batches that are placed on this host. */
  host?: string;
  /** The maximum number of concurrent activities. */
  slots?: number;
  /** How long running activities get to finish when the worker stops. */
  graceMs?: number;
  plugins?: Plugins;
  dataConverter?: DataConverter;
  /** Stores how a scheduled run ended. By default that goes into the schedule. */
  recordOutcome?: OutcomeRecorder;
  launchRun?: RunLauncher;
  /** These two apply to the whole process, so only the first worker's values are used. */
  logger?: Logger;
  metricsAddress?: string;
}

export interface RunningWorker {
  /** Settles when the worker has stopped, and rejects if it failed. */
  stopped: Promise<void>;
  /** Stops the worker. Other workers retry its activities. */
  stop(): Promise<void>;
}

const DEFAULT_SLOTS = 128;
const FORCED_SHUTDOWN_DELAY_MS = 10_000;
const ignore = (): void => {};
const SILENT_LOGGER: Logger = { log: ignore, trace: ignore, debug: ignore, info: ignore, warn: ignore, error: ignore };

let hasRuntime = false;

/** Only the first call in a process has an effect. @internal */
export function installRuntime({ logger, metricsAddress }: Pick<WorkerSettings, 'logger' | 'metricsAddress'>): void {
  if (hasRuntime) return;
  try {
    Runtime.install({
      logger: logger ?? SILENT_LOGGER,
      // The application handles signals, not the library.
      shutdownSignals: [],
      telemetryOptions: {
        logging: { filter: { core: 'WARN', other: 'WARN' }, forward: {} },
        metrics: metricsAddress
          ? { prometheus: { bindAddress: metricsAddress, countersTotalSuffix: true, useSecondsForDurations: true } }
          : undefined,
      },
    });
  } catch (error) {
    if (!metricsAddress) throw error;
    const message = `Cannot serve metrics at ${metricsAddress}: ${(error as Error).message}`;
    throw new SnapferryError('usage', message, 'Give an IP address and a free port, such as 127.0.0.1:9464.');
  }
  hasRuntime = true;
}

/** Temporal's runtime, and its metrics with it, end when it has no connection. Returns the function that closes the connection. @internal */
export async function serveMetrics(
  settings: Pick<WorkerSettings, 'connection' | 'metricsAddress'>,
): Promise<() => Promise<void>> {
  installRuntime(settings);
  const connection = await NativeConnection.connect(settings.connection);
  return () => connection.close();
}

export async function startWorker(settings: WorkerSettings): Promise<RunningWorker> {
  const { namespace, taskQueue, host, graceMs = 0 } = settings;
  installRuntime(settings);
  const connection = await NativeConnection.connect(settings.connection);
  const common = {
    connection,
    namespace,
    // Shares of a rate limit are keyed by identity, and containers can have the same process id and host name.
    identity: `${process.pid}@${hostname()}/${randomUUID().slice(0, 8)}`,
    activities: createActivities(settings.plugins, settings.recordOutcome, settings.launchRun),
    dataConverter: settings.dataConverter,
    maxConcurrentActivityTaskExecutions: settings.slots ?? DEFAULT_SLOTS,
    // Activities space their own heartbeats.
    maxHeartbeatThrottleInterval: PROGRESS_INTERVAL_MS,
    shutdownGraceTime: graceMs,
    shutdownForceTime: graceMs + FORCED_SHUTDOWN_DELAY_MS,
  };
  const workers = [
    await Worker.create({
      ...common,
      taskQueue,
      workflowBundle: { codePath: fileURLToPath(new URL('workflows.bundle.js', import.meta.url)) },
      maxCachedWorkflows: 50,
      // A dead worker's workflow tasks wait this long before another gets them.
      stickyQueueScheduleToStartTimeout: '2 seconds',
    }),
    ...(host ? [await Worker.create({ ...common, taskQueue: getHostTaskQueue(taskQueue, host) })] : []),
  ];

  const shutDown = (): void => {
    for (const worker of workers) if (worker.getState() === 'RUNNING') worker.shutdown();
  };
  const runs = workers.map((worker) => worker.run().finally(shutDown));
  const stopped = Promise.allSettled(runs).then(async () => {
    await Promise.all(runs);
    await connection.close();
  });
  stopped.catch(ignore);
  return {
    stopped,
    stop() {
      shutDown();
      return stopped;
    },
  };
}
