import pMap from 'p-map';
import { SnapferryError } from '../../common/errors.ts';
import type { Config } from '../../config/config.ts';
import { diffSchedules, type ScheduleChange } from '../../operations/schedule/changes.ts';
import {
  describeProblem,
  getScheduledRun,
  type PreflightProblem,
  type ScheduleDefinition,
  type ScheduleOutcomes,
  type ScheduleRef,
  type ScheduleTiming,
} from '../../operations/schedule/types.ts';
import type { RunOptions } from '../requests/validate.ts';
import type { Run } from '../run.ts';
import type { RunManager } from '../run-manager.ts';
import { listPollers, resolveTaskQueue } from '../task-queues.ts';
import { revertAndReport } from './guard.ts';
import { ScheduleStore, type StoredSchedule } from './schedule-store.ts';
import { type ServeOptions, serveSchedules } from './server.ts';

export interface ScheduleStatus extends ScheduleOutcomes, Pick<ScheduleRef, 'kind' | 'name'> {
  file: string;
  when: ScheduleTiming;
  /** `due`: it has fired, and no worker has started it. */
  state: 'active' | 'paused' | 'running' | 'due';
  /** The id of each of its runs. */
  workflowId: string;
  createdAt: string;
  nextRun?: string;
  /** Why it will not run, and what to do. */
  unserved?: string;
}

export interface Applied {
  file: string;
  dryRun: boolean;
  changes: ScheduleChange[];
  /** Why schedules will not run, and what to do. */
  unserved: string[];
  /** What the preflight checks found. */
  problems: PreflightProblem[];
}

export interface ApplyOptions {
  dryRun?: boolean;
  /** What a problem in the preflight checks does. `strict` applies nothing. Defaults to `warn`. */
  check?: 'warn' | 'strict' | 'off';
  /** Receives the changes before they are made. */
  onPlan?(changes: ScheduleChange[]): void;
}

/** Policies and drills, each a Temporal Schedule. */
export class Schedules {
  private readonly runs: RunManager;
  private readonly store: ScheduleStore;
  private readonly onNotice: (text: string) => void;

  /** @internal */
  constructor(runs: RunManager, onNotice: (text: string) => void = () => {}) {
    this.onNotice = onNotice;
    this.runs = runs;
    this.store = new ScheduleStore(runs);
  }

  /** Creates, updates and deletes schedules to match `config.file`. */
  async apply(config: Config, { dryRun = false, check = 'warn', onPlan }: ApplyOptions = {}): Promise<Applied> {
    const { embedded } = this.runs.service;
    if (!dryRun) await this.store.migrate();
    await revertAndReport(this.store, this.onNotice);
    const desired = new Map(
      config.schedules.map((each) => [
        each.job.scheduled.name,
        { ...each, taskQueue: embedded ? undefined : resolveTaskQueue(each.taskQueue) },
      ]),
    );
    const stored = new Map((await this.store.list([...desired.keys()])).map((each) => [each.name, each]));
    const changes = diffSchedules(config.file, stored, desired);
    onPlan?.(changes);
    const problems = check === 'off' ? [] : await this.checkDefinitions([...desired.values()], { isDryRun: dryRun });
    if (check === 'strict' && problems.length > 0)
      throw new SnapferryError(
        'refused',
        `The preflight checks failed, so nothing was applied.\n${problems.map(describeProblem).join('\n')}`,
      );
    for (const { name, action } of dryRun ? [] : changes) {
      if (action === 'delete') await this.delete(name);
      else if (action !== 'keep') await this.store.write(desired.get(name) as ScheduleDefinition, stored.get(name));
    }
    const advice = await pMap(new Set([...desired.values()].map(({ taskQueue }) => taskQueue)), (each) =>
      this.findUnservedReason(each),
    );
    return { file: config.file, dryRun, changes, unserved: advice.filter((text) => text !== undefined), problems };
  }

  async list(): Promise<ScheduleStatus[]> {
    await revertAndReport(this.store, this.onNotice);
    return pMap(await this.store.list(), (stored) => this.getStatus(stored), { concurrency: 8 });
  }

  /** An open run continues. Times that are missed during the pause are not caught up. */
  pause(name: string): Promise<void> {
    return this.store.setPaused(name, true);
  }

  resume(name: string): Promise<void> {
    return this.store.setPaused(name, false);
  }

  /** Runs it now as it was applied, paused or not, or attaches to its open run. */
  async run<Result>(name: string, options: Pick<RunOptions, 'detach'> = {}): Promise<Run<Result>> {
    const { definition } = await this.store.get(name);
    if (!definition) throw new SnapferryError('refused', describeTampering(name));
    const { job, ...schedule } = definition;
    const { pace, patienceSeconds, taskQueue } = schedule;
    const asApplied = { maxRate: pace.cap, mappers: pace.mappers, patienceSeconds, taskQueue };
    return this.runs.start(
      { ...getScheduledRun(job.scheduled), job, attachments: { schedule } },
      { ...asApplied, ...options },
    );
  }

  /** Its backups stay, and an open run continues. */
  delete(name: string): Promise<void> {
    return this.store.delete(name);
  }

  /** Until `signal`, runs the embedded server's schedules in this process, and serves the metrics of all schedules. */
  async serve(signal: AbortSignal, options: ServeOptions = {}): Promise<void> {
    const { metricsAddress, logger, onNotice = () => {}, onReady } = options;
    await this.store.migrate();
    const { connectionOptions: connection } = this.runs.service.settings;
    if (logger) (await import('../../workers/worker.ts')).installRuntime({ logger, metricsAddress });
    const release =
      metricsAddress && (await (await import('../../workers/worker.ts')).serveMetrics({ connection, metricsAddress }));
    const serving = [
      serveSchedules(this.runs, this.store, signal, onNotice),
      this.runs.service.embedded && this.reportPreflight(signal, { logger, onNotice }),
      release &&
        import('./metrics.ts').then(({ publishScheduleMetrics: measureSchedules }) =>
          measureSchedules(this, signal).finally(release),
        ),
    ];
    onReady?.();
    await Promise.all(serving);
  }

  private async checkDefinitions(
    definitions: ScheduleDefinition[],
    options: { isDryRun: boolean; signal?: AbortSignal },
  ): Promise<PreflightProblem[]> {
    return (await import('./preflight.ts')).checkDefinitions(this.runs, definitions, options);
  }

  /** Never fails: a cluster that is down at boot must not keep the other schedules from running. */
  private async reportPreflight(signal: AbortSignal, { logger, onNotice }: ServeOptions): Promise<void> {
    try {
      const definitions = (await this.store.list()).flatMap(({ definition }) => definition ?? []);
      const problems = await this.checkDefinitions(definitions, { isDryRun: false, signal });
      for (const problem of problems) {
        const { name, subject, message, hint } = problem;
        if (logger) logger.error('Preflight check failed', { name, subject, errorMessage: message, hint });
        else onNotice?.(`Warning: ${describeProblem(problem)}`);
      }
      logger?.info('Preflight checks ended', { schedules: definitions.length, problems: problems.length });
    } catch (error) {
      if (!signal.aborted) onNotice?.(`Cannot run the preflight checks: ${(error as Error).message}`);
    }
  }

  private async getStatus(stored: StoredSchedule): Promise<ScheduleStatus> {
    const { name, description, definition } = stored;
    const { kind } = definition?.job.scheduled ?? { kind: 'policy' };
    const { workflowId } = getScheduledRun({ kind, name });
    const { paused } = description.state;
    const [launcher, isRunning] = await Promise.all([this.store.findLauncher(stored), this.runs.isOpen(workflowId)]);
    const idle = paused ? 'paused' : 'active';
    const launching = launcher?.isDue ? 'due' : 'running';
    return {
      kind,
      name,
      file: definition?.file ?? '',
      when: definition?.when ?? { cron: [], everySeconds: [], timeZone: 'UTC' },
      state: isRunning ? 'running' : launcher ? launching : idle,
      workflowId,
      createdAt: description.info.createdAt.toISOString(),
      nextRun: paused ? undefined : description.info.nextActionTimes[0]?.toISOString(),
      ...stored.outcomes,
      unserved: definition ? await this.findUnservedReason(definition.taskQueue) : describeTampering(name),
    };
  }

  private async findUnservedReason(taskQueue = ''): Promise<string | undefined> {
    const { embedded } = this.runs.service;
    if (embedded) {
      if (embedded.stateDirectory.scheduleServers.hasLiveProcess()) return undefined;
      return `Nothing will run the schedules, since no server is running. Keep this running, as a service and with the credentials that they need:\n  SNAPFERRY_HOME=${embedded.stateDirectory.directory} snapferry server`;
    }
    if ((await listPollers(this.runs.service, taskQueue)).length > 0) return undefined;
    return `Nothing will run the schedules on the task queue ${taskQueue}, since no worker serves it. Keep this running:\n  snapferry worker --task-queue ${taskQueue}`;
  }
}

function describeTampering(name: string): string {
  return `The schedule of ${name} has no valid signature from this state directory, so it will not run. Apply its file again.`;
}
