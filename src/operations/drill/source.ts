import { hasKind } from '../../common/errors.ts';
import { findSnapshot } from '../../hbase/snapshot/snapshot.ts';
import { readRecord } from '../../repository/record.ts';
import { isGatewayRoot } from '../../store/hadoop-paths.ts';
import { openStore } from '../../store/open.ts';
import { parseRootUrl } from '../../store/registry.ts';
import type { Store } from '../../store/store.ts';
import type { SnapshotRef } from '../row-scan/types.ts';
import type { DrillJob, SelectedBackup } from './types.ts';

const LOOKUP_TIMEOUT_MS = 20_000;

/** Finds the snapshot that a backup was exported from, or the reason why it is unavailable. */
export async function findSource(
  store: Store,
  job: DrillJob,
  backup: SelectedBackup,
  signal: AbortSignal,
): Promise<{ source?: SnapshotRef; reason?: string }> {
  const record = await readRecord(store, backup.snapshot);
  const root = job.source ?? (record && parseRootUrl(record.source));
  if (!root) return { reason: 'The backup has no record of its source.' };
  // A gateway's password goes to any host, and whoever can write the backup's root can write its record.
  if (!job.source && isGatewayRoot(root))
    return { reason: `${record?.source} is behind a gateway. Pass it as --source to compare with it.` };
  const name = record?.sourceSnapshot ?? backup.snapshot;
  const timeout = job.source ? undefined : AbortSignal.timeout(LOOKUP_TIMEOUT_MS);
  try {
    const sourceStore = await openStore(root, { signal: timeout ? AbortSignal.any([signal, timeout]) : signal });
    const description = (await findSnapshot(sourceStore, name))?.description;
    // Distinguish a mistyped path from a root whose snapshot was deleted.
    if (job.source && !description) await sourceStore.fileSystem?.getOwner('');
    const isSame = description?.creationTime === backup.creationTime && description.table === backup.table;
    return isSame
      ? { source: { root, name, allowGaps: true } }
      : { reason: `${name} is no longer in ${sourceStore.url}.` };
  } catch (error) {
    // A backup must be usable without its source, so only an explicit `job.source` has to be reachable.
    if (!timeout || signal.aborted) throw error;
    if (timeout.aborted) return { reason: `${record?.source} is unreachable.` };
    if (hasKind(error, 'unavailable', 'denied', 'usage', 'not-found', 'damaged')) return { reason: error.message };
    throw error;
  }
}
