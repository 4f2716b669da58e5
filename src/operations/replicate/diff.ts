// Computes the tasks for each path. It performs no I/O.

import { addFile, addFileError, createEmptyTotals, createFileErrors } from '../../common/transfer-stats.ts';
import { checkFileSize } from '../../hbase/snapshot/limits.ts';
import type { FileInfo } from '../../store/store.ts';
import type { PathState } from './inventory.ts';
import type { LedgerEntry } from './ledger.ts';
import type { CopyTask, FileOwnership, RemoveOrMoveTask } from './tasks.ts';
import type { ReplicaJob } from './types.ts';

/** A replica file that the source no longer has at this path. `fate` is the action if it was not renamed. */
export interface RenameSource {
  identity: string;
  file: FileInfo;
  origin: string;
  fate?: RemoveOrMoveTask['fate'];
}

/** A source file that may be a renamed replica file. */
export interface RenameTarget {
  identity: string;
  task: CopyTask & { from: FileInfo };
  /** Nothing exists at the path or blocks it. */
  isVacant: boolean;
}

export interface Decisions {
  removeOrMove: RemoveOrMoveTask[];
  emptyDirectories: string[];
  copy: CopyTask[];
  unpaired: (RenameSource | RenameTarget)[];
  ledgerEntries: LedgerEntry[];
}

interface DiffOptions {
  job: Pick<ReplicaJob, 'delete' | 'overwrite'>;
  revision: number;
  trustedFrom: number;
  hasDirectories: boolean;
  /** The ledger is being rewritten, so valid entries must be written again. */
  shouldCompact: boolean;
}

export class ReplicaDiff {
  private readonly options: DiffOptions;
  readonly unchanged = createEmptyTotals();
  /** Foreign files that block a source path. `foreignFiles` has those that do not. */
  readonly conflicts = createFileErrors();
  readonly foreignFiles = createFileErrors();
  /** Replica files that were modified or deleted externally. */
  readonly modifiedFiles = createFileErrors();
  /** The number of source paths that exist in the destination without a ledger entry. */
  unrecordedCount = 0;
  private decisions = createEmptyDecisions();
  /** The last file path on each side, with a trailing slash. Paths below it on the other side conflict with it. */
  private sourceFilePrefix = '/';
  private destinationFilePrefix = '/';

  constructor(options: DiffOptions) {
    this.options = options;
  }

  /** Pages must be in the order of `ReplicaInventory.iteratePaths`. */
  decide(page: PathState[]): Decisions {
    this.decisions = createEmptyDecisions();
    for (const state of page) {
      const isBelowFile = state.path.startsWith(this.sourceFilePrefix);
      const ownership = state.destination && getOwnership(state, state.destination);
      const trustedEntry = this.getTrustedEntry(state);
      if (this.options.hasDirectories) this.decideDirectory(state, isBelowFile);
      if (state.destination && ownership)
        this.decideDestinationFile(state, state.destination, ownership, trustedEntry, isBelowFile);
      if (state.source) this.decideSourceFile(state, state.source, ownership, trustedEntry);
      else this.recordLostRemoval(state);
      if (state.source) this.sourceFilePrefix = `${state.path}/`;
      if (state.destination && !state.path.startsWith(this.destinationFilePrefix))
        this.destinationFilePrefix = `${state.path}/`;
    }
    return this.decisions;
  }

  /** The ledger entry, if it can be trusted for the file's content. */
  private getTrustedEntry({ destination, entry, intents }: PathState): (LedgerEntry & { origin: string }) | undefined {
    if (
      !destination ||
      !entry?.origin ||
      !matchesEntry(entry, destination) ||
      entry.revision < this.options.trustedFrom
    )
      return;
    if (intents.some(({ isMove, revision }) => isMove && revision > entry.revision)) return;
    return entry as LedgerEntry & { origin: string };
  }

  /** An unfinished run removed the file without recording it. A later file at its path must not count as missing. */
  private recordLostRemoval({ path, destination, entry, intents }: PathState): void {
    if (!destination && entry && !entry.kind && intents.length > 0)
      this.decisions.ledgerEntries.push({ path, revision: this.options.revision, kind: 'gone', size: 0 });
  }

  private decideDirectory(state: PathState, isBelowFile: boolean): void {
    const { path, directoryEntry, isSourceDirectory, isDestinationDirectory } = state;
    const { job, revision, shouldCompact } = this.options;
    const isOwned = directoryEntry !== undefined;
    const isBlocking = isBelowFile || state.source !== undefined;
    if (isOwned && shouldCompact && (isSourceDirectory || isDestinationDirectory))
      this.decisions.ledgerEntries.push(directoryEntry);
    if (isSourceDirectory) {
      if (!isOwned) this.decisions.ledgerEntries.push({ path, revision, kind: 'directory', size: 0 });
      if (!isDestinationDirectory) this.decisions.copy.push({ revision, path });
    } else if (isDestinationDirectory) {
      if (isOwned || (job.overwrite && (job.delete || isBlocking))) this.decisions.emptyDirectories.push(path);
      else if (isBlocking) addFileError(this.conflicts, { path, reason: 'a directory, where the source has a file' });
    }
  }

  private decideDestinationFile(
    { path, source, isSourceDirectory, entry }: PathState,
    file: FileInfo,
    ownership: FileOwnership,
    trustedEntry: (LedgerEntry & { origin: string }) | undefined,
    isBelowFile: boolean,
  ): void {
    const { job, revision, shouldCompact } = this.options;
    const isBlocking = isBelowFile || isSourceDirectory === true;
    if (ownership === 'ours' && !(entry && matchesEntry(entry, file))) {
      // Only an unfinished plan proves ownership, and plans are deleted when this run succeeds.
      this.decisions.ledgerEntries.push({ path, revision, size: file.size, version: file.version });
    } else if (shouldCompact && entry && ownership !== 'foreign') this.decisions.ledgerEntries.push(entry);
    if (ownership === 'changed' && source) addFileError(this.modifiedFiles, { path, reason: 'changed' });

    let action: RemoveOrMoveTask['fate'] | undefined;
    if (ownership === 'foreign' && !job.overwrite) {
      if (file.isLink && (source || isBlocking)) addFileError(this.conflicts, { path, reason: 'a symbolic link' });
      else if (isBlocking) addFileError(this.conflicts, { path, reason: 'a directory and a file would share a name' });
      else if (!source) addFileError(this.foreignFiles, { path, reason: 'not in the source' });
      else if (source.size !== file.size)
        addFileError(this.conflicts, { path, reason: "differs from the source's file" });
    } else if (!source && (job.delete || isBlocking)) {
      action = job.delete && (ownership === 'ours' || job.overwrite) ? 'delete' : 'set-aside';
    }
    const identity = trustedEntry && getFileIdentity(trustedEntry.id, trustedEntry.size, trustedEntry.origin);
    if (trustedEntry && identity && identity !== (source && getFileIdentity(source.id, source.size, source.version)))
      this.decisions.unpaired.push({ identity, file, origin: trustedEntry.origin, fate: action });
    else if (action) this.decisions.removeOrMove.push({ revision, file, fate: action });
  }

  private decideSourceFile(
    state: PathState,
    from: FileInfo,
    ownership: FileOwnership | undefined,
    trustedEntry: LedgerEntry | undefined,
  ): void {
    const { path, destination, entry, intents } = state;
    checkFileSize(path, from.size);
    if (trustedEntry?.origin === from.version && trustedEntry.size === from.size) {
      addFile(this.unchanged, from.size);
      return;
    }
    if (ownership === 'foreign') this.unrecordedCount++;
    if (!destination && entry && !entry.kind && intents.length === 0)
      addFileError(this.modifiedFiles, { path, reason: 'missing' });

    const occupant = destination && ownership && { version: destination.version, standing: ownership };
    const task = { revision: this.options.revision, path, from, occupant };
    if (trustedEntry && from.id !== undefined && trustedEntry.id === from.id) {
      this.decisions.copy.push({ ...task, grownFrom: trustedEntry.size < from.size ? trustedEntry.size : undefined });
    } else if (destination && ownership !== 'ours') this.decisions.copy.push(task);
    else {
      const isVacant = !destination && !state.isDestinationDirectory && !path.startsWith(this.destinationFilePrefix);
      this.decisions.unpaired.push({ identity: getFileIdentity(from.id, from.size, from.version), task, isVacant });
    }
  }
}

export function createEmptyDecisions(): Decisions {
  return { removeOrMove: [], emptyDirectories: [], copy: [], unpaired: [], ledgerEntries: [] };
}

/** Without file ids, a rename is detected by the size and modification time, which it preserves. */
function getFileIdentity(id: number | undefined, size: number, version: string): string {
  return id === undefined ? `${size}@${version}` : String(id);
}

function matchesEntry(entry: LedgerEntry, file: FileInfo): boolean {
  return entry.version === file.version && entry.size === file.size;
}

function getOwnership({ entry, intents }: PathState, file: FileInfo): FileOwnership {
  if (entry && matchesEntry(entry, file)) return 'ours';
  const matchesIntent = ({ revision, sizes }: PathState['intents'][number]): boolean =>
    sizes !== undefined &&
    sizes[0] <= file.size &&
    file.size <= sizes[1] &&
    !(entry?.origin && entry.revision >= revision);
  if (
    !file.isLink &&
    intents.some(matchesIntent) &&
    !intents.some(({ foreignVersion }) => foreignVersion === file.version)
  )
    return 'ours';
  return entry && !entry.kind ? 'changed' : 'foreign';
}
