// The CPU-bound part of a row scan. All I/O goes through the host, so it can run in any thread.

import { compareHashes, compareRange, type DiffOptions } from '../../rows/compare/compare.ts';
import type { RepairCounts } from '../../rows/compare/repair.ts';
import type { FileHost } from '../../rows/formats/files.ts';
import { type RowFileFormat, writeRows } from '../../rows/formats/write-rows.ts';
import { hashRange } from '../../rows/hash/hash.ts';
import { type HashSplit, readHashes } from '../../rows/hash/hash-reader.ts';
import { hashSlice } from '../../rows/hash/hash-slice.ts';
import { type HashSegment, writeHashSegments } from '../../rows/hash/hash-writer.ts';
import { createCatalogSource, type Section } from '../../rows/scan/catalog.ts';
import { countRange } from '../../rows/scan/count.ts';
import { createKeyValueSource } from '../../rows/scan/key-value-source.ts';
import { formatKey, type RowRange } from '../../rows/scan/keys.ts';
import type { RowSource, ScanOptions } from '../../rows/scan/source.ts';
import { CHUNK_BYTES } from '../../store/large-chunks.ts';
import { releaseBuffers } from '../../store/release-buffers.ts';
import type { Extent, FileInfo, Store } from '../../store/store.ts';
import type { SliceHost } from './hash-slices.ts';
import { type RowDifference, type RowJob, sumCounts } from './types.ts';

export type StoreRole = 'snapshot' | 'source' | 'hashes' | 'output';

export interface ScanTask {
  kind: RowJob['kind'];
  /** Each range is scanned separately. */
  ranges: (RowRange | HashSplit)[];
  options: DiffOptions;
  urls: Partial<Record<StoreRole, string>>;
  liveRoles: StoreRole[];
  /** Prefix of the paths that the task writes. */
  prefix: string;
  /** Its one range is a slice of a region, and its host is a `SliceHost` too. */
  isHashSlice?: true;
  /** The output file of `rows export`. */
  exportFile?: RowFileFormat & { path: string };
}

export interface ScanTaskResult {
  counts: Record<string, number>;
  hashed: { startRow: string; segments: HashSegment[] }[];
}

/** Every call rejects once the task is cancelled. */
export interface ScanHost extends FileHost {
  loadSection(role: StoreRole, range: RowRange): Promise<Section>;
  stat(role: StoreRole, path: string): Promise<FileInfo | undefined>;
  /** Returns a transferable buffer. */
  read(role: StoreRole, path: string, range: Extent): Promise<Uint8Array>;
  write(role: StoreRole, path: string, bytes: Uint8Array): Promise<FileInfo>;
  /** `openRead` and `openScan` return a stream id. Open streams are closed when the task ends. */
  openRead(role: StoreRole, path: string, range: Extent): Promise<number>;
  openScan(role: StoreRole, range: RowRange, options: ScanOptions): Promise<number>;
  /** Returns undefined at the end of the stream. */
  nextChunk(stream: number): Promise<Uint8Array | undefined>;
  closeStream(stream: number): Promise<void>;
  report(differences: RowDifference[], repairs?: Uint8Array, counts?: RepairCounts): Promise<void>;
  yieldToEventLoop(): Promise<void>;
}

const YIELD_INTERVAL_MS = 200;
const OPEN_READ_BYTES = 2 ** 19;

export async function runScanTask(task: ScanTask, host: ScanHost): Promise<ScanTaskResult> {
  const { kind, options, urls } = task;
  const getStore = (role: StoreRole): Store => createHostStore(host, role, urls[role] ?? '');
  const getRowSource = (role: StoreRole): RowSource =>
    task.liveRoles.includes(role)
      ? createHostTable(host, role)
      : withPeriodicYield(
          host,
          createCatalogSource(getStore(role), ({ startRow, stopRow }) => host.loadSection(role, { startRow, stopRow })),
        );
  const [rows, source] = [getRowSource('snapshot'), getRowSource('source')];
  const hashed: ScanTaskResult['hashed'] = [];
  if (task.exportFile) return { counts: await writeRows(rows, task.ranges, options, task.exportFile, host), hashed };

  async function scan(range: RowRange | HashSplit): Promise<Record<string, number>> {
    if (kind === 'count') return countRange(rows, range, options);
    if (task.isHashSlice) {
      const sliceHost = host as ScanHost & SliceHost;
      for await (const batches of hashSlice(rows, range, options, sliceHost)) await sliceHost.addHashes(batches);
      return {};
    }
    if (kind === 'hash') {
      const prefix = `${task.prefix}.${hashed.length}`;
      const { segments, batches } = await writeHashSegments(
        getStore('output'),
        prefix,
        hashRange(rows, range, options),
      );
      hashed.push({ startRow: range.startRow, segments });
      return { batches };
    }
    if (!('position' in range)) {
      const { counters, ...sourceCounts } = await compareRange(source, rows, range, options, host.report);
      return { ...counters, ...sourceCounts };
    }
    const hasSource = urls.source !== undefined || task.liveRoles.includes('source');
    const rescan = hasSource ? { source, report: host.report } : undefined;
    const { counters, differing } = await compareHashes(
      await readHashes(getStore('hashes'), range),
      rows,
      options,
      rescan,
    );
    if (!rescan) await host.report(differing.map(toHashDifference));
    return counters;
  }

  let counts = {};
  for (const range of task.ranges) counts = sumCounts(counts, await scan(range));
  return { counts, hashed };
}

function toHashDifference({ startRow, stopRow }: RowRange): RowDifference {
  const formatHexKey = (hex: string): string => formatKey(Buffer.from(hex, 'hex'));
  return { reason: 'different-hash', row: formatHexKey(startRow), stopRow: formatHexKey(stopRow) };
}

/** With highly compressed files a scan can run for seconds between reads, blocking the event loop. */
function withPeriodicYield(host: ScanHost, source: RowSource): RowSource {
  return {
    async *scan(range, options) {
      let lastYieldTime = performance.now();
      for await (const cells of source.scan(range, options)) {
        yield cells;
        if (performance.now() - lastYieldTime < YIELD_INTERVAL_MS) continue;
        await host.yieldToEventLoop();
        lastYieldTime = performance.now();
      }
    },
  };
}

function createHostTable(host: ScanHost, role: StoreRole): RowSource {
  return createKeyValueSource(async function* ({ startRow, stopRow }, options) {
    for await (const cells of readHostStream(host, await host.openScan(role, { startRow, stopRow }, options))) {
      yield cells;
      releaseBuffers([new Uint8Array(cells.buffer)]);
    }
  });
}

/** Prefetches the next chunk while the caller processes the current one. */
async function* readHostStream(host: ScanHost, stream: number): AsyncGenerator<Buffer> {
  try {
    for (let chunk = await host.nextChunk(stream); chunk;) {
      const next = host.nextChunk(stream);
      // Avoids an unhandled rejection if the reader stops early.
      next.catch(() => {});
      yield Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length);
      chunk = await next;
    }
  } finally {
    await host.closeStream(stream);
  }
}

/** The subset of `Store` that scans use, forwarded to the host. */
function createHostStore(host: ScanHost, role: StoreRole, url: string): Store {
  const store: Pick<Store, 'url' | 'stat' | 'read' | 'write'> = {
    url,
    stat: (path) => host.stat(role, path),
    write: (path, body) => host.write(role, path, body as Uint8Array),
    async *read(path, range = { offset: 0 }) {
      const { length = OPEN_READ_BYTES } = range;
      if (length > (range.chunkBytes ?? CHUNK_BYTES))
        return yield* readHostStream(host, await host.openRead(role, path, { ...range, length }));
      for (let { offset } = range; ; offset += length) {
        const bytes = await host.read(role, path, { offset, length });
        if (bytes.length > 0) yield Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
        if (range.length !== undefined || bytes.length < length) return;
      }
    },
  };
  return store as Store;
}
