import { SnapferryError } from '../../common/errors.ts';
import { CELL_STRIDE, compareQualifiers, compareRows, compareVersions } from '../../hbase/hfile/cell-block.ts';
import type { FileCursor } from './file-cursor.ts';
import { KeyBuffer } from './key-buffer.ts';
import type { ScanMatcher } from './scan-matcher.ts';
import type { CellBatch } from './source.ts';

/**
 * Merges a region's files on two levels, so that row keys are compared once per row instead of once per cell. Waiting
 * cursors are ordered by row; active cursors are in the current row and family, ordered by column.
 */
export class CursorMerger {
  private readonly matchers: ScanMatcher[];
  // Both lists are in descending order, so `pop` returns the next cursor.
  private readonly waiting: FileCursor[] = [];
  private readonly active: FileCursor[] = [];
  private readonly row = new KeyBuffer();
  private family = -1;
  private isNewRow = true;

  /** One matcher per family, in family order. */
  constructor(matchers: ScanMatcher[]) {
    this.matchers = matchers;
  }

  /** Adds a cursor that has just been refilled. */
  add(cursor: FileCursor): void {
    if (cursor.family === this.family && this.compareWithRow(cursor) === 0) this.activate(cursor);
    else this.enqueue(cursor);
  }

  /** Appends visible cells until a cursor needs a refill, and returns it. Returns undefined at the end. */
  fill(cells: CellBatch): FileCursor | undefined {
    const { active } = this;
    while (active.length > 0 || this.startFamily()) {
      const cursor = active.pop() as FileCursor;
      const nextCursor = active.length > 0 ? active[active.length - 1] : undefined;
      const matcher = this.matchers[this.family] as ScanMatcher;
      const { block, end } = cursor;
      const row = block.getRowOffset(cursor.cell);
      do {
        if (matcher.accepts(block, cursor.cell)) {
          cells.push(block, cursor.cell, this.isNewRow);
          this.isNewRow = false;
          if (nextCursor === undefined) {
            const next = cursor.cell + CELL_STRIDE;
            cursor.cell = matcher.acceptRun(block, cursor.cell, end);
            cells.pushRun(block, next, cursor.cell + CELL_STRIDE);
          }
        }
        cursor.cell += CELL_STRIDE;
        if (cursor.cell === end) return cursor;
      } while (
        block.getRowOffset(cursor.cell) === row &&
        (nextCursor === undefined || compareByColumn(cursor, nextCursor) < 0)
      );
      if (block.getRowOffset(cursor.cell) === row) this.activate(cursor);
      else this.enqueue(cursor);
    }
    return undefined;
  }

  private startFamily(): boolean {
    const { waiting } = this;
    const first = waiting.pop();
    if (!first) return false;
    const order = this.compareWithRow(first);
    if ((order || first.family - this.family) <= 0)
      throw new SnapferryError(
        'damaged',
        `${first.hfile.file.name} is damaged: its rows are out of order.`,
        undefined,
        first.hfile.file.location,
      );
    if (order > 0) {
      this.row.set(first.block.keyView, first.block.getRowOffset(first.cell), first.block.getRowLength(first.cell));
      this.isNewRow = true;
    }
    this.family = first.family;
    (this.matchers[first.family] as ScanMatcher).startRow();
    this.active.push(first);
    while (waiting.length > 0 && compareByRow(waiting[waiting.length - 1] as FileCursor, first) === 0)
      this.activate(waiting.pop() as FileCursor);
    return true;
  }

  private compareWithRow({ block, cell }: FileCursor): number {
    return this.row.compare(block.keyView, block.getRowOffset(cell), block.getRowLength(cell));
  }

  private enqueue(cursor: FileCursor): void {
    insertSorted(this.waiting, cursor, compareByRow);
  }

  private activate(cursor: FileCursor): void {
    insertSorted(this.active, cursor, compareByColumn);
  }
}

function insertSorted(list: FileCursor[], cursor: FileCursor, compare: (a: FileCursor, b: FileCursor) => number): void {
  let low = 0;
  for (let high = list.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (compare(cursor, list[middle] as FileCursor) < 0) low = middle + 1;
    else high = middle;
  }
  list.push(cursor);
  for (let i = list.length - 1; i > low; i--) list[i] = list[i - 1] as FileCursor;
  list[low] = cursor;
}

function compareByRow(a: FileCursor, b: FileCursor): number {
  return compareRows(a.block, a.cell, b.block, b.cell) || a.family - b.family;
}

function compareByColumn(a: FileCursor, b: FileCursor): number {
  return (
    compareQualifiers(a.block, a.cell, b.block, b.cell) ||
    compareVersions(a.block, a.cell, b.block, b.cell) ||
    b.block.getSequenceId(b.cell) - a.block.getSequenceId(a.cell) ||
    b.rank - a.rank
  );
}
