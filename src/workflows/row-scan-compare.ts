import type { CompareJob, CompareResult, RowPlan, ScanStats } from '../operations/row-scan/types.ts';
import type { Counters } from '../rows/compare/compare.ts';
import { buildCommonResult } from './row-scan-partitions.ts';
import { activities } from './runtime/activities.ts';
import { runStep } from './runtime/steps.ts';

/** Builds the result of a comparison, and writes the file of its differences. */
export async function finishComparison(job: CompareJob, plan: RowPlan, stats: ScanStats): Promise<CompareResult> {
  const { differences = 0 } = stats.counts;
  const counters = getCounters(stats);
  const result: CompareResult = {
    kind: 'compare',
    equal: !counters.HASHES_NOT_MATCHED,
    compared: plan.scope,
    rows: stats.counts.rows,
    cells: stats.counts.cells,
    counters,
    differences: stats.firstDifferences.map(([, difference]) => difference),
    differenceCount: differences,
    ...buildCommonResult(job, plan),
  };
  const addWarning = (warning: string): void => {
    result.warnings = [...result.warnings, warning];
  };
  if (provesNothing(stats)) {
    result.provesNothing = true;
    addWarning("This proves nothing: no cell has outlived the table's TTL.");
  }
  if (counters.RANGESMATCHED) {
    addWarning(
      `${counters.RANGESMATCHED} hashes match neither side. They were computed from other rows, at another time, or with another setting of --ignore-timestamps.`,
    );
  }
  if (differences === 0) return result;
  if (stats.writeError || !job.output)
    addWarning(
      `The differences were not written to a file. ${stats.writeError ?? ''} Name a directory with --report.`.replace(
        '  ',
        ' ',
      ),
    );
  else
    result.differencesFile = await runStep('Write the differences', () => activities.writeDifferences({ job, stats }));
  await runStep('Clean up', () => activities.cleanUpScan({ job }));
  return result;
}

/** Returns SyncTable's counters, whose names are upper case. */
export function getCounters({ counts }: ScanStats): Counters {
  return Object.fromEntries(Object.entries(counts).filter(([name]) => /^[A-Z]/.test(name))) as Counters;
}

export function provesNothing({ counts }: ScanStats): boolean {
  return Boolean(counts.hasTtl) && !counts.HASHES_NOT_MATCHED && counts.EMPTY_BATCHES === counts.BATCHES;
}
