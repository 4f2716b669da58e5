import type { FileInfo } from '../../store/store.ts';

/** The owner of a destination file. `changed` is a replica file that was modified externally. */
export type FileOwnership = 'ours' | 'changed' | 'foreign';

/** Deletes or moves a destination file. Tasks are stored in plans, so their field names are fixed. */
export interface RemoveOrMoveTask {
  revision: number;
  file: FileInfo;
  fate: 'delete' | 'set-aside' | 'move';
  /** The new path, for a move. */
  to?: string;
  /** Move it only if it equals this file of the source. */
  ifEqualTo?: FileInfo;
  otherwise?: RemoveOrMoveTask['fate'];
}

/** Creates or updates one file or directory in the destination. */
export interface CopyTask {
  revision: number;
  path: string;
  /** Absent for a directory. */
  from?: FileInfo;
  /** What the plan found at the path. */
  occupant?: { version: string; standing: FileOwnership };
  /** The replica has the file under another path. The first phase moves it to `via`, which may equal `path`. */
  moved?: { via: string; size: number; isCurrent: boolean };
  /** The replica has a prefix of the source file, of this length. */
  grownFrom?: number;
}
