import { hash } from 'node:crypto';
import pMap from 'p-map';
import type { Store } from '../../store/store.ts';
import { FileOpener } from './file-opener.ts';
import { FILE_COST_BYTES, type Split, splitRegion, splitTable } from './splits.ts';
import { getRegionBytes, type RegionFile, type RegionFiles, type TableFiles } from './table.ts';

export interface SampleOptions {
  /** Fraction of the table's bytes. */
  fraction?: number;
  /** Upper limit on the bytes to read, if `fraction` of the table is less. */
  budgetBytes?: number;
  /** Include all of a region's files in each split, regardless of cost. */
  allFiles?: boolean;
}

const MiB = 2 ** 20;
export const SAMPLE_FRACTION = 0.01;
/** A smaller table is scanned completely. */
export const SMALL_TABLE_BYTES = 8 * MiB;
const MIN_SAMPLE_BYTES = 2 * MiB;
/** Minimum bytes actually read to split and scan a file. Used when the budget is small. */
const FILE_OVERHEAD_BYTES = 256 * 2 ** 10;
const TARGET_POINT_COUNT = 4;

/** Maps `seed` deterministically to [0, 1). */
export function hashToFraction(seed: string): number {
  return hash('md5', seed, 'buffer').readUInt32BE() / 2 ** 32;
}

/**
 * Samples about 1% of a table at evenly spaced points, or all of a small table, deterministically for a `seed`. If opening
 * all of a region's files would exceed the budget, its split has only a subset.
 */
export async function sampleTable(
  store: Store,
  table: TableFiles,
  seed: string,
  { fraction = SAMPLE_FRACTION, budgetBytes = Infinity, allFiles }: SampleOptions = {},
): Promise<{ splits: Split[]; isWhole: boolean }> {
  const { regions } = table;
  const sumRegions = (measure: (region: RegionFiles) => number): number =>
    regions.reduce((sum, region) => sum + measure(region), 0);
  const getCost = (region: RegionFiles): number => getRegionBytes(region) + region.files.length * FILE_COST_BYTES;
  const total = sumRegions(getCost);
  if (total <= SMALL_TABLE_BYTES && sumRegions(getRegionBytes) <= budgetBytes)
    return { splits: await splitTable(store, table), isWhole: true };

  const isLowBudget = budgetBytes < SMALL_TABLE_BYTES;
  const budget = isLowBudget
    ? Math.max(sumRegions(getRegionBytes) * fraction, budgetBytes / 4)
    : Math.max(total * fraction, MIN_SAMPLE_BYTES);
  const getOpenCost = ({ files }: RegionFiles): number =>
    files.reduce((sum, { size }) => sum + (isLowBudget ? Math.min(2 * size, FILE_OVERHEAD_BYTES) : FILE_COST_BYTES), 0);
  // Each point opens all files of its region, which limits the number of points.
  const affordable = Math.min(
    TARGET_POINT_COUNT,
    Math.floor((budget * regions.length) / (2 * sumRegions(getOpenCost))),
  );
  const pointCount = Math.max(1, affordable, Math.round(regions.length * fraction));
  const offset = hashToFraction(seed);

  // Evenly spaced byte offsets in the table, each stored as a fraction of its region.
  const getPointOffset = (pointIndex: number): number => ((pointIndex + offset) * total) / pointCount;
  const points = new Map<RegionFiles, number[]>();
  let pointIndex = 0;
  let regionOffset = 0;
  for (const region of regions) {
    const cost = getCost(region);
    for (; pointIndex < pointCount && getPointOffset(pointIndex) < regionOffset + cost; pointIndex++)
      points.set(region, [...(points.get(region) ?? []), (getPointOffset(pointIndex) - regionOffset) / cost]);
    regionOffset += cost;
  }

  const opener = new FileOpener(store);
  const sampleRegion = async ([fullRegion, fractions]: [RegionFiles, number[]]): Promise<Split[]> => {
    const affordable = allFiles ? 1 : (2 * budget) / pointCount / getOpenCost(fullRegion);
    const region = { ...fullRegion, files: sampleFiles(fullRegion.files, affordable, offset) };
    const splits = await splitRegion(opener, table, region, Math.round((getRegionBytes(region) * pointCount) / budget));
    return [...new Set(fractions.map((position) => splits[Math.floor(position * splits.length)] as Split))];
  };
  return { splits: (await pMap(points, sampleRegion, { concurrency: 4 })).flat(), isWhole: false };
}

/** Returns an evenly spaced `fraction` of the files; at least one. */
function sampleFiles(files: RegionFile[], fraction: number, offset: number): RegionFile[] {
  const count = Math.min(files.length, Math.max(1, Math.floor(files.length * fraction)));
  return Array.from(
    { length: count },
    (_, i) => files[Math.floor(((i + offset) * files.length) / count)] as RegionFile,
  );
}
