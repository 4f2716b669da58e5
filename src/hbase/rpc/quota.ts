// Client behaviour under HBase's RPC throttling quotas.
import { SnapferryError } from '../../common/errors.ts';
import type { Cluster } from './cluster.ts';
import { isException } from './errors.ts';

const UNIT_MS: Record<string, number> = { ms: 1, sec: 1000, min: 60_000, hr: 3_600_000 };
const MIN_DELAY_MS = 10;
/** For an exception without an interval. */
const DEFAULT_DELAY_MS = 1000;
const REPORT_AFTER_MS = 2000;
const QUOTA_TIMEOUT_MS = 3_600_000;

/** The interval in an RpcThrottlingException ("... - wait 1min, 2sec, 30ms"). Undefined for any other error. */
export function getThrottleDelayMs(error: unknown): number | undefined {
  if (!isException(error, 'RpcThrottlingException')) return undefined;
  const [, interval] = error.remoteMessage.split(' - wait ');
  if (interval === undefined) return DEFAULT_DELAY_MS;
  let delayMs = 0;
  for (const [, amount, unit] of interval.matchAll(/(\d+(?:\.\d+)?)(ms|sec|min|hr)/g))
    delayMs += Number(amount) * (UNIT_MS[unit as string] as number);
  return Math.max(MIN_DELAY_MS, Math.ceil(delayMs));
}

/** Accumulates the delays of one throttled request, and fails once they would exceed an hour. */
export class QuotaBackoff {
  readonly #cluster: Cluster;
  #totalDelayMs = 0;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  async wait(error: Error, delayMs: number): Promise<void> {
    this.#totalDelayMs += delayMs;
    if (this.#totalDelayMs > QUOTA_TIMEOUT_MS) {
      throw new SnapferryError(
        'denied',
        `A quota blocks one request for more than an hour. ${error.message}`,
        'Raise the quota of the user, table or namespace (list_quotas in the HBase shell).',
      );
    }
    if (this.#totalDelayMs > REPORT_AFTER_MS) this.#cluster.reportWait(`Waiting for a quota. ${error.message}`);
    await this.#cluster.sleep(delayMs);
  }
}

/** Resends a request after the interval that the server gives. A server checks quotas before it changes any state. */
export async function retryThrottled<T>(cluster: Cluster, sendRequest: () => Promise<T>): Promise<T> {
  const backoff = new QuotaBackoff(cluster);
  for (;;) {
    try {
      return await sendRequest();
    } catch (error) {
      const delayMs = getThrottleDelayMs(error);
      if (delayMs === undefined) throw error;
      await backoff.wait(error as Error, delayMs);
    }
  }
}
