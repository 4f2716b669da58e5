// Copies, compares and moves the files of a replica.
import { createHash } from 'node:crypto';
import { ignoreErrorKinds } from '../../common/errors.ts';
import { concatChunks } from '../../store/reading.ts';
import type { FileInfo, Store } from '../../store/store.ts';
import { copyFile, copyServerSide, type FileCopy } from '../../transfer/copy-file.ts';
import type { Throttle } from '../../transfer/throttle.ts';
import { REPLICA_TARGET, type ReplicaContext, replicaPaths } from './context.ts';
import { getReplicaMode } from './file-modes.ts';
import { getFullExtent, openContent, readExactly } from './plain-content.ts';

/** The length of the existing file's tail that must match the source before an append. */
const APPEND_CHECK_BYTES = 4096;

export interface FileCopyContext extends ReplicaContext {
  throttle: Throttle;
  onProgress(offset: number): void;
}

export async function copyPlainFile(context: FileCopyContext, from: FileInfo, replace: boolean): Promise<FileInfo> {
  const { source, live } = context;
  const content = await openContent(source, from);
  const options = { replace, mode: await getReplicaMode(source, from) };
  // The checkpoint names the live directory, not its snapshot, so that a later run can resume within the file.
  return (await copyFile({ ...buildFileCopy(context, live, from, from.path), options }, content, false)).written;
}

/** Sends only the new bytes of a file that has grown. Returns undefined unless the result equals the source's file. */
export async function appendTail(
  context: FileCopyContext,
  from: FileInfo,
  existing: FileInfo,
): Promise<FileInfo | undefined> {
  const { source, destination } = context;
  // Without a checksum, verifying the result would cost more than a new copy.
  if (!destination.fileSystem || existing.size === 0 || !(await source.getChecksum?.(from.path))) return undefined;
  const overlap = {
    offset: Math.max(0, existing.size - APPEND_CHECK_BYTES),
    length: Math.min(existing.size, APPEND_CHECK_BYTES),
  };
  const [sourceTail, existingTail] = await Promise.all([
    concatChunks(readExactly(source, from, overlap)),
    concatChunks(destination.read(existing.path, overlap)),
  ]);
  if (!sourceTail.equals(existingTail)) return undefined;

  const tail = { offset: existing.size, length: from.size - existing.size };
  const chunks = trackProgress(readExactly(source, from, tail), context.onProgress, existing.size);
  const pendingAppend = destination.fileSystem.append(existing.path, existing.size, { length: tail.length, chunks });
  // If a stalled writer holds the lease or appends are unsupported, the caller replaces the file instead.
  await ignoreErrorKinds(pendingAppend, 'unavailable', 'denied', 'usage');
  const appendedFile = await destination.stat(existing.path);
  return appendedFile && (await areFilesEqual({ ...context, onProgress() {} }, from, appendedFile))
    ? appendedFile
    : undefined;
}

/** Compares a file of the source with one of the destination, reading as little as their checksums allow. */
export async function areFilesEqual(context: FileCopyContext, from: FileInfo, existing: FileInfo): Promise<boolean> {
  const { source, destination } = context;
  if (existing.isLink) return false;
  if (from.size !== existing.size || from.size === 0) return from.size === existing.size;
  const [sourceChecksum, existingChecksum] = await Promise.all([
    source.getChecksum?.(from.path),
    destination.getChecksum?.(existing.path),
  ]);
  if (sourceChecksum && sourceChecksum.value === existingChecksum?.value) return true;

  const [calculator, existingHash, sourceHash] = [
    sourceChecksum?.createCalculator(),
    createHash('sha256'),
    createHash('sha256'),
  ];
  for await (const chunk of trackProgress(
    destination.read(existing.path, getFullExtent(existing)),
    context.onProgress,
  )) {
    calculator?.update(chunk);
    existingHash.update(chunk);
  }
  if (calculator?.matches()) return true;
  for await (const chunk of readExactly(source, from, getFullExtent(from))) sourceHash.update(chunk);
  return sourceHash.digest().equals(existingHash.digest());
}

/** Moves a file within the destination, replacing `to`. An object store uses a server-side copy. */
export async function moveFile(context: FileCopyContext, file: FileInfo, to: string): Promise<FileInfo> {
  const { job, destination, throttle } = context;
  const copier = destination.createCopier?.(job.destination);
  if (!copier) {
    await destination.fileSystem?.rename(file.path, to, { replace: true });
    return { ...file, path: to };
  }
  const { written } = await copyServerSide(buildFileCopy(context, destination, file, to), copier, 0, throttle);
  await destination.remove([file.path]);
  return written;
}

export async function setAsideFile(context: FileCopyContext, file: FileInfo): Promise<true> {
  await moveFile(context, file, `${replicaPaths.setAside(context.origin)}/${file.path}`);
  return true;
}

function buildFileCopy(
  { destination, signal, onProgress }: FileCopyContext,
  sourceStore: Store,
  from: FileInfo,
  to: string,
): FileCopy {
  const origin = [sourceStore.url, from.path, from.version, from.size].join(' ');
  return { destination, signal, onProgress, target: REPLICA_TARGET, from, origin, to, options: { replace: true } };
}

async function* trackProgress(
  chunks: AsyncIterable<Uint8Array>,
  onProgress: (offset: number) => void,
  start = 0,
): AsyncGenerator<Uint8Array> {
  let offset = start;
  for await (const chunk of chunks) {
    offset += chunk.length;
    onProgress(offset);
    yield chunk;
  }
}
