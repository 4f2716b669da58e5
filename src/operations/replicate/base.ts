// Each run creates a snapshot of the source, which is kept as the base until the next run succeeds.
import { hash } from 'node:crypto';
import { ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import type { RunIdentity } from '../../common/run-identity.ts';
import { openStore } from '../../store/open.ts';
import type { Store } from '../../store/store.ts';
import { type ReplicaContext, type ReplicaState, readState } from './context.ts';
import { formatNameTimestamp, getSnapshotApi, REPLICA_PREFIX } from './directory-snapshots.ts';
import type { ReplicaJob, SourceSnapshotRef } from './types.ts';

/** The state that earlier runs left. */
export interface ReplicationBase {
  state?: ReplicaState;
  /** The last run's snapshot, if the source still has it. */
  base?: string;
  /** Why the ledger cannot be trusted for file contents. */
  distrustReason?: string;
}

/** Validates the job without writing, and generates the name of the run's snapshot. */
export async function resolveSourceSnapshot(
  job: ReplicaJob,
  run: RunIdentity,
  signal?: AbortSignal,
): Promise<SourceSnapshotRef> {
  const [live, destination] = await Promise.all([
    openStore(job.source, { signal }),
    openStore(job.destination, { signal }),
  ]);
  const [from, to] = [live, destination].map(({ url }) => url.replace(/\/?$/, '/')) as [string, string];
  if (from.startsWith(to) || to.startsWith(from)) throw createOverlapError(live, destination);
  const snapshots = getSnapshotApi(live);
  const [{ within }] = await Promise.all([snapshots.getScope(), readState(destination)]);
  const pairDigest = hash('sha256', `${within}\n${destination.url}`).slice(0, 10);
  const snapshot = `${REPLICA_PREFIX}${pairDigest}-${formatNameTimestamp(new Date(run.startedAt))}-${hash('sha256', run.id).slice(0, 6)}`;
  return { snapshot, root: await snapshots.getSnapshotRoot(snapshot) };
}

/** Creates the run's snapshot, and deletes the snapshots of unfinished runs. */
export async function createSourceSnapshot(context: ReplicaContext): Promise<ReplicationBase> {
  const { job, origin, live, destination } = context;
  const [state, snapshots] = await Promise.all([readState(destination), getSnapshotApi(live).list()]);
  const base = snapshots.find(({ name }) => name === state?.base)?.name;
  // A directory can have several URLs, but only the same directory has the base snapshot.
  const hasOtherSource = state !== undefined && state.source !== live.url && !base;
  if (hasOtherSource && !job.overwrite) {
    throw new SnapferryError(
      'refused',
      `${destination.url} is a replica of ${state.source}, not of ${live.url}.`,
      'Specify another destination, or add --overwrite to make it a replica of this source.',
    );
  }
  await ignoreErrorKinds(getSnapshotApi(live).create(origin.snapshot), 'exists');
  await deleteSourceSnapshots(context, [origin.snapshot, base]);

  if (hasOtherSource) return { state, distrustReason: `The destination was a replica of ${state.source}.` };
  if (state?.base && !base)
    return { state, distrustReason: `The base snapshot ${state.base} no longer exists in the source.` };
  return { state, base, distrustReason: job.checksum ? 'Requested by --checksum.' : undefined };
}

/** A deleted snapshot lists as empty, which must not be mistaken for a source whose files were all deleted. */
export async function checkSourceSnapshot({ source, live, origin }: ReplicaContext): Promise<void> {
  const [owner, file] = await Promise.all([
    source.fileSystem && ignoreErrorKinds(source.fileSystem.getOwner(''), 'not-found'),
    source.stat(''),
  ]);
  if (owner && !file) return;
  throw new SnapferryError(
    'refused',
    `The snapshot ${origin.snapshot} of ${live.url} was deleted during the run, or the directory was deleted just before the run.`,
    'Run the command again.',
  );
}

/** Deletes this replica's source snapshots, except `keptNames`. */
export async function deleteSourceSnapshots(
  { live, origin }: ReplicaContext,
  keptNames: (string | undefined)[],
): Promise<void> {
  const snapshots = getSnapshotApi(live);
  const prefix = `${origin.snapshot.split('-').slice(0, -3).join('-')}-`;
  for (const { name } of await snapshots.list())
    if (name.startsWith(prefix) && !keptNames.includes(name))
      await ignoreErrorKinds(snapshots.remove(name), 'not-found');
}

function createOverlapError(live: Store, destination: Store): SnapferryError {
  return new SnapferryError(
    'usage',
    `${live.url} and ${destination.url} overlap.`,
    'Specify a destination that is neither inside the source nor a parent of it.',
  );
}
