import type { ManifestOptions } from '../../hbase/snapshot/manifest.ts';
import type { Snapshot } from '../../hbase/snapshot/snapshot.ts';
import type { Store } from '../../store/store.ts';
import { FileOpener } from './file-opener.ts';
import { intersectRanges, type RowRange } from './keys.ts';
import { MAX_LONG_KEY_BYTES, type RangeOutline, readOutline } from './outline.ts';
import { createSnapshotSource } from './snapshot-source.ts';
import type { RowSource } from './source.ts';
import { type Family, type RegionFiles, readTable, sliceTable, type TableFiles } from './table.ts';

/** A row range and its files. */
export interface Section extends RowRange {
  table: TableFiles;
}

export type SectionLoader = (range: RowRange) => Promise<Section>;

/** Sorted files that are scanned together with a snapshot's. Their cells have higher sequence ids. */
export interface Overlay {
  files: { family: string; path: string; size: number; firstRow: string; lastRow: string }[];
  /** Returns a store that reads these files too. */
  addTo(store: Store): Store;
  close(): void;
}

const FILES_PER_SECTION = 100_000;
const MAX_CACHED_SECTIONS = 2;

/** A snapshot's regions and files in bounded memory: a large manifest is reread for each section. */
export class Catalog {
  readonly snapshot: Snapshot;
  readonly families: Family[];
  readonly regions: RangeOutline[];
  private readonly options?: ManifestOptions;
  /** Sorted ranges that cover all rows. */
  readonly sections: RowRange[];
  overlay?: Overlay;
  /** FIFO cache of loaded sections. */
  private readonly tables = new Map<RowRange, Promise<TableFiles>>();

  private constructor(
    snapshot: Snapshot,
    families: Family[],
    regions: RangeOutline[],
    filesPerSection: number,
    options?: ManifestOptions,
  ) {
    this.snapshot = snapshot;
    this.families = families;
    this.regions = regions;
    this.options = options;
    const starts = [''];
    let [files, longKeyBytes] = [0, 0];
    for (const region of regions) {
      const hasTooManyFiles = files > 0 && files + region.files > filesPerSection;
      if (hasTooManyFiles || (longKeyBytes > 0 && longKeyBytes + region.longKeyBytes > 2 * MAX_LONG_KEY_BYTES)) {
        starts.push(region.startRow);
        [files, longKeyBytes] = [0, 0];
      }
      files += region.files;
      longKeyBytes += region.longKeyBytes;
    }
    this.sections = starts.map((startRow, i) => ({ startRow, stopRow: starts[i + 1] ?? '' }));
  }

  static async open(
    snapshot: Snapshot,
    options?: ManifestOptions,
    filesPerSection = FILES_PER_SECTION,
  ): Promise<Catalog> {
    const { families, regions, table } = await readOutline(snapshot, filesPerSection, options);
    const catalog = new Catalog(snapshot, families, regions, filesPerSection, options);
    if (table) catalog.tables.set(catalog.sections[0] as RowRange, Promise.resolve(table));
    return catalog;
  }

  /** The table name. */
  get name(): string {
    return this.snapshot.description.table;
  }

  /** Equal for all URLs of the same root. */
  get location(): string {
    return `${this.snapshot.store.url} ${this.snapshot.directory}${this.overlay ? ' and its log' : ''}`;
  }

  /** Changes if the snapshot is replaced. */
  get identity(): Buffer {
    return this.snapshot.info;
  }

  /** Loads the part of `range` that is in the section of its start row. */
  readonly loadSection: SectionLoader = async (range) => {
    const { tables } = this;
    const section = this.sections.findLast(({ startRow }) => startRow <= range.startRow) as RowRange;
    const pending = tables.get(section) ?? readTable(this.snapshot, section, this.options);
    tables.set(section, pending);
    if (tables.size > MAX_CACHED_SECTIONS) tables.delete(tables.keys().next().value as RowRange);
    const table = await pending.catch((error) => {
      tables.delete(section);
      throw error;
    });
    const rows = intersectRanges(section, range) ?? range;
    const slice = sliceTable(table, rows);
    const { overlay } = this;
    return {
      ...rows,
      table: overlay ? { ...slice, regions: slice.regions.map((region) => addOverlay(region, overlay)) } : slice,
    };
  };

  /** Returns the store from which a scan reads the files of the sections, given one of the snapshot's root. */
  wrapStore(store: Store): Store {
    return this.overlay?.addTo(store) ?? store;
  }
}

function addOverlay(region: RegionFiles, { files }: Overlay): RegionFiles {
  const added = files
    .filter(({ firstRow, lastRow }) => intersectRanges(region, { startRow: firstRow, stopRow: `${lastRow}00` }))
    .map(({ family, path, size }) => ({ family, path, name: path, size, keepsSequenceIds: true }));
  return { ...region, files: [...region.files, ...added] };
}

export async function* iterateSections(
  loadSection: SectionLoader,
  { startRow, stopRow }: RowRange,
): AsyncGenerator<Section> {
  let section: Section | undefined;
  do {
    section = await loadSection({ startRow: section?.stopRow ?? startRow, stopRow });
    yield section;
  } while (section.stopRow !== stopRow);
}

export function createCatalogSource(
  store: Store,
  loadSection: SectionLoader,
  opener = new FileOpener(store),
): RowSource {
  return {
    async *scan(range, options) {
      for await (const section of iterateSections(loadSection, range))
        yield* createSnapshotSource(store, section.table, opener).scan(section, options);
    },
  };
}
