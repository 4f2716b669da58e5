import type {
  CompareJob,
  CompareResult,
  CountJob,
  CountResult,
  HashJob,
  HashResult,
  RowExportJob,
  RowExportResult,
} from '../operations/row-scan/types.ts';
import { isLiveTable } from '../operations/row-scan/types.ts';
import { finishComparison } from './row-scan-compare.ts';
import { buildCommonResult, runScanStep, withOutputCleanup, withScanPlan } from './row-scan-partitions.ts';
import { activities } from './runtime/activities.ts';
import { runStep } from './runtime/steps.ts';

export function countRows({ job }: { job: CountJob }): Promise<CountResult> {
  return withScanPlan(job, async (plan) => {
    const { rows = 0, cells = 0, ...markers } = (await runScanStep('Count', job, plan)).counts;
    const counters = { ROWS: rows, ...(job.options.raw || job.options.countDeleteMarkers ? markers : {}) };
    return { kind: 'count', rows, cells, counters, expectedCount: job.expectedCount, ...buildCommonResult(job, plan) };
  });
}

export function hashRows({ job }: { job: HashJob }): Promise<HashResult> {
  return withOutputCleanup(job, () =>
    withScanPlan(job, async (plan) => {
      const stats = await runScanStep('Hash', job, plan);
      const written = await runStep('Write the hashes', () =>
        activities.writeHashes({ job, fingerprint: plan.fingerprint, stats }),
      );
      await runStep('Clean up', () => activities.cleanUpScan({ job }));
      return { kind: 'hash', ...written, batches: stats.counts.batches ?? 0, ...buildCommonResult(job, plan) };
    }),
  );
}

export async function compareRows(input: { job: CompareJob }): Promise<CompareResult> {
  const { source } = input.job;
  if (!source || isLiveTable(source) || !source.recovery) return compareSides(input.job);
  const { root, recovery } = source;
  const {
    name,
    log,
    warnings = [],
  } = await runStep('Choose the recovery point', () => activities.selectRecoveryPoint({ source: root, ...recovery }));
  const result = await compareSides({ ...input.job, source: { root, name, log } });
  return { ...result, recoveredTo: new Date(log.until).toISOString(), warnings: [...warnings, ...result.warnings] };
}

function compareSides(job: CompareJob): Promise<CompareResult> {
  return withScanPlan(job, (plan) =>
    withOutputCleanup(job, async () => finishComparison(job, plan, await runScanStep('Compare', job, plan))),
  );
}

export function exportRows({ job }: { job: RowExportJob }): Promise<RowExportResult> {
  return withOutputCleanup(job, () =>
    withScanPlan(job, async (plan) => {
      const { rows = 0, cells = 0, bytes = 0 } = (await runScanStep('Write the rows', job, plan)).counts;
      const files = plan.partitions.length;
      const output = await runStep('Mark the export as finished', () =>
        activities.finishRowExport({ job, fileCount: files }),
      );
      await runStep('Clean up', () => activities.cleanUpScan({ job }));
      return { kind: 'rows-export', output, rows, cells, files, bytes, ...buildCommonResult(job, plan) };
    }),
  );
}
