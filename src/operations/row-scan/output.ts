// Each partition writes parts to a working directory in the output, and the last step merges them.

import { hostname } from 'node:os';
import pMap from 'p-map';
import { ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import type { RunIdentity } from '../../common/run-identity.ts';
import { readDocument, writeDocument } from '../../repository/metadata-files.ts';
import { MANIFEST, PARTITIONS } from '../../rows/hash/hash-layout.ts';
import { openStore } from '../../store/open.ts';
import { isWorldReadable, restrictNewRoot } from '../../store/permissions.ts';
import { listAll } from '../../store/reading.ts';
import type { Root } from '../../store/root.ts';
import type { Store } from '../../store/store.ts';
import { type HashJob, isLiveTable, type RowExportJob, type RowJob, type SourceRef } from './types.ts';

export interface DifferencePart {
  path: string;
  size: number;
}

const WORK_PREFIX = '_snapferry-';

export async function openOutput(job: RowJob, run: RunIdentity, signal?: AbortSignal): Promise<Store | undefined> {
  const root = job.kind === 'count' ? undefined : job.output;
  const store = root && (await openWorkStore(root, run, signal));
  if (!root || job.kind !== 'compare' || !store?.fileSystem) return store;
  // Runs share the report directory, so restrict the files instead of the directory.
  const canEveryoneRead = async (source: SourceRef): Promise<boolean> =>
    !isLiveTable(source) && ((await ignoreErrorKinds(isWorldReadable(source.root, signal), 'unavailable')) ?? false);
  const isPublic = (await Promise.all([job.snapshot, job.source ?? job.snapshot].map(canEveryoneRead))).every(Boolean);
  return openStore(root, {
    signal,
    staging: getWorkPath(run, 'staging'),
    attributes: isPublic ? undefined : { mode: 0o600 },
  });
}

/** Prepares the new output directory of a hash or a row export. */
export async function createOutput(job: HashJob | RowExportJob, run: RunIdentity, signal?: AbortSignal): Promise<void> {
  await restrictNewRoot(job.output, isLiveTable(job.snapshot) ? undefined : job.snapshot.root, { signal });
  await claimOutput(await openWorkStore(job.output, run, signal), run);
}

export function openWorkStore(root: Root, run: RunIdentity, signal?: AbortSignal): Promise<Store> {
  return openStore(root, { signal, staging: getWorkPath(run, 'staging') });
}

export function getWorkPath(run: RunIdentity, name: string): string {
  return `${WORK_PREFIX}${run.id}/${name}`;
}

export function getPartitionPrefix(run: RunIdentity, index: number): string {
  return `${WORK_PREFIX}${run.id}/${index}`;
}

/** Requires an empty directory, and writes to it so that a permission error occurs before the scan. */
export async function claimOutput(store: Store, run: RunIdentity): Promise<void> {
  const { files, directories } = await listAll(store, '');
  if (files.length > 0 || directories.some((path) => !path.startsWith(WORK_PREFIX)))
    throw new SnapferryError('exists', `${store.url} already contains files.`, 'Specify a new directory.');
  await writeDocument(store, `${WORK_PREFIX}${run.id}/run`, run);
}

export async function writeParts(store: Store, prefix: string, parts: object[]): Promise<void> {
  await writeDocument(store, `${prefix}.json`, { parts });
}

/** Returns the parts in row order. Throws unless `expected` partitions have written some. */
export async function readParts<Part>(store: Store, run: RunIdentity, expected: number): Promise<Part[]> {
  const { files } = await listAll(store, `${WORK_PREFIX}${run.id}`);
  const indexes = files.flatMap(({ path }) => /\/(\d+)\.json$/.exec(path)?.[1] ?? []).map(Number);
  const read = (index: number): Promise<{ parts: Part[] } | undefined> =>
    readDocument(store, `${getPartitionPrefix(run, index)}.json`);
  const lists = (
    await pMap(
      indexes.sort((a, b) => a - b),
      read,
      { concurrency: 16 },
    )
  ).flatMap((list) => list ?? []);
  if (lists.length === expected) return lists.flatMap(({ parts }) => parts);
  throw new SnapferryError(
    'refused',
    `The worker on ${hostname()} found ${lists.length} of this run's ${expected} parts in ${store.url}.`,
    'Use a location that all workers share and that is not cleaned up during the run.',
  );
}

/** Also removes an unfinished run's output, which would make the next run reject the directory. */
export async function removeWorkDirectory(
  store: Store,
  run: RunIdentity,
  removeUnfinished?: (store: Store) => Promise<void>,
): Promise<void> {
  if (removeUnfinished && (await store.stat(getWorkPath(run, 'run')))) await removeUnfinished(store);
  await store.removeDirectory(`${WORK_PREFIX}${run.id}`);
}

export async function removeUnfinishedHashes(store: Store): Promise<void> {
  if (await store.stat(MANIFEST)) return;
  await store.removeDirectory('hashes');
  await store.remove([PARTITIONS]);
}
