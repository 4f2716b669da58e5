import { DiskSort } from '../common/disk-sort.ts';
import { forEachSettled } from '../common/for-each.ts';
import { FILE_AREAS, parseTableDirectory } from '../hbase/snapshot/layout.ts';
import { locateFile } from '../hbase/snapshot/locate.ts';
import { type ManifestOptions, readManifest } from '../hbase/snapshot/manifest.ts';
import type { TableSchema } from '../hbase/snapshot/schema.ts';
import type { Snapshot } from '../hbase/snapshot/snapshot.ts';
import type { AlternateMobPath } from '../hbase/snapshot/store-file.ts';
import { walkDirectory } from '../store/reading.ts';
import { type FileInfo, joinPath, type Store } from '../store/store.ts';
import { pickLatestReceipt, type Receipt, readReceipts } from './receipts.ts';

/** A root in which to look for a snapshot's files. */
export interface SearchLocation {
  store: Store;
  withReceipts?: boolean;
  /** Searched after HBase's own areas. */
  extraArea?: string;
  /** No cluster moves files between this root's areas, so they can be listed concurrently. */
  isStatic?: boolean;
  /** Use the alternate path of a MOB file that is missing. */
  allowAlternatePath?: boolean;
}

export interface FileStateInRoot {
  file?: FileInfo;
  receipt?: Receipt;
}

/** One distinct file of a snapshot, with its state in each search location. */
export interface FileState {
  path: string;
  /** The size in the manifest. */
  size?: number;
  twin?: AlternateMobPath;
  inRoots: FileStateInRoot[];
}

const LISTING_CONCURRENCY = 8;

// Each line is: path, kind, JSON. Sorting groups the lines of a file, its manifest entries first.
const LISTED = '0';
const FILE = '1';
const RECEIPT = '2';
const ALTERNATE_PATH = '3';
type FileLine = [
  location: number,
  area: number,
  size: number,
  version: string,
  mode?: number,
  archiveState?: FileInfo['archiveState'],
];

/** Joins a manifest with listings and receipts. It makes no request per file, and memory does not grow with the file count. */
export async function* listFileStates(
  snapshot: Snapshot,
  locations: SearchLocation[],
  options?: ManifestOptions & { onSchema?(schema: TableSchema): void },
): AsyncGenerator<FileState[]> {
  await using sortedLines = new DiskSort();
  const directories = new Set<string>();
  for await (const entry of readManifest(snapshot, options)) {
    if ('schema' in entry) options?.onSchema?.(entry.schema);
    if (!('files' in entry)) continue;
    for (const { path } of entry.files) directories.add(getParent(path));
    await sortedLines.add(entry.files.map(({ path, size }) => `${path}\t${LISTED}${size ?? ''}`));
    await sortedLines.add(
      entry.files.flatMap(({ path, twin }) => (twin ? `${path}\t${ALTERNATE_PATH}${JSON.stringify(twin)}` : [])),
    );
  }
  const sequences = locations.flatMap((location, index) => listLineSources(location, index, directories));
  await forEachSettled(sequences, LISTING_CONCURRENCY, async (sources) => {
    for (const source of sources) for await (const lines of source) await sortedLines.add(lines);
  });
  yield* joinLines(sortedLines.sorted(), locations);
}

/** Describes a missing file or a wrong size. Undefined if there is neither. */
export function describeFileMismatch(
  { size }: Pick<FileState, 'size'>,
  { file, receipt }: FileStateInRoot = {},
): string | undefined {
  const expected = size ?? receipt?.size;
  if (!file) return 'missing';
  return expected !== undefined && expected !== file.size ? `has ${file.size} bytes instead of ${expected}` : undefined;
}

/** The sources of one inner array must be read in order. */
function listLineSources(location: SearchLocation, index: number, families: Set<string>): AsyncIterable<string[]>[][] {
  const regions = new Set([...families].map(getParent));
  const isRelevant = (path: string): boolean => families.has(getParent(path)) && !/[\t\n]/.test(path);

  async function* readFileLines(table: string, area: string, rank: number): AsyncGenerator<string[]> {
    const stripArea = (path: string): string => path.slice(area === '' ? 0 : area.length + 1);
    const shouldDescend = (directory: string): boolean =>
      regions.has(stripArea(directory)) || families.has(stripArea(directory));
    for await (const page of walkDirectory(location.store, joinPath(area, table), shouldDescend)) {
      yield page
        .filter((file) => isRelevant(stripArea(file.path)))
        .map(
          ({ path, size, version, mode, archiveState }) =>
            `${stripArea(path)}\t${FILE}${JSON.stringify([index, rank, size, version, mode, archiveState])}`,
        );
    }
  }

  async function* readReceiptLines(table: string): AsyncGenerator<string[]> {
    for await (const page of readReceipts(location.store, table)) {
      yield page
        .filter(({ path }) => isRelevant(path))
        .map(({ path, ...rest }) => `${path}\t${RECEIPT}${JSON.stringify([index, rest])}`);
    }
  }

  return [...new Set([...regions].map(parseTableDirectory))].flatMap((table) => {
    // The areas are in the order in which files move between them, so that a moving file is not missed.
    const sources = getAreas(location).map((area, rank) => readFileLines(table, area, rank));
    if (location.withReceipts) sources.push(readReceiptLines(table));
    return location.isStatic ? sources.map((source) => [source]) : [sources];
  });
}

async function* joinLines(pages: AsyncIterable<string[]>, locations: SearchLocation[]): AsyncGenerator<FileState[]> {
  const areas = locations.map(getAreas);
  let current: FileState | undefined;
  for await (const lines of pages) {
    const finished: FileState[] = [];
    for (const line of lines) {
      const tab = line.indexOf('\t');
      const [path, kind, value] = [line.slice(0, tab), line[tab + 1], line.slice(tab + 2)];
      if (path !== current?.path) {
        if (kind !== LISTED) continue;
        if (current) finished.push(current);
        current = { path, inRoots: locations.map(() => ({})) };
      }
      if (kind === LISTED) {
        if (value !== '') current.size = Number(value);
      } else if (kind === ALTERNATE_PATH) {
        current.twin = JSON.parse(value) as AlternateMobPath;
        for (const [index, { store, allowAlternatePath }] of locations.entries()) {
          if (allowAlternatePath && !current.inRoots[index]?.file)
            current.inRoots[index] = { file: await locateFile(store, current.twin.path) };
        }
      } else if (kind === FILE) {
        const [location, area, size, version, mode, archiveState]: FileLine = JSON.parse(value);
        const inRoot = current.inRoots[location] as FileStateInRoot;
        inRoot.file ??= {
          path: joinPath(areas[location]?.[area] ?? '', path),
          size,
          version,
          modified: 0,
          mode: mode ?? undefined,
          archiveState: archiveState ?? undefined,
        };
      } else {
        const [location, receipt]: [number, Receipt] = JSON.parse(value);
        const inRoot = current.inRoots[location] as FileStateInRoot;
        inRoot.receipt = pickLatestReceipt(inRoot.receipt, { ...receipt, path });
      }
    }
    yield finished;
  }
  if (current) yield [current];
}

function getAreas({ extraArea }: SearchLocation): string[] {
  return extraArea ? [...FILE_AREAS, extraArea] : [...FILE_AREAS];
}

function getParent(path: string): string {
  return path.slice(0, path.lastIndexOf('/'));
}
