import type { CompareJob, Partition, RowPlan } from '../operations/row-scan/types.ts';
import type { ChosenBackup } from '../operations/undelete/choose-backup.ts';
import {
  createEmptyUndeleteStats,
  type KeyChunk,
  mergeUndeleteStats,
  type UndeleteJob,
  type UndeleteResult,
  type UndeleteStats,
} from '../operations/undelete/types.ts';
import { getPartition, withScanPlan } from './row-scan-partitions.ts';
import { activities, getActivities } from './runtime/activities.ts';
import { type BatchInput, fanOut, runBatches } from './runtime/batches.ts';
import { getRun } from './runtime/run-state.ts';
import { runStep } from './runtime/steps.ts';

interface UndeleteBatchesInput extends BatchInput {
  job: CompareJob;
  plan: RowPlan;
  keyChunks?: KeyChunk[];
}

export async function undeleteRows({
  job,
  keyChunks,
}: {
  job: UndeleteJob;
  keyChunks?: KeyChunk[];
}): Promise<UndeleteResult> {
  const backup = await runStep('Choose the backup', () => activities.chooseUndeleteBackup({ job }));
  const scanJob = buildScanJob(job, backup);
  const stats = await withScanPlan(scanJob, (plan) =>
    runStep(job.apply ? 'Put back and read back' : 'Preview', () =>
      runBatches(undeleteBatches, { job: scanJob, plan, keyChunks }, (keyChunks ?? plan.partitions).length),
    ),
  );
  return {
    kind: 'undelete',
    workflowId: getRun().workflowId,
    applied: job.apply,
    backup: backup.url,
    backupCreatedAt: backup.createdAt,
    recoveredTo: backup.log && new Date(backup.log.until).toISOString(),
    table: job.table.table,
    ...stats.counts,
    columns: stats.firstColumns.map(([, column]) => column),
    warnings: [...backup.warnings, ...getWarnings(stats)],
  };
}

export function undeleteBatches(input: UndeleteBatchesInput): Promise<UndeleteStats> {
  const { job, plan, keyChunks } = input;
  const partitions: Partition[] = keyChunks
    ? keyChunks.map((_, index) => ({ index, startRow: '', stopRow: '', bytes: 0 }))
    : plan.partitions.map((_, index) => getPartition(plan, index));
  return fanOut(input, {
    count: partitions.length,
    size: { files: partitions.length, bytes: partitions.reduce((sum, { bytes }) => sum + bytes, 0), unit: 'ranges' },
    concurrency: plan.concurrency,
    initial: createEmptyUndeleteStats(),
    merge: mergeUndeleteStats,
    getProgress: ({ batchCount, bytes }) => ({ files: batchCount, bytes }),
    runBatch: (index, _, options) =>
      getActivities(options).undeleteBatch({
        job,
        fingerprint: plan.fingerprint,
        partition: partitions[index] as Partition,
        keys: keyChunks?.[index],
      }),
  });
}

/** An undelete is planned, and pins its backup, like a repair of the table. */
function buildScanJob(
  { source, table, range, families, apply, carryLabels }: UndeleteJob,
  { name, log }: ChosenBackup,
): CompareJob {
  return {
    kind: 'compare',
    source: { root: source, name, log },
    snapshot: table,
    ranges: [range],
    options: { columns: families },
    repair: { puts: apply, deletes: false, carryLabels },
  };
}

function getWarnings({ counts, firstKeysNotInBackup }: UndeleteStats): string[] {
  const { keysNotInBackup, cellsWithFutureTimestamp } = counts;
  const warnings: string[] = [];
  if (keysNotInBackup > 0)
    warnings.push(
      `The backup has no selected cell for ${keysNotInBackup} of the listed keys: ${firstKeysNotInBackup.join(', ')}${keysNotInBackup > firstKeysNotInBackup.length ? ', ...' : ''}`,
    );
  if (cellsWithFutureTimestamp > 0)
    warnings.push(
      `Delete markers with future timestamps move ${cellsWithFutureTimestamp} cells into the future. Until that time, they hide writes that take the server's time.`,
    );
  return warnings;
}
