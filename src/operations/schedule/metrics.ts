// The gauges that describe schedules and their tables. docs/monitoring.md lists them.
import { getNextTriggerTime } from './cron.ts';
import type { ScheduleOutcomes, ScheduleRef, ScheduleTiming, TableOutcomes } from './types.ts';

export type MeasuredSchedule = ScheduleOutcomes &
  Pick<ScheduleRef, 'kind' | 'name'> & { createdAt: string; when: ScheduleTiming };

export interface Sample {
  metric: string;
  help: string;
  labels: Record<string, string>;
  value: number;
}

/** By metric name. A gauge whose value is undefined has no sample. */
type Gauges<Subject> = Record<string, [help: string, getValue: (subject: Subject) => number | undefined]>;

const SCHEDULE_GAUGES: Gauges<MeasuredSchedule> = {
  snapferry_last_run_failed: [
    '1 if the last run of a policy or drill failed, else 0',
    ({ lastFailure, lastSuccess = '' }) => Number((lastFailure?.at ?? '') > lastSuccess),
  ],
  snapferry_due_timestamp_seconds: [
    'The first scheduled time after the last success, or after the schedule was applied',
    ({ when, createdAt, lastSuccess = createdAt }) => getNextTriggerTime(when, Date.parse(lastSuccess)) / 1000,
  ],
};

const TABLE_GAUGES: Record<ScheduleRef['kind'], Gauges<TableOutcomes>> = {
  policy: {
    snapferry_backup_last_good_timestamp_seconds: [
      'When the snapshot of the last good backup was taken',
      ({ lastSuccess }) => lastSuccess && toSeconds(lastSuccess.at),
    ],
    snapferry_backup_duration_seconds: [
      'How long the last good backup took',
      ({ lastSuccess }) => lastSuccess?.durationSeconds,
    ],
    snapferry_backup_size_bytes: ['The size of the last good backup', ({ lastSuccess }) => lastSuccess?.bytes],
    snapferry_backup_copied_bytes: ['What the last good backup copied', ({ lastSuccess }) => lastSuccess?.bytesCopied],
    snapferry_backup_failures: ['Failed backups since the table joined the policy', ({ failures }) => failures],
    snapferry_backup_consecutive_failures: [
      'Failed backups since the last good one',
      ({ consecutiveFailures }) => consecutiveFailures,
    ],
  },
  drill: {
    snapferry_drill_last_timestamp_seconds: [
      'When the last drill ended',
      ({ lastAttemptAt }) => toSeconds(lastAttemptAt),
    ],
    snapferry_drill_passed: [
      '1 if the last drill passed, else 0',
      ({ consecutiveFailures }) => Number(consecutiveFailures === 0),
    ],
    snapferry_drill_restore_seconds: [
      'The restore time in the last drill that passed',
      ({ lastSuccess }) => lastSuccess?.restoreSeconds,
    ],
  },
};

export function collectSamples(schedule: MeasuredSchedule): Sample[] {
  const { kind, name, tables = [] } = schedule;
  return [
    ...readGauges(SCHEDULE_GAUGES, schedule, { kind, name }),
    ...tables.flatMap((outcomes) => {
      const { cluster, table, destination } = outcomes;
      return readGauges(TABLE_GAUGES[kind], outcomes, { name, source_cluster: cluster, table, destination });
    }),
  ];
}

function readGauges<Subject>(gauges: Gauges<Subject>, subject: Subject, labels: Sample['labels']): Sample[] {
  return Object.entries(gauges).flatMap(([metric, [help, getValue]]) => {
    const value = getValue(subject);
    return value === undefined ? [] : { metric, help, labels, value };
  });
}

function toSeconds(isoTime: string): number {
  return Date.parse(isoTime) / 1000;
}
