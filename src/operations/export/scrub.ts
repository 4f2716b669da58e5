// An export re-reads some of the files that it skips, because corruption changes no length, ETag or modification time.

import { DiskSort } from '../../common/disk-sort.ts';
import { getVerificationTime, type Receipt } from '../../repository/receipts.ts';
import type { FileInfo } from '../../store/store.ts';
import { verifyFile } from '../../transfer/verify-file.ts';
import type { ExportContext } from './context.ts';
import { type CopyOutcome, runCopyTask, type TaskOptions } from './copy-task.ts';
import type { ExportTask } from './types.ts';

/** This many exports re-read every file that they all skip. */
const EXPORTS_PER_FULL_SCRUB = 30;
const FULL_SCRUB_BELOW_BYTES = 64 * 2 ** 20;
const TIMESTAMP_DIGITS = 15;

/** Selects the skipped files that were verified longest ago. */
export class ScrubSelector implements AsyncDisposable {
  private readonly candidates = new DiskSort();
  private readonly runStartTime: number;
  private skippedBytes = 0;

  constructor(runStartTime: number) {
    this.runStartTime = runStartTime;
  }

  addSkipped(tasks: ExportTask[]): Promise<void> {
    const lines = tasks.flatMap((task) => {
      this.skippedBytes += task.source.file.size;
      const verifiedAt = getVerificationTime(task.destination);
      // An earlier round of this run has copied or read it.
      if (verifiedAt >= this.runStartTime) return [];
      return String(verifiedAt).padStart(TIMESTAMP_DIGITS, '0') + JSON.stringify(task);
    });
    return this.candidates.add(lines);
  }

  /** Pages of tasks. `snapshotBytes` counts all files of the snapshot, skipped or not. */
  async *selectTasks(snapshotBytes: number): AsyncGenerator<ExportTask[]> {
    let remainingBytes = snapshotBytes < FULL_SCRUB_BELOW_BYTES ? Infinity : this.skippedBytes / EXPORTS_PER_FULL_SCRUB;
    for await (const lines of this.candidates.sorted()) {
      const page: ExportTask[] = [];
      for (const line of lines) {
        if (remainingBytes <= 0) break;
        const task: ExportTask = JSON.parse(line.slice(TIMESTAMP_DIGITS));
        remainingBytes -= task.source.file.size;
        page.push({ ...task, isScrub: true });
      }
      yield page;
      if (remainingBytes <= 0) return;
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.candidates.close();
  }
}

/** Re-reads a skipped file, and repairs it from the source if it is unreadable. */
export async function scrubFile(
  context: ExportContext,
  task: ExportTask,
  options: TaskOptions,
  writeVoidReceipt: (receipt: Receipt) => Promise<void>,
): Promise<CopyOutcome> {
  const file = task.destination.file as FileInfo;
  const located = { path: task.path, file, receipt: task.destination.receipt };
  const { error, receipt } = await verifyFile(context.destination, located, options.onProgress);
  if (!error) return { receipt };
  // Recorded before the repair, which can fail.
  if (receipt) await writeVoidReceipt(receipt);
  const destination = {
    file: error.kind === 'archived' ? { ...file, archiveState: 'archived' as const } : file,
    receipt: receipt ?? located.receipt,
  };
  return runCopyTask(context, { ...task, destination }, options);
}
