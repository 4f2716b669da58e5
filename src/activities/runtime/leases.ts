import { hasKind } from '../../common/errors.ts';
import { LEASE_RENEWAL_INTERVAL_MS } from '../../repository/lease.ts';
import type { Attempt } from './define-activity.ts';

export interface RunLease {
  runId: string;
  /** Takes or renews the lease. With `onWaiting`, it waits to see whether another holder is alive. */
  hold(onWaiting?: (reason: string) => void): Promise<void>;
}

/** The latest renewal of each run in this process, which its activities share. */
const renewals = new Map<string, Promise<void>>();

/** Takes the lease and renews it until the result is disposed. Aborts the attempt if another run takes it over. */
export async function acquireLease(lease: RunLease, attempt: Attempt): Promise<AsyncDisposable> {
  let renewal = renewLease(lease, attempt.reportWaitReason);
  await renewal;
  const timer = setInterval(() => {
    renewal = renewal.then(() =>
      renewLease(lease).catch((error) => {
        if (hasKind(error, 'refused')) attempt.abort(error);
      }),
    );
  }, LEASE_RENEWAL_INTERVAL_MS / 4);
  return {
    async [Symbol.asyncDispose]() {
      clearInterval(timer);
      // A renewal that landed after the lease's release would recreate it.
      await renewal;
    },
  };
}

export async function renewLease({ runId, hold }: RunLease, onWaiting?: (reason: string) => void): Promise<void> {
  // Another attempt's renewal can fail for its own reasons, such as its cancellation.
  const shared = renewals.get(runId);
  if (
    shared &&
    (await shared.then(
      () => true,
      () => false,
    ))
  )
    return;
  const renewal = hold(onWaiting);
  renewals.set(runId, renewal);
  await renewal.finally(() =>
    setTimeout(() => renewals.get(runId) === renewal && renewals.delete(runId), LEASE_RENEWAL_INTERVAL_MS).unref(),
  );
}
