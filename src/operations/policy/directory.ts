// The snapshots that a policy retains of an HDFS directory or an Ozone bucket. They are identified by name.
import { hash } from 'node:crypto';
import { ignoreErrorKinds } from '../../common/errors.ts';
import type { RunIdentity } from '../../common/run-identity.ts';
import type { Store } from '../../store/store.ts';
import { retain } from '../prune/retention.ts';
import { createSnapshot, formatNameTimestamp, getSnapshotApi } from '../replicate/directory-snapshots.ts';
import type { DirectoryPolicyJob, PruneSummary } from './types.ts';

/** Creates the run's snapshot before deleting those that the retention rules no longer keep. */
export async function rotateDirectorySnapshots(
  store: Store,
  { scheduled, keep: rules = {} }: DirectoryPolicyJob,
  run: RunIdentity,
): Promise<PruneSummary & { snapshot: string }> {
  const prefix = buildNamePrefix(scheduled.name);
  const snapshot = `${prefix}${formatNameTimestamp(new Date(run.startedAt))}-${hash('sha256', run.id).slice(0, 4)}`;
  await ignoreErrorKinds(createSnapshot(store, snapshot), 'exists');

  const snapshots = getSnapshotApi(store);
  const policySnapshots = (await snapshots.list())
    .filter(({ name }) => name.startsWith(prefix) && /^\d{8}-\d{6}-[0-9a-f]{4}$/.test(name.slice(prefix.length)))
    .map(({ name, creationTime: time }) => ({ name, time, group: store.url, good: true }));
  const { keep, remove } = retain(policySnapshots, rules, undefined, Date.now());
  for (const { name } of remove) await ignoreErrorKinds(snapshots.remove(name), 'not-found');
  return { snapshot, place: store.url, snapshotsKept: keep.length, snapshotsRemoved: remove.length };
}

/** Ozone allows only 63 lowercase characters, so a digest distinguishes policy names that normalize identically. */
function buildNamePrefix(policy: string): string {
  const normalizedName = policy.toLowerCase().replaceAll('_', '-').slice(0, 24);
  return `kept-by-${normalizedName}-${hash('sha256', policy).slice(0, 6)}-`;
}
