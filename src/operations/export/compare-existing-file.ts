import { createHash } from 'node:crypto';
import { hasKind, SnapferryError } from '../../common/errors.ts';
import { getPinDirectory, SNAPSHOTS, WORKING_SNAPSHOTS } from '../../hbase/snapshot/layout.ts';
import { readManifest } from '../../hbase/snapshot/manifest.ts';
import { readSnapshot } from '../../hbase/snapshot/snapshot.ts';
import { metadataPaths } from '../../repository/metadata-files.ts';
import { listAll } from '../../store/reading.ts';
import type { FileInfo, Store } from '../../store/store.ts';
import { checkFile, type FileCheck } from '../../transfer/file-check.ts';
import type { ExportContext } from './context.ts';
import type { ExportTask } from './types.ts';

export interface FileComparison {
  /** Whether the source file must replace the existing one. */
  replace: boolean;
  /** The check of the source file. */
  check: FileCheck;
}

/** Compares an existing destination file with the source file. Fails if they differ and the existing one is in use. */
export async function compareExistingFile(
  context: ExportContext,
  task: ExportTask,
  existing: FileInfo,
  isArchived: boolean,
  onProgress: (offset: number) => void,
): Promise<FileComparison> {
  const { receipt } = task.destination;
  const intactCrc = receipt?.state === 'flawed' ? undefined : receipt?.crc32c;
  const [sourceDigest, existingDigest] = await Promise.all([
    digestFile(context.source, task.source.file, task.source.receipt?.crc32c, onProgress),
    isArchived ? undefined : digestFile(context.destination, existing, intactCrc),
  ]);
  const { check } = sourceDigest;
  if (sourceDigest.sha256 === existingDigest?.sha256 || check.damage) return { replace: false, check };

  // Bytes that differ from the receipt would not repair a damaged file, but change the snapshots that share it.
  const isUnreadable = existingDigest
    ? existingDigest.check.damage !== undefined
    : existing.size === task.source.file.size;
  const isRepair = isUnreadable && (intactCrc ?? check.crc32c) === check.crc32c;
  const referrer =
    isRepair || existing.path.startsWith(metadataPaths.held(context.job.target))
      ? undefined
      : await findReferrer(context, task.path);
  if (referrer === undefined) return { replace: true, check };
  throw new SnapferryError(
    'refused',
    `${existing.path} in ${context.destination.url} differs from the source's file of that name, and ${referrer} uses it.`,
    'Two sources have different content at one path. Export this one to a separate root.',
  );
}

async function digestFile(
  store: Store,
  file: FileInfo,
  expectedCrc: number | undefined,
  onProgress?: (offset: number) => void,
): Promise<{ check: FileCheck; sha256: string }> {
  let sha256 = createHash('sha256');
  const check = await checkFile(store, file, expectedCrc, (chunk, offset) => {
    if (offset === 0) sha256 = createHash('sha256');
    sha256.update(chunk);
    onProgress?.(offset + chunk.length);
  });
  return { check, sha256: sha256.digest('hex') };
}

/** Describes a snapshot, pin or cluster that may reference the file. An unreadable snapshot counts as one. */
async function findReferrer(
  { job, destinationInfo, destination }: ExportContext,
  path: string,
): Promise<string | undefined> {
  if (destinationInfo.live) return 'the cluster possibly';
  const listings = await Promise.all([listAll(destination, WORKING_SNAPSHOTS), listAll(destination, SNAPSHOTS)]);
  for (const directory of listings.flatMap((listing) => listing.directories)) {
    if (directory === WORKING_SNAPSHOTS || directory === getPinDirectory(job.target)) continue;
    try {
      const snapshot = await readSnapshot(destination, directory);
      if (!snapshot) continue;
      for await (const entry of readManifest(snapshot)) {
        if ('files' in entry && entry.files.some((file) => file.path === path))
          return `snapshot ${snapshot.description.name}`;
      }
    } catch (error) {
      if (!hasKind(error, 'damaged')) throw error;
      return `${directory}, which cannot be read, possibly`;
    }
  }
  return undefined;
}
