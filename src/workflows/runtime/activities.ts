import { ActivityCancellationType, type ActivityOptions, proxyActivities } from '@temporalio/workflow';
import type { Activities } from '../../activities/index.ts';

const ACTIVITY_OPTIONS: ActivityOptions = {
  startToCloseTimeout: '30 days',
  // An activity ends its own retries, by how long the outage has lasted.
  retry: { initialInterval: '500 ms', maximumInterval: '5 seconds' },
  // Otherwise a cleanup would race with copies that are still running.
  cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
};

/** The summary of each call is the name of the current step. */
export const activities = proxyActivities<Activities>(ACTIVITY_OPTIONS);

export function getActivities(options: ActivityOptions): Activities {
  return proxyActivities<Activities>({ ...ACTIVITY_OPTIONS, ...options });
}
