import { basename } from 'node:path/posix';
import { hasCode, hasKind, type SnapferryError } from '../../common/errors.ts';
import { forEachSettled } from '../../common/for-each.ts';
import { listWalFiles, type WalFile, type WalListing } from '../../hbase/wal/wal-files.ts';
import { type WalEntry, WalReader } from '../../hbase/wal/wal-reader.ts';
import type { Store } from '../../store/store.ts';

interface FilePosition {
  offset: number;
  /** The latest write time before `offset`. */
  writeTime: number;
  isDone?: true;
}

/** By stream. Files up to `doneThrough` have been read to their ends. `files` has the later ones, by creation time. */
export type WalPositions = Record<string, { doneThrough: number; files: Record<number, FilePosition> }>;

/** `writeTime` never decreases within a file, so that a cut by time is a prefix of each region's sequence ids. */
export type TailHandler = (entry: WalEntry, file: { name: string; isEncrypted: boolean }) => Promise<void> | void;

export interface TailResult extends Pick<WalListing, 'files' | 'servers'> {
  /** Why some entries that were acknowledged before the call may still be unread. */
  incompleteReason?: string;
  /** Files that have disappeared or are damaged after their last read position. */
  losses: string[];
}

const READ_CONCURRENCY = 4;

/** Reads what all of a cluster's WALs have gained since `positions`, which it updates in place. */
export class WalTailer {
  readonly positions: WalPositions;
  readonly #store: Store;
  /** A compressed file's reader holds its dictionaries. */
  readonly #readers = new Map<string, WalReader>();

  constructor(store: Store, positions: WalPositions) {
    this.#store = store;
    this.positions = positions;
  }

  /** Skips all files but the newest of each running server. */
  static async createAtEnd(store: Store): Promise<WalTailer> {
    const positions: WalPositions = {};
    for (const [stream, files] of Map.groupBy((await listWalFiles(store)).files, (file) => file.stream)) {
      const newest = files.at(-1) as WalFile;
      positions[stream] = { doneThrough: newest.creationTime - Number(newest.state === 'open'), files: {} };
    }
    return new WalTailer(store, positions);
  }

  isUnread({ stream, creationTime }: WalFile): boolean {
    const position = this.positions[stream];
    return !position || (creationTime > position.doneThrough && !position.files[creationTime]?.isDone);
  }

  /** At any time, `positions` covers exactly the entries that were passed to `onEntry`. */
  async readAll(onEntry: TailHandler): Promise<TailResult> {
    const { files, servers, isComplete } = await listWalFiles(this.#store);
    const result: TailResult = { files, servers, losses: [] };
    if (!isComplete) result.incompleteReason = "A region server's WAL directory was renamed.";
    const unread = files.filter((file) => this.isUnread(file));
    // Until lease recovery has ended, a crashed server's file may be longer than it reads.
    const splitting = unread.find(({ state }) => state === 'splitting');
    if (splitting) result.incompleteReason = `HBase is recovering ${splitting.path}.`;
    await forEachSettled(unread, READ_CONCURRENCY, (file) => this.#readFile(file, onEntry, result));
    if (isComplete) this.#compactPositions(files, result);
    return result;
  }

  async #readFile(file: WalFile, onEntry: TailHandler, result: TailResult): Promise<void> {
    const name = basename(file.path);
    const isArchived = file.state === 'archived';
    this.positions[file.stream] ??= { doneThrough: 0, files: {} };
    const { files } = this.positions[file.stream] as WalPositions[string];
    const position = files[file.creationTime] ?? { offset: 0, writeTime: 0 };
    files[file.creationTime] = position;
    const reader = this.#readers.getOrInsertComputed(name, () => new WalReader(name, position.offset));
    let handlerError: unknown;
    const handleEntry = (entry: WalEntry): Promise<void> | void => {
      position.offset = reader.offset;
      entry.writeTime = position.writeTime = Math.max(position.writeTime, entry.writeTime);
      return onEntry(entry, { name, isEncrypted: reader.isEncrypted })?.catch((error) => {
        handlerError = error;
        throw error;
      });
    };
    try {
      // Lease recovery can drop an unacknowledged tail that was read before.
      if (!isArchived || file.size > position.offset)
        await reader.read((offset) => this.#store.read(file.path, { offset }), handleEntry);
      if (isArchived || reader.hasTrailer) position.isDone = true;
    } catch (error) {
      const isDamaged = hasKind(error, 'damaged') && hasCode(error, 'invalid-content');
      if (error === handlerError || !(isDamaged || hasKind(error, 'not-found', 'unavailable'))) throw error;
      this.#readers.delete(name);
      const { message } = error as SnapferryError;
      // A file that is still open may only have been read during a rewrite of its tail.
      if (isDamaged && isArchived) {
        position.isDone = true;
        result.losses.push(message);
      } else result.incompleteReason = message;
    }
    if (position.isDone) this.#readers.delete(name);
  }

  #compactPositions(listed: WalFile[], result: TailResult): void {
    const listedByStream = Map.groupBy(listed, ({ stream }) => stream);
    for (const [stream, position] of Object.entries(this.positions)) {
      const listedTimes = new Set(listedByStream.get(stream)?.map(({ creationTime }) => creationTime));
      const times = Object.keys(position.files)
        .map(Number)
        .sort((a, b) => a - b);
      for (const time of times) {
        const file = position.files[time] as FilePosition;
        if (file.isDone || listedTimes.has(time)) continue;
        file.isDone = true;
        this.#readers.delete(`${stream}.${time}`);
        // HBase deletes a file that it could not start to write.
        if (file.offset > 0) result.losses.push(`WAL ${stream}.${time} was deleted before it was read to its end.`);
      }
      for (const time of times) {
        if (!position.files[time]?.isDone) break;
        position.doneThrough = time;
        delete position.files[time];
      }
      if (listedTimes.size === 0) delete this.positions[stream];
    }
  }
}
