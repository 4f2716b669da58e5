import type { RunIdentity } from '../../common/run-identity.ts';
import { choosePartitions, writeHashFiles } from '../../rows/hash/hash-writer.ts';
import type { RowRange } from '../../rows/scan/keys.ts';
import type { Store } from '../../store/store.ts';
import type { ScanInputs } from './inputs.ts';
import { type DifferencePart, readParts } from './output.ts';
import type { ScanTaskResult } from './task.ts';
import type { HashJob, ScanStats } from './types.ts';

/** Writes HashTable's output from the partitions' segments, and returns the number of hash files. */
export async function mergeHashes(
  store: Store,
  { job, run, stats }: { job: HashJob; run: RunIdentity; stats: ScanStats },
  { catalog, ranges, options }: ScanInputs,
): Promise<number> {
  const hashed = await readParts<ScanTaskResult['hashed'][number]>(store, run, stats.done.files);
  const regions = hashed.map(({ startRow }) => ({ startRow, startsRegion: true }));
  const partitions = choosePartitions(regions, job.numHashFiles);
  const manifest = { table: catalog.name, ...(ranges[0] as RowRange), scanBatch: job.scanBatch, options };
  await writeHashFiles(store, '', manifest, partitions, hashed);
  return partitions.length + 1;
}

/** Concatenates the partitions' differences into one file, and returns its URL. */
export async function mergeDifferences(store: Store, run: RunIdentity, stats: ScanStats): Promise<string> {
  const parts = await readParts<DifferencePart>(store, run, stats.counts.differingPartitions ?? 0);
  async function* generateChunks(): AsyncGenerator<Uint8Array> {
    for (const { path } of parts) yield* store.read(path);
  }
  const path = `differences-${run.startedAt.replace(/[-:]|\..*/g, '')}-${run.id.slice(0, 8)}.jsonl`;
  const length = parts.reduce((sum, { size }) => sum + size, 0);
  await store.write(path, { length, chunks: generateChunks() }, { replace: true });
  return `${store.url.replace(/\/?(\?endpoint=.*)?$/, '')}/${path}`;
}
