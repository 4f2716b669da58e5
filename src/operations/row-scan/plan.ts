import { availableParallelism } from 'node:os';
import pMap from 'p-map';
import { SnapferryError } from '../../common/errors.ts';
import { Catalog } from '../../rows/scan/catalog.ts';
import { intersectRanges, type RowRange } from '../../rows/scan/keys.ts';
import { splitLiveRegion } from '../../rows/scan/live-splits.ts';
import { checkScan } from '../../rows/scan/selection.ts';
import { ALL_VERSIONS } from '../../rows/scan/source.ts';
import { FILE_COST_BYTES, splitTable } from '../../rows/scan/splits.ts';
import type { Store } from '../../store/store.ts';
import type { AnyCatalog, ScanInputs } from './inputs.ts';
import type { CompareScope, RowJob, RowPlan } from './types.ts';

const MiB = 2 ** 20;
export const SMALL_JOB_BYTES = 8 * MiB;
const MIN_PARTITION_BYTES = 2 * MiB;
const TARGET_PARTITION_BYTES = 128 * MiB;
/** Several partitions per core balance the load at the end of a run. */
const PARTITIONS_PER_CORE = 4;
/** With `MAX_KEY_DIGITS`, keeps the plan below Temporal's payload size warning. */
const MAX_PARTITIONS = 4000;
const MAX_KEY_DIGITS = 300_000;
/** Splitting a region shifts its later hash batches, so a comparison splits only very large regions. */
const MAX_COMPARE_BYTES = 1024 * MiB;
const LIVE_SPLIT_CONCURRENCY = 8;

interface WeightedRange extends RowRange {
  bytes: number;
  /** `bytes` plus the cost of opening the files. */
  cost: number;
}

export interface SplitContext {
  /** Wraps the stores whose indexes are read. */
  throttleStore(store: Store): Store;
  signal: AbortSignal;
}

/** Splits a job's rows into partitions of similar cost. */
export async function planRowScan(
  job: RowJob,
  inputs: ScanInputs,
  workerCount: number,
  context: SplitContext,
): Promise<RowPlan> {
  const { catalog, source, hashes, ranges, options } = inputs;
  for (const side of [source ?? [], catalog].flat()) checkScan(side, options);
  if (options.repair) checkRepairable(inputs);
  const primary = hashes ? catalog : (source ?? catalog);
  const regions = getRegionRanges(primary, ranges);
  const coreCount = availableParallelism() * workerCount;
  const cost = sumCosts(regions);
  const targetCost = Math.min(TARGET_PARTITION_BYTES, cost / (coreCount * PARTITIONS_PER_CORE));
  const partitionCost = Math.max(MIN_PARTITION_BYTES, targetCost, cost / MAX_PARTITIONS);

  let weightedRanges = regions;
  if (hashes) {
    const getAverage = (total: number): number => Math.round(total / hashes.splits.length);
    const bytes = getAverage(regions.reduce((sum, region) => sum + region.bytes, 0));
    weightedRanges = hashes.splits.map((split) => ({ ...split, bytes, cost: getAverage(cost) }));
  } else if (job.kind !== 'hash') {
    const maxBytes = job.kind === 'compare' ? Math.max(partitionCost, MAX_COMPARE_BYTES) : partitionCost;
    const split = (region: WeightedRange): Promise<WeightedRange[]> =>
      splitRegionRange(primary, region, maxBytes, context);
    // A snapshot's sections are loaded in order.
    weightedRanges = (
      await pMap(regions, split, { concurrency: primary instanceof Catalog ? 1 : LIVE_SPLIT_CONCURRENCY })
    ).flat();
  }
  return {
    partitions: groupIntoPartitions(weightedRanges, partitionCost),
    fingerprint: inputs.fingerprint,
    isSmall: Math.max(cost, sumCosts(getRegionRanges(catalog, ranges))) <= SMALL_JOB_BYTES,
    concurrency: Math.max(8, 2 * coreCount),
    warnings: getWarnings(inputs),
    scope: job.kind === 'compare' ? getCompareScope(inputs) : undefined,
  };
}

function getCompareScope({ options, ranges }: ScanInputs): CompareScope {
  const { versions = 1, versionLimits, ignoreTimestamps, raw = false, columns, startTime, endTime } = options;
  return {
    versions: versions >= ALL_VERSIONS ? 'all' : versions,
    versionLimits: versions > 1 ? versionLimits : undefined,
    timestamps: !ignoreTimestamps,
    raw,
    allRows: ranges.some(({ startRow, stopRow }) => startRow === '' && stopRow === ''),
    allColumns: !columns?.length,
    allTimes: Number(startTime ?? 0) === 0 && endTime === undefined,
  };
}

function getWarnings({ source, hashes, options }: ScanInputs): string[] {
  const warnings: string[] = [];
  if (source && hashes && hashes.table !== source.name)
    warnings.push(`The hashes are of table ${hashes.table}, and the source is of ${source.name}.`);
  if (hashes && options.familyTtls?.length)
    warnings.push('The table has a TTL, so a hash also differs if a cell has expired since it was computed.');
  return warnings;
}

function checkRepairable({ catalog, source, options }: ScanInputs): void {
  if (options.raw) throw new SnapferryError('usage', 'A raw scan shows deleted cells, which a repair must not write.');
  if (options.ignoreTimestamps && (options.versions ?? 1) > 1)
    throw new SnapferryError('usage', 'Without their timestamps, several versions of a cell cannot be repaired.');
  const selected = checkScan(source ?? catalog, options).map(({ family }) => family.name);
  const missing = selected.find((name) => !catalog.families.some((family) => family.name === name));
  if (missing === undefined || catalog.families.length === 0) return;
  throw new SnapferryError(
    'refused',
    `Table ${catalog.name} has no family ${missing}.`,
    'Add it, or select the other families with --families.',
  );
}

/** Two addresses can refer to one cluster, which is detectable only after connecting. */
export function checkDistinct({ catalog, source }: ScanInputs): void {
  if (source?.location !== catalog.location) return;
  const kind = catalog instanceof Catalog ? 'snapshot' : 'table';
  throw new SnapferryError('usage', `Source and target are the same ${kind}, so comparing them would prove nothing.`);
}

/** Intersects `ranges` with each region. */
export function getRegionRanges(catalog: AnyCatalog, ranges: RowRange[]): WeightedRange[] {
  return catalog.regions.flatMap((region) => {
    const parts = ranges.flatMap((range) => intersectRanges(region, range) ?? []);
    const bytes = Math.round(region.bytes / parts.length);
    return parts.map((part) => ({ ...part, bytes, cost: bytes + region.files * FILE_COST_BYTES }));
  });
}

function sumCosts(weightedRanges: WeightedRange[]): number {
  return weightedRanges.reduce((sum, { cost }) => sum + cost, 0);
}

/** Returns contiguous parts of about `maxBytes`, or `region` itself if it is not twice that large. */
export async function splitRegionRange(
  catalog: AnyCatalog,
  region: WeightedRange,
  maxBytes: number,
  { throttleStore, signal }: SplitContext,
): Promise<WeightedRange[]> {
  // Each split reopens all files of the region.
  const bytes = Math.max(maxBytes, 16 * (region.cost - region.bytes));
  if (region.bytes < 2 * bytes) return [region];
  const splits =
    catalog instanceof Catalog
      ? await splitTable(
          catalog.wrapStore(throttleStore(catalog.snapshot.store)),
          (await catalog.loadSection(region)).table,
          {
            ranges: [region],
            bytes,
          },
        )
      : await splitLiveRegion(catalog.openTable(signal), region, Math.ceil(region.bytes / bytes));
  return splits.map(({ startRow, stopRow, bytes: splitBytes }) => ({
    startRow,
    stopRow,
    bytes: splitBytes,
    cost: splitBytes,
  }));
}

function groupIntoPartitions(weightedRanges: WeightedRange[], partitionCost: number): RowPlan['partitions'] {
  let partition: RowPlan['partitions'][number] = ['', 0];
  const partitions = [partition];
  let currentCost = 0;
  for (const { startRow, bytes, cost } of weightedRanges) {
    if (currentCost > 0 && currentCost + cost / 2 > partitionCost) {
      partition = [startRow, 0];
      partitions.push(partition);
      currentCost = 0;
    }
    partition[1] += bytes;
    currentCost += cost;
  }
  const digits = partitions.reduce((sum, [startRow]) => sum + startRow.length, 0);
  return digits > MAX_KEY_DIGITS ? groupIntoPartitions(weightedRanges, 2 * partitionCost) : partitions;
}
