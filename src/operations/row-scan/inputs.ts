import { hash } from 'node:crypto';
import { availableParallelism } from 'node:os';
import pLimit, { type LimitFunction } from 'p-limit';
import { SnapferryError } from '../../common/errors.ts';
import type { RunIdentity } from '../../common/run-identity.ts';
import type { DiffOptions } from '../../rows/compare/compare.ts';
import { getFamilyTtls } from '../../rows/compare/expiry.ts';
import { getVersionLimits } from '../../rows/compare/repair.ts';
import { type HashSplit, openHashes } from '../../rows/hash/hash-reader.ts';
import { Catalog } from '../../rows/scan/catalog.ts';
import type { RowRange } from '../../rows/scan/keys.ts';
import { LiveCatalog } from '../../rows/scan/live-catalog.ts';
import { openStore } from '../../store/open.ts';
import { openSnapshotCatalog } from '../wal-replay/open-catalog.ts';
import { getAsOfTime, isLiveTable, type RowJob, readsLiveTable, type SourceRef } from './types.ts';

export type AnyCatalog = Catalog | LiveCatalog;

/** The opened sources of a run, shared by all its activities in a process. */
export interface ScanInputs {
  catalog: AnyCatalog;
  source?: AnyCatalog;
  hashes?: { table: string; splits: HashSplit[] };
  ranges: RowRange[];
  options: DiffOptions;
  fingerprint: string;
  /** Allows one concurrent scan per core. */
  limitConcurrency: LimitFunction;
}

/** At the default batch size, 64 MB of cells. */
const BATCHES_PER_SPLIT = 2 ** 13;
const LINGER_MS = 10_000;

const cache = new Map<string, { promise: Promise<ScanInputs>; refCount: number; timer?: NodeJS.Timeout }>();

/** Calls `callback` with the cached inputs. Throws if they no longer match the plan's `fingerprint`. */
export async function withScanInputs<T>(
  { job, run, fingerprint }: { job: RowJob; run: RunIdentity; fingerprint?: string },
  signal: AbortSignal,
  callback: (inputs: ScanInputs) => Promise<T>,
): Promise<T> {
  const key = JSON.stringify([run.id, job]);
  const entry = cache.get(key) ?? { promise: openInputs(job, run), refCount: 0 };
  const evict = (): boolean => cache.get(key) === entry && cache.delete(key);
  cache.set(key, entry);
  entry.refCount++;
  clearTimeout(entry.timer);
  try {
    const inputs = await raceWithAbort(entry.promise, signal);
    if ((fingerprint ?? inputs.fingerprint) === inputs.fingerprint) return await callback(inputs);
    throw new SnapferryError(
      'refused',
      `The input was replaced after planning: fingerprint ${inputs.fingerprint}, expected ${fingerprint}.`,
      'Run the command again.',
    );
  } catch (error) {
    if (!signal.aborted) evict();
    throw error;
  } finally {
    const release = (): void => {
      evict();
      entry.promise.then(closeOverlays, () => {});
    };
    if (--entry.refCount === 0) entry.timer = setTimeout(release, LINGER_MS).unref();
  }
}

function closeOverlays({ catalog, source }: ScanInputs): void {
  for (const side of [catalog, source]) if (side instanceof Catalog) side.overlay?.close();
}

/** Rejects on abort without cancelling the shared promise. */
function raceWithAbort<T>(callback: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    callback.then(resolve, reject);
    signal.throwIfAborted();
    signal.addEventListener('abort', () => reject(signal.reason), { once: true });
  });
}

async function openCatalog(source: SourceRef): Promise<AnyCatalog> {
  if (isLiveTable(source)) return LiveCatalog.open(source);
  return openSnapshotCatalog(await openStore(source.root), source.name, source.log, { allowGaps: source.allowGaps });
}

async function openInputs(job: RowJob, run: RunIdentity): Promise<ScanInputs> {
  const compareJob = job.kind === 'compare' ? job : undefined;
  const [catalog, source, hashes] = await Promise.all([
    openCatalog(job.snapshot),
    compareJob?.source && openCatalog(compareJob.source),
    compareJob?.hashes && openStore(compareJob.hashes).then((store) => openHashes(store, '', BATCHES_PER_SPLIT)),
  ]);
  const familyTtls = readsLiveTable(job)
    ? getFamilyTtls([...catalog.families, ...(source?.families ?? [])])
    : undefined;
  return {
    catalog,
    source,
    hashes: hashes && { table: hashes.manifest.table, splits: hashes.splits },
    ranges: hashes ? [hashes.manifest] : job.ranges,
    options: {
      ...job.options,
      ...hashes?.manifest.options,
      asOf: getAsOfTime(job, run),
      familyTtls,
      repair: compareJob?.repair,
      versionLimits: compareJob?.repair && getVersionLimits(source?.families ?? [], catalog.families),
    },
    fingerprint: hash('sha256', JSON.stringify([catalog.identity, source?.identity, hashes?.splits])),
    limitConcurrency: pLimit(availableParallelism()),
  };
}
