import { type CellBlock, CellType } from '../../hbase/hfile/cell-block.ts';
import { ACCESS_TAGS, CLIENT_TAGS, hasTag, selectTags, VISIBILITY_TAGS } from '../../hbase/hfile/tags.ts';
import { encodeCell, LATEST_TIMESTAMP } from '../../hbase/rpc/key-values.ts';
import type { HashOptions } from '../hash/batching.ts';
import { ALL_VERSIONS } from '../scan/source.ts';
import type { Family } from '../scan/table.ts';
import { ColumnCounter } from './column-counter.ts';

/** What a comparison may write to make its target equal to its source. */
export interface RepairOptions {
  puts: boolean;
  deletes: boolean;
  /** Write visibility labels and cell ACLs unchanged. Otherwise cells that have them are refused. */
  carryLabels?: boolean;
  skipSafetySnapshot?: boolean;
  /** The name of the snapshot to take before the first destructive write. The workflow sets it. */
  safetySnapshot?: string;
}

export interface RepairAction {
  /** Absent if the cell is refused for its labels. */
  cell?: Buffer;
  /** It may overwrite, hide or delete a live cell. */
  isDestructive?: boolean;
}

export interface RepairCounts {
  destructiveCount: number;
  refusedCount: number;
}

/** By family: the target's VERSIONS, where the source keeps more. */
export type VersionLimits = Record<string, number>;

const NO_VALUE = Buffer.alloc(0);

export function getVersionLimits(source: Family[], target: Family[]): VersionLimits | undefined {
  const limited = target.filter(({ name, maxVersions }) =>
    source.some((family) => family.name === name && family.maxVersions > maxVersions),
  );
  if (limited.length === 0) return undefined;
  return Object.fromEntries(limited.map(({ name, maxVersions }) => [name, maxVersions]));
}

/** Chooses the write for each difference. Every cell of both scans must be added before it is planned. */
export class RepairPlanner {
  readonly #repair: RepairOptions;
  readonly #options: HashOptions;
  readonly #versions: number;
  readonly #versionLimits: Map<string, number> | undefined;
  /** Only needed where a scan does not show all versions, or the target cannot keep them. */
  readonly #columns: Record<'source' | 'target', ColumnCounter> | undefined;

  constructor(repair: RepairOptions, options: HashOptions & { versionLimits?: VersionLimits }) {
    this.#repair = repair;
    this.#options = options;
    this.#versions = options.versions ?? 1;
    this.#versionLimits = options.versionLimits && new Map(Object.entries(options.versionLimits));
    if (this.#versions < ALL_VERSIONS || options.versionLimits)
      this.#columns = { source: new ColumnCounter(), target: new ColumnCounter() };
  }

  addSourceCell(block: CellBlock, cell: number): void {
    this.#columns?.source.add(block, cell);
  }

  addTargetCell(block: CellBlock, cell: number): void {
    this.#columns?.target.add(block, cell);
  }

  /** Whether a source cell is older than the versions that the target's family keeps. */
  exceedsTargetVersions(block: CellBlock, cell: number): boolean {
    const limit = this.#versionLimits?.get(block.getFamily(cell).toString());
    return limit !== undefined && (this.#columns?.source.getVersionCount(block, cell) ?? 0) > limit;
  }

  /** `hasOlderVersion`: the target's scan shows this column with the same or an earlier timestamp. */
  planPut(block: CellBlock, cell: number, hasOlderVersion: boolean): RepairAction | undefined {
    if (!this.#repair.puts) return undefined;
    // A label is stored as an ordinal in one cluster's hbase:labels, and may mean another label in the target's.
    if (!this.#repair.carryLabels && hasTag(block, cell, ACCESS_TAGS)) return {};
    const { ignoreTimestamps, startTime, endTime } = this.#options;
    const mayHaveUnscannedVersion =
      startTime !== undefined ||
      endTime !== undefined ||
      (this.#columns?.target.getVersionCount(block, cell) ?? 0) >= this.#versions;
    const put = encodeCell({
      ...getColumn(block, cell),
      timestamp: ignoreTimestamps ? LATEST_TIMESTAMP : block.getTimestamp(cell),
      type: CellType.Put,
      value: block.getValue(cell),
      tags: selectTags(block, cell, CLIENT_TAGS),
    });
    return { cell: put, isDestructive: hasOlderVersion || mayHaveUnscannedVersion };
  }

  /** Plans a delete marker for the cell's exact version. */
  planDelete(block: CellBlock, cell: number): RepairAction | undefined {
    if (!this.#repair.deletes) return undefined;
    // The source's scan of this column ended at its version limit, so the source may hold this older version too.
    if ((this.#columns?.source.getVersionCount(block, cell) ?? 0) >= this.#versions) return undefined;
    // A marker hides only cells with the same labels.
    const tags = selectTags(block, cell, VISIBILITY_TAGS);
    if (tags && !this.#repair.carryLabels) return {};
    const timestamp = block.getTimestamp(cell);
    const marker = encodeCell({ ...getColumn(block, cell), timestamp, type: CellType.Delete, value: NO_VALUE, tags });
    return { cell: marker, isDestructive: true };
  }
}

function getColumn(block: CellBlock, cell: number): Record<'row' | 'family' | 'qualifier', Buffer> {
  return { row: block.getRow(cell), family: block.getFamily(cell), qualifier: block.getQualifier(cell) };
}
