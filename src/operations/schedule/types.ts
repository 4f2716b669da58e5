// The data stored in a Temporal schedule. Add only optional fields.
import type { Root } from '../../store/root.ts';
import type { RunControls } from '../../transfer/run-controls.ts';

export interface ScheduleTiming {
  cron: string[];
  everySeconds: number[];
  timeZone: string;
}

/** A webhook's URL, or the worker's environment variable that contains it. */
export type Webhook = { url: string } | { env: string };

/** Identifies the schedule in the job of a scheduled run. */
export interface ScheduleRef {
  kind: 'policy' | 'drill';
  name: string;
  webhook?: Webhook;
}

/** A policy or a drill as it was applied. */
export interface ScheduleDefinition {
  /** The snapferry.yaml that it came from. */
  file: string;
  when: ScheduleTiming;
  job: { scheduled: ScheduleRef };
  pace: RunControls;
  patienceSeconds?: number;
  /** Used only with a fleet. */
  taskQueue?: string;
}

export type ScheduleSettings = Omit<ScheduleDefinition, 'job'>;

/** Stored in the schedule, because Temporal may delete a run's history long before the next quarterly run. */
export interface ScheduleOutcomes {
  lastSuccess?: string;
  lastFailure?: { at: string; message: string };
  /** The tables of the latest run that found any, once for each destination. */
  tables?: TableOutcomes[];
}

/** A backup that passed its checks, or a drill that passed. */
export interface TableSuccess {
  /** When the snapshot was taken, or the drill ended. */
  at: string;
  durationSeconds: number;
  bytes?: number;
  bytesCopied?: number;
  restoreSeconds?: number;
}

export interface TableOutcomes {
  /** The root of the table's cluster, or the cluster's URL if its snapshots stay there. */
  cluster: string;
  table: string;
  /** The root that holds the backups, or the cluster's URL. */
  destination: string;
  lastAttemptAt: string;
  failures: number;
  consecutiveFailures: number;
  lastSuccess?: TableSuccess;
}

/** What one run did with one table and destination. It has failed unless `success` is set. */
export interface TableAttempt {
  cluster: Root | string;
  table: string;
  destination: Root | string;
  success?: TableSuccess;
}

export interface OutcomeUpdate {
  outcomes: ScheduleOutcomes;
  /** `tables` is absent if the run failed before it found them. */
  attempts?: { at: string; tables?: TableAttempt[] };
}

/** Something that a run of a schedule will need, and that is missing or unreachable. */
export interface PreflightProblem {
  /** The name of the policy or drill. */
  name: string;
  subject: string;
  message: string;
  hint?: string;
}

export function describeProblem({ name, subject, message, hint }: PreflightProblem): string {
  return `${name}: ${subject}: ${message}${hint ? ` ${hint}` : ''}`;
}

export const OUTCOMES_MEMO = 'outcomes';
export const SCHEDULE_PREFIX = 'snapferry-';

export function getScheduleId(name: string): string {
  return `${SCHEDULE_PREFIX}${name}`;
}

/** Scheduled and manual runs share one workflow id, which prevents them from overlapping. */
export function getScheduledRun({ kind, name }: ScheduleRef): {
  workflowType: 'runPolicy' | 'runDrill';
  workflowId: string;
  title: string;
} {
  const [workflowType, label] =
    kind === 'policy' ? (['runPolicy', 'Policy'] as const) : (['runDrill', 'Drill'] as const);
  return { workflowType, workflowId: `policy-${name}`, title: `${label} ${name}` };
}

/** The argument of a schedule's action. */
export interface Firing {
  definition: ScheduleDefinition;
  owner: string;
  signed: boolean;
  heartbeatSeconds?: number;
}
