import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import { executeChild, isCancellation, log, TemporalFailure, uuid4, workflowInfo } from '@temporalio/workflow';
import {
  type Firing,
  getScheduledRun,
  type OutcomeUpdate,
  type PreflightProblem,
  type ScheduleDefinition,
  type ScheduleRef,
  type TableAttempt,
} from '../operations/schedule/types.ts';
import {
  buildStartOptions,
  EMBEDDED_HEARTBEAT_SECONDS,
  FLEET_HEARTBEAT_SECONDS,
  type RunInfo,
} from '../temporal/protocol.ts';
import { isRepeatedFiring } from './repeated-times.ts';
import { getActivities } from './runtime/activities.ts';
import { getFailureDetails } from './runtime/failures.ts';
import { getRun } from './runtime/run-state.ts';

const SCHEDULED_START_TIME = { name: 'TemporalScheduledStartTime', type: 'DATETIME' } as const;
const MAX_MESSAGE_LENGTH = 2000;

let tableAttempts: TableAttempt[] | undefined;

/** A schedule's action. Temporal appends the time to this workflow's id, so the run is a child with a fixed id. */
export async function fireSchedule(input: Firing): Promise<{ skipped?: string }> {
  const { definition, owner, signed } = input;
  const { heartbeatSeconds = signed ? EMBEDDED_HEARTBEAT_SECONDS : FLEET_HEARTBEAT_SECONDS } = input;
  const scheduledTime = workflowInfo().typedSearchAttributes.get(SCHEDULED_START_TIME);
  if (scheduledTime && isRepeatedFiring(definition.when, scheduledTime.getTime()))
    return { skipped: 'DST repeated this local time, and its first occurrence has fired.' };
  const { job, ...schedule } = definition;
  const { pace, patienceSeconds } = schedule;
  const { workflowType, workflowId, title } = getScheduledRun(job.scheduled);
  const startedAt = new Date().toISOString();
  const run: RunInfo = {
    id: uuid4(),
    workflowId,
    owner,
    startedAt,
    startedBy: `schedule ${job.scheduled.name}`,
    outageTimeoutSeconds: patienceSeconds,
    heartbeatSeconds,
  };
  try {
    await executeChild(workflowType, {
      workflowId,
      ...buildStartOptions(title, { job, schedule, run, controls: pace }),
      // Terminating the child with its parent would skip its cleanups.
      parentClosePolicy: 'ABANDON',
    });
    return {};
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) return { skipped: `${workflowId} was still running.` };
    throw error;
  }
}

/** Runs the preflight checks on a worker of a fleet, which has other credentials and routes than the command. */
export function checkSchedules({ job }: { job: { jobs: ScheduleDefinition['job'][]; isDryRun: boolean } }): Promise<{
  problems: PreflightProblem[];
}> {
  return getActivities({ summary: 'Check the schedules' }).checkSchedules(job);
}

/** Sets what `withOutcomeRecorded` records about each table. */
export function reportTableAttempts(attempts: TableAttempt[]): void {
  tableAttempts = attempts;
}

/** Runs `work`, records its outcome for the schedule, and sends a failure to the webhook. */
export async function withOutcomeRecorded<Result extends { warnings: string[] }>(
  scheduled: ScheduleRef | undefined,
  work: () => Promise<Result>,
  getFailureMessage: (result: Result) => string | undefined = () => undefined,
): Promise<Result> {
  if (!scheduled) return work();
  let result: Result;
  try {
    result = await work();
  } catch (error) {
    if (error instanceof TemporalFailure && !isCancellation(error))
      await recordOutcome(scheduled, getFailureDetails(error)?.message ?? error.message);
    throw error;
  }
  return { ...result, warnings: [...result.warnings, ...(await recordOutcome(scheduled, getFailureMessage(result)))] };
}

/** Returns its own failures as warnings, since they must not change the run's result. */
async function recordOutcome({ kind, name, webhook }: ScheduleRef, failure?: string): Promise<string[]> {
  const { id: runId, workflowId } = getRun();
  const [at, message] = [new Date().toISOString(), failure?.slice(0, MAX_MESSAGE_LENGTH)];
  const warnings: string[] = [];
  const addWarning = (error: unknown): void => {
    const warning = getFailureDetails(error)?.message;
    if (!warning) throw error;
    log.warn(warning);
    warnings.push(warning);
  };
  const record = (outcomes: OutcomeUpdate['outcomes'], attempts?: OutcomeUpdate['attempts']): Promise<unknown> =>
    getActivities({ summary: 'Record the outcome' }).recordOutcome({ name, outcomes, attempts }).catch(addWarning);
  await record(message === undefined ? { lastSuccess: at } : { lastFailure: { at, message } }, {
    at,
    tables: tableAttempts,
  });
  if (!webhook || message === undefined) return warnings;
  const alert = { kind, name, workflowId, runId, at, message };
  await getActivities({ summary: 'Send the alert' })
    .sendAlert({ webhook, alert })
    .catch((error) => {
      addWarning(error);
      return record({ lastFailure: { at, message: `${message}\nNo alert was sent. ${warnings.at(-1)}` } });
    });
  return warnings;
}
