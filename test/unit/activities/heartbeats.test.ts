import { Context } from '@temporalio/activity';
import { afterEach, expect, test, vi } from 'vitest';
import { defineActivity } from '../../../src/activities/runtime/define-activity.ts';
import { getHeartbeatSeconds } from '../../../src/client/heartbeat-interval.ts';

afterEach(() => vi.useRealTimers().unstubAllEnvs());

test.for([
  ['the embedded server', true, 3600],
  ['a fleet', false, 300],
])(
  'by default an activity on %s sends its stated number of heartbeats in an hour',
  async ([, isEmbedded, expected]) => {
    vi.useFakeTimers().stubEnv('SNAPFERRY_HEARTBEAT_SECONDS', undefined);
    const heartbeat = vi.fn();
    vi.spyOn(Context, 'current').mockReturnValue({
      info: { activityType: 'copy', workflowExecution: { workflowId: 'run' } },
      cancellationSignal: new AbortController().signal,
      metricMeter: { createCounter: () => ({ add() {} }) },
      heartbeat,
    });
    const run = { workflowId: 'run', heartbeatSeconds: getHeartbeatSeconds(isEmbedded) };
    void defineActivity((_, attempt) => {
      attempt.setProgressSource(() => ({ files: 0, bytes: performance.now() }));
      return new Promise(() => {});
    })({ activity: 'copy', workflowId: 'run', run });
    await vi.advanceTimersByTimeAsync(3_600_000);
    expect(heartbeat).toHaveBeenCalledTimes(expected);
  },
);
