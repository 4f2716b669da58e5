import { setMaxListeners } from 'node:events';
import { hostname } from 'node:os';
import { ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import type { RunIdentity } from '../../common/run-identity.ts';
import { metadataPaths, readDocument, writeDocument } from '../../repository/metadata-files.ts';
import { openStore } from '../../store/open.ts';
import type { Store, TreeUsage } from '../../store/store.ts';
import type { ReplicaJob, SourceSnapshotRef } from './types.ts';

/** Replaces an export's target name in staging and lease paths. It is not a valid snapshot name. */
export const REPLICA_TARGET = '.replica';
const REPLICA_DIRECTORY = '.snapferry/replica';

export const replicaPaths = {
  state: `${REPLICA_DIRECTORY}/state.json`,
  ledger: `${REPLICA_DIRECTORY}/ledger`,
  ledgerIndex: `${REPLICA_DIRECTORY}/ledger-index.json`,
  plans: `${REPLICA_DIRECTORY}/plans`,
  /** Intermediate locations of files that are being renamed. */
  held: `${REPLICA_DIRECTORY}/held`,
  setAside: ({ snapshot }: SourceSnapshotRef): string =>
    `${REPLICA_DIRECTORY}/set-aside/${snapshot.split('-').slice(-3).join('-')}`,
};

/** Working files are not replicated. The rest of `.snapferry` is, since the source may be a root with backups. */
export function isWorkingPath(path: string): boolean {
  return /^\.snapferry\/(replica|staging|leases)(\/|$)/.test(path);
}

export interface ReplicaContext {
  job: ReplicaJob;
  run: RunIdentity;
  origin: SourceSnapshotRef;
  /** The run's snapshot. */
  source: Store;
  /** The live source directory. */
  live: Store;
  destination: Store;
  signal?: AbortSignal;
}

/** The replica's state, stored in the destination. */
export interface ReplicaState {
  source: string;
  /** The run that planned last, and the revision of its plan. */
  run: string;
  revision: number;
  /** Ledger entries before this revision establish a file's ownership, but not its content. */
  trustedFrom: number;
  /** The snapshot of the last run that succeeded, and its finish time. */
  base?: string;
  finishedAt?: string;
  /** Why the ledger is distrusted. Cleared when a run succeeds. */
  fallback?: string;
  baseline?: Baseline;
}

/** What the last plan knew of its snapshot. It is valid once that snapshot is the base. */
export interface Baseline extends Pick<ReplicaJob, 'delete' | 'overwrite'> {
  snapshot: string;
  revision: number;
  usage: TreeUsage;
  /** When both trees were last listed, in ISO 8601. */
  listedAt: string;
}

export async function openReplicaContext(
  { job, run, origin }: Pick<ReplicaContext, 'job' | 'run' | 'origin'>,
  signal?: AbortSignal,
): Promise<ReplicaContext> {
  // Every stream in flight adds a listener.
  if (signal) setMaxListeners(0, signal);
  const [source, live, destination] = await Promise.all([
    openStore(origin.root, { signal }),
    openStore(job.source, { signal }),
    openStore(job.destination, { signal, staging: metadataPaths.staging(REPLICA_TARGET), verbatim: true }),
  ]);
  return { job, run, origin, source, live, destination, signal };
}

/** A damaged state is treated as absent: the replica is then compared by content, which only costs time. */
export function readState(destination: Store): Promise<ReplicaState | undefined> {
  return ignoreErrorKinds(readDocument<ReplicaState>(destination, replicaPaths.state), 'damaged');
}

export async function writeState(destination: Store, state: ReplicaState): Promise<void> {
  await writeDocument(destination, replicaPaths.state, state);
}

/** Fails unless this run wrote the state. Two hosts can have distinct local directories with the same path. */
export async function readRunState({ destination, run }: ReplicaContext): Promise<ReplicaState> {
  const state = await readState(destination);
  if (state?.run === run.id) return state;
  throw new SnapferryError(
    'refused',
    `The worker on ${hostname()} does not see this run's plan in ${destination.url}.`,
    'Either another run has taken over, or the workers do not share that directory.',
  );
}
