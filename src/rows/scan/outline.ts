// The sizes of a snapshot's key ranges, in memory that depends on neither its file count nor the length of its keys.
import { findFirstIndex } from '../../common/find-first-index.ts';
import type { ManifestOptions } from '../../hbase/snapshot/manifest.ts';
import type { Region } from '../../hbase/snapshot/region.ts';
import type { Snapshot } from '../../hbase/snapshot/snapshot.ts';
import type { StoreFile } from '../../hbase/snapshot/store-file.ts';
import { hashToFraction } from './sample.ts';
import {
  type Family,
  getRowRange,
  type RegionFiles,
  type RegionOutline,
  readRegions,
  resolveFileSizes,
  sortByStartRow,
  type TableFiles,
  toRegionFile,
} from './table.ts';

/** One region, or several adjacent ones if the table's keys do not fit in memory. */
export interface RangeOutline extends RegionOutline {
  /** The bytes of its region and split keys beyond `SHORT_KEY_BYTES` each. */
  longKeyBytes: number;
}

export const MAX_LONG_KEY_BYTES = 8 * 2 ** 20;
/** A key of this length costs no more than the objects around it. */
const SHORT_KEY_BYTES = 256;

/** Returns each range's size, and all files unless they exceed `maxFiles` or `MAX_LONG_KEY_BYTES`. */
export async function readOutline(
  snapshot: Snapshot,
  maxFiles: number,
  options?: ManifestOptions,
): Promise<{ families: Family[]; regions: RangeOutline[]; table?: TableFiles }> {
  let outlines: RangeOutline[] | undefined = [];
  let regionFiles: RegionFiles[] | undefined = [];
  const sample = new StartKeySample();
  const total = createOutline({ startRow: '', stopRow: '' });
  const families = await readRegions(snapshot, options, (region, files, isFirstEntry) => {
    addToOutline(total, region, files, isFirstEntry);
    if (total.longKeyBytes > MAX_LONG_KEY_BYTES) outlines = undefined;
    if (total.files > maxFiles || !outlines) regionFiles = undefined;
    if (isFirstEntry) sample.add(region);
    if (!outlines) return;
    if (isFirstEntry) {
      const rows = getRowRange(region);
      outlines.push(createOutline(rows));
      regionFiles?.push({ ...rows, files: [] });
    }
    addToOutline(outlines.at(-1) as RangeOutline, region, files, isFirstEntry);
    regionFiles?.at(-1)?.files.push(...files.map((file) => toRegionFile(snapshot, file)));
  });
  if (!outlines) return { families, regions: await readMergedOutlines(snapshot, sample.getSortedKeys(), options) };
  const name = snapshot.description.table;
  const table =
    regionFiles && (await resolveFileSizes(snapshot, { name, families, regions: sortByStartRow(regionFiles) }));
  return { families, regions: sortByStartRow(outlines), table };
}

/** One outline for the regions from each of `startKeys` up to the next. */
async function readMergedOutlines(
  snapshot: Snapshot,
  startKeys: Buffer[],
  options?: ManifestOptions,
): Promise<RangeOutline[]> {
  const startRows = startKeys.map((key) => key.toString('hex'));
  const outlines = startRows.map((startRow, index) => createOutline({ startRow, stopRow: startRows[index + 1] ?? '' }));
  await readRegions(snapshot, options, (region, files, isFirstEntry) => {
    const next = findFirstIndex(
      0,
      startKeys.length,
      (index) => region.startKey.compare(startKeys[index] as Buffer) < 0,
    );
    addToOutline(outlines[next - 1] as RangeOutline, region, files, isFirstEntry);
  });
  return outlines;
}

/** A deterministic uniform sample of the regions' start keys, within `MAX_LONG_KEY_BYTES`. */
class StartKeySample {
  private entries: { key: Buffer; rank: number }[] = [];
  private longKeyBytes = 0;
  private rate = 1;

  add({ startKey: key, encodedName }: Region): void {
    const rank = hashToFraction(encodedName);
    if (rank >= this.rate || key.length === 0) return;
    this.entries.push({ key, rank });
    this.longKeyBytes += countLongKeyBytes(key);
    while (this.longKeyBytes > MAX_LONG_KEY_BYTES) {
      this.rate *= 0.75;
      this.entries = this.entries.filter((entry) => entry.rank < this.rate);
      this.longKeyBytes = this.entries.reduce((sum, entry) => sum + countLongKeyBytes(entry.key), 0);
    }
  }

  /** Distinct, and starting with the empty key. */
  getSortedKeys(): Buffer[] {
    const keys = [Buffer.alloc(0), ...this.entries.map(({ key }) => key)].sort(Buffer.compare);
    return keys.filter((key, index) => !keys[index - 1]?.equals(key));
  }
}

function createOutline(rows: Pick<RangeOutline, 'startRow' | 'stopRow'>): RangeOutline {
  return { ...rows, files: 0, bytes: 0, longKeyBytes: 0 };
}

function addToOutline(outline: RangeOutline, region: Region, files: StoreFile[], isFirstEntry: boolean): void {
  if (isFirstEntry) outline.longKeyBytes += countLongKeyBytes(region.startKey) + countLongKeyBytes(region.endKey);
  outline.files += files.length;
  for (const { size = 0, reference } of files) {
    outline.bytes += reference ? Math.ceil(size / 2) : size;
    if (reference) outline.longKeyBytes += countLongKeyBytes(reference.splitKey);
  }
}

function countLongKeyBytes(key: Uint8Array): number {
  return Math.max(0, key.length - SHORT_KEY_BYTES);
}
