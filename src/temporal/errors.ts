import { isGrpcServiceError, NamespaceNotFoundError } from '@temporalio/client';
import { SnapferryError } from '../common/errors.ts';

/** CANCELLED, UNKNOWN, DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED, ABORTED, INTERNAL and UNAVAILABLE. */
const TRANSIENT_CODES = [1, 2, 4, 8, 10, 13, 14];
/** PERMISSION_DENIED and UNAUTHENTICATED. */
const DENIED_CODES = [7, 16];
const SETTINGS_HINT = 'Check TEMPORAL_NAMESPACE, and that the credentials may use it.';

/** Translates a failed call to Temporal. Returns undefined for any other error. */
export function translateTemporalError(error: unknown): SnapferryError | undefined {
  if (error instanceof NamespaceNotFoundError)
    return new SnapferryError('denied', `Temporal has no namespace ${error.namespace}.`, SETTINGS_HINT);
  if (!isGrpcServiceError(error)) return error instanceof Error ? translateTemporalError(error.cause) : undefined;
  if (TRANSIENT_CODES.includes(error.code))
    return new SnapferryError('unavailable', `A call to Temporal failed: ${error.details}`);
  const message = `Temporal refused a call: ${error.details}`;
  return DENIED_CODES.includes(error.code)
    ? new SnapferryError('denied', message, SETTINGS_HINT)
    : new SnapferryError('refused', message);
}
