import { SnapferryError } from '../../common/errors.ts';

export const MAX_FILES = 20_000_000;
const MAX_MANIFEST_BYTES = 2 * 2 ** 30;
const MAX_FILE_BYTES = 1e12;
const COMPACT_HINT = 'Compact the table, then take a new snapshot.';

export function checkFileCount(snapshot: string, fileCount: number): void {
  if (fileCount > MAX_FILES)
    throw createLimitError(`Snapshot ${snapshot} names more than 20 million files`, COMPACT_HINT);
}

export function checkManifestSize(snapshot: string, bytes: number): void {
  if (bytes > MAX_MANIFEST_BYTES)
    throw createLimitError(`The manifest of ${snapshot} has ${bytes} bytes, more than 2 GiB`, COMPACT_HINT);
}

export function checkFileSize(path: string, bytes: number): void {
  if (bytes > MAX_FILE_BYTES)
    throw createLimitError(
      `${path} has ${bytes} bytes, more than 1 TB`,
      'Split the file, or the region that it belongs to.',
    );
}

function createLimitError(message: string, hint: string): SnapferryError {
  return new SnapferryError('refused', `${message}, which is the limit.`, hint);
}
