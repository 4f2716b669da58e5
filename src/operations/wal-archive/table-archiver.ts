import { hasKind } from '../../common/errors.ts';
import { parseTableName } from '../../hbase/snapshot/layout.ts';
import { locateFile } from '../../hbase/snapshot/locate.ts';
import type { TableSchema } from '../../hbase/snapshot/schema.ts';
import { resolveStoreFilePath } from '../../hbase/snapshot/store-file.ts';
import { parseMarker } from '../../hbase/wal/markers.ts';
import type { WalEntry } from '../../hbase/wal/wal-reader.ts';
import type { LogGap, TableLog } from '../../repository/wal/log-state.ts';
import { MAX_SKEW_MS } from '../../repository/wal/recovery-point.ts';
import type { Store } from '../../store/store.ts';
import { checkContinuity, recordEntry, type TableProgress } from './continuity.ts';
import { inspectFlush } from './flush-inspection.ts';
import type { LogWriter } from './log-writer.ts';
import type { RegionMonitor } from './region-monitor.ts';
import { findUnsupportedSetting, getFamilies } from './table-support.ts';

/** Serializable as JSON. */
export interface TableCheckpoint {
  progress: TableProgress;
  /** The settings that decide which cells a scan shows. Absent while the table does not exist. */
  schema?: string;
  /** Bulk-loaded files that are not copied yet. `path` is a `StoreFile.path`. */
  bulkLoads: { path: string; sequenceId: number; writeTime: number }[];
  /** It has had an encrypted family. */
  isEncrypted?: boolean;
  /** When its subscription was found removed. */
  stopRequestedAt?: number;
}

const MAX_GAPS = 1000;
const CLOSED_REGION_RETENTION_MS = 86_400_000;

export function describeSchema(table: string, schema: TableSchema | undefined): string | undefined {
  return schema && JSON.stringify(getFamilies(table, schema).map(({ isMob: _, ...family }) => family));
}

/** Appends a gap, or extends the last one. Returns whether it is a new one. */
export function addGap({ gaps }: TableLog, gap: LogGap): boolean {
  const last = gaps.at(-1);
  if (last && gap.from <= last.to && (last.cause !== 'not-archived' || gap.cause === last.cause)) {
    Object.assign(last, { from: Math.min(last.from, gap.from), to: Math.max(last.to, gap.to) });
    return false;
  }
  gaps.push(gap);
  // Joining two gaps only loses the window between them.
  if (gaps.length > MAX_GAPS) gaps.splice(0, 2, { ...(gaps[1] as LogGap), from: (gaps[0] as LogGap).from });
  return true;
}

/** Archives one table's entries, and advances `log` and `checkpoint` in place. */
export class TableArchiver {
  readonly table: string;
  readonly log: TableLog;
  readonly checkpoint: TableCheckpoint;
  readonly writer: LogWriter;
  /** Gaps that are not in the log yet. */
  readonly #gaps: LogGap[] = [];

  constructor(table: string, log: TableLog, checkpoint: TableCheckpoint, writer: LogWriter) {
    this.table = table;
    this.log = log;
    this.checkpoint = checkpoint;
    this.writer = writer;
  }

  addEntry(entry: WalEntry, walFile: { name: string; isEncrypted: boolean }): void {
    const { progress, bulkLoads } = this.checkpoint;
    const { region, sequenceId, writeTime } = entry;
    if (writeTime < progress.startedAt - MAX_SKEW_MS) return;
    const marker = parseMarker(entry);
    recordEntry(progress, region, sequenceId, writeTime, walFile.name, marker);
    if (!marker) this.writer.add(sequenceId, writeTime, entry.cells, walFile.isEncrypted);
    if (marker?.type !== 'bulk-load') return;
    for (const [family, names] of Object.entries(marker.files))
      for (const name of names) {
        const path = resolveStoreFilePath(parseTableName(this.table), region, family, name);
        bulkLoads.push({ path, sequenceId: marker.reservedId, writeTime });
      }
  }

  /** Call it promptly: HBase deletes a bulk-loaded file 5 minutes after it has been compacted. */
  async copyBulkLoads(clusterRoot: Store): Promise<void> {
    for (const { path, sequenceId, writeTime } of this.checkpoint.bulkLoads.splice(0)) {
      let reason = `The bulk-loaded file ${path} was deleted before it was archived.`;
      const file = await locateFile(clusterRoot, path);
      try {
        if (file) await this.writer.addBulkFile(clusterRoot, file, sequenceId, writeTime);
        if (file) continue;
      } catch (error) {
        if (!hasKind(error, 'damaged')) throw error;
        reason = error.message;
      }
      this.reportGap({ from: writeTime - 1, to: writeTime, cause: 'missing-edits', reason });
    }
  }

  /**
   * Advances `completeThrough` as far as the log is proven. All entries that were acknowledged up to `readThrough` must
   * have been added. `schema` was read after that time and before those entries.
   */
  async advance(
    readThrough: number,
    schema: TableSchema | undefined,
    clusterRoot: Store,
    monitor: RegionMonitor,
  ): Promise<void> {
    const { table, log, checkpoint } = this;
    const { progress } = checkpoint;
    const { gaps, inspections, provenThrough, firstCloseTime } = checkContinuity(
      progress,
      log.completeThrough,
      readThrough,
    );
    for (const inspection of inspections) gaps.push(...(await inspectFlush(clusterRoot, table, inspection)));
    for (const gap of gaps) this.reportGap(gap);
    const monitoredThrough = await monitor.checkRegions(table, progress, log.completeThrough, readThrough);

    const [now, previousBlocker, description] = [Date.now(), log.blocker, describeSchema(table, schema)];
    log.blocker = schema ? findUnsupportedSetting(table, schema) : `Table ${table} does not exist.`;
    if (log.blocker || previousBlocker || description !== checkpoint.schema) {
      const lastCloseTime = Object.values(progress.regions).reduce(
        (max, { lastTime }) => Math.max(max, lastTime),
        readThrough,
      );
      const from = previousBlocker
        ? (log.gaps.at(-1)?.to ?? 0)
        : schema
          ? (firstCloseTime ?? readThrough)
          : lastCloseTime;
      const reason = log.blocker ?? 'The column families or their retention settings were changed.';
      this.reportGap({ from, to: now, cause: schema ? 'schema-changed' : 'table-replaced', reason });
    }
    checkpoint.schema = description;
    log.completeThrough = Math.max(log.completeThrough, Math.min(provenThrough, monitoredThrough));
    this.#forgetClosedRegions(readThrough);
  }

  reportGap(gap: LogGap): void {
    this.#gaps.push(gap);
  }

  /** Adds the reported gaps to the log. Returns those that are new, or undefined if none was reported. */
  recordGaps(): LogGap[] | undefined {
    const gaps = this.#gaps.splice(0).sort((a, b) => a.from - b.from);
    const [first] = gaps;
    if (!first) return undefined;
    // One event shows in each region, and no base backup lies between them.
    const gap = { ...first, to: gaps.reduce((max, { to }) => Math.max(max, to), 0) };
    return addGap(this.log, gap) ? [gap] : [];
  }

  /** Those of a disabled table stay, since they will open again. */
  #forgetClosedRegions(now: number): void {
    const { regions } = this.checkpoint.progress;
    if (Object.values(regions).every(({ isClosed }) => isClosed)) return;
    for (const [name, { isClosed, lastTime }] of Object.entries(regions))
      if (isClosed && now - lastTime > CLOSED_REGION_RETENTION_MS) delete regions[name];
  }
}
