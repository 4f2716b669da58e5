import { addFile, createEmptyTotals } from '../../common/transfer-stats.ts';
import { isInArchiveClass } from '../../store/store.ts';
import { estimateSeconds, type RateLimit } from '../../transfer/run-controls.ts';
import { createExportContext } from './context.ts';
import { checkDuration } from './limits.ts';
import { checkLockable } from './lock.ts';
import { checkTargetFree } from './pin.ts';
import { findTasks } from './plan.ts';
import { openSourceSnapshot, verifySource } from './source.ts';
import type { ExportJob } from './types.ts';
import type { MobFinder } from './unlisted-mob-files.ts';

export interface DryRun {
  dryRun: true;
  snapshot: string;
  workflowId: string;
  files: number;
  bytes: number;
  filesToCopy: number;
  bytesToCopy: number;
  /** Existing files without a valid receipt: they are read on both sides, and replaced only if they differ. */
  filesToCompare: number;
  bytesToCompare: number;
  filesSkipped: number;
  bytesSkipped: number;
  /** The skipped files that would be read again. */
  filesToScrub: number;
  bytesToScrub: number;
  /** The duration at the rate limit. Null without one. */
  estimatedSeconds: number | null;
}

/** Runs the checks and the planning of an export without writing anything. */
export async function dryRunExport(
  job: ExportJob,
  workflowId: string,
  rateLimit: RateLimit | undefined,
  findMob: MobFinder,
): Promise<DryRun> {
  const context = await createExportContext({ job, run: { id: '', workflowId, owner: '', startedAt: '' } });
  const sourceInfo = await verifySource(context, findMob);
  await checkTargetFree(context, sourceInfo);
  await checkLockable(context);
  const [toCopy, toCompare, skipped, toScrub] = [
    createEmptyTotals(),
    createEmptyTotals(),
    createEmptyTotals(),
    createEmptyTotals(),
  ];
  for await (const page of findTasks(context, await openSourceSnapshot(context, sourceInfo, findMob), skipped)) {
    for (const { source, destination, isScrub } of page) {
      const isCompared = destination.file && !isInArchiveClass(destination.file);
      addFile(isScrub ? toScrub : isCompared ? toCompare : toCopy, source.file.size);
    }
  }
  checkDuration(rateLimit, toCopy.bytes);
  const seconds = estimateSeconds(rateLimit, toCopy.bytes + 2 * toCompare.bytes + toScrub.bytes, new Date());
  return {
    dryRun: true,
    snapshot: job.target,
    workflowId,
    files: sourceInfo.files,
    bytes: sourceInfo.bytes,
    filesToCopy: toCopy.files,
    bytesToCopy: toCopy.bytes,
    filesToCompare: toCompare.files,
    bytesToCompare: toCompare.bytes,
    filesSkipped: skipped.files,
    bytesSkipped: skipped.bytes,
    filesToScrub: toScrub.files,
    bytesToScrub: toScrub.bytes,
    estimatedSeconds: seconds === undefined ? null : Math.round(seconds),
  };
}
