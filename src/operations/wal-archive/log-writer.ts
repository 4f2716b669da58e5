import { randomBytes } from 'node:crypto';
import { BufferWriter } from '../../hbase/hfile/buffer-writer.ts';
import { formatLogFileName, type LogFileName } from '../../repository/wal/log-files.ts';
import type { TableLog } from '../../repository/wal/log-state.ts';
import { appendEntry, encodeSegment } from '../../repository/wal/segment.ts';
import type { FileInfo, Store } from '../../store/store.ts';
import { copyBulkFile } from './copy-log-file.ts';
import type { Subscription } from './types.ts';

/** Appends files to one table's log, and advances `log` in place. They count once the state is written. */
export class LogWriter {
  lock: Subscription['copying']['lock'];
  /** The table has an encrypted family. */
  isEncrypted = false;
  readonly #store: Store;
  readonly #directory: string;
  readonly #log: TableLog;
  #segment: { entries: BufferWriter; firstWriteTime: number; lastWriteTime: number; isEncrypted: boolean } | undefined;

  constructor(store: Store, directory: string, log: TableLog) {
    this.#store = store;
    this.#directory = directory;
    this.#log = log;
  }

  get bufferedBytes(): number {
    return this.#segment?.entries.length ?? 0;
  }

  add(sequenceId: number, writeTime: number, cells: Buffer, isEncrypted: boolean): void {
    this.#segment ??= {
      entries: new BufferWriter(),
      firstWriteTime: writeTime,
      lastWriteTime: writeTime,
      isEncrypted: this.isEncrypted,
    };
    const segment = this.#segment;
    segment.firstWriteTime = Math.min(segment.firstWriteTime, writeTime);
    segment.lastWriteTime = Math.max(segment.lastWriteTime, writeTime);
    segment.isEncrypted ||= isEncrypted;
    appendEntry(segment.entries, sequenceId, writeTime, cells);
  }

  /** Takes the buffered entries at once, so calls may overlap. */
  async flush(): Promise<void> {
    if (!this.#segment) return;
    const { entries, isEncrypted, ...times } = this.#segment;
    this.#segment = undefined;
    const path = this.#allocatePath(times);
    const bytes = await encodeSegment(path, entries.written, isEncrypted);
    await this.#store.write(path, bytes, { replace: true });
    await lockLogFile(this.#store, path, this.lock);
  }

  /** `file` is a bulk-loaded file in the cluster's root. A failure leaves a missing index, and so a gap. */
  async addBulkFile(clusterRoot: Store, file: FileInfo, bulkSequenceId: number, writeTime: number): Promise<void> {
    const path = this.#allocatePath({ firstWriteTime: writeTime, lastWriteTime: writeTime, bulkSequenceId });
    await copyBulkFile(clusterRoot, file, this.#store, path);
    await lockLogFile(this.#store, path, this.lock);
  }

  #allocatePath(name: Pick<LogFileName, 'firstWriteTime' | 'lastWriteTime' | 'bulkSequenceId'>): string {
    const log = this.#log;
    const previous = { previousCompleteThrough: log.completeThrough, previousWriteTime: log.lastWriteTime };
    log.lastWriteTime = Math.max(log.lastWriteTime, name.lastWriteTime);
    return `${this.#directory}/${formatLogFileName({ ...name, ...previous, index: log.nextIndex++ }, randomBytes(4).toString('hex'))}`;
  }
}

export async function lockLogFile(store: Store, path: string, lock: Subscription['copying']['lock']): Promise<void> {
  if (lock)
    await store.locks?.extend(path, {
      mode: lock.mode,
      until: new Date(Date.now() + 1000 * lock.seconds).toISOString(),
    });
}
