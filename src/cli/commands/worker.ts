import { type Command, Option } from 'commander';
import { resolveTaskQueue } from '../../client/task-queues.ts';
import { parseSeconds } from '../../common/units.ts';
import { waitForSignal } from '../exit.ts';
import { createLogLevelOption, METRICS_FLAG } from '../flags/monitoring.ts';
import { parseCount } from '../flags/values.ts';
import { createJsonLogger } from '../output/json-logger.ts';

interface WorkerFlags {
  taskQueue?: string;
  host?: string;
  slots?: number;
  grace: number;
  metrics?: string;
  logLevel: string;
}

export function addWorker(program: Command): void {
  program
    .command('worker')
    .description('run a fleet worker against the Temporal service in TEMPORAL_ADDRESS')
    .option('--task-queue <name>', 'the task queue to poll (default: SNAPFERRY_TASK_QUEUE, else snapferry)')
    .option('--host <name>', "this host's name as HDFS reports it, for batches assigned by block location")
    .option('--slots <count>', 'maximum number of concurrent activities (default: 128)', parseCount)
    .addOption(
      new Option('--grace <time>', 'the grace period for running activities on SIGTERM')
        .argParser(parseSeconds)
        .default(5, '5s'),
    )
    .option(...METRICS_FLAG)
    .addOption(createLogLevelOption())
    .addHelpText(
      'after',
      '\nExample:\n  TEMPORAL_ADDRESS=temporal:7233 snapferry worker --task-queue near-source --metrics 127.0.0.1:9464',
    )
    .action(async ({ grace, metrics, logLevel, ...flags }: WorkerFlags) => {
      const signalReceived = waitForSignal();
      const { startWorker } = await import('../../client/fleet-worker.ts');
      const logger = await createJsonLogger(logLevel);
      const worker = await startWorker({
        ...flags,
        graceMs: grace * 1000,
        metricsAddress: metrics,
        logger,
      });
      logger.info('Worker started', { taskQueue: resolveTaskQueue(flags.taskQueue) });
      await Promise.race([worker.stopped, signalReceived.then(worker.stop)]);
    });
}
