// Proves that a table's log is complete. A region numbers everything that it does, so an id without an entry is a write
// that was lost or never logged, unless a marker or an empty flush accounts for it. It does no I/O.

import { hash } from 'node:crypto';
import type { FilesByFamily, WalMarker } from '../../hbase/wal/markers.ts';
import type { LogGap } from '../../repository/wal/log-state.ts';

/** A marker, or edits with consecutive ids in one WAL file. */
interface LoggedSpan {
  firstId: number;
  lastId: number;
  firstTime: number;
  lastTime: number;
  walFile: string;
  marker?: WalMarker;
}

/** Ids without an entry while the memstore was empty: an empty flush or a snapshot, or else a SKIP_WAL write. */
export interface UnexplainedIds {
  firstId: number;
  lastId: number;
  /** The times between which they were used. */
  from: number;
  to: number;
}

export interface RegionProgress {
  /** All ids up to this one are accounted for. */
  lastId: number;
  lastTime: number;
  lastWalFile?: string;
  lastEditId: number;
  lastFlushId: number;
  openedAt: number;
  isClosed?: boolean;
  /** Hashes of the names of its store files. */
  files: FilesByFamily;
  unexplained: UnexplainedIds[];
}

/** Serializable as JSON. Both are by encoded region name. */
export interface TableProgress {
  startedAt: number;
  regions: Record<string, RegionProgress>;
  /** Spans that are not checked yet, by WAL file. */
  unchecked: Record<string, Record<string, LoggedSpan[]>>;
}

/** A flush that has written the cells with those `ids`, if there are any. */
export interface FlushInspection {
  region: string;
  files: FilesByFamily;
  ids: UnexplainedIds[];
}

export interface ContinuityResult {
  gaps: LogGap[];
  /** The result holds only if these files have no cell with an unexplained id. */
  inspections: FlushInspection[];
  provenThrough: number;
  /** The earliest time at which a region was closed, which is when a new schema begins to apply. */
  firstCloseTime?: number;
}

/** A lost WAL that held an edit and its flush takes this many ids, and leaves the memstore empty too. */
const MIN_IDS_OF_LOST_FLUSH = 4;
/** A new table's regions open with this id. Those of a split or a merge continue their parents' ids. */
const FIRST_OPEN_ID = 2;
const LINKED_REGION = /\.([0-9a-f]{32})$|=([0-9a-f]{32})-[^.]+$/;

export function createRegionProgress(lastId: number, time: number, files: FilesByFamily): RegionProgress {
  const hashed = Object.fromEntries(Object.entries(files).map(([family, names]) => [family, names.map(hashName)]));
  return { lastId, lastTime: time, lastEditId: 0, lastFlushId: 0, openedAt: time, files: hashed, unexplained: [] };
}

export function recordEntry(
  { unchecked }: TableProgress,
  region: string,
  id: number,
  time: number,
  walFile: string,
  marker?: WalMarker,
): void {
  unchecked[region] ??= {};
  unchecked[region][walFile] ??= [];
  const spans = unchecked[region][walFile];
  const last = spans.at(-1);
  if (last && !last.marker && !marker && last.lastId + 1 === id) {
    last.lastId = id;
    last.lastTime = time;
  } else spans.push({ firstId: id, lastId: id, firstTime: time, lastTime: time, walFile, marker });
}

/**
 * Checks the recorded entries, and updates `table` in place. All entries that were acknowledged up to `readThrough` must
 * have been recorded. `completeThrough` is the previous result.
 */
export function checkContinuity(table: TableProgress, completeThrough: number, readThrough: number): ContinuityResult {
  const result: ContinuityResult = { gaps: [], inspections: [], provenThrough: readThrough };
  // A parent is checked before the regions that it was split or merged into.
  const regions = Object.entries(table.unchecked)
    .map(([name, spansByFile]) => ({ name, spans: orderSpans(Object.values(spansByFile)) }))
    .sort(
      (a, b) =>
        Number(b.name in table.regions) - Number(a.name in table.regions) ||
        (a.spans[0]?.firstId ?? 0) - (b.spans[0]?.firstId ?? 0),
    );
  table.unchecked = {};
  for (const { name, spans } of regions) {
    const deferred = new RegionChecker(table, name, { completeThrough, readThrough }, result).check(spans);
    if (deferred.length === 0) continue;
    table.unchecked[name] = Object.groupBy(deferred, ({ walFile }) => walFile) as Record<string, LoggedSpan[]>;
    result.provenThrough = Math.min(result.provenThrough, table.regions[name]?.lastTime ?? readThrough);
  }
  for (const { unexplained } of Object.values(table.regions))
    for (const { from } of unexplained) result.provenThrough = Math.min(result.provenThrough, from);
  return result;
}

/** Orders by id, except that a region that opens after a crash can reuse the ids of its last markers. */
function orderSpans(spansByFile: LoggedSpan[][]): LoggedSpan[] {
  const sequences: [LoggedSpan, ...LoggedSpan[]][] = [];
  for (const spans of spansByFile)
    for (const [index, span] of spans.entries()) {
      if (index === 0 || span.marker?.type === 'open') sequences.push([span]);
      else sequences.at(-1)?.push(span);
    }
  return sequences
    .sort(([a], [b]) => {
      const later = a.firstTime > b.firstTime ? a : b;
      return later.marker?.type === 'open' ? a.firstTime - b.firstTime : a.firstId - b.firstId;
    })
    .flat();
}

class RegionChecker {
  readonly #table: TableProgress;
  readonly #name: string;
  readonly #times: { completeThrough: number; readThrough: number };
  readonly #result: ContinuityResult;

  constructor(
    table: TableProgress,
    name: string,
    times: { completeThrough: number; readThrough: number },
    result: ContinuityResult,
  ) {
    this.#table = table;
    this.#name = name;
    this.#times = times;
    this.#result = result;
  }

  /** Returns the spans that must wait, since the entries before them may be in a file that was read earlier. */
  check(spans: LoggedSpan[]): LoggedSpan[] {
    const reservedIds = new Set(spans.map(({ marker }) => (marker && 'reservedId' in marker ? marker.reservedId : -1)));
    for (const [index, span] of spans.entries()) {
      const region = this.#table.regions[this.#name];
      const { marker, firstId, firstTime } = span;
      const isOpen = marker?.type === 'open';
      const isKnown = region
        ? span.lastId <= region.lastId && (!isOpen || firstTime <= region.openedAt)
        : span.lastTime <= this.#table.startedAt;
      if (isKnown) continue;
      let firstMissingId = (region?.lastId ?? 0) + 1;
      while (reservedIds.has(firstMissingId)) firstMissingId++;
      if (firstMissingId < firstId && firstTime > this.#times.readThrough) return spans.slice(index);

      if (!region) this.#checkNewRegion(span);
      else if (firstMissingId < firstId) this.#checkMissingIds(region, span, firstMissingId);
      if (region && isOpen) this.#checkReopening(region, marker, firstTime);
      if (!region || isOpen)
        this.#table.regions[this.#name] = createRegionProgress(firstId, firstTime, isOpen ? marker.files : {});
      this.#apply(this.#table.regions[this.#name] as RegionProgress, span);
    }
    return [];
  }

  #checkNewRegion({ marker, firstTime }: LoggedSpan): void {
    const { regions } = this.#table;
    if (marker?.type !== 'open') {
      this.#addGap(
        'missing-edits',
        this.#times.completeThrough,
        firstTime,
        `The first entries of region ${this.#name} are missing.`,
      );
      return;
    }
    const hasClosedParent = (file: string): boolean => {
      const [, referenced, linked] = LINKED_REGION.exec(file) ?? [];
      return regions[referenced ?? linked ?? '']?.isClosed === true;
    };
    if (marker.reservedId <= FIRST_OPEN_ID || !Object.values(marker.files).flat().every(hasClosedParent))
      this.#addReplacement(firstTime);
  }

  #checkMissingIds(region: RegionProgress, span: LoggedSpan, firstId: number): void {
    const ids = {
      firstId,
      lastId: span.firstId - 1,
      from: Math.max(this.#times.completeThrough, region.lastTime),
      to: span.firstTime,
    };
    const mayHaveLostFlush = span.firstId - firstId >= MIN_IDS_OF_LOST_FLUSH && span.walFile !== region.lastWalFile;
    if (region.lastEditId > region.lastFlushId || mayHaveLostFlush || span.marker?.type === 'open')
      this.#result.gaps.push(createMissingEditsGap(this.#name, ids));
    else region.unexplained.push(ids);
  }

  #checkReopening(
    region: RegionProgress,
    { reservedId, files }: { reservedId: number; files: FilesByFamily },
    time: number,
  ): void {
    // The crash has discarded the memstore that would have told.
    for (const ids of region.unexplained) this.#result.gaps.push(createMissingEditsGap(this.#name, ids));
    const reopened = createRegionProgress(0, 0, files).files;
    const describe = (each: FilesByFamily): string => Object.values(each).flat().sort().join();
    if (Object.keys(reopened).sort().join() !== Object.keys(region.files).sort().join())
      this.#addGap('schema-changed', time - 1, time, 'A column family was added or dropped.');
    // The recovery from a crash adds files without a marker.
    else if (reservedId <= region.lastEditId || (region.isClosed && describe(reopened) !== describe(region.files)))
      this.#addReplacement(time);
  }

  #apply(region: RegionProgress, { marker, lastId, lastTime, walFile }: LoggedSpan): void {
    Object.assign(region, { lastId, lastTime, lastWalFile: walFile });
    const updateFiles = (family: string, added: string[], removed: string[] = []): void => {
      const names = new Set([...(region.files[family] ?? []), ...added.map(hashName)]);
      region.files[family] = [...names.difference(new Set(removed.map(hashName)))];
    };
    if (!marker) region.lastEditId = lastId;
    else if (marker.type === 'flush-start') region.lastFlushId = marker.reservedId;
    else if (marker.type === 'compaction') updateFiles(marker.family, marker.outputs, marker.inputs);
    else if (marker.type === 'flush' || marker.type === 'bulk-load') {
      for (const [family, names] of Object.entries(marker.files)) updateFiles(family, names);
      if (marker.type === 'flush') this.#inspectFlush(region, marker);
    } else if (marker.type === 'empty-flush' || marker.type === 'close') {
      // An unlogged write would still be in the memstore, or in a flush that has been inspected.
      region.unexplained = [];
      region.isClosed = marker.type === 'close';
      if (region.isClosed) this.#result.firstCloseTime = Math.min(this.#result.firstCloseTime ?? lastTime, lastTime);
    }
  }

  #inspectFlush(region: RegionProgress, { reservedId, files }: { reservedId: number; files: FilesByFamily }): void {
    const ids = region.unexplained.filter(({ firstId }) => firstId < reservedId);
    if (ids.length > 0) this.#result.inspections.push({ region: this.#name, files, ids });
    if (Object.keys(region.files).every((family) => family in files))
      region.unexplained = region.unexplained.filter((each) => !ids.includes(each));
  }

  /** Nothing was written between the closing of the old regions and `time`. */
  #addReplacement(time: number): void {
    this.#addGap('table-replaced', time - 1, time, 'The table was truncated, recreated or restored from a snapshot.');
  }

  #addGap(cause: LogGap['cause'], from: number, to: number, reason: string): void {
    this.#result.gaps.push({ from, to, cause, reason });
  }
}

export function createMissingEditsGap(region: string, { firstId, lastId, from, to }: UnexplainedIds): LogGap {
  const ids = firstId === lastId ? `id ${firstId}` : `ids ${firstId} to ${lastId}`;
  const reason = `Region ${region} has no WAL entry for sequence ${ids}: a write skipped the WAL, or a WAL was lost.`;
  return { from, to, cause: 'missing-edits', reason };
}

function hashName(name: string): string {
  return hash('md5', name, 'base64url').slice(0, 8);
}
