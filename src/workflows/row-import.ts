import { buildSnapshotName } from '../operations/backup/types.ts';
import {
  createEmptyImportStats,
  type ImportJob,
  type ImportPlan,
  type ImportStats,
  mergeImportStats,
  type RowImportResult,
} from '../operations/row-import/types.ts';
import { HIDDEN_CELLS_HINT, LABELLED_CELLS_HINT } from '../operations/row-scan/types.ts';
import { activities, getActivities } from './runtime/activities.ts';
import { type BatchInput, fanOut, runBatches } from './runtime/batches.ts';
import { registerCleanup, withCleanupOnFailure } from './runtime/cleanups.ts';
import { failRun } from './runtime/failures.ts';
import { getRun, reportTableState } from './runtime/run-state.ts';
import { runStep } from './runtime/steps.ts';

interface ImportBatchInput extends BatchInput {
  job: ImportJob;
  plan: ImportPlan;
  activity: 'verifyImportPartition' | 'checkImportPartition' | 'importPartition' | 'writeRegionHFiles' | 'loadHFiles';
  /** `files` is the number of batches. */
  size: ImportStats['done'];
  /** For the progress of `loadHFiles`, which returns nothing. */
  groupBytes?: number[];
}

export async function importRows({ job }: { job: ImportJob }): Promise<RowImportResult> {
  const plan = await runStep('Plan', () => activities.planImport({ job }));
  const { table } = job.table;
  const cleanUp = job.output ? registerCleanup('Clean up', 'cleanUpImport', { job, plan }) : async () => {};
  const { hidden, safetySnapshot } = await withCleanupOnFailure(cleanUp, () => prepareImport(job, plan));
  const { refused, ...result } = await withCleanupOnFailure(cleanUp, () => writeCells(job, plan));
  const problems = [
    ...(hidden > 0
      ? [[`${hidden} imported cells are hidden by delete markers in table ${table}.`, HIDDEN_CELLS_HINT]]
      : []),
    ...(refused > 0
      ? [[`${refused} cells with a visibility label or a cell ACL were refused.`, LABELLED_CELLS_HINT]]
      : []),
  ];
  if (problems.length === 0) return { ...result, safetySnapshot };
  return failRun({
    kind: 'damaged',
    message: `${problems.map(([message]) => message).join(' ')} The other ${result.cells - hidden} cells were written.`,
    hint: problems.map(([, hint]) => hint).join('\n'),
  });
}

/** The steps before the first write. `hidden` counts the cells that the table's delete markers will hide. */
async function prepareImport(job: ImportJob, plan: ImportPlan): Promise<{ hidden: number; safetySnapshot?: string }> {
  const runPass = (step: string, activity: ImportBatchInput['activity']): Promise<ImportStats> =>
    runImportStep(step, { job, plan, size: { files: plan.partitionCount, bytes: plan.bytes }, activity });
  if (plan.hasChecksums) await runPass('Verify the files', 'verifyImportPartition');
  if (!plan.needsConflictCheck) return { hidden: 0 };
  const { hidden = 0, destructive = 0 } = await runPass('Check the table', 'checkImportPartition');
  if (destructive === 0 || job.skipSafetySnapshot) return { hidden };

  const { table } = job.table;
  const safetySnapshot = buildSnapshotName(table, getRun(), '-before-import');
  await runStep('Take a safety snapshot', () => activities.takeImportSnapshot({ job, name: safetySnapshot }));
  reportTableState(`Safety snapshot ${safetySnapshot} has the cells of ${table} from before the import.`);
  return { hidden, safetySnapshot };
}

type WriteResult = RowImportResult & { refused: number };

async function writeCells(job: ImportJob, plan: ImportPlan): Promise<WriteResult> {
  const run = getRun();
  const readInput = async (step: string): Promise<WriteResult> => {
    const {
      readCount: read,
      keptCount: kept,
      refusedCount: refused = 0,
    } = await runImportStep(step, {
      job,
      plan,
      size: { files: plan.partitionCount, bytes: plan.bytes },
      activity: 'importPartition',
    });
    const { workflowId } = run;
    const loaded = !job.output || job.load === true;
    return {
      kind: 'rows-import',
      workflowId,
      table: job.table.table,
      cellsRead: read,
      cells: kept,
      refused,
      loaded,
      warnings: plan.warnings,
    };
  };
  if (!job.output) return readInput('Write the cells');

  const result = await readInput('Sort the cells');
  const groups = await runStep('Find the regions', () => activities.planRegions({ job, plan }));
  const size = { files: groups.length, bytes: groups.reduce((sum, bytes) => sum + bytes, 0) };
  const { files } = await runImportStep("Write each region's HFiles", {
    job,
    plan,
    size,
    activity: 'writeRegionHFiles',
  });
  if (job.load) {
    await runImportStep('Load', { job, plan, size, activity: 'loadHFiles', groupBytes: groups });
  }
  return { ...result, hfiles: files, output: await runStep('Clean up', () => activities.finishHFiles({ job, plan })) };
}

function runImportStep(name: string, input: ImportBatchInput): Promise<ImportStats> {
  return runStep(name, () => runBatches(importBatches, input, input.size.files));
}

export function importBatches(input: ImportBatchInput): Promise<ImportStats> {
  const { job, plan, size, activity } = input;
  return fanOut(input, {
    count: size.files,
    size: { ...size, unit: 'ranges' },
    concurrency: plan.concurrency,
    initial: createEmptyImportStats(),
    merge: mergeImportStats,
    getProgress: ({ done }) => done,
    async runBatch(index, _, options) {
      const stats = await getActivities(options)[activity]({ job, plan, index });
      return stats ?? { ...createEmptyImportStats(), done: { files: 1, bytes: input.groupBytes?.[index] ?? 0 } };
    },
  });
}
