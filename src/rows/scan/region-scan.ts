import pMap from 'p-map';
import { forEachSettled } from '../../common/for-each.ts';
import type { HFile } from '../../hbase/hfile/hfile.ts';
import { CHUNK_BYTES } from '../../store/large-chunks.ts';
import { CursorMerger } from './cursor-merger.ts';
import { FileCursor } from './file-cursor.ts';
import { type FileOpener, OPEN_CONCURRENCY } from './file-opener.ts';
import { intersectRanges, type RowRange } from './keys.ts';
import { ScanMatcher } from './scan-matcher.ts';
import { parseTimestamp, type Selection } from './selection.ts';
import { CellBatch, type ScanOptions } from './source.ts';
import type { RegionFile } from './table.ts';

/** A request costs a DataNode as much as several MiB of data, so the largest files are each read in one request. */
const MAX_STREAMED_FILES = 64;
/** Total chunk size, divided among the files of a scan. */
const TOTAL_CHUNK_BYTES = 6 * 2 ** 20;
const MIN_CHUNK_BYTES = 64 * 2 ** 10;

type Opener = Pick<FileOpener, 'open'>;

interface OpenFile extends RegionFile {
  hfile: HFile;
  sequenceId: number;
}

/** Yields the visible cells of one region's files within `range`, with MOB references unresolved. */
export async function* scanRegion(
  opener: Opener,
  regionFiles: RegionFile[],
  range: RowRange,
  selections: Selection[],
  options: ScanOptions,
): AsyncGenerator<CellBatch> {
  const families = selections.map(({ family }) => family.name);
  const files = await openFiles(
    opener,
    regionFiles.filter((file) => file.size > 0 && families.includes(file.family)),
  );
  const streamed = files.toSorted((a, b) => b.size - a.size).slice(0, MAX_STREAMED_FILES);
  const chunkBytes = Math.max(MIN_CHUNK_BYTES, Math.min(CHUNK_BYTES, Math.floor(TOTAL_CHUNK_BYTES / files.length)));

  const merger = new CursorMerger(selections.map((selection) => new ScanMatcher(selection, options)));
  const cursors = files.sort(compareRank).flatMap((file, rank) => {
    const rows = overlapsTimeRange(file, options) ? clipToReference(file, range) : undefined;
    const sequenceId =
      isBulkLoaded(file) && !file.hfile.info.keepsSequenceIds && !file.keepsSequenceIds ? file.sequenceId : undefined;
    const precedence = { family: families.indexOf(file.family), rank, sequenceId };
    return rows
      ? new FileCursor(file.hfile, rows, precedence, { chunkBytes, isStreamed: streamed.includes(file) })
      : [];
  });
  const startCursor = async (cursor: FileCursor): Promise<void> => {
    if (await cursor.refill()) merger.add(cursor);
  };
  try {
    await forEachSettled(cursors, OPEN_CONCURRENCY, startCursor);
    const cells = new CellBatch();
    for (let drained = merger.fill(cells); drained; drained = merger.fill(cells)) {
      if (cells.length > 0) yield cells;
      cells.length = 0;
      if (await drained.refill()) merger.add(drained);
    }
  } finally {
    await Promise.all(cursors.map((cursor) => cursor.close()));
  }
}

/** Excludes files that a compaction has replaced, as HBase does when it opens a store. */
async function openFiles(opener: Opener, files: RegionFile[]): Promise<OpenFile[]> {
  const open = async (file: RegionFile): Promise<OpenFile> => {
    const hfile = await opener.open(file.path, file.size);
    return { ...file, hfile, sequenceId: getSequenceId(file, hfile) };
  };
  const opened = await pMap(files, open, { concurrency: OPEN_CONCURRENCY });
  const replaced = new Set(
    opened.flatMap(({ family, hfile }) => hfile.info.compactedFiles.map((name) => `${family}/${name}`)),
  );
  return opened.filter(({ family, name }) => !replaced.has(`${family}/${name}`));
}

/** The sequence id of the file's flush or bulk load. */
export function getStoredSequenceId({ name }: RegionFile, hfile: HFile): number | undefined {
  const inName = /.*_SeqId_(\d+)_/.exec(name)?.[1];
  return inName === undefined ? hfile.info.maxSequenceId : Number(inName);
}

function getSequenceId(file: RegionFile, hfile: HFile): number {
  const stored = getStoredSequenceId(file, hfile);
  const id = stored === undefined ? -1 : stored + (file.reference?.half === 'top' ? 1 : 0);
  return id + (isBulkLoaded({ ...file, hfile }) && hfile.info.keepsSequenceIds ? 1 : 0);
}

function isBulkLoaded({ name, hfile }: Pick<OpenFile, 'name' | 'hfile'>): boolean {
  return name.includes('_SeqId_') || hfile.info.bulkLoadTime !== undefined;
}

function compareRank(a: OpenFile, b: OpenFile): number {
  const getLoadTime = ({ hfile }: OpenFile): number => hfile.info.bulkLoadTime ?? Number.MAX_SAFE_INTEGER;
  return (
    a.sequenceId - b.sequenceId || b.size - a.size || getLoadTime(a) - getLoadTime(b) || (a.name < b.name ? -1 : 1)
  );
}

/** HBase also skips files by time range, which affects the result under NEW_VERSION_BEHAVIOR. */
function overlapsTimeRange({ hfile }: OpenFile, { startTime, endTime }: ScanOptions): boolean {
  const { timeRange } = hfile.info;
  if (!timeRange) return true;
  if (startTime !== undefined && timeRange.to < parseTimestamp(startTime)) return false;
  return endTime === undefined || timeRange.from < parseTimestamp(endTime);
}

function clipToReference({ reference }: RegionFile, range: RowRange): RowRange | undefined {
  if (!reference) return range;
  if (reference.half === 'top') return intersectRanges(range, { startRow: reference.row, stopRow: '' });
  return reference.row === '' ? undefined : intersectRanges(range, { startRow: '', stopRow: reference.row });
}
