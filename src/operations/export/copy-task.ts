import { hasKind, ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import { readStoreFile, stripArea } from '../../hbase/snapshot/locate.ts';
import { metadataPaths } from '../../repository/metadata-files.ts';
import { isReceiptValid, type Receipt } from '../../repository/receipts.ts';
import { type FileInfo, isInArchiveClass, joinPath } from '../../store/store.ts';
import {
  type CopyResult,
  copyFile,
  copyServerSide,
  type FileContent,
  type FileCopy,
} from '../../transfer/copy-file.ts';
import { FileCheck } from '../../transfer/file-check.ts';
import type { Throttle } from '../../transfer/throttle.ts';
import { compareExistingFile } from './compare-existing-file.ts';
import type { ExportContext } from './context.ts';
import { getDestinationArea } from './inspect-destination.ts';
import type { ExportTask } from './types.ts';
import { getStorageClass } from './types.ts';

export interface CopyOutcome {
  /** Absent if the file was omitted as damaged, or already existed and was not read. */
  receipt?: Receipt;
  /** The damage found in the source file. */
  damage?: string;
  /** The destination has the file, but without a valid receipt. */
  kept?: true;
  /** The copy replaced a file that was known to be corrupt or archived. */
  isRepair?: boolean;
}

type VerifiedCopy = CopyResult & Pick<Receipt, 'verifiedAt'>;

export interface TaskOptions {
  throttle: Throttle;
  /** An earlier attempt may have finished the file since it was planned. */
  isRetry: boolean;
  onProgress(offset: number): void;
}

/** Copies one file to the destination, or reconciles it with an existing one. */
export async function runCopyTask(
  context: ExportContext,
  task: ExportTask,
  options: TaskOptions,
): Promise<CopyOutcome> {
  const { destination } = context;
  const to = getCopyPath(context, task);
  const plannedPath = task.destination.file?.path;
  try {
    let existing = plannedPath || options.isRetry ? await destination.stat(plannedPath ?? to) : undefined;
    if (!existing) {
      const copied = await ignoreErrorKinds(copyStoreFile(context, task, to, false, options), 'exists');
      if (copied) return buildOutcome(context, task, copied);
      existing = await destination.stat(to);
    }
    if (!existing)
      throw new SnapferryError('unavailable', `${to} in ${destination.url} was deleted concurrently during the copy.`);
    return await reconcileExistingFile(context, task, existing, options);
  } catch (error) {
    if (hasKind(error, 'damaged')) return { damage: error.message };
    throw error;
  }
}

export function getCopyPath({ job, destinationInfo, destination }: ExportContext, task: ExportTask): string {
  // A cluster's cleaner would delete files from the archive as soon as a master restart removed the pin.
  const isHeld = destinationInfo.live && destination.fileSystem;
  return joinPath(isHeld ? metadataPaths.held(job.target) : getDestinationArea(destinationInfo, task), task.path);
}

async function reconcileExistingFile(
  context: ExportContext,
  task: ExportTask,
  existing: FileInfo,
  options: TaskOptions,
): Promise<CopyOutcome> {
  const { job } = context;
  const isArchived = isInArchiveClass(existing) || isInArchiveClass(task.destination.file);
  const isRepair = isArchived || task.destination.receipt?.state !== undefined;
  if (!job.compareContent && existing.size === task.source.file.size && !isRepair) return { kept: true };
  const { replace, check } = await compareExistingFile(context, task, existing, isArchived, options.onProgress);
  if (replace)
    return {
      ...buildOutcome(context, task, await copyStoreFile(context, task, existing.path, true, options)),
      isRepair,
    };
  if (check.damage) return { damage: check.damage, kept: true };
  const { receipt } = buildOutcome(context, task, { written: existing, crc32c: check.crc32c, verifiedAt: Date.now() });
  // A file that was absent at planning time was copied by an earlier attempt of this run.
  return { receipt: receipt && { ...receipt, found: task.destination.file && true } };
}

async function copyStoreFile(
  context: ExportContext,
  task: ExportTask,
  to: string,
  replace: boolean,
  options: TaskOptions,
): Promise<VerifiedCopy> {
  const { job, source, destination, signal } = context;
  const { file: from, receipt } = task.source;
  const storageClass = getStorageClass(job, task.path);
  const request: FileCopy = {
    destination,
    signal,
    target: job.target,
    from,
    // Not the version tag: archiving changes it, and a store file's bytes never change under its name.
    origin: [source.url, stripArea(from.path), from.size].join(' '),
    to,
    options: { replace, mode: from.mode, storageClass },
    onProgress: options.onProgress,
  };
  const copier = destination.createCopier?.(job.source);
  if (copier && isReceiptValid(receipt, from)) {
    const copied = await ignoreErrorKinds(
      copyServerSide(request, copier, receipt.crc32c, options.throttle),
      'refused',
      'denied',
    );
    // The bytes did not pass through this worker.
    if (copied) return { ...copied, verifiedAt: receipt.verifiedAt };
  }
  const content: FileContent = {
    read: (range) => readStoreFile(source, from, range),
    createCheck: (state) => new FileCheck(from.size, receipt?.crc32c, state),
  };
  return { ...(await copyFile(request, content, job.allowDamaged)), verifiedAt: Date.now() };
}

export function buildOutcome(
  { source }: ExportContext,
  task: ExportTask,
  { written, crc32c, damage, verifiedAt }: VerifiedCopy,
): CopyOutcome {
  const previousReceipt = task.destination.receipt;
  const from = [...new Set([...(previousReceipt?.crc32c === crc32c ? previousReceipt.from : []), source.url])];
  const { size, version } = written;
  const revision = (previousReceipt?.revision ?? 0) + 1;
  return {
    receipt: {
      path: task.path,
      revision,
      size,
      crc32c,
      from,
      version,
      verifiedAt,
      state: damage ? 'flawed' : undefined,
    },
    damage,
  };
}
