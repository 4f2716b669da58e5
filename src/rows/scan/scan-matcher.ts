import { CELL_STRIDE, type CellBlock, CellType, compareBytes, toDataView } from '../../hbase/hfile/cell-block.ts';
import { TTL_TAG } from '../../hbase/hfile/tags.ts';
import { KeyBuffer } from './key-buffer.ts';
import { parseTimestamp, type Selection } from './selection.ts';
import type { ScanOptions } from './source.ts';
import { WriteHistory } from './write-history.ts';

const PUT = CellType.Put;

/** A timestamp as two 32-bit words, as cells store it. */
class Instant {
  private readonly high: number;
  private readonly low: number;

  constructor(high: number, low: number) {
    this.high = high;
    this.low = low;
  }

  static of(time: bigint): Instant {
    return new Instant(Number(time >> 32n), Number(BigInt.asIntN(32, time)));
  }

  /** Negative if the cell is older. */
  compare(block: CellBlock, cell: number): number {
    return block.getTimeHigh(cell) - this.high || (block.getTimeLow(cell) >>> 0) - (this.low >>> 0);
  }
}

/** Decides which of a family's merged cells a scan returns. */
export class ScanMatcher {
  private readonly raw: boolean;
  private readonly asOf: number;
  private readonly maxVersions: number;
  private readonly minVersions: number;
  private readonly keepsDeletedCells: boolean;
  private readonly start: Instant | undefined;
  private readonly end: Instant | undefined;
  private readonly expiryCutoff: Instant | undefined;
  private readonly qualifiers: DataView[] | undefined;
  private readonly history: WriteHistory | undefined;

  // State of the current row.
  private isFirstColumn = true;
  private nextQualifier = 0;
  private familyDeleted: Instant | undefined;
  private deletedFamilyVersions: Set<bigint> | undefined;

  // State of the current column.
  private readonly qualifier = new KeyBuffer();
  private isSelected = true;
  private isDeleted = false;
  private versionCount = 0;
  /** The last cell that hides others with its timestamp: a version delete marker or a returned cell. */
  private lastType = 0;
  private lastHigh = 0;
  private lastLow = 0;

  constructor({ family, qualifiers }: Selection, { asOf, raw = false, versions = 1, startTime, endTime }: ScanOptions) {
    this.raw = raw;
    this.asOf = asOf;
    this.maxVersions = raw ? versions : Math.min(versions, family.maxVersions);
    this.minVersions = family.minVersions;
    this.keepsDeletedCells = family.keepsDeletedCells;
    this.start = startTime === undefined ? undefined : Instant.of(parseTimestamp(startTime));
    this.end = endTime === undefined ? undefined : Instant.of(parseTimestamp(endTime));
    const ttl = raw ? undefined : family.ttlSeconds;
    this.expiryCutoff = ttl === undefined ? undefined : Instant.of(BigInt(Math.floor(asOf) - ttl * 1000));
    this.qualifiers = qualifiers?.map(toDataView);
    this.history = family.newVersionBehavior && !raw ? new WriteHistory(family.maxVersions) : undefined;
  }

  startRow(): void {
    this.isFirstColumn = true;
    this.nextQualifier = 0;
    this.familyDeleted = undefined;
    this.deletedFamilyVersions = undefined;
    this.history?.startRow();
  }

  /** Must be called for every cell of the row, in order. */
  accepts(block: CellBlock, cell: number): boolean {
    const offset = block.getQualifierOffset(cell);
    const length = block.getQualifierLength(cell);
    if (this.isFirstColumn || this.qualifier.compare(block.keyView, offset, length) !== 0)
      this.startColumn(block.keyView, offset, length);

    if (block.getTagsLength(cell) > 0 && this.isCellTtlExpired(block, cell)) return false;
    if (this.start !== undefined && this.start.compare(block, cell) < 0) return false;
    const isTooNew = this.end !== undefined && this.end.compare(block, cell) >= 0;
    const type = block.getType(cell);
    if (type !== PUT && !this.raw) {
      if (!(isTooNew && this.keepsDeletedCells)) this.addMarker(block, cell, type);
      return false;
    }
    if (!this.isSelected || this.isMasked(block, cell) || isTooNew) return false;

    const high = block.getTimeHigh(cell);
    const low = block.getTimeLow(cell);
    if (this.lastType !== 0 && high === this.lastHigh && low === this.lastLow && (type === this.lastType || !this.raw))
      return false;
    if (type === PUT) this.versionCount++;
    if (this.versionCount > this.maxVersions) return false;
    this.lastType = type;
    this.lastHigh = high;
    this.lastLow = low;
    return (
      this.expiryCutoff === undefined ||
      this.versionCount <= this.minVersions ||
      this.expiryCutoff.compare(block, cell) >= 0
    );
  }

  /** Fast path: accepts the simple puts that follow an accepted cell, up to `end`, and returns the last one. */
  acceptRun(block: CellBlock, accepted: number, end: number): number {
    if (this.qualifiers || this.history || this.familyDeleted || this.deletedFamilyVersions) return accepted;
    const hasTimeLimits = this.start !== undefined || this.end !== undefined || this.expiryCutoff !== undefined;
    let next = accepted + CELL_STRIDE;
    while (next < end && block.isSimplePut(next) && (!hasTimeLimits || this.isInTimeRange(block, next)))
      next += CELL_STRIDE;
    const last = next - CELL_STRIDE;
    // If the row may continue, update the column state.
    if (last > accepted && (next === end || block.getRowOffset(next) === block.getRowOffset(last)))
      this.accepts(block, last);
    return last;
  }

  private isInTimeRange(block: CellBlock, cell: number): boolean {
    const { start, end, expiryCutoff } = this;
    return (
      (start === undefined || start.compare(block, cell) >= 0) &&
      (end === undefined || end.compare(block, cell) < 0) &&
      (expiryCutoff === undefined || expiryCutoff.compare(block, cell) >= 0)
    );
  }

  private startColumn(keys: DataView, offset: number, length: number): void {
    this.qualifier.set(keys, offset, length);
    this.isFirstColumn = false;
    this.isDeleted = false;
    this.versionCount = 0;
    this.lastType = 0;
    if (this.qualifiers !== undefined) this.isSelected = this.seekQualifier(this.qualifiers, keys, offset, length);
    if (this.history !== undefined) this.history.startColumn();
  }

  /** Advances through the selected qualifiers, and returns whether this one is selected. */
  private seekQualifier(qualifiers: DataView[], keys: DataView, offset: number, length: number): boolean {
    for (let selected = qualifiers[this.nextQualifier]; selected; selected = qualifiers[++this.nextQualifier]) {
      const order = compareBytes(keys, offset, length, selected, 0, selected.byteLength);
      if (order <= 0) return order === 0;
    }
    return false;
  }

  private isCellTtlExpired(block: CellBlock, cell: number): boolean {
    const ttl = block.findTag(cell, TTL_TAG);
    return ttl?.length === 8 && block.getTimestamp(cell) + ttl.readBigInt64BE() < this.asOf;
  }

  private addMarker(block: CellBlock, cell: number, type: number): void {
    if (this.history) this.history.addMarker(type, block.getTimestamp(cell), block.getSequenceId(cell));
    else if (type === CellType.DeleteFamily)
      this.familyDeleted ??= new Instant(block.getTimeHigh(cell), block.getTimeLow(cell));
    else if (type === CellType.DeleteColumn) this.isDeleted = true;
    else if (type === CellType.DeleteFamilyVersion) {
      this.deletedFamilyVersions ??= new Set();
      this.deletedFamilyVersions.add(block.getTimestamp(cell));
    } else {
      this.lastType = type;
      this.lastHigh = block.getTimeHigh(cell);
      this.lastLow = block.getTimeLow(cell);
    }
  }

  private isMasked(block: CellBlock, cell: number): boolean {
    if (this.history !== undefined) return !this.history.isVisible(block.getTimestamp(cell), block.getSequenceId(cell));
    return (
      this.isDeleted ||
      (this.familyDeleted !== undefined && this.familyDeleted.compare(block, cell) <= 0) ||
      (this.deletedFamilyVersions?.has(block.getTimestamp(cell)) ?? false)
    );
  }
}
