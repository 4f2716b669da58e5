import { hasKind, ignoreErrorKinds } from '../../common/errors.ts';
import { awaitInOrder } from '../../common/for-each.ts';
import { createTransferStats, type TransferStats } from '../../common/transfer-stats.ts';
import { getPinDirectory, getSnapshotDirectory } from '../../hbase/snapshot/layout.ts';
import { readSnapshot } from '../../hbase/snapshot/snapshot.ts';
import { describeFutureDate } from '../../repository/backup-health.ts';
import { getBackupMetadataPath } from '../../repository/backup-metadata.ts';
import { releaseLease } from '../../repository/lease.ts';
import { metadataPaths, RELEASED_MARKER, writeDocument } from '../../repository/metadata-files.ts';
import { compactReceipts } from '../../repository/receipt-compaction.ts';
import {
  type BackupRecord,
  type Comparison,
  type ExportResult,
  readRecord,
  type SourceCluster,
} from '../../repository/record.ts';
import { isPartialCopy } from '../../repository/snapshot-directory.ts';
import { writeRecord } from '../../repository/write-record.ts';
import { listAll } from '../../store/reading.ts';
import type { Lock } from '../../store/store.ts';
import { clearStaging } from '../../transfer/checkpoint.ts';
import type { ExportContext } from './context.ts';
import { publishMetadata } from './metadata.ts';
import { classifyExistingSnapshot, unpinDestination, unpinSource } from './pin.ts';
import { recoverOverwrite } from './publish.ts';
import type { SourceSnapshotInfo } from './source.ts';

/** Writes the record of a published snapshot, then removes the working files. */
export async function finishExport(
  context: ExportContext,
  sourceInfo: SourceSnapshotInfo,
  stats: TransferStats,
  comparison: Comparison,
  lock?: Lock,
): Promise<ExportResult> {
  const { job, destination } = context;
  const previousRecord = await readCurrentRecord(context, sourceInfo);
  const { metadataSha256, unreadMetadata } = await publishMetadata(context, sourceInfo.metadata, previousRecord);
  const result = {
    ...buildResult(context, sourceInfo, stats, comparison),
    lock: lock ?? previousRecord?.lock,
    unreadMetadata,
  };
  const record = buildRecord(context, sourceInfo, result);
  if (sourceInfo.hasFailedCheck && record.passed && !previousRecord?.passed) {
    record.passed = false;
    result.warnings.push(`${job.target} does not count as a good backup, because its source failed a check.`);
  }
  // A manual repair of a policy's backup keeps its policy.
  await writeRecord(destination, {
    ...record,
    metadataSha256,
    snapshotCompletedAt: job.snapshotCompletedAt ?? record.snapshotCompletedAt ?? previousRecord?.snapshotCompletedAt,
    policy: job.policy ?? previousRecord?.policy,
    sourceCluster: chooseSourceCluster(sourceInfo, result.source, previousRecord),
  });
  if (lock) await destination.locks?.extend(metadataPaths.record(job.target), lock);
  if (lock && metadataSha256) await destination.locks?.extend(getBackupMetadataPath(job.target), lock);
  await removeWorkingFiles(context, sourceInfo).catch(async (error) => {
    await markRunsReleased(context, error);
    result.warnings.push(`The backup is complete, but its working files remain until a prune. ${error.message}`);
  });
  return result;
}

/** Repairing a backup from a root that names no cluster does not move it to another retention group. */
function chooseSourceCluster(
  { sourceCluster }: SourceSnapshotInfo,
  sourceUrl: string,
  previousRecord: BackupRecord | undefined,
): SourceCluster {
  if (!previousRecord || (sourceCluster.id && !previousRecord.sourceCluster?.id)) return sourceCluster;
  return (
    previousRecord.sourceCluster ??
    (previousRecord.source === sourceUrl ? sourceCluster : { root: previousRecord.source })
  );
}

export function hasPassedChecks({ damaged }: Pick<TransferStats, 'damaged'>, comparison: Comparison): boolean {
  return damaged.count === 0 && !comparison.damaged;
}

function buildResult(
  context: ExportContext,
  sourceInfo: SourceSnapshotInfo,
  stats: TransferStats,
  comparison: Comparison,
): ExportResult {
  const { job, run, source, destination } = context;
  const result: ExportResult = {
    snapshot: job.target,
    table: sourceInfo.table,
    workflowId: run.workflowId,
    source: source.url,
    destination: destination.url,
    filesCopied: stats.done.files,
    bytesCopied: stats.done.bytes,
    filesSkipped: stats.skipped.files,
    bytesSkipped: stats.skipped.bytes,
    filesScrubbed: stats.scrubbed?.files ?? 0,
    bytesScrubbed: stats.scrubbed?.bytes ?? 0,
    filesRepaired: stats.repairedCount ?? 0,
    damaged: stats.damaged,
    comparison,
    warnings: sourceInfo.expiresAt
      ? [
          `The copy keeps its TTL: HBase will not restore it after ${new Date(sourceInfo.expiresAt).toISOString()} unless it is imported with -reset-ttl.`,
        ]
      : [],
    startedAt: run.startedAt,
    finishedAt: new Date().toISOString(),
  };
  result.warnings.push(...(job.warnings ?? []));
  if (sourceInfo.mob?.warning) result.warnings.push(sourceInfo.mob.warning);
  if (result.filesRepaired)
    result.warnings.push(`Corrupt or archived files in the destination were copied again: ${result.filesRepaired}.`);
  const dateError = describeFutureDate(sourceInfo.creationTime);
  if (dateError) result.warnings.push(`${job.target} does not count as a good backup. ${dateError}`);
  return result;
}

function buildRecord({ job }: ExportContext, sourceInfo: SourceSnapshotInfo, result: ExportResult): BackupRecord {
  if (sourceInfo.originalRecord) return buildMirroredRecord(sourceInfo.originalRecord, result);
  return {
    ...result,
    identity: sourceInfo.identity,
    sourceSnapshot: job.snapshot,
    sourceCluster: sourceInfo.sourceCluster,
    creationTime: sourceInfo.creationTime,
    policy: job.policy,
    passed: hasPassedChecks(result, result.comparison),
    checks: { source: job.verifySource, content: job.compareContent, destination: job.verifyTarget },
  };
}

/** Keeps the checks and the times of the original, but not the damage or the lock of its files. */
function buildMirroredRecord(original: BackupRecord, result: ExportResult): BackupRecord {
  const { source, destination, workflowId, finishedAt, lock } = result;
  const { damageFoundAt: _damageFoundAt, damageScope: _damageScope, ...kept } = original;
  return { ...kept, destination, lock, passed: true, mirror: { source, workflowId, finishedAt } };
}

async function readCurrentRecord(
  { job, destination }: ExportContext,
  sourceInfo: SourceSnapshotInfo,
): Promise<BackupRecord | undefined> {
  const record = await readRecord(destination, job.target);
  return record?.identity === sourceInfo.identity ? record : undefined;
}

/** Rolls back a run that will not finish. Complete files and their receipts are kept for the next export. */
export async function abortExport(context: ExportContext, sourceInfo: SourceSnapshotInfo): Promise<void> {
  const { job, destination } = context;
  const published = { store: destination, directory: getSnapshotDirectory(job.target) };
  try {
    await recoverOverwrite(context);
    const existing = await classifyExistingSnapshot(context, published.directory, sourceInfo);
    if (existing === 'none') {
      const pinned = await readSnapshot(destination, getPinDirectory(job.target));
      if (pinned && (await isPartialCopy(published, pinned))) await destination.removeDirectory(published.directory);
    } else if (existing === 'same' && job.policy && !(await readCurrentRecord(context, sourceInfo))) {
      await recordFailure(context, sourceInfo);
    }
    await removeWorkingFiles(context, sourceInfo);
  } catch (error) {
    await markRunsReleased(context, error);
  }
}

/** Without a record, the policy's retention would treat the snapshot as foreign and never remove it. */
function recordFailure(context: ExportContext, sourceInfo: SourceSnapshotInfo): Promise<void> {
  const reason = 'the export ended before its checks did.';
  const comparison = { mode: context.job.compare ?? 'off', compared: false, reason, whole: false, rows: 0, cells: 0 };
  const record = buildRecord(context, sourceInfo, buildResult(context, sourceInfo, createTransferStats(), comparison));
  return writeRecord(context.destination, { ...record, passed: false });
}

/** For credentials without delete permission: marks the working files of all runs to this target for prune to remove. */
async function markRunsReleased(context: ExportContext, error: unknown): Promise<void> {
  if (!hasKind(error, 'denied')) throw error;
  const { job, destination } = context;
  await unpinSource(context);
  const writeMarkers = async (): Promise<void> => {
    for (const run of (await listAll(destination, metadataPaths.runs(job.target))).directories)
      await writeDocument(destination, `${run}/${RELEASED_MARKER}`, {});
  };
  await ignoreErrorKinds(writeMarkers(), 'denied');
}

/** Ends a run that is likely to be resumed. Its pin and its partial files are kept. */
export async function suspendExport(context: ExportContext): Promise<void> {
  await recoverOverwrite(context);
  await releaseLease(context.destination, context.job.target);
}

async function removeWorkingFiles(context: ExportContext, sourceInfo: SourceSnapshotInfo): Promise<void> {
  const { job, run, destination } = context;
  await awaitInOrder([recoverOverwrite(context), unpinDestination(context, sourceInfo), unpinSource(context)]);
  for (const table of sourceInfo.tables) await compactReceipts(destination, table, run.id);
  await clearStaging(destination, job.target);
  await destination.removeDirectory(metadataPaths.runs(job.target));
  await releaseLease(destination, job.target);
}
