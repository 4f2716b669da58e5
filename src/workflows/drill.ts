import { CancellationScope, isCancellation, TemporalFailure } from '@temporalio/workflow';
import type { DrillCheck, DrillReport } from '../operations/drill/report.ts';
import {
  type DrillJob,
  type DrillResult,
  describeFailures,
  LOG_CHECK,
  type SelectedBackup,
  SOURCE_CHECK,
} from '../operations/drill/types.ts';
import type { TableAttempt } from '../operations/schedule/types.ts';
import {
  type Check,
  checkAgainstSource,
  checkBytes,
  checkLog,
  checkRecoveryPoint,
  checkRows,
  type Drill,
} from './drill-checks.ts';
import { checkClone, checkRestore, checkRestoreTime } from './drill-restore.ts';
import { activities, getActivities } from './runtime/activities.ts';
import { runChild } from './runtime/children.ts';
import { registerCleanup, withCleanupOnFailure, withRelease } from './runtime/cleanups.ts';
import { getFailureDetails } from './runtime/failures.ts';
import { truncateFailure } from './runtime/partial-failures.ts';
import { getRun, runState } from './runtime/run-state.ts';
import { runStep } from './runtime/steps.ts';
import { reportTableAttempts, withOutcomeRecorded } from './schedule.ts';

type BackupDrillJob = DrillJob & { backup: SelectedBackup; startedAt: string; clusterUrl?: string };

const FILE_CHECKS: Record<string, Check> = {
  'Every byte': checkBytes,
  'Every row': checkRows,
  [SOURCE_CHECK]: checkAgainstSource,
};
const CLUSTER_CHECKS: Record<string, Check> = {
  'Every byte': checkBytes,
  Restore: checkRestore,
  'Every row of the clone': checkClone,
  [SOURCE_CHECK]: checkAgainstSource,
  'Time to restore': checkRestoreTime,
};

/** Backups are drilled one at a time, so that each restore is timed alone. */
export async function runDrill({ job }: { job: DrillJob }): Promise<DrillResult> {
  return withOutcomeRecorded(job.scheduled, () => drillEach(job), describeFailures);
}

async function drillEach(job: DrillJob): Promise<DrillResult> {
  const { backups, tablesWithoutBackup, unavailable, warnings, clusterUrl } = await runStep('Select the backups', () =>
    activities.selectBackups({ job }),
  );
  const release = registerCleanup('Release the backups', 'releaseBackups', { job, backups });
  const drills: DrillReport[] = [];
  await withRelease(release, async () => {
    for (const backup of backups) {
      const title = `Drill ${backup.snapshot}`;
      const childJob: BackupDrillJob = { ...job, backup, startedAt: new Date().toISOString(), clusterUrl };
      // Several clusters can have a table of one name.
      const key = backups.some((other) => other !== backup && other.table === backup.table)
        ? backup.snapshot
        : backup.table;
      drills.push(await runStep(title, () => runChild(drillBackup, key, title, childJob)));
    }
  });
  const passed = tablesWithoutBackup.length === 0 && drills.every((drill) => drill.passed);
  const { workflowId } = getRun();
  reportTableAttempts([
    ...drills.map((report) => toTableAttempt(job, report)),
    ...unavailable.map((each) => ({ ...each, destination: job.root })),
  ]);
  return addAuditReport(job, { kind: 'drill', workflowId, passed, drills, tablesWithoutBackup, warnings });
}

function toTableAttempt(job: DrillJob, report: DrillReport): TableAttempt {
  const { table, sourceCluster, passed, startedAt, finishedAt: at, restoreSeconds } = report;
  const success = { at, durationSeconds: (Date.parse(at) - Date.parse(startedAt)) / 1000, restoreSeconds };
  return { cluster: sourceCluster?.root ?? '', table, destination: job.root, success: passed ? success : undefined };
}

/** A report that cannot be stored fails a drill that has passed, and does not hide why another has failed. */
async function addAuditReport(job: DrillJob, result: DrillResult): Promise<DrillResult> {
  try {
    const auditPage = await runStep('Store the audit report', () => activities.storeAuditReport({ job, result }));
    return { ...result, auditPage };
  } catch (error) {
    const details = getFailureDetails(error);
    if (result.passed || !details) throw error;
    return { ...result, warnings: [...result.warnings, `The audit report was not stored. ${details.message}`] };
  }
}

/** A backup that fails a check is a result. Only a cancellation fails this workflow. */
export async function drillBackup(input: { job: BackupDrillJob }): Promise<DrillReport> {
  const { backup, startedAt, clusterUrl, ...job } = input.job;
  const { log, logProof, ...evidence } = backup;
  const report: DrillReport = {
    ...evidence,
    recoveredTo: log && new Date(log.until).toISOString(),
    passed: false,
    cluster: clusterUrl,
    targetSeconds: job.targetSeconds,
    recoveryPointAgeSeconds:
      Math.max(0, Date.parse(getRun().startedAt) - (backup.recoveryPointTime ?? backup.creationTime)) / 1000,
    maxAgeSeconds: job.maxAgeSeconds,
    checks: [],
    warnings: [],
    workflowId: getRun().workflowId,
    startedAt,
    finishedAt: startedAt,
  };
  registerCleanup('Clean up', 'cleanUpDrill', { job, backup, isIntact: false });
  const drill: Drill = { job, backup, report };
  const checks = {
    ...(job.cluster ? CLUSTER_CHECKS : FILE_CHECKS),
    ...(logProof && { [LOG_CHECK]: checkLog }),
    ...(job.maxAgeSeconds !== undefined && { 'Recovery point': checkRecoveryPoint }),
  };
  await withCleanupOnFailure(
    () => cleanUp(drill),
    async () => {
      for (const [name, check] of Object.entries(checks))
        report.checks.push({ name, ...(await runCheck(drill, check)) });
    },
  );
  await CancellationScope.nonCancellable(() => cleanUp(drill));
  Object.assign(report, { passed: !report.failure, finishedAt: new Date().toISOString() });
  const page = await recordFailure(drill, () =>
    runStep('Store the report', () => activities.storeDrillReport({ job, backup, report })),
  );
  return truncateReport({ ...report, passed: !report.failure, page });
}

async function runCheck(drill: Drill, check: Check): Promise<Omit<DrillCheck, 'name'>> {
  if (drill.report.failure) return { outcome: 'skipped', detail: 'An earlier check failed.' };
  const outcome = await recordFailure(drill, () => check(drill));
  if (outcome === undefined) return { outcome: 'failed', detail: getFirstFailureLine(drill.report) };
  return typeof outcome === 'string' ? { outcome: 'passed', detail: outcome } : outcome;
}

function getFirstFailureLine({ failure }: DrillReport): string {
  return failure?.message.split('\n')[0] ?? '';
}

/** Records a failure of `work` as the drill's, or as a warning if the drill has already failed. */
async function recordFailure<T>({ report }: Drill, work: () => Promise<T>): Promise<T | undefined> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof TemporalFailure) || (isCancellation(error) && runState.isCancelled)) throw error;
    const details = getFailureDetails(error) ?? {
      kind: 'cancelled',
      message: 'A child workflow of the drill was cancelled or terminated.',
    };
    if (report.failure) report.warnings.push(details.message);
    else report.failure = details;
    return undefined;
  }
}

async function cleanUp(drill: Drill): Promise<void> {
  const { job, backup, report, clusterRoot, plan } = drill;
  if (clusterRoot)
    await recordFailure(drill, () =>
      getActivities({ summary: 'Drop the scratch table' }).dropScratchTable({ job, clusterRoot }),
    );
  const isIntact = report.checks[0]?.outcome === 'passed';
  await recordFailure(drill, () =>
    getActivities({ summary: 'Clean up' }).cleanUpDrill({ job, backup, plan, isIntact }),
  );
}

/** The stored report is complete. A run's result must fit the reports of many tables in one payload. */
function truncateReport(report: DrillReport): DrillReport {
  const { failure, damaged, differences } = report;
  return {
    ...report,
    failure: failure && truncateFailure(failure),
    damaged: damaged && { ...damaged, first: damaged.first.slice(0, 5) },
    differences: differences && { ...differences, first: differences.first.slice(0, 2) },
  };
}
