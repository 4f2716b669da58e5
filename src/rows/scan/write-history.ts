import { CellType } from '../../hbase/hfile/cell-block.ts';

/** The writes up to a marker that deletes all older versions, or up to the present. */
interface Interval {
  lastSequenceId: number;
  deletesUpTo?: bigint;
  /** The single-version delete markers in this interval. */
  versionMarkers: { time: bigint; sequenceId: number }[];
  /** The newer puts that were live just before each of those markers, and at the end of the interval. */
  checkpoints: { sequenceId: number; livePuts: Set<number> }[];
}

/**
 * Implements NEW_VERSION_BEHAVIOR, where write order matters: a marker hides only earlier puts, and a put that once
 * exceeded VERSIONS stays hidden. Cells arrive newest first, so this tracks the live puts at each marker.
 */
export class WriteHistory {
  private readonly maxVersions: number;
  private familyIntervals: Interval[] = [];
  private intervals: Interval[] = [];
  private last: { time: bigint; sequenceId: number } | undefined;

  constructor(maxVersions: number) {
    this.maxVersions = maxVersions;
  }

  startRow(): void {
    this.familyIntervals = [createInterval(Infinity)];
  }

  startColumn(): void {
    this.intervals = this.familyIntervals.map((interval) => ({
      ...interval,
      versionMarkers: [...interval.versionMarkers],
      checkpoints: interval.checkpoints.map(({ sequenceId }) => ({ sequenceId, livePuts: new Set() })),
    }));
    this.last = undefined;
  }

  addMarker(type: number, time: bigint, sequenceId: number): void {
    const isFamilyMarker = type === CellType.DeleteFamily || type === CellType.DeleteFamilyVersion;
    for (const intervals of isFamilyMarker ? [this.familyIntervals, this.intervals] : [this.intervals]) {
      const index = intervals.findIndex((interval) => interval.lastSequenceId >= sequenceId);
      const interval = intervals[index] as Interval;
      if (type === CellType.DeleteFamily || type === CellType.DeleteColumn) {
        // Of two markers with one sequence id, the later timestamp applies.
        const existing = interval.lastSequenceId === sequenceId ? (interval.deletesUpTo ?? time) : undefined;
        if (existing === undefined) intervals.splice(index, 0, createInterval(sequenceId, time));
        else if (time > existing) interval.deletesUpTo = time;
      } else {
        interval.versionMarkers.push({ time, sequenceId });
        const next = interval.checkpoints.findIndex((checkpoint) => checkpoint.sequenceId >= sequenceId);
        interval.checkpoints.splice(next, 0, { sequenceId, livePuts: new Set(interval.checkpoints[next]?.livePuts) });
      }
    }
  }

  /** Must be called for each put of the column. */
  isVisible(time: bigint, sequenceId: number): boolean {
    // HBase keeps an overwritten put live until the last write of its timestamp, not only until the next.
    const overwritten = this.last?.time === time ? this.last.sequenceId : Infinity;
    if (overwritten === Infinity) this.last = { time, sequenceId };
    for (const interval of this.intervals) {
      if (interval.lastSequenceId < sequenceId) continue;
      let deleted = Infinity;
      for (const marker of interval.versionMarkers)
        if (marker.time === time && marker.sequenceId >= sequenceId) deleted = Math.min(deleted, marker.sequenceId);
      for (const checkpoint of interval.checkpoints) {
        if (checkpoint.sequenceId < sequenceId || checkpoint.sequenceId > Math.min(overwritten, deleted)) continue;
        if (checkpoint.livePuts.size >= this.maxVersions) return false;
        checkpoint.livePuts.add(sequenceId);
      }
      if (deleted < Infinity || (interval.deletesUpTo !== undefined && time <= interval.deletesUpTo)) return false;
    }
    return overwritten === Infinity;
  }
}

function createInterval(lastSequenceId: number, deletesUpTo?: bigint): Interval {
  const checkpoints = [{ sequenceId: Infinity, livePuts: new Set<number>() }];
  return { lastSequenceId, deletesUpTo, versionMarkers: [], checkpoints };
}
