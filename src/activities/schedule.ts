import { randomUUID } from 'node:crypto';
import { Context } from '@temporalio/activity';
import { isGrpcServiceError } from '@temporalio/client';
import { decodeOptionalSinglePayload, encodeToPayload } from '@temporalio/common/internal/internal-non-workflow';
import { SnapferryError } from '../common/errors.ts';
import { findPreflightProblems } from '../operations/policy/preflight.ts';
import { mergeOutcomes } from '../operations/schedule/outcomes.ts';
import {
  getScheduleId,
  OUTCOMES_MEMO,
  type OutcomeUpdate,
  type ScheduleDefinition,
  type ScheduleOutcomes,
  type Webhook,
} from '../operations/schedule/types.ts';
import { type Alert, sendAlert } from '../operations/schedule/webhook.ts';
import { defineActivity, type WithEnvelope } from './runtime/define-activity.ts';

const GRPC_NOT_FOUND = 5;
/** The next run waits for this one. */
const OUTAGE_TIMEOUT_SECONDS = 600;

export type OutcomeRecorder = (name: string, update: OutcomeUpdate, runStartedAt: string) => void;

export function createScheduleActivities(recordOutcome?: OutcomeRecorder) {
  return {
    checkSchedules: defineActivity(
      async (
        { jobs, isDryRun }: WithEnvelope<{ jobs: ScheduleDefinition['job'][]; isDryRun: boolean }>,
        { signal },
      ) => ({
        problems: await findPreflightProblems(jobs, { isDryRun, signal }),
      }),
    ),

    recordOutcome: defineActivity(
      async ({ name, outcomes, attempts, run }: WithEnvelope<{ name: string } & OutcomeUpdate>) => {
        const update = { outcomes, attempts };
        if (recordOutcome) return recordOutcome(name, update, run.startedAt);
        try {
          // Temporal silently drops an update if the schedule has changed since it was read.
          if ((await ensureRecorded(name, update)) || (await ensureRecorded(name, update))) return;
        } catch (error) {
          if (!isGrpcServiceError(error)) throw error;
          if (error.code === GRPC_NOT_FOUND) return;
          throw new SnapferryError('unavailable', `The outcome cannot be recorded in the schedule: ${error.details}`);
        }
        throw new SnapferryError('unavailable', 'The schedule is being changed.');
      },
      OUTAGE_TIMEOUT_SECONDS,
    ),

    sendAlert: defineActivity(
      async ({ webhook, alert }: WithEnvelope<{ webhook: Webhook; alert: Alert }>, { signal }) => {
        await sendAlert(webhook, alert, signal);
      },
      OUTAGE_TIMEOUT_SECONDS,
    ),
  };
}

/** Returns whether the schedule has the outcomes, and requests an update if not. Its other payloads stay untouched. */
async function ensureRecorded(name: string, update: OutcomeUpdate): Promise<boolean> {
  const { workflowService, options } = Context.current().client;
  const id = { namespace: options.namespace, scheduleId: getScheduleId(name) };
  const { schedule, conflictToken } = await workflowService.describeSchedule(id);
  const action = schedule?.action?.startWorkflow ?? {};
  const payload = action.memo?.fields?.[OUTCOMES_MEMO];
  const { loadedDataConverter: converter } = options;
  const recorded = await decodeOptionalSinglePayload<ScheduleOutcomes>(converter, payload);
  const merged = mergeOutcomes(recorded ?? {}, update);
  if (JSON.stringify(recorded) === JSON.stringify(merged)) return true;
  const fields = {
    ...action.memo?.fields,
    [OUTCOMES_MEMO]: await encodeToPayload(converter, merged),
  };
  action.memo = { fields };
  await workflowService.updateSchedule({
    ...id,
    schedule,
    conflictToken,
    requestId: randomUUID(),
    identity: options.identity,
  });
  return false;
}
