import { buildCompareJob, compareSample, verifyCopiedRows } from '../operations/export/compare-copy.ts';
import { scanPartition } from '../operations/row-scan/partition.ts';
import { getCurrentRate } from '../transfer/run-controls.ts';
import { defineExportActivity, type ExportInput } from './export.ts';
import { type PartitionInput, planPartitions, withPartitionContext } from './row-scan.ts';

export function createExportCompareActivities() {
  return {
    compareSample: defineExportActivity((exportContext, input: ExportInput, attempt) =>
      withPartitionContext({ ...input, job: buildCompareJob(input.job) }, attempt, (context) =>
        verifyCopiedRows(exportContext, input.sourceInfo, context, (watched) =>
          compareSample(watched, input.sourceInfo, getCurrentRate(input.controls.cap, new Date())),
        ),
      ),
    ),

    planComparison: defineExportActivity((_, input: ExportInput, attempt) =>
      planPartitions({ ...input, job: buildCompareJob(input.job) }, attempt),
    ),

    compareCopiedPartition: defineExportActivity((exportContext, input: ExportInput<PartitionInput>, attempt) =>
      withPartitionContext({ ...input, job: buildCompareJob(input.job) }, attempt, (context) =>
        verifyCopiedRows(exportContext, input.sourceInfo, context, (watched) =>
          scanPartition(watched, input.partition),
        ),
      ),
    ),
  };
}
