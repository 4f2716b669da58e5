import { DEFAULT_COPY_OPTIONS, getUnreadMetadataFailure, replaceTimeInName } from '../operations/backup/types.ts';
import type { ExportJob } from '../operations/export/types.ts';
import type { MirrorResult } from '../operations/mirror/types.ts';
import type {
  DirectoryPolicyJob,
  PolicyBackup,
  PolicyDestination,
  PolicyJob,
  PolicyResult,
  PruneSummary,
} from '../operations/policy/types.ts';
import { buildRetainedSnapshotName, buildTemporarySnapshotName } from '../operations/policy/types.ts';
import type { ScheduleSettings, TableAttempt } from '../operations/schedule/types.ts';
import type { PolicyDefinition } from '../repository/backup-metadata.ts';
import type { Root } from '../store/root.ts';
import type { FailureDetails } from '../temporal/protocol.ts';
import { exportOnce } from './export.ts';
import { runDirectoryPolicy } from './policy-directory.ts';
import { updateMirrors } from './policy-mirrors.ts';
import { activities } from './runtime/activities.ts';
import { runChild } from './runtime/children.ts';
import { registerCleanup, withCleanupOnFailure } from './runtime/cleanups.ts';
import { collectFailure, failPolicyRun, mapConcurrently } from './runtime/partial-failures.ts';
import { getRun } from './runtime/run-state.ts';
import { runStep } from './runtime/steps.ts';
import { reportTableAttempts, withOutcomeRecorded } from './schedule.ts';
import { startPolicyArchiving } from './wal-control.ts';

interface TableJob extends Omit<PolicyJob, 'tables' | 'pattern'> {
  table: string;
  /** The cluster's URL, and its root if there is anything to export. */
  url: string;
  source?: Root;
  definition: PolicyDefinition;
}

/** `succeededIndexes` are the indexes of the destinations that took a backup. */
interface TableOutcome {
  backups: PolicyBackup[];
  succeededIndexes: number[];
  failures: FailureDetails[];
}

/** The failure of one table or destination does not stop the others. The run then fails at its end. */
export async function runPolicy({
  job,
  schedule,
}: {
  job: PolicyJob | DirectoryPolicyJob;
  schedule?: ScheduleSettings;
}): Promise<PolicyResult> {
  return withOutcomeRecorded(job.scheduled, () =>
    'directory' in job ? runDirectoryPolicy(job) : backUpAndPrune(job, schedule),
  );
}

async function backUpAndPrune(job: PolicyJob, schedule: ScheduleSettings | undefined): Promise<PolicyResult> {
  const { tables: _tables, pattern: _pattern, ...common } = job;
  const { cluster, destinations, scheduled } = job;
  const { tables, missing, url, definition } = await runStep('Find the tables', () =>
    activities.findPolicyTables({ job, schedule }),
  );
  const clusterRoot =
    destinations.length > 0
      ? await runStep("Find the cluster's root", () => activities.findClusterRoot({ cluster }))
      : undefined;
  const failures = missing.map((message): FailureDetails => ({ kind: 'not-found', message }));

  await startPolicyArchiving(job, tables, failures);
  const outcomes = await runStep('Back up', () =>
    mapConcurrently(tables, (table) => {
      const childJob: TableJob = { ...common, table, url, definition, source: clusterRoot?.root };
      return collectFailure(failures, table, runChild(runPolicyTable, table, `Back up ${table}`, childJob));
    }),
  );
  failures.push(...outcomes.flatMap((outcome) => outcome?.failures ?? []));
  // Before any prune, so that the first destination removes no backup that a mirror has yet to copy.
  const { mirrored, warnings } = await updateMirrors(job, failures);
  for (const [index, table] of tables.entries()) addMirroredBackups(outcomes[index], table, mirrored);
  const roots = clusterRoot ? destinations.map(({ root }) => root) : [url];
  reportTableAttempts(
    tables.flatMap((table, index) => listAttempts(clusterRoot?.root ?? url, table, roots, outcomes[index])),
  );

  const pruned: PruneSummary[] = [];
  for (const [index, { root, keep }] of destinations.entries()) {
    if (!keep || !outcomes.some((outcome) => outcome?.succeededIndexes.includes(index))) continue;
    const step = destinations.length > 1 ? `Prune destination ${index + 1}` : 'Prune';
    const pruning = runStep(step, () =>
      activities.pruneRoot({ job: { root, keep, policy: scheduled.name, delete: true } }),
    );
    const {
      root: place,
      snapshotsKept = 0,
      snapshotsRemoved = 0,
      bytesRemoved,
    } = (await collectFailure(failures, step, pruning)) ?? {};
    if (place) pruned.push({ place, snapshotsKept, snapshotsRemoved, bytesRemoved });
  }
  const onCluster = await collectFailure(
    failures,
    url,
    runStep('Prune the cluster', () => activities.pruneCluster({ job })),
  );
  if (onCluster && (destinations.length === 0 || onCluster.snapshotsRemoved > 0)) pruned.push(onCluster);

  const backups = outcomes.flatMap((outcome) => outcome?.backups ?? []);
  if (failures.length > 0) failPolicyRun(failures, backups.length);
  return { kind: 'policy', workflowId: getRun().workflowId, backups, pruned, warnings };
}

/** A mirror has succeeded for a table if it has copied this run's backup. */
function addMirroredBackups(
  outcome: TableOutcome | undefined,
  table: string,
  mirrored: Map<number, MirrorResult>,
): void {
  const original = outcome?.backups[outcome.succeededIndexes.indexOf(0)];
  if (!outcome || !original) return;
  for (const [index, { backups, destination }] of mirrored) {
    const copy = backups.find((backup) => backup.table === table && backup.snapshot === original.snapshot);
    if (!copy) continue;
    outcome.backups.push({ ...original, place: destination, bytesCopied: copy.bytesCopied });
    outcome.succeededIndexes.push(index);
  }
}

function listAttempts(
  cluster: Root | string,
  table: string,
  destinations: (Root | string)[],
  outcome: TableOutcome | undefined,
): TableAttempt[] {
  return destinations.map((destination, index) => {
    const backup = outcome?.backups[outcome.succeededIndexes.indexOf(index)];
    const { takenAt: at, durationSeconds = 0, bytes, bytesCopied } = backup ?? {};
    return { cluster, table, destination, success: at ? { at, durationSeconds, bytes, bytesCopied } : undefined };
  });
}

/** One snapshot serves all destinations, so they hold the same rows. */
export async function runPolicyTable({ job }: { job: TableJob }): Promise<TableOutcome> {
  const { cluster, table, source, destinations, scheduled, url, compare } = job;
  const name = replaceTimeInName(
    (source ? buildTemporarySnapshotName : buildRetainedSnapshotName)(table, scheduled.name, getRun()),
    Date.now(),
  );
  const startedAt = Date.now();
  const takeSnapshot = (): Promise<{ creationTime: number }> =>
    runStep('Snapshot', () => activities.takeSnapshot({ cluster, table, name, neverExpires: true }));
  const outcome: TableOutcome = { backups: [], succeededIndexes: [], failures: [] };
  function addBackup(index: number, creationTime: number, backup: PolicyBackup): void {
    const times = { takenAt: new Date(creationTime).toISOString(), durationSeconds: (Date.now() - startedAt) / 1000 };
    outcome.backups.push({ table, ...backup, ...times });
    outcome.succeededIndexes.push(index);
  }
  if (!source) {
    addBackup(0, (await takeSnapshot()).creationTime, { snapshot: name, place: url });
    return outcome;
  }

  async function exportTo(
    [index, { root, lock, storageClass }]: [number, PolicyDestination],
    creationTime: number,
    snapshotCompletedAt: number,
  ): Promise<void> {
    const target = replaceTimeInName(name, creationTime);
    const locations = { snapshot: name, target, source: source as Root, destination: root };
    const exportJob: ExportJob = {
      ...DEFAULT_COPY_OPTIONS,
      ...locations,
      compare,
      storageClass,
      lock,
      snapshotCompletedAt,
      policy: scheduled.name,
      metadata: job.skipMetadata ? undefined : { cluster, policy: job.definition },
    };
    const exporting = runChild(exportOnce, String(index + 1), `Back up ${table}`, exportJob);
    const result = await collectFailure(outcome.failures, table, exporting);
    if (!result) return;
    const metadataFailure = getUnreadMetadataFailure(result);
    if (metadataFailure) outcome.failures.push(metadataFailure);
    const { destination: place, bytesCopied, bytesSkipped } = result;
    addBackup(index, creationTime, { snapshot: target, place, bytesCopied, bytes: bytesCopied + bytesSkipped });
  }
  const drop = registerCleanup('Drop the snapshot', 'dropSnapshot', { cluster, table, name });
  await withCleanupOnFailure(drop, async () => {
    const { creationTime } = await takeSnapshot();
    const snapshotCompletedAt = Math.max(creationTime, Date.now());
    const direct = [...destinations.entries()].filter(([, { isMirror }]) => !isMirror);
    await runStep('Export', () =>
      mapConcurrently(direct, (entry) => exportTo(entry, creationTime, snapshotCompletedAt)),
    );
  });
  await collectFailure(outcome.failures, table, drop());
  return outcome;
}
