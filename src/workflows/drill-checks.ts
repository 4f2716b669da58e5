// The checks of a drill that need no cluster.

import { createFileErrors, mergeFileErrors } from '../common/transfer-stats.ts';
import type { DrillCheck, DrillReport } from '../operations/drill/report.ts';
import type { DrillJob, SelectedBackup } from '../operations/drill/types.ts';
import {
  ALL_ROWS,
  ALL_VERSIONS,
  type CompareJob,
  type CompareResult,
  type CountJob,
  type SourceRef,
} from '../operations/row-scan/types.ts';
import type { VerifyPlan } from '../operations/verify/batches.ts';
import type { VerifyStats } from '../operations/verify/types.ts';
import type { Root } from '../store/root.ts';
import { compareRows, countRows } from './row-scan.ts';
import { activities, getActivities } from './runtime/activities.ts';
import { type BatchInput, runBatches } from './runtime/batches.ts';
import { runChild } from './runtime/children.ts';
import { failRun, getFailureDetails } from './runtime/failures.ts';
import { runStep } from './runtime/steps.ts';
import { fanOutVerification } from './verify.ts';

/** One drill of one backup, with what it has found so far. */
export interface Drill {
  job: DrillJob;
  backup: SelectedBackup;
  report: DrillReport;
  /** Set once the cluster may hold the drill's scratch table. */
  clusterRoot?: Root;
  plan?: Pick<VerifyPlan, 'directory' | 'tables'>;
}

/** Returns a description of what it verified, or fails. */
export type Check = (drill: Drill) => Promise<string | Omit<DrillCheck, 'name'>>;

export async function checkBytes(drill: Drill): Promise<string> {
  const { job, backup, report } = drill;
  const plan = await runStep('Plan', () => activities.planDrillVerification({ job, backup }));
  const { directory, tables } = plan;
  drill.plan = { directory, tables };
  const stats = await runStep('Read every byte', () =>
    runBatches(verifyDrillBatches, { job, backup, plan }, plan.batchCount),
  );
  report.read = stats.done;
  const damaged = mergeFileErrors(createFileErrors(), stats.damaged);
  if (damaged.count > 0) {
    report.damaged = damaged;
    const message = `${backup.snapshot} has ${damaged.count === 1 ? 'a damaged file' : `${damaged.count} damaged files`}.`;
    failRun({ kind: 'damaged', message, hint: 'The next backup or export repairs a file that its source still has.' });
  }
  const { filesWithoutReceipt } = plan.summary;
  report.filesWithoutReceipt = filesWithoutReceipt;
  return filesWithoutReceipt > 0
    ? `All files match their block checksums. ${filesWithoutReceipt} of ${plan.size.files} have no receipt to check them against.`
    : 'All files match their receipts and their block checksums.';
}

export function verifyDrillBatches(
  input: BatchInput & Pick<Drill, 'job' | 'backup'> & { plan: VerifyPlan },
): Promise<VerifyStats> {
  const { job, backup, plan } = input;
  return fanOutVerification(input, (index, isRetry, options) =>
    getActivities(options).verifyDrillBatch({ job, backup, directory: plan.directory, index, isRetry }),
  );
}

export async function checkRows(drill: Drill): Promise<string> {
  const { job, backup } = drill;
  // As of today, a TTL could leave nothing to read.
  const counted = await countAndRecordRows(
    drill,
    { root: job.root, name: backup.snapshot, log: backup.log },
    { mobPointers: false, asOf: backup.log?.until ?? backup.creationTime },
  );
  return `The files hold ${counted}, as of ${drill.report.recoveredTo ?? 'the time of the snapshot'}.`;
}

export async function checkAgainstSource(drill: Drill): ReturnType<Check> {
  const { job, backup } = drill;
  const { source, reason = '' } = await runStep('Find the source', () => activities.findDrillSource({ job, backup }));
  if (!source) return citeBackupComparison(backup, reason);
  const sides = { source, snapshot: { root: job.root, name: backup.snapshot } };
  try {
    await compareAndRecordRows(
      drill,
      'source',
      `${backup.snapshot} differs from its source`,
      sides,
      backup.creationTime,
    );
  } catch (error) {
    // The source snapshot is not pinned, so it can be deleted while it is read.
    if (
      !getFailureDetails(error) ||
      (await runStep('Find the source again', () => activities.findDrillSource({ job, backup }))).source
    )
      throw error;
    drill.report.differences = undefined;
    return citeBackupComparison(backup, `${source.name} was deleted from its source during the comparison.`);
  }
  return `All rows equal those of ${source.name}, from which the backup was made.`;
}

/** This alone also finds a write that skipped the WAL in a batch with logged ones. */
export async function checkLog(drill: Drill): ReturnType<Check> {
  const { root } = drill.job;
  const { snapshot, creationTime, logProof } = drill.backup;
  if (!logProof?.point)
    return { outcome: 'skipped', detail: `The log does not continue an earlier backup to ${snapshot}.` };
  const { name, log } = logProof.point;
  const sides = { source: { root, name, log }, snapshot: { root, name: snapshot } };
  await compareAndRecordRows(drill, 'log', `${name} with its log differs from ${snapshot}`, sides, creationTime);
  return `${name} with ${log.fileCount} log files equals ${snapshot} in all rows.`;
}

/** The earlier checks have shown that the backup is unchanged since that comparison. */
function citeBackupComparison({ backupComparison }: SelectedBackup, reason: string): Omit<DrillCheck, 'name'> {
  if (!backupComparison?.compared) return { outcome: 'skipped', detail: reason };
  const { at, whole, rows, cells } = backupComparison;
  const scope = `${whole ? 'all' : 'a sample of'} ${rows} rows (${cells} cells)`;
  const time = `${at.slice(0, 19).replace('T', ' ')} UTC`;
  return {
    outcome: 'cited',
    detail: `When the backup was made, at ${time}, ${scope} equalled the source's. Not repeated: ${reason}`,
  };
}

export async function checkRecoveryPoint({ report }: Drill): ReturnType<Check> {
  const { recoveryPointAgeSeconds = 0, maxAgeSeconds = Infinity } = report;
  const message = `The recovery point is ${Math.ceil(recoveryPointAgeSeconds)} s old, and the target is ${maxAgeSeconds} s.`;
  return recoveryPointAgeSeconds <= maxAgeSeconds
    ? message
    : failRun({ kind: 'refused', message, hint: 'The backup itself is intact.' });
}

export async function countAndRecordRows(
  { report }: Drill,
  snapshot: SourceRef,
  options: CountJob['options'] = {},
): Promise<string> {
  const job: CountJob = {
    kind: 'count',
    snapshot,
    ranges: [ALL_ROWS],
    options: { versions: ALL_VERSIONS, ...options },
  };
  const { rows, cells } = await runStep('Count', () => runChild(countRows, 'count', 'Count the rows', job));
  Object.assign(report, { rows, cells });
  return `${rows} rows with ${cells} cells`;
}

/** Fails with `failureMessage` if the two differ. */
export async function compareAndRecordRows(
  { report }: Drill,
  other: 'source' | 'clone' | 'log',
  failureMessage: string,
  sides: Pick<CompareJob, 'source' | 'snapshot'>,
  asOf = Date.now(),
): Promise<CompareResult> {
  const job: CompareJob = { kind: 'compare', ...sides, ranges: [ALL_ROWS], options: { versions: ALL_VERSIONS, asOf } };
  const title = `Compare with the ${other}`;
  const result = await runStep(title, () => runChild(compareRows, other, title, job));
  if (result.equal) return result;
  report.differences = { count: result.differenceCount, first: result.differences };
  const rows = result.counters.ROWSWITHDIFFS;
  return failRun({ kind: 'damaged', message: `${failureMessage} in ${rows} ${rows === 1 ? 'row' : 'rows'}.` });
}
