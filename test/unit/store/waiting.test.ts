import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { SnapferryError } from '../../../src/common/errors.ts';
import { readBytes } from '../../../src/store/reading.ts';
import { createRetryingStore } from '../../../src/store/retrying.ts';
import { withWaitReporter } from '../../../src/store/wait-reporter.ts';

vi.mock('node:timers/promises', () => ({ setTimeout: (ms) => new Promise((resolve) => setTimeout(resolve, ms)) }));
beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

test.for([
  ['list', (store) => store.list('')],
  ['the read of f', (store) => readBytes(store, 'f', { offset: 0, length: 1 })],
])('a stalled store is reported during %s, which fails after two request timeouts', async ([operation, call]) => {
  let requestCount = 0;
  async function list() {
    requestCount++;
    await new Promise((resolve) => setTimeout(resolve, 60_000));
    throw new SnapferryError('unavailable', 'Timed out.');
  }
  async function* read() {
    yield await list();
  }
  const reasons = [];
  const store = createRetryingStore({ url: 's3://stalled', list, read });
  const outcome = withWaitReporter(reasons.push.bind(reasons), () => call(store)).catch((error) => error);

  await vi.advanceTimersByTimeAsync(10_000);
  expect(reasons).toEqual([`Waiting for s3://stalled: ${operation} has not completed after 10 s.`]);
  await vi.advanceTimersByTimeAsync(111_000);
  expect(await outcome).toMatchObject({ kind: 'unavailable' });
  expect([requestCount, vi.getTimerCount()]).toEqual([2, 0]);
});
