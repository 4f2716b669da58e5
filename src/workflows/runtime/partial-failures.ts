// For runs over several tables or destinations, where one failure must not stop the others.
import { isCancellation } from '@temporalio/workflow';
import type { FailureDetails } from '../../temporal/protocol.ts';
import { failRun, getFailureDetails } from './failures.ts';
import { runState } from './run-state.ts';

const CHILD_CONCURRENCY = 8;
/** These two keep a merged failure within Temporal's payload limit. */
const MAX_FAILURES_LISTED = 20;
const MAX_MESSAGE_LENGTH = 1000;

/** Rejects only after all work has settled: on cancellation, each item has its own snapshot to drop. */
export async function mapConcurrently<Item, Result>(
  items: Item[],
  work: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  const queue = items.entries();
  const consumers = Array.from({ length: CHILD_CONCURRENCY }, async () => {
    for (const [index, item] of queue) results[index] = await work(item);
  });
  await Promise.allSettled(consumers);
  await Promise.all(consumers);
  return results;
}

/** Returns the failure of one item. Rethrows `error` if it is the cancellation of the whole run. */
export function toItemFailure(error: unknown): FailureDetails {
  if (isCancellation(error) && runState.isCancelled) throw error;
  return getFailureDetails(error) ?? { kind: 'cancelled', message: 'Its workflow was cancelled or terminated.' };
}

export function truncateFailure(failure: FailureDetails, subject?: string): FailureDetails {
  const { message } = failure;
  const truncated = message.length > MAX_MESSAGE_LENGTH ? `${message.slice(0, MAX_MESSAGE_LENGTH)}...` : message;
  return { ...failure, message: subject === undefined ? truncated : `${subject}: ${truncated}` };
}

/** Resolves to undefined if `work` fails, and adds its failure to `failures`. */
export async function collectFailure<Result>(
  failures: FailureDetails[],
  subject: string,
  work: Promise<Result>,
): Promise<Result | undefined> {
  try {
    return await work;
  } catch (error) {
    failures.push(truncateFailure(toItemFailure(error), subject));
    return undefined;
  }
}

/** Returns one failure with a line for each. Its kind is `damaged` if any of them is. */
export function mergeFailures(failures: FailureDetails[]): FailureDetails {
  const { kind, hint } = failures.find(({ kind }) => kind === 'damaged') ?? (failures[0] as FailureDetails);
  const lines = failures.slice(0, MAX_FAILURES_LISTED).map(({ message }) => message);
  if (failures.length > lines.length) lines.push(`And ${failures.length - lines.length} more failures.`);
  return { kind, message: lines.join('\n'), hint };
}

export function failPolicyRun(failures: FailureDetails[], backupCount: number): never {
  const failure = mergeFailures(failures);
  const successes = `\n${backupCount === 1 ? '1 other backup' : `${backupCount} other backups`} succeeded.`;
  return failRun({ ...failure, message: failure.message + (backupCount > 0 ? successes : '') });
}
