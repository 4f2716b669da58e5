import { CancellationScope, isCancellation } from '@temporalio/workflow';
import type { Activities } from '../../activities/index.ts';
import type { Cleanup } from '../../temporal/protocol.ts';
import { getActivities } from './activities.ts';
import { getFailureDetails } from './failures.ts';
import { runState, updateMemo } from './run-state.ts';

/**
 * Records an activity call that undoes part of the run, so that `cancel` can make it after a terminate, which runs no
 * workflow code. It replaces an earlier one with the same `summary`. Returns a function that makes the call
 * and then unregisters it.
 */
export function registerCleanup<Name extends keyof Activities>(
  summary: string,
  activity: Name,
  input: Parameters<Activities[Name]>[0],
): () => Promise<void> {
  const cleanup = { summary, activity, input };
  setCleanups([...getCleanupsExcept(summary), cleanup]);
  return async () => {
    await runCleanup(cleanup);
    unregisterCleanup(summary);
  };
}

export function unregisterCleanup(summary: string): void {
  setCleanups(getCleanupsExcept(summary));
}

export function runCleanup({ summary, activity, input }: Cleanup): Promise<unknown> {
  return getActivities({ summary })[activity as keyof Activities](input as never);
}

/** Runs `work`, and then `cleanUp` if the run was cancelled or one of our workers reported a failure. */
export async function withCleanupOnFailure<Result>(
  cleanUp: (error: unknown) => Promise<unknown>,
  work: () => Promise<Result>,
): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    const runUncancellably = (): Promise<unknown> => CancellationScope.nonCancellable(() => cleanUp(error));
    if (isCancellation(error)) await runUncancellably();
    // The first failure is the one to report.
    else if (getFailureDetails(error)) await runUncancellably().catch(() => {});
    throw error;
  }
}

/** Runs `release` however `work` ends. A pin that cannot be released expires, so that failure is ignored. */
export async function withRelease<Result>(
  release: () => Promise<unknown>,
  work: () => Promise<Result>,
): Promise<Result> {
  const tryRelease = (): Promise<unknown> =>
    release().catch((error) => {
      if (!getFailureDetails(error)) throw error;
    });
  const result = await withCleanupOnFailure(tryRelease, work);
  await CancellationScope.nonCancellable(tryRelease);
  return result;
}

function getCleanupsExcept(summary: string): Cleanup[] {
  return runState.cleanups.filter((cleanup) => cleanup.summary !== summary);
}

function setCleanups(cleanups: Cleanup[]): void {
  runState.cleanups = cleanups;
  updateMemo({ cleanups });
}
