// A Bloom filter of the paths in each ledger segment, so that a run with few changes reads few segments.
import { pMapIterable } from 'p-map';
import { crc32, crc32c } from '../../common/crc.ts';
import { ignoreErrorKinds } from '../../common/errors.ts';
import { readDocument, writeDocument } from '../../repository/metadata-files.ts';
import type { FileInfo, Store } from '../../store/store.ts';
import { replicaPaths } from './context.ts';
import { type LedgerEntry, listSegments, readSegment, SEGMENT_CONCURRENCY } from './ledger.ts';

/** About one false positive in 2,000 look-ups. */
const BYTES_PER_PATH = 2;
const PROBE_COUNT = 11;
const MIN_FILTER_BYTES = 64;

/** It is a cache: a segment never changes, and one that has no filter is read. */
interface LedgerIndex {
  /** By the segment's path, in base64. */
  filters: Record<string, string>;
}

type PathHash = [number, number];

/** Returns all entries of `paths`, and adds the segments that are new to the index. */
export async function findEntries(store: Store, paths: Set<string>): Promise<LedgerEntry[]> {
  if (paths.size === 0) return [];
  const [segments, index] = await Promise.all([
    listSegments(store),
    ignoreErrorKinds(readDocument<LedgerIndex>(store, replicaPaths.ledgerIndex), 'damaged'),
  ]);
  const hashes = [...paths].map(hashPath);
  const filters: LedgerIndex['filters'] = {};
  async function searchSegment(segment: FileInfo): Promise<LedgerEntry[]> {
    const saved = index?.filters[segment.path];
    const filter = saved === undefined ? undefined : Buffer.from(saved, 'base64');
    const entries = !filter || hashes.some((hash) => mayContain(filter, hash)) ? await readSegment(store, segment) : [];
    filters[segment.path] = saved ?? createFilter(entries).toString('base64');
    return entries.filter(({ path }) => paths.has(path));
  }
  const found = await Array.fromAsync(pMapIterable(segments, searchSegment, { concurrency: SEGMENT_CONCURRENCY }));
  // Every run adds a few small segments. Reading them costs less than rewriting the index each time.
  const newCount = segments.filter(({ path }) => index?.filters[path] === undefined).length;
  if (newCount > SEGMENT_CONCURRENCY)
    await writeDocument(store, replicaPaths.ledgerIndex, { filters } satisfies LedgerIndex);
  return found.flat();
}

function createFilter(entries: LedgerEntry[]): Buffer {
  const filter = Buffer.alloc(Math.max(MIN_FILTER_BYTES, entries.length * BYTES_PER_PATH));
  for (const { path } of entries) {
    const hash = hashPath(path);
    for (let probe = 0; probe < PROBE_COUNT; probe++) {
      const bit = getBitIndex(filter, hash, probe);
      filter[bit >> 3] = (filter[bit >> 3] as number) | (1 << (bit & 7));
    }
  }
  return filter;
}

function mayContain(filter: Buffer, hash: PathHash): boolean {
  for (let probe = 0; probe < PROBE_COUNT; probe++) {
    const bit = getBitIndex(filter, hash, probe);
    if (((filter[bit >> 3] as number) & (1 << (bit & 7))) === 0) return false;
  }
  return true;
}

function getBitIndex(filter: Buffer, [first, step]: PathHash, probe: number): number {
  return (first + probe * step + probe ** 3) % (filter.length * 8);
}

function hashPath(path: string): PathHash {
  const bytes = Buffer.from(path);
  return [crc32c(bytes), crc32(bytes)];
}
