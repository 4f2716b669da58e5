import { ApplicationFailure, CancelledFailure, Context } from '@temporalio/activity';
import { hasKind, SnapferryError } from '../../common/errors.ts';
import { redactSensitive } from '../../common/redaction.ts';
import type { FileTotals } from '../../common/transfer-stats.ts';
import { withWaitReporter } from '../../store/wait-reporter.ts';
import { translateTemporalError } from '../../temporal/errors.ts';
import type { ActivityEnvelope, FailureDetails } from '../../temporal/protocol.ts';
import { Heartbeater } from './heartbeater.ts';

const DEFAULT_OUTAGE_TIMEOUT_SECONDS = 3600;
/** A store that has never answered is more likely mistyped than down. */
export const FIRST_CONTACT_TIMEOUT_SECONDS = 120;
/** An attempt itself waits for a cluster that has answered once, so this only ends the wait for one that never has. */
export const CLUSTER_CONTACT_TIMEOUT_SECONDS = 2;

/** An activity's argument, as the activity receives it. */
export type WithEnvelope<Input> = Input & ActivityEnvelope;

/** One attempt at an activity. */
export interface Attempt {
  signal: AbortSignal;
  isRetry: boolean;
  abort(reason: unknown): void;
  /** Sets the function that heartbeats read the progress from. */
  setProgressSource(getProgress: () => FileTotals): void;
  /** Tells the operator what the activity is waiting for. */
  reportWaitReason(text: string): void;
}

/**
 * Adds replay protection, heartbeats and cancellation to `work`, and retries it while an outage has lasted less than
 * `outageTimeoutSeconds`. The returned function has the type that workflows see: their interceptor handles the envelope.
 */
export function defineActivity<Input extends ActivityEnvelope, Result>(
  work: (input: Input, attempt: Attempt) => Promise<Result>,
  outageTimeoutSeconds: number | ((input: Input) => number) = DEFAULT_OUTAGE_TIMEOUT_SECONDS,
): (input: Omit<Input, keyof ActivityEnvelope>) => Promise<Result> {
  return (async (input: Input | null) => {
    const context = Context.current();
    const { info, cancellationSignal } = context;
    if (input?.activity !== info.activityType || input.workflowId !== info.workflowExecution?.workflowId)
      throw ApplicationFailure.nonRetryable('This activity was not scheduled by the owner of the run.');

    const controller = new AbortController();
    const { signal } = controller;
    const abort = (reason: unknown): void => controller.abort(reason);
    cancellationSignal.addEventListener('abort', () => abort(new CancelledFailure('cancelled')));
    using heartbeater = new Heartbeater(context, input.run, abort);
    const attempt: Attempt = {
      signal,
      isRetry: info.attempt > 1,
      abort,
      setProgressSource: (getProgress) => heartbeater.setProgressSource(getProgress),
      reportWaitReason: (text) => heartbeater.setWaitReason(text),
    };

    try {
      const result = await withWaitReporter(attempt.reportWaitReason, () => work(input, attempt));
      context.log.debug('Activity done');
      return { callToken: input.callToken, result };
    } catch (thrown) {
      const error: unknown = signal.aborted ? signal.reason : (translateTemporalError(thrown) ?? thrown);
      if (error instanceof CancelledFailure) throw error;
      if (!hasKind(error, 'unavailable')) throw toPermanentFailure(error);

      const waitedSeconds =
        heartbeater.recordOutage(`Waiting to retry. ${error.message} ${error.hint ?? ''}`.trim()) / 1000;
      const timeoutSeconds =
        typeof outageTimeoutSeconds === 'number' ? outageTimeoutSeconds : outageTimeoutSeconds(input);
      if (waitedSeconds <= (input.run.outageTimeoutSeconds ?? timeoutSeconds))
        throw ApplicationFailure.retryable(redactSensitive(error.message), error.kind);
      const message = `${error.message} Gave up after waiting ${Math.round(waitedSeconds)} s.`;
      throw toPermanentFailure(
        new SnapferryError(error.kind, message, `${error.hint ?? ''} Run the same command to resume.`.trim()),
      );
    }
  }) as never;
}

function toPermanentFailure(error: unknown): ApplicationFailure {
  const isExpected = error instanceof SnapferryError;
  const details: FailureDetails = isExpected
    ? { kind: error.kind, message: error.message, hint: error.hint }
    : {
        kind: 'internal',
        message: String(error),
        hint: "This is a bug in snapferry. The run's history has the stack trace.",
      };
  return ApplicationFailure.create({
    message: redactSensitive(details.message),
    type: details.kind,
    nonRetryable: true,
    details: [details],
    cause: isExpected ? undefined : (error as Error),
  });
}
