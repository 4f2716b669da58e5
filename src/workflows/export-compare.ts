import type { ExportState } from '../activities/export.ts';
import type { TransferStats } from '../common/transfer-stats.ts';
import type { RowPlan, ScanStats } from '../operations/row-scan/types.ts';
import type { Comparison } from '../repository/record.ts';
import { provesNothing } from './row-scan-compare.ts';
import { fanOutPartitions } from './row-scan-partitions.ts';
import { activities, getActivities } from './runtime/activities.ts';
import { type BatchInput, runBatches } from './runtime/batches.ts';
import { getFailureDetails } from './runtime/failures.ts';
import { runStep } from './runtime/steps.ts';

/** Fails if the rows of an export's copy differ from the source's. Rows that cannot be decoded are only reported. */
export async function compareCopiedRows(state: ExportState, copyStats: TransferStats): Promise<Comparison> {
  const { compare: mode = 'off' } = state.job;
  const buildSkipped = (reason: string): Comparison => ({
    mode,
    compared: false,
    reason,
    whole: false,
    rows: 0,
    cells: 0,
  });
  if (mode === 'off') return buildSkipped('the comparison was turned off.');
  if (copyStats.damaged.count > 0) return buildSkipped('the snapshot has damaged files.');
  try {
    const stats = await (mode === 'full'
      ? compareAllRows(state)
      : runStep('Compare', () => activities.compareSample(state)));
    const { counts, allowedCorruption: allowed } = stats;
    if (state.job.clone && provesNothing(stats))
      return buildSkipped("no cell that was read has outlived the table's TTL, so the clone proves nothing.");
    if (allowed) return { ...buildSkipped(allowed.reason), damaged: allowed.inCopy || undefined };
    return { mode, compared: true, whole: !counts.samples, rows: counts.rows ?? 0, cells: counts.cells ?? 0 };
  } catch (error) {
    const details = getFailureDetails(error);
    if (details?.kind !== 'undecodable') throw error;
    return buildSkipped(`${details.message} ${details.hint ?? ''}`.trim());
  }
}

async function compareAllRows(state: ExportState): Promise<ScanStats> {
  const plan = await runStep('Plan the comparison', () => activities.planComparison(state));
  return runStep('Compare', () => runBatches(compareCopiedPartitions, { state, plan }, plan.partitions.length));
}

export function compareCopiedPartitions(input: BatchInput & { state: ExportState; plan: RowPlan }): Promise<ScanStats> {
  return fanOutPartitions(input, (partitionInput, options) =>
    getActivities(options).compareCopiedPartition({ ...input.state, ...partitionInput }),
  );
}
