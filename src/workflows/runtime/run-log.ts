import { isCancellation, log, TemporalFailure, workflowInfo } from '@temporalio/workflow';
import { redactSensitive } from '../../common/redaction.ts';
import { getFailureDetails } from './failures.ts';
import { getRun } from './run-state.ts';

const MAX_ERROR_LENGTH = 2000;

/** Logs the start and the end of a run of any type. The SDK adds its ids and type, and omits the lines of a replay. */
export async function withRunLogged<Result>(work: () => Promise<Result>): Promise<Result> {
  const { top, startedAt, startedBy } = getRun();
  const { memo, startTime, continuedFromExecutionRunId } = workflowInfo();
  // A batch workflow is a step of its parent.
  if (memo?.batchParentId !== undefined) return work();
  const fields = { title: memo?.title, topWorkflowId: top?.workflowId };
  const startedAtMs = top ? startTime.getTime() : Date.parse(startedAt);
  const logEvent = (level: 'info' | 'error', message: string, details: object): void =>
    log[top ? 'debug' : level](message, { ...fields, ...details });
  const logEnd = (state: string, details: object): void =>
    logEvent(state === 'failed' ? 'error' : 'info', 'Run ended', {
      state,
      durationSeconds: Math.max(0, Date.now() - startedAtMs) / 1000,
      ...details,
    });

  if (!continuedFromExecutionRunId) logEvent('info', 'Run started', { startedBy });
  try {
    const result = await work();
    logEnd('completed', { result: summarizeResult(result) });
    return result;
  } catch (error) {
    // Any other error continues the run as new, or fails only a workflow task.
    if (!(error instanceof TemporalFailure)) throw error;
    const { kind = 'internal', message = String(error), result } = getFailureDetails(error) ?? {};
    if (isCancellation(error)) logEnd('cancelled', {});
    else
      logEnd('failed', {
        errorKind: kind,
        errorMessage: redactSensitive(message).slice(0, MAX_ERROR_LENGTH),
        result: summarizeResult(result),
      });
    throw error;
  }
}

/** Keeps numbers, booleans and the lengths of lists. Text is omitted, since it may hold row keys. */
function summarizeResult(result: unknown): object | undefined {
  if (typeof result !== 'object' || result === null) return undefined;
  return Object.fromEntries(
    Object.entries(result)
      .map(([key, value]) => [key, Array.isArray(value) ? value.length : value])
      .filter(([, value]) => typeof value === 'number' || typeof value === 'boolean'),
  );
}
