import type { Command } from 'commander';
import type { RateLimit, RunOptions } from '../../client/index.ts';
import { parseSeconds } from '../../common/units.ts';
import { parseRateLimit } from '../../config/rate-limit.ts';
import { JSON_FLAG } from './root.ts';

export interface RunFlags {
  /** Wrapped, because Commander cannot store `undefined` (for `off`) as the value of a flag. */
  maxRate?: { rateLimit?: RateLimit };
  /** Each command declares this flag itself. As in ExportSnapshot, 0 selects the default. */
  mappers?: number;
  taskQueue?: string;
  waitForStore?: number;
  detach?: boolean;
  json?: boolean;
}

export const RATE_LIMIT_HELP = 'such as 400MiB, or a timetable: 08:00=50MiB,20:00=off';

/** The flags of every command that starts a run. */
export function addRunFlags(command: Command): Command {
  command.option('--max-rate <rate>', `the total rate limit in bytes per second, ${RATE_LIMIT_HELP}`, (text) => ({
    rateLimit: parseRateLimit(text),
  }));
  return addUnthrottledRunFlags(command);
}

/** For a run that transfers no data. */
export function addUnthrottledRunFlags(command: Command): Command {
  return command
    .option(
      '--wait-for-store <time>',
      'how long to retry an unreachable store (default: 1h; 2m for the first request)',
      parseSeconds,
    )
    .option('--task-queue <name>', "the task queue of the fleet's workers (default: snapferry)")
    .option('--detach', 'start the run and exit without waiting for it')
    .option(...JSON_FLAG);
}

export function buildRunOptions({ maxRate, mappers, taskQueue, waitForStore, detach }: RunFlags): RunOptions {
  return {
    maxRate: maxRate?.rateLimit,
    mappers: mappers || undefined,
    taskQueue,
    patienceSeconds: waitForStore,
    detach,
  };
}
