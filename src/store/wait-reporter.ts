// Tells the operator why a store call has not returned.
import { AsyncLocalStorage } from 'node:async_hooks';

const REPORT_INTERVAL_MS = 10_000;

const reporters = new AsyncLocalStorage<(reason: string) => void>();

/** Runs `work`, and passes the waits of all store calls in it to `report`, at most one in 10 s. */
export function withWaitReporter<T>(report: (reason: string) => void, work: () => T): T {
  let reportedAt = Number.NEGATIVE_INFINITY;
  return reporters.run((reason) => {
    // Timers of consecutive reports may fire slightly less than one interval apart.
    if (performance.now() - reportedAt < REPORT_INTERVAL_MS * 0.9) return;
    reportedAt = performance.now();
    report(reason);
  }, work);
}

export function reportWait(reason: string): void {
  reporters.getStore()?.(reason);
}

/** Reports every 10 s for as long as `pending` is not settled. */
export function reportWhilePending<T>(pending: Promise<T>, url: string, operation: string): Promise<T> {
  const report = reporters.getStore();
  if (!report) return pending;
  let elapsedMs = 0;
  const timer = setInterval(() => {
    elapsedMs += REPORT_INTERVAL_MS;
    report(`Waiting for ${url}: ${operation} has not completed after ${elapsedMs / 1000} s.`);
  }, REPORT_INTERVAL_MS).unref();
  return pending.finally(() => clearInterval(timer));
}
