import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import {
  type Client,
  type ScheduleDescription,
  type ScheduleHandle,
  ScheduleNotFoundError,
  type ScheduleOptions,
} from '@temporalio/client';
import { defaultPayloadConverter } from '@temporalio/common';
import { msToTs } from '@temporalio/common/time';
import didYouMean from 'didyoumean2';
import pMap from 'p-map';
import { SnapferryError } from '../../common/errors.ts';
import type { Firing } from '../../operations/schedule/types.ts';
import {
  getScheduleId,
  OUTCOMES_MEMO,
  SCHEDULE_PREFIX,
  type ScheduleDefinition,
  type ScheduleOutcomes,
  type ScheduleRef,
} from '../../operations/schedule/types.ts';
import { type ScheduleRecord, ScheduleRecords } from '../../workers/embedded/schedule-records.ts';
import { containsSensitiveField } from '../../workers/payload-encryption.ts';
import { getHeartbeatSeconds } from '../heartbeat-interval.ts';
import type { RunManager } from '../run-manager.ts';

export interface StoredSchedule {
  name: string;
  description: ScheduleDescription;
  /** Absent if its signature is invalid. */
  definition?: ScheduleDefinition;
  outcomes: ScheduleOutcomes;
}

export interface RevertedChange {
  scheduled: ScheduleRef;
  change: 'deleted' | 'paused' | 'resumed' | 'modified';
}

/** The workflow that a schedule has started, while that is open. */
interface Launcher {
  workflowId: string;
  taskQueue: string;
  /** No worker has processed it. */
  isDue: boolean;
}

/** The events of a workflow's start and of its first task. */
const INITIAL_HISTORY_LENGTH = 2;

/** Stores definitions in Temporal's schedules, and their signing keys in the state directory. */
export class ScheduleStore {
  private readonly runs: RunManager;
  private readonly records?: ScheduleRecords;

  constructor(runs: RunManager) {
    this.runs = runs;
    this.records = runs.service.embedded && new ScheduleRecords(runs.service.embedded.stateDirectory);
  }

  async get(name: string): Promise<StoredSchedule> {
    const stored = await this.find(name);
    if (stored) return stored;
    const similar = didYouMean(name, await this.listScheduleNames());
    const hint = similar ? `Did you mean ${similar}?` : '"snapferry policy apply" creates those in snapferry.yaml.';
    throw new SnapferryError('not-found', `There is no policy or drill ${name}.`, hint);
  }

  /** Temporal's list lags, so the `expected` ones are fetched by name. */
  async list(expected: string[] = []): Promise<StoredSchedule[]> {
    const names = [...new Set([...expected, ...(await this.listScheduleNames())])].sort();
    return (await pMap(names, (name) => this.find(name), { concurrency: 8 })).filter((each) => each !== undefined);
  }

  async write(definition: ScheduleDefinition, old: StoredSchedule | undefined): Promise<void> {
    using _lock = await this.lock();
    const { name } = definition.job.scheduled;
    // Each version has a key of its own, so that nobody can replay an earlier version's retention rules.
    const taskQueue = definition.taskQueue ?? `schedule-${randomUUID()}`;
    this.runs.service.embedded?.stateDirectory.createSigningKey(taskQueue, { isScheduleKey: true });
    const paused = this.records?.get(name)?.paused ?? old?.description.state.paused ?? false;
    if (old && !this.records?.get(name)) this.records?.recordOutcome(name, old);
    await this.upsertSchedule({ definition, taskQueue, paused }, old);
    if (!old) {
      // Wait for Temporal's list, so that the next command sees it.
      for (let tries = 0; tries < 50 && !(await this.listScheduleNames()).includes(name); tries++) await sleep(100);
      return;
    }
    const launcher = await this.terminateDueLauncher(name);
    this.retireSigningKey(old, launcher);
    if (launcher?.isDue) await this.getHandle(name).trigger('BUFFER_ONE');
  }

  async setPaused(name: string, paused: boolean): Promise<void> {
    const stored = await this.get(name);
    using _lock = await this.lock();
    const record = this.records?.get(name);
    if (record) await this.upsertSchedule({ ...record, paused }, stored);
    else await this.getHandle(name)[paused ? 'pause' : 'unpause'](`${paused ? 'Paused' : 'Resumed'} with snapferry`);
    if (paused) await this.terminateDueLauncher(name);
  }

  async delete(name: string): Promise<void> {
    const stored = await this.get(name);
    using _lock = await this.lock();
    this.records?.delete(name);
    await this.getHandle(name).pause('About to be deleted');
    const launcher = await this.terminateDueLauncher(name);
    await this.getHandle(name).delete();
    this.retireSigningKey(stored, launcher);
  }

  /** Rewrites the schedules of 0.1.0, which have no record in the state directory and hold a webhook in clear. */
  async migrate(): Promise<void> {
    for (const name of await this.listScheduleNames()) {
      const stored = await this.find(name);
      if (!stored?.definition) continue;
      const raw = stored.description.raw.schedule?.action?.startWorkflow?.input?.payloads?.[0];
      const isOutdated = this.records
        ? !this.records.get(name)
        : raw && containsSensitiveField(defaultPayloadConverter.fromPayload(raw));
      if (isOutdated) await this.write(stored.definition, stored);
    }
  }

  /** Undoes what was done to the embedded server's schedules by anything but snapferry, and returns what that was. */
  async revertChanges(): Promise<RevertedChange[]> {
    const { records } = this;
    const reverted: RevertedChange[] = [];
    for (const name of records?.listNames() ?? []) {
      using _lock = await this.lock();
      const record = records?.get(name);
      if (!record) continue;
      const description = await this.describe(name);
      if (description && isDeepStrictEqual(toComparable(description), record.expected)) continue;
      await this.upsertSchedule(record, description && { outcomes: {} });
      // Otherwise a snapferry command crashed while it was writing.
      if (!record.expected) continue;
      if (!record.paused) await this.triggerIfMissed(name, record);
      const isPauseChanged = description?.state.paused !== record.paused;
      const change = !description ? 'deleted' : isPauseChanged ? (record.paused ? 'resumed' : 'paused') : 'modified';
      reverted.push({ scheduled: record.definition.job.scheduled, change });
    }
    return reverted;
  }

  /** Creates the schedule in Temporal, or updates it if there is an `old` one. */
  private async upsertSchedule(
    { definition, taskQueue, paused }: Omit<ScheduleRecord, 'writtenAt'>,
    old: Pick<StoredSchedule, 'outcomes'> | undefined,
  ): Promise<void> {
    const { embedded, owner } = this.runs.service;
    const { name } = definition.job.scheduled;
    const signed = embedded !== undefined;
    const options = {
      spec: (await import('./spec.ts')).buildScheduleSpec(definition.when),
      action: {
        type: 'startWorkflow',
        workflowType: 'fireSchedule',
        workflowId: `schedule-${name}`,
        taskQueue,
        args: [{ definition, owner, signed, heartbeatSeconds: getHeartbeatSeconds(signed) } satisfies Firing],
        memo: embedded ? {} : { [OUTCOMES_MEMO]: old?.outcomes ?? {} },
      },
      // Of all the times that were missed, the first starts a run and the others find it running.
      policies: { overlap: 'SKIP', catchupWindow: '3650 days', pauseOnFailure: false },
      state: { paused },
    } satisfies Partial<ScheduleOptions>;
    const record = { definition, taskQueue, paused, writtenAt: new Date().toISOString() };
    this.records?.set(name, record);
    if (old) await this.getHandle(name, taskQueue).update(() => options);
    else await this.getClient(taskQueue).schedule.create({ ...options, scheduleId: getScheduleId(name) });
    this.records?.set(name, { ...record, expected: toComparable(await this.getHandle(name).describe()) });
  }

  /** Temporal does not catch up on a time at which the schedule was paused or absent. */
  private async triggerIfMissed(name: string, { writtenAt }: ScheduleRecord): Promise<void> {
    const since = [writtenAt, this.records?.getOutcomes(name).runStartedAt ?? ''].sort().at(-1) as string;
    const { workflowService, options } = this.getClient();
    const { startTime } = await workflowService.listScheduleMatchingTimes({
      namespace: options.namespace,
      scheduleId: getScheduleId(name),
      startTime: msToTs(Date.parse(since)),
      endTime: msToTs(Date.now()),
    });
    if (startTime.length > 0) await this.getHandle(name).trigger('SKIP');
  }

  private async lock(): Promise<Disposable | undefined> {
    return this.runs.service.embedded?.stateDirectory.lock('schedules');
  }

  async findLauncher({ description }: StoredSchedule): Promise<Launcher | undefined> {
    const workflowId = description.info.runningActions.at(-1)?.workflow.workflowId;
    if (!workflowId) return undefined;
    const { status, taskQueue, historyLength } = await this.getClient().workflow.getHandle(workflowId).describe();
    return status.name === 'RUNNING'
      ? { workflowId, taskQueue, isDue: historyLength <= INITIAL_HISTORY_LENGTH }
      : undefined;
  }

  /** A launcher that is waiting for a worker would run the outdated definition. */
  private async terminateDueLauncher(name: string): Promise<Launcher | undefined> {
    const launcher = await this.findLauncher(await this.get(name));
    if (launcher?.isDue)
      await this.getClient().workflow.getHandle(launcher.workflowId).terminate('Its schedule has changed.');
    return launcher;
  }

  /** Deletes a version's key: at once, or when the server sees its last run close. */
  private retireSigningKey({ description: { action } }: StoredSchedule, launcher: Launcher | undefined): void {
    const stateDirectory = this.runs.service.embedded?.stateDirectory;
    stateDirectory?.unmarkScheduleKey(action.taskQueue);
    if (launcher?.taskQueue !== action.taskQueue || launcher.isDue) stateDirectory?.deleteSigningKey(action.taskQueue);
  }

  private async find(name: string): Promise<StoredSchedule | undefined> {
    const description = await this.describe(name);
    if (!description) return undefined;
    const { taskQueue, memo } = description.action;
    const checked = this.runs.workerPool.getConverter(taskQueue) && (await this.describe(name, taskQueue));
    const firing = (this.runs.service.embedded ? checked : description)?.action.args?.[0] as Firing | null | undefined;
    const definition = firing?.definition?.job.scheduled.name === name ? firing.definition : undefined;
    const outcomes = this.records?.get(name) ? this.records.getOutcomes(name).outcomes : memo?.[OUTCOMES_MEMO];
    return { name, description, definition, outcomes: outcomes ?? {} };
  }

  private async describe(name: string, taskQueue?: string): Promise<ScheduleDescription | undefined> {
    try {
      return await this.getHandle(name, taskQueue).describe();
    } catch (error) {
      if (error instanceof ScheduleNotFoundError) return undefined;
      throw error;
    }
  }

  private async listScheduleNames(): Promise<string[]> {
    const names = [];
    for await (const { scheduleId } of this.getClient().schedule.list())
      if (scheduleId.startsWith(SCHEDULE_PREFIX)) names.push(scheduleId.slice(SCHEDULE_PREFIX.length));
    return names;
  }

  private getHandle(name: string, taskQueue?: string): ScheduleHandle {
    return this.getClient(taskQueue).schedule.getHandle(getScheduleId(name));
  }

  private getClient(taskQueue?: string): Client {
    return this.runs.service.createClient(
      taskQueue === undefined ? undefined : this.runs.workerPool.getConverter(taskQueue),
    );
  }
}

function toComparable({ raw }: ScheduleDescription): unknown {
  return JSON.parse(JSON.stringify(raw.schedule));
}
