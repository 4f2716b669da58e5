import type { Store } from '../../store/store.ts';
import { FileOpener } from './file-opener.ts';
import { intersectRanges, type RowRange } from './keys.ts';
import { MobPointers, withMobValues } from './mob.ts';
import { scanRegion } from './region-scan.ts';
import { checkScan } from './selection.ts';
import { ALL_VERSIONS, type CellBatch, type RowSource, type ScanOptions } from './source.ts';
import { sliceTable, type TableFiles } from './table.ts';

export interface MobFileUse {
  /** A `StoreFile.path`. */
  path: string;
  /** False if only raw scans reference it. HBase's cleaner deletes such files once their cells expire. */
  needed: boolean;
}

/** Scans a snapshot's files. Throws `damaged`, or `undecodable` for intact files in an unsupported format. */
export function createSnapshotSource(store: Store, table: TableFiles, opener = new FileOpener(store)): RowSource {
  return {
    async *scan(range: RowRange, options: ScanOptions): AsyncGenerator<CellBatch> {
      const selections = checkScan(table, options);
      const readsMob = !options.mobPointers && selections.some(({ family }) => family.isMob);
      for (const region of sliceTable(table, range).regions) {
        const cells = scanRegion(opener, region.files, intersectRanges(region, range) as RowRange, selections, options);
        yield* readsMob ? withMobValues(cells, table, opener) : cells;
      }
    },
  };
}

/** Finds the MOB files that cells in `range` reference, listed in the manifest or not. Reads only MOB families. */
export async function findMobFiles(
  store: Store,
  table: TableFiles,
  range: RowRange,
  asOf: number,
): Promise<MobFileUse[]> {
  const mobTable = { ...table, families: table.families.filter(({ isMob }) => isMob) };
  const pointers = new MobPointers(mobTable);
  const uses = new Map<string, boolean>();
  for (const raw of [true, false]) {
    const options = { asOf, raw, versions: ALL_VERSIONS, mobPointers: true };
    for await (const cells of createSnapshotSource(store, mobTable).scan(range, options)) {
      for (let i = 0; i < cells.length; i++) {
        const path = pointers.getMobPath(cells.getBlock(i), cells.getCell(i));
        if (path !== undefined) uses.set(path, !raw);
      }
    }
  }
  return [...uses].map(([path, needed]) => ({ path, needed })).sort((a, b) => (a.path < b.path ? -1 : 1));
}
