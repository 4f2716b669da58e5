import { ApplicationFailure } from '@temporalio/workflow';
import { redactSensitive } from '../../common/redaction.ts';
import type { FailureDetails } from '../../temporal/protocol.ts';

/** Fails the workflow. Any other error that workflow code throws only fails the task, which is retried for ever. */
export function failRun(details: FailureDetails): never {
  throw ApplicationFailure.nonRetryable(redactSensitive(details.message), details.kind, details);
}

/** Returns what one of our activities or workflows reported about its failure. */
export function getFailureDetails(error: unknown): FailureDetails | undefined {
  if (!(error instanceof ApplicationFailure))
    return error instanceof Error ? getFailureDetails(error.cause) : undefined;
  // Another user could have put any other signed payload of the run here.
  const details = error.details?.[0] as FailureDetails | null | undefined;
  return details?.kind && details.message ? details : undefined;
}
