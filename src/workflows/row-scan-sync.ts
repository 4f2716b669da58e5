import type { TableRef } from '../hbase/rpc/address.ts';
import { buildSnapshotName } from '../operations/backup/types.ts';
import type { CompareJob, RowPlan, ScanStats, SyncResult } from '../operations/row-scan/types.ts';
import { finishComparison, getCounters } from './row-scan-compare.ts';
import { runScanStep, withOutputCleanup, withScanPlan } from './row-scan-partitions.ts';
import { activities } from './runtime/activities.ts';
import { getRun, reportTableState } from './runtime/run-state.ts';
import { runStep } from './runtime/steps.ts';

/** Deleting a version can uncover an older one, which the next round deletes. */
const MAX_REPAIR_ROUNDS = 10;

export async function syncRows(input: { job: CompareJob }): Promise<SyncResult> {
  const job = addSafetySnapshotName(input.job);
  return withScanPlan(job, (plan) => withOutputCleanup(job, () => repairTable(job, plan)));
}

function addSafetySnapshotName(job: CompareJob): CompareJob {
  const { repair } = job;
  if (!repair || !(repair.puts || repair.deletes) || repair.skipSafetySnapshot) return job;
  const safetySnapshot = buildSnapshotName((job.snapshot as TableRef).table, getRun(), '-before-sync');
  return { ...job, repair: { ...repair, safetySnapshot } };
}

async function repairTable(job: CompareJob, plan: RowPlan): Promise<SyncResult> {
  const { puts: doPuts = false, deletes: doDeletes = false, safetySnapshot } = job.repair ?? {};
  const { cluster, table } = job.snapshot as TableRef;
  if (safetySnapshot)
    reportTableState(`If this run has overwritten or deleted cells of ${table}, snapshot ${safetySnapshot} has them.`);
  const applied = doPuts || doDeletes;
  let stats = await runScanStep(applied ? 'Repair' : 'Compare', job, plan);
  const refused = stats.counts.refused ?? 0;
  const sync: SyncResult['sync'] = { applied, before: getCounters(stats), puts: 0, deletes: 0, doDeletes, refused };
  for (let round = 2; hasWritten(stats); round++) {
    const { puts = 0, deletes = 0 } = stats.counts;
    sync.puts += puts;
    sync.deletes += deletes;
    await runStep(`Clean up after round ${round - 1}`, () => activities.cleanUpScan({ job }));
    stats =
      deletes > 0 && round <= MAX_REPAIR_ROUNDS
        ? await runScanStep(`Compare and repair, round ${round}`, job, plan)
        : await runScanStep('Compare again', { ...job, repair: { puts: false, deletes: false } }, plan);
  }
  // The counts cannot tell: an attempt that took the snapshot may have crashed before it reported.
  if (safetySnapshot) {
    const exists = await runStep('Find the safety snapshot', () =>
      activities.hasSnapshot({ cluster, name: safetySnapshot }),
    );
    if (exists) sync.safetySnapshot = safetySnapshot;
  }
  return { ...(await finishComparison(job, plan, stats)), sync };
}

function hasWritten({ counts }: ScanStats): boolean {
  return Boolean(counts.puts || counts.deletes);
}
