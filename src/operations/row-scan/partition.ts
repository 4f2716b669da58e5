import { setMaxListeners } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { retryIfDamaged } from '../../common/errors.ts';
import type { RunIdentity } from '../../common/run-identity.ts';
import { HashSegmentWriter } from '../../rows/hash/hash-writer.ts';
import type { Catalog, SectionLoader } from '../../rows/scan/catalog.ts';
import { intersectRanges, type RowRange } from '../../rows/scan/keys.ts';
import { LiveCatalog } from '../../rows/scan/live-catalog.ts';
import { StreamRegistry } from '../../rows/threads/stream-registry.ts';
import { callInThread } from '../../rows/threads/thread-pool.ts';
import { openStore } from '../../store/open.ts';
import type { Root } from '../../store/root.ts';
import type { Store } from '../../store/store.ts';
import { createThrottledStore, readInRequests, type Throttle, throttleChunks } from '../../transfer/throttle.ts';
import { DifferenceLog } from './difference-log.ts';
import { withChecksums } from './export-checksums.ts';
import { getExportPath } from './export-files.ts';
import { createFileHost } from './file-host.ts';
import { cacheSmallReads, findHashSlices, hashSlices } from './hash-slices.ts';
import type { AnyCatalog, ScanInputs } from './inputs.ts';
import { getPartitionPrefix, openOutput, writeParts } from './output.ts';
import { getRegionRanges } from './plan.ts';
import { RepairWriter } from './repair-writer.ts';
import { runScanTask, type ScanHost, type ScanTask, type ScanTaskResult, type StoreRole } from './task.ts';
import { isLiveTable, type Partition, type RowJob, type ScanStats, type SourceRef } from './types.ts';

export interface PartitionContext {
  job: RowJob;
  run: RunIdentity;
  inputs: ScanInputs;
  isSmall: boolean;
  throttle: Throttle;
  signal: AbortSignal;
  /** Called for each chunk read. */
  onRead?(role: StoreRole, path: string, bytes: number): void;
  onWaiting?(reason: string): void;
  /** Overrides the catalogs' section loaders. */
  getSectionLoader?(catalog: Catalog): SectionLoader;
}

export function scanPartition(context: PartitionContext, partition: Partition): Promise<ScanStats> {
  return retryIfDamaged(() => scanOnce(context, partition));
}

/** I/O stays in the main thread, which owns the connections, the credentials and the rate limit. */
async function scanOnce(context: PartitionContext, partition: Partition): Promise<ScanStats> {
  const { job, run, inputs, throttle } = context;
  // Cancels pending read-aheads when the scan ends.
  const scanController = new AbortController();
  const signal = AbortSignal.any([context.signal, scanController.signal]);
  setMaxListeners(0, signal);
  const open = async (root?: Root): Promise<Store | undefined> => root && openStore(root, { signal });
  const compareJob = job.kind === 'compare' ? job : undefined;
  const stores: Record<StoreRole, Store | undefined> = {
    snapshot: await openScanned(job.snapshot, inputs.catalog, signal),
    source: await openScanned(compareJob?.source, inputs.source, signal),
    hashes: await open(compareJob?.hashes),
    output: await openOutput(job, run, signal),
  };
  const prefix = getPartitionPrefix(run, partition.index);
  const log = new DifferenceLog(stores.output, prefix);

  const getStore = (role: StoreRole): Store => stores[role] as Store;
  const getCatalog = (role: StoreRole): AnyCatalog | undefined => (role === 'source' ? inputs.source : inputs.catalog);
  const repairWriter =
    inputs.options.repair &&
    new RepairWriter(
      (inputs.catalog as LiveCatalog).openTable(signal, context.onWaiting),
      inputs.options.repair.safetySnapshot,
    );
  const streams = new StreamRegistry();
  const createReadListener = (role: StoreRole, path: string) => (bytes: number) => context.onRead?.(role, path, bytes);
  const files = createFileHost((storeSignal) => openOutput(job, run, storeSignal) as Promise<Store>, throttle, signal);
  const host: ScanHost = {
    ...(job.kind === 'rows-export' && job.files.format === 'sequence'
      ? withChecksums(files, getStore('output'), run)
      : files),
    loadSection(role, range) {
      const catalog = getCatalog(role) as Catalog;
      return (context.getSectionLoader?.(catalog) ?? catalog.loadSection)(range);
    },
    stat: (role, path) => getStore(role).stat(path),
    async read(role, path, range) {
      const bytes = Buffer.allocUnsafeSlow(range.length);
      let length = 0;
      for await (const chunk of createThrottledStore(getStore(role), throttle, signal).read(path, range)) {
        bytes.set(chunk, length);
        length += chunk.length;
        context.onRead?.(role, path, chunk.length);
      }
      return bytes.subarray(0, length);
    },
    write: (role, path, bytes) => getStore(role).write(path, bytes, { replace: true }),
    openRead: async (role, path, range) =>
      streams.add(
        readInRequests(createThrottledStore(getStore(role), throttle, signal), path, range, throttle),
        createReadListener(role, path),
      ),
    openScan: async (role, range, options) =>
      streams.add(
        throttleChunks(
          (getCatalog(role) as LiveCatalog).scan(range, options, signal, context.onWaiting),
          throttle,
          signal,
        ),
        createReadListener(role, ''),
        true,
      ),
    nextChunk: (stream) => streams.next(stream),
    closeStream: async (stream) => streams.close(stream),
    async report(differences, repairs, repairCounts) {
      await log.add(differences);
      if (repairs && repairCounts) await repairWriter?.add(repairs, repairCounts);
    },
    yieldToEventLoop: () => setImmediate(undefined, { signal }),
  };
  const task: ScanTask = {
    kind: job.kind,
    ranges: getTaskRanges(job, inputs, partition),
    options: inputs.options,
    urls: Object.fromEntries(Object.entries(stores).map(([role, store]) => [role, store?.url])),
    liveRoles: (['snapshot', 'source'] as const).filter((role) => getCatalog(role) instanceof LiveCatalog),
    prefix,
    exportFile: job.kind === 'rows-export' ? { ...job.files, path: getExportPath(job, partition.index) } : undefined,
  };

  async function runTask(): Promise<ScanTaskResult> {
    if (context.isSmall) return runScanTask(task, host);
    const throttleStore = (store: Store): Store => createThrottledStore(store, throttle, signal);
    const slices = job.kind === 'hash' ? await findHashSlices(inputs, task.ranges, { throttleStore, signal }) : [];
    if (!slices[0]) return callInThread<typeof runScanTask>('runScanTask', task, host);
    const writer = new HashSegmentWriter(getStore('output'), `${prefix}.0`);
    const cachingHost = { ...host, read: cacheSmallReads(host.read) };
    await hashSlices(slices, writer, (slice, sliceHost) =>
      callInThread<typeof runScanTask>(
        'runScanTask',
        { ...task, ranges: [slice], isHashSlice: true },
        { ...cachingHost, ...sliceHost },
      ),
    );
    const { segments, batches } = await writer.finish();
    return { counts: { batches }, hashed: [{ startRow: slices[0].startRow, segments }] };
  }

  try {
    const { counts, hashed } = await inputs.limitConcurrency(() => {
      signal.throwIfAborted();
      return runTask();
    });
    if (job.kind === 'hash') await writeParts(getStore('output'), prefix, hashed);
    await log.close();
    await repairWriter?.flush();
    const hasTtl = Number(inputs.catalog.families.some(({ ttlSeconds }) => ttlSeconds !== undefined));
    const compareCounts = {
      differences: log.count,
      differingPartitions: Math.sign(log.count),
      hasTtl,
      ...repairWriter?.counts,
    };
    return {
      done: { files: 1, bytes: partition.bytes },
      counts: compareJob ? { ...counts, ...compareCounts } : counts,
      firstDifferences: log.firstDifferences.map((difference) => [partition.index, difference]),
      writeError: log.writeError,
    };
  } finally {
    streams.closeAll();
    scanController.abort();
    await files.close();
  }
}

async function openScanned(
  source: SourceRef | undefined,
  catalog: AnyCatalog | undefined,
  signal: AbortSignal,
): Promise<Store | undefined> {
  return source && !isLiveTable(source)
    ? (catalog as Catalog).wrapStore(await openStore(source.root, { signal }))
    : undefined;
}

/** Hash batches restart at each region, as in HashTable. */
function getTaskRanges(
  job: RowJob,
  { catalog, source, hashes, ranges }: ScanInputs,
  partition: RowRange,
): ScanTask['ranges'] {
  if (hashes) return hashes.splits.filter((split) => intersectRanges(split, partition));
  const within = ranges.flatMap((range) => intersectRanges(range, partition) ?? []);
  return job.kind === 'count' || job.kind === 'rows-export' ? within : getRegionRanges(source ?? catalog, within);
}
