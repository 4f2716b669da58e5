import { describeFileErrors, type FileTotals } from '../common/transfer-stats.ts';
import { DEFAULT_COPY_OPTIONS } from '../operations/backup/types.ts';
import type { ExportJob } from '../operations/export/types.ts';
import type { MirroredBackup, MirrorJob, MirrorPlan, MirrorResult } from '../operations/mirror/types.ts';
import type { FailureDetails } from '../temporal/protocol.ts';
import { exportSnapshot } from './export.ts';
import { activities } from './runtime/activities.ts';
import { runChild } from './runtime/children.ts';
import { collectFailure, failPolicyRun, mapConcurrently, mergeFailures } from './runtime/partial-failures.ts';
import { getRun } from './runtime/run-state.ts';
import { runStep } from './runtime/steps.ts';

interface TableMirrorJob extends MirrorJob, Pick<MirrorPlan, 'backups'> {}

interface TableOutcome {
  backups: MirroredBackup[];
  failure?: FailureDetails;
}

export async function mirrorRoot({ job }: { job: MirrorJob }): Promise<MirrorResult> {
  const failures: FailureDetails[] = [];
  const result = await mirrorBackups(job, failures, 'mirror');
  return failures.length > 0 ? failPolicyRun(failures, job.dryRun ? 0 : result.backups.length) : result;
}

/** A backup that fails is added to `failures`, and stops no other. `key` is unique among a run's mirrors. */
export async function mirrorBackups(job: MirrorJob, failures: FailureDetails[], key: string): Promise<MirrorResult> {
  const plan = await runStep('Find the missing backups', () => activities.planMirror({ job }));
  const { source, destination, backupsPresent, backupsSkipped, warnings } = plan;
  failures.push(...getPlanFailures(plan));

  async function copyTable([table, backups]: [string, MirrorPlan['backups']]): Promise<MirroredBackup[]> {
    if (job.dryRun) return backups.map((backup) => ({ ...backup, filesCopied: 0, bytesCopied: 0 }));
    const copying = runChild(mirrorTable, `${key}/${table}`, `Mirror ${table}`, { ...job, backups });
    const outcome = await collectFailure(failures, table, copying);
    if (outcome?.failure) failures.push(outcome.failure);
    return outcome?.backups ?? [];
  }
  const tables = [...Map.groupBy(plan.backups, ({ table }) => table)];
  const backups = (await runStep('Mirror', () => mapConcurrently(tables, copyTable))).flat();
  const log = job.dryRun || plan.loggedTables.length === 0 ? undefined : await copyLogs(job, plan, failures);
  return {
    kind: 'mirror',
    workflowId: getRun().workflowId,
    dryRun: job.dryRun ?? false,
    source,
    destination,
    backups,
    filesCopied: backups.reduce((sum, { filesCopied }) => sum + filesCopied, 0),
    bytesCopied: backups.reduce((sum, { bytesCopied }) => sum + bytesCopied, 0),
    logFilesCopied: log?.files ?? 0,
    logBytesCopied: log?.bytes ?? 0,
    backupsPresent,
    backupsSkipped,
    warnings,
  };
}

/** A table's backups share files, so they are copied in sequence. */
export async function mirrorTable({ job }: { job: TableMirrorJob }): Promise<TableOutcome> {
  const { source, destination, lock, storageClass } = job;
  const backups: MirroredBackup[] = [];
  const failures: FailureDetails[] = [];
  for (const backup of job.backups) {
    const { snapshot, policy } = backup;
    const locations = { snapshot, target: snapshot, source, destination };
    // The record keeps the row comparison of the original, and every file is checked against that root's receipts.
    const exportJob: ExportJob = {
      ...DEFAULT_COPY_OPTIONS,
      ...locations,
      compare: 'off',
      policy,
      lock,
      storageClass,
      isMirror: true,
    };
    const title = `Mirror ${snapshot}`;
    const exporting = runStep(title, () => runChild(exportSnapshot, snapshot, title, exportJob));
    const result = await collectFailure(failures, snapshot, exporting);
    if (result) backups.push({ ...backup, filesCopied: result.filesCopied, bytesCopied: result.bytesCopied });
    // Each further backup would wait for the same outage.
    else if (failures.at(-1)?.kind === 'unavailable') break;
  }
  return { backups, failure: failures.length > 0 ? mergeFailures(failures) : undefined };
}

async function copyLogs(
  job: MirrorJob,
  { loggedTables: tables, destination }: MirrorPlan,
  failures: FailureDetails[],
): Promise<FileTotals | undefined> {
  const stats = await collectFailure(
    failures,
    'The log',
    runStep('Mirror the log', () => activities.mirrorLogs({ job, tables })),
  );
  if (stats?.damaged.count)
    failures.push({
      kind: 'damaged',
      message: `Log files are damaged, and were not copied:\n${describeFileErrors(stats.damaged)}`,
    });
  for (const table of stats?.conflicts ?? [])
    failures.push({
      kind: 'refused',
      message: `${table}: ${destination} holds a different log of that cluster.`,
      hint: 'Mirror to another root.',
    });
  return stats?.copied;
}

function getPlanFailures({ destination, conflicts, backupsRemaining }: MirrorPlan): FailureDetails[] {
  const failures = conflicts.map(
    (name): FailureDetails => ({
      kind: 'refused',
      message: `${name}: ${destination} holds a different snapshot of that name, and a mirror never overwrites.`,
      hint: 'Copy it with "snapferry export", and -target or -overwrite.',
    }),
  );
  if (backupsRemaining === 0) return failures;
  const message = `${backupsRemaining} older backups exceed the limit of one run.`;
  return [...failures, { kind: 'refused', message, hint: 'Run the command again.' }];
}
