import pMap from 'p-map';
import { ignoreErrorKinds } from '../../common/errors.ts';
import type { Admin } from '../../hbase/rpc/admin.ts';
import type { TableSchema } from '../../hbase/snapshot/schema.ts';
import { listWalFiles, type WalFile } from '../../hbase/wal/wal-files.ts';
import type { WalEntry } from '../../hbase/wal/wal-reader.ts';
import { type LogState, readLogState, type TableLog, walPaths, writeLogState } from '../../repository/wal/log-state.ts';
import type { Store } from '../../store/store.ts';
import { LogWriter } from './log-writer.ts';
import { RegionMonitor } from './region-monitor.ts';
import { addGap, describeSchema, TableArchiver, type TableCheckpoint } from './table-archiver.ts';
import { getFamilies, isEncryptedTable } from './table-support.ts';
import type { ArchiverEvent, ArchiverJob, Subscription } from './types.ts';
import { type WalPositions, WalTailer } from './wal-tailer.ts';

interface Checkpoint {
  positions?: WalPositions;
  tables: Record<string, TableCheckpoint>;
}

export interface ArchiveContext {
  job: ArchiverJob;
  workflowId: string;
  admin: Admin;
  clusterRoot: Store;
  walRoot: Store;
  destination: Store;
  onEvent(event: ArchiverEvent): void;
}

export interface CycleResult {
  /** Why the log could not be advanced. */
  incompleteReason?: string;
  /** A check or a stop waits for the next cycle. */
  isUrgent: boolean;
}

/** Covers writes in flight, and a worker's clock that is ahead of a region server's. */
const MARGIN_MS = 2000;
const SEGMENT_BYTES = 4 * 2 ** 20;
const MAX_BUFFERED_BYTES = 32 * 2 ** 20;
const MAX_PENDING_WRITES = 4;
/** Bounds what a crash repeats while the archiver catches up. */
const CHECKPOINT_BYTES = 256 * 2 ** 20;
/** A stop waits this long for the log to reach its time. */
const STOP_TIMEOUT_MS = 30_000;

/** The archiver's state in memory. After any error it is discarded, and a new session resumes from the root's. */
export class ArchiveSession {
  readonly state: LogState<Checkpoint>;
  readonly #context: ArchiveContext;
  readonly #monitor: RegionMonitor;
  readonly #tables = new Map<string, TableArchiver>();
  #tailer: WalTailer | undefined;
  #servers: string[] | undefined;
  /** In order. A failed one stays, so that no later state is written. */
  readonly #pendingWrites: Promise<void>[] = [];
  #lastCommit: Promise<void> = Promise.resolve();
  #bufferedBytes = 0;
  #uncommittedBytes = 0;

  private constructor(context: ArchiveContext, state: LogState<Checkpoint>) {
    this.#context = context;
    this.state = state;
    this.#monitor = new RegionMonitor(context.admin.cluster);
    const { positions, tables = {} } = state.archiver?.checkpoint ?? {};
    this.#tailer = positions && new WalTailer(context.walRoot, positions);
    for (const [table, log] of Object.entries(state.tables)) {
      const checkpoint = Object.hasOwn(tables, table) && tables[table];
      if (checkpoint) this.#addTable(table, log, checkpoint);
      else log.isArchiving = false;
    }
  }

  static async open(context: ArchiveContext): Promise<ArchiveSession> {
    const { clusterId } = context.job;
    const state = await readLogState<Checkpoint>(context.destination, clusterId);
    return new ArchiveSession(context, state ?? { clusterId, updatedAt: 0, tables: Object.create(null) });
  }

  get hasTables(): boolean {
    return this.#tables.size > 0;
  }

  isUnread(file: WalFile): boolean {
    return this.#tailer?.isUnread(file) ?? false;
  }

  /** Abandons the unread WALs. The next cycle starts each table again after a gap. */
  skipBacklog(reason: string): void {
    for (const { log } of this.#tables.values()) {
      addGap(log, { from: log.completeThrough, to: Date.now(), cause: 'retention-limit', reason });
      log.isArchiving = false;
    }
    this.#tables.clear();
    this.#tailer = undefined;
  }

  /** Archives all that the WALs have, and commits the state. A peer must retain them from before the call. */
  async runCycle(subscriptions: Subscription[]): Promise<CycleResult> {
    const { admin, walRoot, clusterRoot, onEvent } = this.#context;
    const readThrough = Date.now() - MARGIN_MS;
    this.#tailer ??= await WalTailer.createAtEnd(walRoot);
    const schemas = await admin.findTableSchemas([
      ...new Set([...this.#tables.keys(), ...subscriptions.map(({ table }) => table)]),
    ]);
    const hasStartedTables = await this.#applySubscriptions(subscriptions, schemas);
    await this.#monitor.sampleWriteCounts(this.#servers ?? (await listWalFiles(walRoot)).servers);
    const { servers, incompleteReason, losses } = await this.#tailer.readAll((entry, file) =>
      this.#addEntry(entry, file),
    );
    this.#servers = servers;
    // File names hold `completeThrough` from before their entries.
    this.#flushAll();

    const events: ArchiverEvent[] = hasStartedTables ? [{}] : [];
    const advance = async (archiver: TableArchiver): Promise<void> => {
      const { table, log } = archiver;
      await archiver.copyBulkLoads(clusterRoot);
      for (const reason of losses)
        archiver.reportGap({ from: log.completeThrough, to: Date.now(), cause: 'missing-edits', reason });
      if (!incompleteReason) await archiver.advance(readThrough, schemas.get(table), clusterRoot, this.#monitor);
      const gaps = archiver.recordGaps();
      for (const { from, reason } of gaps ?? [])
        events.push({ alert: `The log of table ${table} has a gap from ${new Date(from).toISOString()}. ${reason}` });
      if (gaps?.length === 0 && !log.blocker) events.push({});
    };
    await pMap(this.#tables.values(), advance, { concurrency: 4 });
    const isUrgent = [...this.#tables.values()].some(
      ({ log, checkpoint }) => log.completeThrough < readThrough || checkpoint.stopRequestedAt !== undefined,
    );
    this.#stopTables();
    await this.commit();
    for (const event of events) onEvent(event);
    return { incompleteReason, isUrgent };
  }

  /** Writes the buffered entries, then the state as it is at this call. */
  commit(): Promise<void> {
    const { job, workflowId, destination } = this.#context;
    this.#flushAll();
    this.#uncommittedBytes = 0;
    const tables = Object.fromEntries(this.#tables.values().map(({ table, checkpoint }) => [table, checkpoint]));
    const checkpoint = { positions: this.hasTables ? this.#tailer?.positions : undefined, tables };
    Object.assign(this.state, { updatedAt: Date.now(), archiver: { cluster: job.cluster, workflowId, checkpoint } });
    const state = structuredClone(this.state);
    this.#lastCommit = Promise.all([this.#lastCommit, ...this.#pendingWrites]).then(() =>
      writeLogState(destination, state),
    );
    return this.#lastCommit;
  }

  /** Returns whether a table has been started. */
  async #applySubscriptions(subscriptions: Subscription[], schemas: Map<string, TableSchema>): Promise<boolean> {
    const subscriptionsByTable = new Map(subscriptions.map((each) => [each.table, each]));
    const tableCount = this.#tables.size;
    // A table whose regions are not all open is started in a later cycle.
    for (const [table, schema] of schemas)
      if (!this.#tables.has(table)) await ignoreErrorKinds(this.#startTable(table, schema), 'unavailable');
    for (const { table, checkpoint, writer } of this.#tables.values()) {
      const [subscription, schema] = [subscriptionsByTable.get(table), schemas.get(table)];
      checkpoint.stopRequestedAt = subscription ? undefined : (checkpoint.stopRequestedAt ?? Date.now());
      if (subscription) writer.lock = subscription.copying.lock;
      checkpoint.isEncrypted ||= schema && isEncryptedTable(schema);
      writer.isEncrypted = checkpoint.isEncrypted ?? false;
    }
    return this.#tables.size > tableCount;
  }

  async #startTable(table: string, schema: TableSchema): Promise<void> {
    const progress = await this.#monitor.createProgress(
      table,
      getFamilies(table, schema).map(({ name }) => name),
    );
    const log = this.state.tables[table] ?? {
      createdAt: Date.now(),
      completeThrough: 0,
      gaps: [],
      nextIndex: 0,
      lastWriteTime: 0,
      isArchiving: true,
    };
    const now = Date.now();
    const last = log.gaps.at(-1);
    if (last?.cause === 'retention-limit' && last.from === log.completeThrough) last.to = now;
    else
      addGap(log, {
        from: log.completeThrough,
        to: now,
        cause: 'not-archived',
        reason: 'The table was not being archived.',
      });
    this.state.tables[table] = Object.assign(log, { completeThrough: now, isArchiving: true, blocker: undefined });
    this.#addTable(table, log, { progress, schema: describeSchema(table, schema), bulkLoads: [] });
  }

  #addTable(table: string, log: TableLog, checkpoint: TableCheckpoint): void {
    const { destination, job } = this.#context;
    const writer = new LogWriter(destination, walPaths.log(job.clusterId, table), log);
    this.#tables.set(table, new TableArchiver(table, log, checkpoint, writer));
  }

  #stopTables(): void {
    for (const { table, log, checkpoint } of this.#tables.values()) {
      const { stopRequestedAt = Infinity } = checkpoint;
      if (log.completeThrough < stopRequestedAt && Date.now() < stopRequestedAt + STOP_TIMEOUT_MS) continue;
      log.isArchiving = false;
      this.#tables.delete(table);
    }
  }

  /** Returns a promise while the writes to the root are behind. */
  #addEntry(entry: WalEntry, file: { name: string; isEncrypted: boolean }): Promise<void> | undefined {
    const archiver = this.#tables.get(entry.table);
    if (!archiver) return undefined;
    archiver.addEntry(entry, file);
    this.#bufferedBytes += entry.cells.length;
    this.#uncommittedBytes += entry.cells.length;
    if (this.#uncommittedBytes >= CHECKPOINT_BYTES) return this.commit();
    if (this.#bufferedBytes >= MAX_BUFFERED_BYTES) this.#flushAll();
    else if (archiver.writer.bufferedBytes >= SEGMENT_BYTES) this.#flush(archiver.writer);
    return this.#pendingWrites.length > MAX_PENDING_WRITES ? this.#pendingWrites[0] : undefined;
  }

  #flushAll(): void {
    for (const { writer } of this.#tables.values()) if (writer.bufferedBytes > 0) this.#flush(writer);
    this.#bufferedBytes = 0;
  }

  #flush(writer: LogWriter): void {
    this.#bufferedBytes -= writer.bufferedBytes;
    const write = writer.flush();
    this.#pendingWrites.push(write);
    // `commit` rethrows a failure.
    write.then(
      () => this.#pendingWrites.splice(this.#pendingWrites.indexOf(write), 1),
      () => {},
    );
  }
}
