// Keeps each file of a replica from being readable by users who cannot read it in the source.
import { dirname } from 'node:path/posix';
import { ignoreErrorKinds } from '../../common/errors.ts';
import type { FileInfo, Permissions, Store } from '../../store/store.ts';
import type { ReplicaContext } from './context.ts';

const OTHERS_SEARCH = 0o001;

/** Stores are opened for each activity, so an entry lasts as long as one. */
const directoryModes = new WeakMap<Permissions, Map<string, Promise<number | undefined>>>();

/** The replica has another owner and group, and its directories have default modes, so only what all users may do is kept. */
export async function getReplicaMode(source: Store, { path, mode = 0o644 }: FileInfo): Promise<number> {
  // Ozone reports every file as world-writable, and an append requires owner write permission.
  const ownerMode = (mode & 0o700) | 0o600;
  const othersMode = mode & 0o005;
  if (othersMode === 0) return ownerMode;
  for (let directory = dirname(path); ; directory = dirname(directory)) {
    if (!(((await getDirectoryMode(source, directory)) ?? OTHERS_SEARCH) & OTHERS_SEARCH)) return ownerMode;
    if (directory === '.') return ownerMode | (mode & (othersMode << 3)) | othersMode;
  }
}

/** Follows a chmod in the source, or a move into a private directory. Neither changes a file's length or time. */
export async function restrictReplicaFile(
  { source, destination }: Pick<ReplicaContext, 'source' | 'destination'>,
  sourceFile: FileInfo,
  { path, mode = 0, isLink }: FileInfo,
): Promise<void> {
  if (isLink || (mode & 0o055) === 0) return;
  const excessBits = mode & 0o055 & ~(await getReplicaMode(source, sourceFile));
  if (excessBits === 0 || !destination.permissions || (await getDirectoryMode(destination, '.')) === undefined) return;
  await ignoreErrorKinds(destination.permissions.setMode(path, mode & ~excessBits), 'not-found');
}

async function getDirectoryMode({ permissions }: Store, directory: string): Promise<number | undefined> {
  if (!permissions) return undefined;
  const modes = directoryModes.getOrInsertComputed(permissions, () => new Map());
  // If the snapshot has been deleted, the read of the file reports it.
  return modes.getOrInsertComputed(directory, () => ignoreErrorKinds(permissions.getMode(directory), 'not-found'));
}
