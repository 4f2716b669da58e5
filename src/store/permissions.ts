// Keeps a copy from being readable by users who cannot read its source.

import { hasKind, ignoreErrorKinds, SnapferryError } from '../common/errors.ts';
import { openStore } from './open.ts';
import { hasCapability, resolveMountedRoot } from './registry.ts';
import type { Root } from './root.ts';
import type { Attributes, Store } from './store.ts';

const OTHERS_READ = 0o004;
const OTHERS_SEARCH = 0o001;
const GROUP_WRITE = 0o020;
/** A secure HBase leaves its root searchable and restricts these. */
const DATA_DIRECTORIES = ['.hbase-snapshot', 'archive', 'data', 'mobdir'];

/** Whether every user can read below `root`. False for a store without modes, whose access rules are unknown. */
export async function isWorldReadable(root: Root, signal?: AbortSignal): Promise<boolean> {
  const { permissions } = await openStore(root, { signal });
  if (!permissions) return false;
  const ancestors = (await resolveMountedRoot(root)).path
    .split('/')
    .slice(2)
    .map((_, index) => '../'.repeat(index + 1));
  const allowsOthers = async (path: string, bit: number): Promise<boolean> => {
    try {
      return (((await permissions.getMode(path)) ?? 0) & bit) !== 0;
    } catch (error) {
      if (!hasKind(error, 'not-found', 'denied')) throw error;
      return error.kind === 'not-found' && DATA_DIRECTORIES.includes(path);
    }
  };
  if (!(await allowsOthers('', OTHERS_READ))) return false;
  const results = await Promise.all(
    ['', ...ancestors, ...DATA_DIRECTORIES].map((path) => allowsOthers(path, OTHERS_SEARCH)),
  );
  return results.every(Boolean);
}

/**
 * Makes a missing or empty `destination` private, unless its source is world-readable. Call it before the first write.
 * The copy has another owner and group than the source, so the source's group access cannot be carried over.
 * `source` is undefined for a live table.
 */
export async function restrictNewRoot(
  destination: Root,
  source: Root | undefined,
  { signal, attributes }: { signal?: AbortSignal; attributes?: Attributes } = {},
): Promise<void> {
  if (!hasCapability(destination, 'fileAttributes') || attributes?.mode !== undefined) return;
  const store = await openStore(destination, { signal, attributes });
  const { fileSystem, permissions } = store;
  if (!fileSystem || !permissions || !(await isEmpty(store))) return;
  if (source && (await isWorldReadable(source, signal))) return;

  const existingMode = await ignoreErrorKinds(permissions.getMode(''), 'not-found');
  await fileSystem.makeDirectory('');
  const mode = await permissions.getMode('');
  if (mode === undefined) return;
  // An operator chose the group if it is named, or if it may write to a directory that was prepared.
  const keepsGroup = attributes?.group !== undefined || ((existingMode ?? 0) & GROUP_WRITE) !== 0;
  const restrictedMode = mode & ~(keepsGroup ? 0o007 : 0o077);
  if (restrictedMode === mode) return;
  await permissions.setMode('', restrictedMode).catch((error) => {
    if (!hasKind(error, 'denied')) throw error;
    throw new SnapferryError(
      'denied',
      `${store.url} is accessible to users who cannot read the source, and its mode cannot be changed. ${error.message}`,
      'Name a new directory inside it, or have its owner run chmod o= on it.',
    );
  });
}

async function isEmpty(store: Store): Promise<boolean> {
  const { files, directories } = await store.list('');
  return files.length === 0 && directories.every((path) => path === 'lost+found');
}
