// The checks of a drill that has a cluster.

import type { ClusterAddress, TableRef } from '../hbase/rpc/address.ts';
import { DEFAULT_COPY_OPTIONS } from '../operations/backup/types.ts';
import { buildScratchName } from '../operations/drill/types.ts';
import type { RestoreJob } from '../operations/restore/types.ts';
import { type Check, checkRows, compareAndRecordRows, countAndRecordRows, type Drill } from './drill-checks.ts';
import { exportOnce } from './export.ts';
import { loadLog } from './restore-log.ts';
import { activities } from './runtime/activities.ts';
import { runChild } from './runtime/children.ts';
import { registerCleanup } from './runtime/cleanups.ts';
import { failRun } from './runtime/failures.ts';
import { getRun } from './runtime/run-state.ts';
import { runStep } from './runtime/steps.ts';

export async function checkRestore(drill: Drill): ReturnType<Check> {
  const { job, backup, report } = drill;
  const clone = getScratchTable(drill);
  const clusterRoot = await runStep("Find the cluster's root", () =>
    activities.findClusterRoot({ cluster: clone.cluster }),
  );
  registerCleanup('Drop the scratch table', 'dropScratchTable', { job, clusterRoot: clusterRoot.root });
  await runStep('Drop the scratch tables of dead drills', () =>
    activities.prepareScratchTable({ job, clusterRoot: clusterRoot.root }),
  );
  drill.clusterRoot = clusterRoot.root;
  const restoreJob: RestoreJob = {
    source: job.root,
    backup: backup.snapshot,
    target: clone.table,
    clone,
    // The rows are compared after the clock has stopped.
    copying: { ...DEFAULT_COPY_OPTIONS, compare: 'off' },
  };
  const exportJob = await runStep('Plan the restore', () => activities.planRestore({ job: restoreJob, clusterRoot }));
  report.scratchTable = clone.table;
  const startedAt = Date.now();
  const { filesCopied, filesSkipped } = await runStep('Restore', () =>
    runChild(exportOnce, 'restore', `Restore ${backup.snapshot}`, exportJob),
  );
  if (backup.log) await loadLog(job.root, { name: backup.snapshot, log: backup.log }, clone, clusterRoot.root);
  report.restoreSeconds = (Date.now() - startedAt) / 1000;
  report.filesOnCluster = filesSkipped;
  const skippedNote = ` The cluster had ${filesSkipped} of its ${filesCopied + filesSkipped} files already, so a restore on an empty one takes longer.`;
  return `Imported and cloned as ${clone.table}, and all regions served.${filesSkipped > 0 ? skippedNote : ''}`;
}

export async function checkClone(drill: Drill): ReturnType<Check> {
  const { job, backup } = drill;
  const clone = getScratchTable(drill);
  const source = { root: job.root, name: backup.snapshot, log: backup.log };
  const { provesNothing } = await compareAndRecordRows(drill, 'clone', `The clone differs from ${backup.snapshot}`, {
    source,
    snapshot: clone,
  });
  if (provesNothing)
    return `No cell has outlived the table's TTL, so the clone is rightly empty. ${await checkRows(drill)}`;
  return `HBase served ${await countAndRecordRows(drill, clone)}, all equal to the backup's.`;
}

export async function checkRestoreTime({
  job: { targetSeconds },
  report: { restoreSeconds = 0 },
}: Drill): ReturnType<Check> {
  if (targetSeconds === undefined)
    return { outcome: 'skipped', detail: `The restore took ${restoreSeconds.toFixed(1)} s. No target was given.` };
  const message = `The restore took ${restoreSeconds.toFixed(1)} s, and the target is ${targetSeconds} s.`;
  return restoreSeconds <= targetSeconds
    ? message
    : failRun({ kind: 'refused', message, hint: 'The backup itself is intact.' });
}

function getScratchTable({ job }: Drill): TableRef {
  return { cluster: job.cluster as ClusterAddress, table: buildScratchName(getRun()) };
}
