import { hostname } from 'node:os';
import { basename } from 'node:path/posix';
import { setTimeout as sleep } from 'node:timers/promises';
import { ignoreErrorKinds, SnapferryError } from '../common/errors.ts';
import type { RunIdentity } from '../common/run-identity.ts';
import { listAll } from '../store/reading.ts';
import type { FileInfo, Store } from '../store/store.ts';
import { metadataPaths, readDocument, writeDocument } from './metadata-files.ts';

export const LEASE_RENEWAL_INTERVAL_MS = 4000;
/** Measured by polling, so it does not depend on synchronized clocks. */
const EXPIRY_MS = 30_000;
/** A lease of this age has expired under any plausible clock skew. */
const MAX_AGE_MS = 20 * 60_000;

interface Holder {
  owner: string;
  workflowId: string;
  host: string;
  renewedAt: string;
}

/**
 * Acquires or renews the lease on `target`. Leases are numbered files and the highest counts, so a takeover is a
 * create-if-absent that only one contender wins. With `reportWaitReason`, it waits to see whether another run's lease
 * expires; without, it fails immediately.
 */
export async function acquireRootLease(
  store: Store,
  target: string,
  run: RunIdentity,
  reportWaitReason?: (reason: string) => void,
  purpose = `exporting ${target} to`,
): Promise<void> {
  const directory = metadataPaths.leases(target);
  const writeLease = (number: number, replace: boolean): Promise<FileInfo> => {
    const holder: Holder = {
      owner: run.owner,
      workflowId: run.workflowId,
      host: hostname(),
      renewedAt: new Date().toISOString(),
    };
    return writeDocument(store, `${directory}/${number}.json`, holder, { replace });
  };

  let observed: { version: string; since: number } | undefined;
  for (;;) {
    const [latest] = (await listAll(store, directory)).files.sort((a, b) => getLeaseNumber(b) - getLeaseNumber(a));
    const holder = latest && (await ignoreErrorKinds(readDocument<Holder>(store, latest.path), 'damaged'));
    if (latest && holder?.owner === run.owner && holder.workflowId === run.workflowId) {
      await writeLease(getLeaseNumber(latest), true);
      return;
    }
    if (latest && holder && Date.now() - latest.modified < MAX_AGE_MS) {
      observed ??= { version: holder.renewedAt, since: performance.now() };
      if (!reportWaitReason || observed.version !== holder.renewedAt)
        throw createLeaseConflictError(store, purpose, holder);
      if (performance.now() - observed.since < EXPIRY_MS) {
        reportWaitReason(
          `Waiting up to ${EXPIRY_MS / 1000} s to see whether run ${holder.workflowId} on ${holder.host} is alive`,
        );
        await sleep(500);
        continue;
      }
    }
    if (await ignoreErrorKinds(writeLease(latest ? getLeaseNumber(latest) + 1 : 1, false), 'exists')) return;
    observed = undefined;
  }
}

export function releaseLease(store: Store, target: string): Promise<void> {
  return store.removeDirectory(metadataPaths.leases(target));
}

function getLeaseNumber(file: FileInfo): number {
  return Number.parseInt(basename(file.path), 10) || 0;
}

function createLeaseConflictError(store: Store, purpose: string, holder: Holder): SnapferryError {
  return new SnapferryError(
    'refused',
    `Another run is ${purpose} ${store.url}: ${holder.workflowId} of ${holder.owner} on ${holder.host} holds the lease.`,
    'Wait for it to end, or cancel it there.',
  );
}
