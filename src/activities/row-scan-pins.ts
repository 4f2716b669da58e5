// Pins the backups that a run over rows reads, so that no prune deletes them.

import type { RunIdentity } from '../common/run-identity.ts';
import { isLiveTable, type RowJob, type SnapshotRef } from '../operations/row-scan/types.ts';
import { pinForReading, type ReaderPin, unpinReader } from '../repository/claims.ts';
import { openStore } from '../store/open.ts';
import type { Attempt } from './runtime/define-activity.ts';

interface ScanRun {
  job: RowJob;
  run: RunIdentity;
}

/** Returns whether it pinned any. */
export async function pinSnapshots({ job, run }: ScanRun, attempt: Attempt): Promise<boolean> {
  let hasPinned = false;
  for (const { root, name } of listReadSnapshots(job)) {
    const store = await openStore(root, { signal: attempt.signal });
    if (await pinForReading(store, buildReaderPin(name, run), attempt)) hasPinned = true;
  }
  return hasPinned;
}

/** One side that cannot be reached must not leave the other pinned. */
export async function unpinSnapshots({ job, run }: ScanRun, signal: AbortSignal): Promise<void> {
  await Promise.allSettled(
    listReadSnapshots(job).map(async ({ root, name }) =>
      unpinReader(await openStore(root, { signal }), buildReaderPin(name, run)),
    ),
  );
}

export function listReadSnapshots(job: RowJob): SnapshotRef[] {
  return [job.snapshot, job.kind === 'compare' ? job.source : undefined].flatMap((side) =>
    !side || isLiveTable(side) ? [] : side,
  );
}

/** Keyed by the workflow id, so that a rerun takes over the pin of one that was terminated. */
function buildReaderPin(snapshot: string, { owner, workflowId }: RunIdentity): ReaderPin {
  return { snapshot, reader: `${workflowId} of ${owner}` };
}
