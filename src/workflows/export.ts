import type { ExportState } from '../activities/export.ts';
import {
  addTotals,
  createEmptyTotals,
  createTransferStats,
  describeFileErrors,
  type FileErrors,
  mergeTransferStats,
  type TransferStats,
} from '../common/transfer-stats.ts';
import type { CopyPlan } from '../operations/export/plan.ts';
import type { ExportJob } from '../operations/export/types.ts';
import type { CloneTargetState } from '../operations/restore/types.ts';
import type { ExportResult } from '../repository/record.ts';
import { compareCopiedRows } from './export-compare.ts';
import { cloneOrReplaceTable } from './restore-clone.ts';
import { activities, getActivities } from './runtime/activities.ts';
import { type BatchInput, fanOut, runBatches } from './runtime/batches.ts';
import { registerCleanup, unregisterCleanup, withCleanupOnFailure } from './runtime/cleanups.ts';
import { failRun, getFailureDetails } from './runtime/failures.ts';
import { runStep } from './runtime/steps.ts';

const MAX_SMALL_SNAPSHOT_FILES = 1000;
/** A cleaner or an operator can delete files between planning and publishing. Each round copies those again. */
const MAX_COPY_ROUNDS = 4;

export function exportSnapshot({ job }: { job: ExportJob }): Promise<ExportResult> {
  return runExport(job, { isResumable: true });
}

/** For a parent whose next run exports under another name. */
export function exportOnce({ job }: { job: ExportJob }): Promise<ExportResult> {
  return runExport(job, { isResumable: false });
}

interface ExportOptions {
  /** A rerun exports to the same name, so a failure keeps its partial files for it. */
  isResumable: boolean;
  /** Steps of the caller that need the run's pins and leases. */
  beforeClone?(state: ExportState, target: CloneTargetState): Promise<void>;
  afterComparison?(state: ExportState): Promise<void>;
}

export async function runExport(job: ExportJob, options: ExportOptions): Promise<ExportResult> {
  const { isResumable } = options;
  const sourceInfo = await runStep(`Verify the ${job.clone ? 'backup' : 'source'}`, () =>
    activities.verifySource({ job }),
  );
  const cloneTarget =
    job.clone && (await runStep('Check the cluster', () => activities.checkClone({ job, sourceInfo })));
  const releaseTable = cloneTarget && registerCleanup('Release the table', 'releaseTable', { job });
  let state: ExportState = { job, sourceInfo };
  registerCleanup('Clean up', 'cleanUpExport', state);

  async function cleanUp(error: unknown): Promise<void> {
    const kind = getFailureDetails(error)?.kind;
    if (isResumable && kind === 'unavailable') return;
    // An operator can grant access or free space, and the rerun then resumes inside the partial files.
    const keepsStagedFiles = isResumable && kind === 'denied';
    await getActivities({ summary: 'Clean up' }).cleanUpExport({ ...state, keepsStagedFiles });
    await releaseTable?.();
    if (!keepsStagedFiles) unregisterCleanup('Clean up');
  }

  return withCleanupOnFailure(cleanUp, async () => {
    // A failed plan of an import needs `destinationInfo` to clean up as the root's owner.
    const alsoPlans = isSmall(state) && !job.clone;
    const { destinationInfo, plan } = await runStep(alsoPlans ? 'Pin and plan' : 'Pin', () =>
      activities.pinSnapshot({ ...state, alsoPlans }),
    );
    state = { ...state, destinationInfo };
    registerCleanup('Clean up', 'cleanUpExport', state);
    if (job.metadata) {
      const metadata = await runStep('Save the metadata', () => activities.stageMetadata(state));
      state = { ...state, sourceInfo: { ...sourceInfo, metadata } };
    }
    const stats = cloneTarget?.isInPlace
      ? { ...createTransferStats(), skipped: addTotals(createEmptyTotals(), sourceInfo) }
      : await copyAndPublish(state, plan);
    if (cloneTarget) await options.beforeClone?.(state, cloneTarget);
    const clone = cloneTarget && (await cloneOrReplaceTable(state, cloneTarget, { isCancellable: isResumable }));
    const comparison = await compareCopiedRows(state, stats);
    await options.afterComparison?.(state);
    const result = await runStep('Record', () => activities.writeRecord({ ...state, stats, comparison }));
    await releaseTable?.();
    return { ...result, clone };
  });
}

/** The steps of a small snapshot are so short that an activity for each would cost more than their work. */
function isSmall({ sourceInfo }: ExportState): boolean {
  return sourceInfo.files <= MAX_SMALL_SNAPSHOT_FILES;
}

async function copyAndPublish(state: ExportState, firstPlan: CopyPlan | undefined): Promise<TransferStats> {
  const { job, sourceInfo } = state;
  let total = createTransferStats();
  for (let round = 1; ; round++) {
    const suffix = round === 1 ? '' : `, round ${round}`;
    const plan = (round === 1 && firstPlan) || (await runStep(`Plan${suffix}`, () => activities.planCopy(state)));
    const stats = await runStep(`Copy${suffix}`, () => runBatches(copyBatches, { state, plan }, plan.batches));
    if (stats.damaged.count > 0 && (!job.allowDamaged || hasUncopiedFiles(plan, stats)))
      failDamaged(job, stats.damaged);
    total = mergeTransferStats(total, stats);

    const hasCopiedFiles = plan.batches > 0;
    const alsoVerifies = job.verifyTarget && isSmall(state);
    let missingFiles = await runStep(`Publish${alsoVerifies ? ' and verify' : ''}${suffix}`, () =>
      activities.publishSnapshot({ ...state, hasCopiedFiles, alsoVerifies }),
    );
    if (missingFiles.count === 0 && job.verifyTarget && !alsoVerifies)
      missingFiles = await runStep(`Verify the ${job.clone ? 'import' : 'destination'}${suffix}`, () =>
        activities.verifyDestination(state),
      );
    if (missingFiles.count === 0) {
      const skipped = {
        files: Math.max(0, sourceInfo.files - total.done.files),
        bytes: Math.max(0, sourceInfo.bytes - total.done.bytes),
      };
      return { ...total, skipped, damaged: stats.damaged };
    }
    if (round === MAX_COPY_ROUNDS) {
      failRun({
        kind: 'damaged',
        message: `${missingFiles.count} files are missing from the destination after ${round} copy attempts:\n${describeFileErrors(missingFiles)}`,
        hint: 'Find what deletes them, such as a cleaner that looks for pins elsewhere (hbase.snapshot.working.dir).',
      });
    }
  }
}

export function copyBatches(input: BatchInput & { state: ExportState; plan: CopyPlan }): Promise<TransferStats> {
  const { job, destinationInfo } = input.state;
  const { directory, batches, placements, toCopy } = input.plan;
  // The plan orders batches by host, so a stride through them keeps every host busy.
  const stride = placements.length > 1 ? findCoprimeStride(batches) : 1;
  const toBatchIndex = (position: number): number => (position * stride) % batches;
  return fanOut(input, {
    count: batches,
    size: toCopy,
    initial: createTransferStats(),
    merge: mergeTransferStats,
    getProgress: ({ done, skipped }) => addTotals(done, skipped),
    getPreferredHost: (position) => placements.findLast(({ first }) => first <= toBatchIndex(position))?.host,
    runBatch: (position, isRetry, options) =>
      getActivities(options).copyBatch({ job, destinationInfo, directory, index: toBatchIndex(position), isRetry }),
  });
}

/** Returns a stride that visits each of `count` positions once. */
function findCoprimeStride(count: number): number {
  const gcd = (a: number, b: number): number => (b === 0 ? a : gcd(b, a % b));
  let stride = Math.ceil(count * 0.618);
  while (gcd(stride, count) !== 1) stride++;
  return stride;
}

/** `--allow-damaged` does not cover a file that could not be copied at all. */
function hasUncopiedFiles(plan: CopyPlan, stats: TransferStats): boolean {
  return stats.done.files + stats.skipped.files < plan.toCopy.files;
}

function failDamaged(job: ExportJob, damaged: FileErrors): never {
  return failRun({
    kind: 'damaged',
    message: `Snapshot ${job.snapshot} has damaged files in the source. The intact ones were copied, and nothing was published:\n${describeFileErrors(damaged)}`,
    hint: `${job.clone ? 'Restore' : 'Export'} it from another copy${job.allowDamaged ? '' : `, or add --allow-damaged to ${job.clone ? 'restore' : 'publish'} it as it is`}.`,
  });
}
