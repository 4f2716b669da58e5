import pMap from 'p-map';
import type { Store } from '../../store/store.ts';
import { FileOpener, OPEN_CONCURRENCY } from './file-opener.ts';
import { ALL_ROWS, intersectRanges, type RowRange } from './keys.ts';
import { getRegionBytes, type RegionFile, type RegionFiles, type TableFiles } from './table.ts';

/** A row range within one region, with all of that region's files. Serializable as JSON. */
export interface Split extends RowRange {
  table: TableFiles;
  /** Estimated bytes to read. */
  bytes: number;
  /** True for the first split of its region. */
  startsRegion: boolean;
}

export interface SplitOptions {
  /** Sorted and disjoint. Default: the whole table. */
  ranges?: RowRange[];
  /** Splits per region; fewer if it has few blocks. Default: 1, which reads no file. */
  perRegion?: number;
  /** Target size of a split. */
  bytes?: number;
}

const SAMPLES_PER_SPLIT = 8;
/** The cost of opening a file, in equivalent bytes read. */
export const FILE_COST_BYTES = 32 * 2 ** 10;

/** Returns splits in row order. */
export async function splitTable(store: Store, table: TableFiles, options: SplitOptions = {}): Promise<Split[]> {
  const { ranges = [ALL_ROWS], perRegion = 1, bytes = Infinity } = options;
  const opener = new FileOpener(store);
  const splitOneRegion = async (region: RegionFiles): Promise<Split[]> => {
    if (!ranges.some((range) => intersectRanges(region, range))) return [];
    const count = Math.max(perRegion, Math.ceil(getRegionBytes(region) / bytes));
    return (await splitRegion(opener, table, region, count))
      .flatMap((part) =>
        ranges.flatMap((range) => intersectRanges(part, range) ?? []).map((rows) => ({ ...part, ...rows })),
      )
      .map((part, i) => ({ ...part, startsRegion: i === 0 }));
  };
  return (await pMap(table.regions, splitOneRegion, { concurrency: 4 })).flat();
}

/** Returns up to `count` splits of similar size, estimated from the files' block indexes. */
export async function splitRegion(
  opener: FileOpener,
  table: TableFiles,
  region: RegionFiles,
  count: number,
): Promise<Split[]> {
  const sampleFile = async (file: RegionFile): Promise<{ row: string; bytes: number }[]> => {
    const hfile = await opener.open(file.path, file.size);
    const rows = await hfile.sampleIndexRows(count * SAMPLES_PER_SPLIT);
    return rows.map((row) => ({ row: row.toString('hex'), bytes: file.size / rows.length }));
  };
  const files = count > 1 ? region.files.filter(({ size }) => size > 0) : [];
  const samples = (await pMap(files, sampleFile, { concurrency: OPEN_CONCURRENCY }))
    .flat()
    .filter(({ row }) => row >= region.startRow && (region.stopRow === '' || row < region.stopRow))
    .sort((a, b) => (a.row < b.row ? -1 : 1));
  const total = samples.reduce((sum, { bytes }) => sum + bytes, 0);

  const starts = [{ row: region.startRow, share: 0 }];
  let precedingBytes = 0;
  for (const { row, bytes } of samples) {
    const share = precedingBytes / total;
    if (share >= starts.length / count && row > (starts.at(-1)?.row ?? '')) starts.push({ row, share });
    precedingBytes += bytes;
  }
  return starts.map(({ row, share }, i) => ({
    startRow: row,
    stopRow: starts[i + 1]?.row ?? region.stopRow,
    table: { ...table, regions: [region] },
    bytes: Math.round(((starts[i + 1]?.share ?? 1) - share) * getRegionBytes(region)),
    startsRegion: i === 0,
  }));
}
