// Sorts the records of the snapshot, the destination, the ledger and unfinished plans together, and merges them by
// path.
import { pMapIterable } from 'p-map';
import { DiskSort } from '../../common/disk-sort.ts';
import { ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import { readDocument } from '../../repository/metadata-files.ts';
import { listFilesRecursively } from '../../store/reading.ts';
import type { FileInfo, TreeUsage } from '../../store/store.ts';
import type { ChangedPaths } from './changed-paths.ts';
import { type ReplicaContext, replicaPaths } from './context.ts';
import { type LedgerEntry, listSegments, readEntries } from './ledger.ts';
import { findEntries } from './ledger-index.ts';
import type { CopyTask, RemoveOrMoveTask } from './tasks.ts';
import { addUsage, createEmptyUsage, type TreePage, walkTree } from './walk-tree.ts';

/** A change that an unfinished run may have made at a path without recording it in the ledger. */
interface Intent {
  revision: number;
  /** The minimum and maximum size of a file that the run could have written. */
  sizes?: [number, number];
  /** The version of the foreign file that the run found at the path. */
  foreignVersion?: string;
  /** A moved file keeps its version tag, which could be that of the one it replaced. */
  isMove?: boolean;
}

export interface PathState {
  path: string;
  source?: FileInfo;
  isSourceDirectory?: boolean;
  destination?: FileInfo;
  isDestinationDirectory?: boolean;
  /** The latest ledger entry for a file at this path. `directoryEntry` is the entry for a directory. */
  entry?: LedgerEntry;
  directoryEntry?: LedgerEntry;
  intents: Intent[];
}

type PathRecord = { path: string } & Partial<Omit<PathState, 'intents'>> & { intent?: Intent };

export class ReplicaInventory {
  private readonly context: ReplicaContext;
  segments: FileInfo[] = [];
  entryCount = 0;
  destinationPathCount = 0;
  /** The highest revision seen. */
  revision = 0;
  /** The source files among the collected paths. */
  sourceUsage: TreeUsage = createEmptyUsage();
  private readonly sort = new DiskSort();

  constructor(context: ReplicaContext) {
    this.context = context;
  }

  async collect(): Promise<void> {
    const pending = [this.addSource(), this.addDestination(), this.addLedger(), this.addIntents()];
    await Promise.allSettled(pending);
    await Promise.all(pending);
  }

  /** Collects only the paths that have changed. No unfinished plan can exist, since the last run succeeded. */
  async collectChanges({ source, destination }: ChangedPaths): Promise<void> {
    const paths = [source, destination].flatMap((page) => [...page.files.map(({ path }) => path), ...page.directories]);
    await this.addSourcePage(source);
    await this.addDestinationPage(destination);
    await this.addEntries(await findEntries(this.context.destination, new Set(paths)));
  }

  /** Yields pages of paths in depth-first order. */
  async *iteratePaths(): AsyncGenerator<PathState[]> {
    let state: PathState | undefined;
    for await (const lines of this.sort.sorted()) {
      const page: PathState[] = [];
      for (const line of lines) {
        const { intent, entry, ...record }: PathRecord = JSON.parse(line.slice(line.indexOf('\0') + 1));
        if (state?.path !== record.path) {
          if (state) page.push(state);
          state = { path: record.path, intents: [] };
        }
        Object.assign(state, record);
        if (intent) state.intents.push(intent);
        if (entry && (!state.entry || getEntryRank(entry) > getEntryRank(state.entry))) state.entry = entry;
      }
      yield page;
    }
    if (state) yield [state];
  }

  close(): Promise<void> {
    return this.sort.close();
  }

  private async addSource(): Promise<void> {
    for await (const page of walkTree(this.context.source)) await this.addSourcePage(page);
  }

  private addSourcePage({ files, directories }: TreePage): Promise<void> {
    this.sourceUsage = addUsage(this.sourceUsage, files);
    return this.add([
      ...files.map((source): PathRecord => ({ path: validatePath(source.path), source })),
      ...directories.map((path): PathRecord => ({ path: validatePath(path), isSourceDirectory: true })),
    ]);
  }

  private async addDestination(): Promise<void> {
    for await (const page of walkTree(this.context.destination)) await this.addDestinationPage(page);
  }

  private addDestinationPage({ files, directories }: TreePage): Promise<void> {
    this.destinationPathCount += files.length + directories.length;
    return this.add([
      ...files.map((destination): PathRecord => ({ path: destination.path, destination })),
      ...directories.map((path): PathRecord => ({ path, isDestinationDirectory: true })),
    ]);
  }

  private async addLedger(): Promise<void> {
    this.segments = await listSegments(this.context.destination);
    for await (const entries of readEntries(this.context.destination, this.segments)) await this.addEntries(entries);
  }

  private addEntries(entries: LedgerEntry[]): Promise<void> {
    this.entryCount += entries.length;
    return this.add(
      entries.map((entry) => ({ path: entry.path, [entry.kind === 'directory' ? 'directoryEntry' : 'entry']: entry })),
    );
  }

  private async addIntents(): Promise<void> {
    const { destination } = this.context;
    const batches = (await listFilesRecursively(destination, replicaPaths.plans)).filter(
      ({ path }) => !path.includes('/sweep/'),
    );
    const readTasks = ({ path }: FileInfo) =>
      ignoreErrorKinds(readDocument<{ tasks: (RemoveOrMoveTask | CopyTask)[] }>(destination, path), 'damaged');
    for await (const batch of pMapIterable(batches, readTasks, { concurrency: 8 }))
      await this.add(batch?.tasks.map(toIntentRecord) ?? []);
  }

  private add(records: PathRecord[]): Promise<void> {
    for (const { entry, intent } of records) this.revision = Math.max(this.revision, (entry ?? intent)?.revision ?? 0);
    return this.sort.add(records.map((record) => `${toSortKey(record.path)}\0${JSON.stringify(record)}`));
  }
}

/** JSON escapes control characters, so the separators sort before every character of a name. */
function toSortKey(path: string): string {
  return JSON.stringify(path).slice(1, -1).replaceAll('/', '\x01');
}

/** Within one revision, a file is first recorded as owned, then removed, then replaced. */
function getEntryRank({ revision, kind, origin }: LedgerEntry): number {
  return revision * 3 + (origin ? 2 : Number(kind === 'gone'));
}

function toIntentRecord(task: RemoveOrMoveTask | CopyTask): PathRecord {
  const { revision } = task;
  if ('file' in task) return { path: task.file.path, intent: { revision } };
  const { path, from, moved, grownFrom, occupant } = task;
  const foreignVersion = occupant?.standing === 'ours' ? undefined : occupant?.version;
  const sizes = from && [from.size, moved?.size ?? grownFrom ?? from.size].sort((a, b) => a - b);
  return { path, intent: { revision, sizes: sizes as Intent['sizes'], foreignVersion, isMove: moved !== undefined } };
}

/** Rejects `.`, `..` and empty segments, which some stores allow but would escape the directory in others. */
function validatePath(path: string): string {
  if (!/(^|\/)\.{0,2}(\/|$)/.test(path)) return path;
  throw new SnapferryError(
    'refused',
    `The source has the path ${path}, which is not valid in a replica.`,
    'Rename it.',
  );
}
