import { Context } from '@temporalio/activity';
import { msToTs } from '@temporalio/common/time';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { acquireRateShare } from '../../../src/activities/runtime/rate-shares.ts';

const MiB = 2 ** 20;
const STARTED = 2;

beforeEach(() => vi.useFakeTimers({ now: new Date('2027-01-10T00:00Z') }));
afterEach(() => vi.useRealTimers());

/** Runs one endless copy activity in this process. `state` is what Temporal reports about the run. */
function startCopy(state) {
  const describe = async () => {
    if (state.isUnreachable) throw new Error('Temporal is unreachable');
    const workers = ['local', ...(state.otherWorkers ?? [])];
    const pendingActivities = workers.map((identity) => ({
      activityId: identity,
      state: STARTED,
      lastWorkerIdentity: identity,
      lastHeartbeatTime: msToTs(state.stoppedAt?.[identity] ?? Date.now()),
    }));
    return { workflowId: 'run', memo: { controls: state.controls }, raw: { pendingActivities } };
  };
  const client = {
    options: { identity: 'local' },
    withDeadline: (_, call) => call(),
    workflow: { getHandle: () => ({ describe }) },
  };
  vi.spyOn(Context, 'current').mockReturnValue({ client, info: { activityId: 'local', heartbeatTimeoutMs: 8000 } });
  let byteCount = 0;
  void acquireRateShare({
    run: { id: crypto.randomUUID(), workflowId: 'run' },
    workflowId: 'run',
    controls: state.controls,
  }).then(async ({ limiter: { throttle } }) => {
    for await (const length of throttle.acquireSlices(Number.MAX_SAFE_INTEGER)) byteCount += length;
  });
  return {
    /** MiB per second over 20 s, measured from `delayMs` after now. */
    async measureRate(delayMs = 1000) {
      await vi.advanceTimersByTimeAsync(delayMs);
      const before = byteCount;
      await vi.advanceTimersByTimeAsync(20_000);
      return (byteCount - before) / 20 / MiB;
    },
  };
}

test('a worker takes its share of the rate limit, and that of a worker that has stopped heartbeating', async () => {
  const state = { controls: { cap: 6 * MiB }, otherWorkers: ['a', 'b'] };
  const copy = startCopy(state);
  expect(await copy.measureRate()).toBeCloseTo(2, 1);
  state.stoppedAt = { a: Date.now() };
  expect(await copy.measureRate(4000)).toBeCloseTo(3, 1);
  state.stoppedAt = {};
  expect(await copy.measureRate()).toBeCloseTo(2, 1);
});

test('a worker keeps its share while Temporal is unreachable', async () => {
  const state = { controls: { cap: 4 * MiB }, otherWorkers: ['a'] };
  const copy = startCopy(state);
  expect(await copy.measureRate()).toBeCloseTo(2, 1);
  state.isUnreachable = true;
  expect(await copy.measureRate()).toBeCloseTo(2, 1);
});

test('a changed rate limit applies within a second, and a timetable at each of its times', async () => {
  const state = { controls: { cap: MiB / 4 } };
  const copy = startCopy(state);
  expect(await copy.measureRate()).toBeCloseTo(0.25, 2);
  const periods = [
    { minute: 9 * 60, rate: MiB },
    { minute: 9 * 60 + 1, rate: 3 * MiB },
  ];
  state.controls = { cap: { timeZone: 'Asia/Tokyo', periods } };
  expect(await copy.measureRate()).toBeCloseTo(1, 1);
  expect(await copy.measureRate(19_000)).toBeCloseTo(3, 1);
});

test('a pause stops the bytes within a second, before any heartbeat delivers the cancellation', async () => {
  const state = { controls: { cap: MiB } };
  const copy = startCopy(state);
  state.controls = { cap: MiB, paused: true };
  expect(await copy.measureRate()).toBe(0);
});
