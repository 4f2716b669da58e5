import type { TableRef } from '../hbase/rpc/address.ts';
import {
  type BackupJob,
  type BackupResult,
  buildSnapshotName,
  getUnreadMetadataFailure,
  replaceTimeInName,
  type SnapshotJob,
  type SnapshotResult,
} from '../operations/backup/types.ts';
import type { ExportJob } from '../operations/export/types.ts';
import type { ExportResult } from '../repository/record.ts';
import type { FailureDetails } from '../temporal/protocol.ts';
import { runExport } from './export.ts';
import { activities } from './runtime/activities.ts';
import { runChild } from './runtime/children.ts';
import { registerCleanup, withCleanupOnFailure } from './runtime/cleanups.ts';
import { failRun, getFailureDetails } from './runtime/failures.ts';
import { mapConcurrently, mergeFailures, toItemFailure, truncateFailure } from './runtime/partial-failures.ts';
import { getRun } from './runtime/run-state.ts';
import { runStep } from './runtime/steps.ts';

interface TableBackupJob extends TableRef, Pick<BackupJob, 'skipFlush' | 'keepSnapshot'> {
  export: ExportJob;
  /** The backup's name gets the snapshot's creation time. */
  hasDefaultName?: boolean;
}

/** For all tables together, which keeps the result within Temporal's payload limit. Each backup's record lists its own. */
const MAX_DAMAGED_FILES_LISTED = 1000;

export async function createSnapshot({ job }: { job: SnapshotJob }): Promise<SnapshotResult> {
  const run = getRun();
  const name = job.name ?? replaceTimeInName(buildSnapshotName(job.table, run), Date.now());
  const { url } = await runStep('Check', () =>
    activities.findTables({ cluster: job.cluster, tables: [job.table], name }),
  );
  const description = await runStep('Snapshot', () => activities.takeSnapshot({ ...job, name }));
  return { kind: 'snapshot', workflowId: run.workflowId, cluster: url, ...description };
}

export async function backUpTables({ job }: { job: BackupJob }): Promise<BackupResult> {
  const run = getRun();
  const { cluster, pattern, name, destination, skipFlush, keepSnapshot } = job;
  const { tables } = await runStep('Find the tables', () =>
    activities.findTables({ cluster, tables: job.tables, pattern, name }),
  );
  const { root: source } = await runStep("Find the cluster's root", () => activities.findClusterRoot({ cluster }));

  async function backUp(table: string): Promise<ExportResult | FailureDetails> {
    const snapshot = name ?? replaceTimeInName(buildSnapshotName(table, run), Date.now());
    const metadata = job.skipMetadata ? undefined : { cluster };
    const exportJob = { ...job.copying, snapshot, target: snapshot, source, destination, metadata };
    const childJob: TableBackupJob = {
      cluster,
      table,
      skipFlush,
      keepSnapshot,
      export: exportJob,
      hasDefaultName: !name,
    };
    try {
      const result = await runChild(backUpTable, table, `Back up ${table}`, childJob);
      const first = result.damaged.first.slice(0, Math.ceil(MAX_DAMAGED_FILES_LISTED / tables.length));
      return { ...result, damaged: { ...result.damaged, first } };
    } catch (error) {
      const failure = toItemFailure(error);
      return tables.length === 1 ? failRun(failure) : truncateFailure(failure, table);
    }
  }

  const outcomes = await runStep('Back up', () => mapConcurrently(tables, backUp));
  const backups = outcomes.filter((outcome) => 'snapshot' in outcome);
  const failures = outcomes.filter((outcome) => 'message' in outcome);
  const metadataFailures = backups.flatMap((backup) => getUnreadMetadataFailure(backup) ?? []);
  if (failures.length + metadataFailures.length === 0) return { kind: 'backup', workflowId: run.workflowId, backups };
  const failure = mergeFailures([...failures, ...metadataFailures]);
  if (failures.length === 0) return failRun(failure);
  const summary = `${failures.length} of ${tables.length} tables were not backed up${backups.length > 0 ? '. The others were' : ''}.`;
  return failRun({ ...failure, message: `${summary}\n${failure.message}` });
}

export async function backUpTable({ job }: { job: TableBackupJob }): Promise<ExportResult> {
  const { cluster, table, skipFlush, keepSnapshot } = job;
  const snapshot = { cluster, table, name: job.export.snapshot };
  // A snapshot that is left behind keeps the table's files from the cluster's cleaner for ever.
  const drop = keepSnapshot ? async () => {} : registerCleanup('Drop the snapshot', 'dropSnapshot', snapshot);
  const result = await withCleanupOnFailure(drop, async () => {
    const { creationTime } = await runStep('Snapshot', () =>
      activities.takeSnapshot({ ...snapshot, skipFlush, neverExpires: true }),
    );
    // A snapshot that stays on the cluster shares its name with the backup.
    const target = job.hasDefaultName && !keepSnapshot ? replaceTimeInName(snapshot.name, creationTime) : snapshot.name;
    const snapshotCompletedAt = skipFlush ? undefined : Math.max(creationTime, Date.now());
    return runExport({ ...job.export, target, snapshotCompletedAt }, { isResumable: false });
  });
  if (keepSnapshot) return result;
  await runStep('Drop the snapshot', () => activities.dropSnapshot(snapshot)).catch((error) => {
    const details = getFailureDetails(error);
    if (!details) throw error;
    failRun({ ...details, message: `Backup ${result.snapshot} is good, but its snapshot remains. ${details.message}` });
  });
  return result;
}
