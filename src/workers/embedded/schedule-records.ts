import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { mergeOutcomes } from '../../operations/schedule/outcomes.ts';
import type { OutcomeUpdate, ScheduleDefinition, ScheduleOutcomes } from '../../operations/schedule/types.ts';
import type { StateDirectory } from './state-directory.ts';

/** A schedule as its owner last left it. */
export interface ScheduleRecord {
  definition: ScheduleDefinition;
  taskQueue: string;
  paused: boolean;
  /** Temporal's own description of it, to detect any change. Absent while it is being written. */
  expected?: unknown;
  writtenAt: string;
}

interface OutcomeRecord {
  outcomes: ScheduleOutcomes;
  /** Of the latest run that recorded an outcome. */
  runStartedAt?: string;
}

/** Any local user can change the embedded server's schedules, so the state directory holds the authoritative copy. */
export class ScheduleRecords {
  private readonly stateDirectory: StateDirectory;

  constructor(stateDirectory: StateDirectory) {
    this.stateDirectory = stateDirectory;
  }

  listNames(): string[] {
    const directory = this.stateDirectory.getPath('schedules');
    const files = existsSync(directory) ? readdirSync(directory) : [];
    return files.filter((file) => file.endsWith('.json')).map((file) => decodeURIComponent(file.slice(0, -5)));
  }

  get(name: string): ScheduleRecord | undefined {
    return this.read(this.getPath('schedules', name));
  }

  set(name: string, record: ScheduleRecord): void {
    this.stateDirectory.writeJson(this.getPath('schedules', name), record, { flush: true });
  }

  delete(name: string): void {
    for (const directory of ['schedules', 'outcomes']) rmSync(this.getPath(directory, name), { force: true });
  }

  getOutcomes(name: string): OutcomeRecord {
    return this.read(this.getPath('outcomes', name)) ?? { outcomes: {} };
  }

  recordOutcome(name: string, update: OutcomeUpdate, runStartedAt?: string): void {
    const known = this.getOutcomes(name);
    // Another user can replay the signed payloads of an earlier run, which must not count as a new success.
    if (update.outcomes.lastSuccess && runStartedAt && runStartedAt <= (known.runStartedAt ?? '')) return;
    const latest = [runStartedAt, known.runStartedAt]
      .filter((time) => time !== undefined)
      .sort()
      .at(-1);
    const record: OutcomeRecord = { outcomes: mergeOutcomes(known.outcomes, update), runStartedAt: latest };
    this.stateDirectory.writeJson(this.getPath('outcomes', name), record, { flush: true });
  }

  private read<Value>(path: string): Value | undefined {
    return existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : undefined;
  }

  private getPath(directory: string, name: string): string {
    return this.stateDirectory.getPath(directory, `${encodeURIComponent(name)}.json`);
  }
}
