import type { ClusterRoot } from '../hbase/rpc/cluster-root.ts';
import type {
  MetadataResult,
  RestoreJob,
  RestoreResult,
  TableMetadataOptions,
  TableMetadataPlan,
} from '../operations/restore/types.ts';
import type { RecoveryPoint } from '../repository/wal/recovery-point.ts';
import { runExport } from './export.ts';
import { compareWithLog, loadLog } from './restore-log.ts';
import { activities } from './runtime/activities.ts';
import { reportTableState, runState } from './runtime/run-state.ts';
import { runStep } from './runtime/steps.ts';

export interface SelectedTableJob extends RestoreJob, TableMetadataOptions {
  clusterRoot: ClusterRoot;
}

export async function restoreTable({ job }: { job: RestoreJob }): Promise<RestoreResult> {
  const clusterRoot = await runStep("Find the cluster's root", () =>
    activities.findClusterRoot({ cluster: job.clone.cluster }),
  );
  return restoreSelectedTable({ job: { ...job, clusterRoot } });
}

/** Also the child workflow of `restore --all`. */
export async function restoreSelectedTable({ job }: { job: SelectedTableJob }): Promise<RestoreResult> {
  const { clusterRoot, source, clone, skipMetadata, isNamespacePrepared, progress } = job;
  const { at, backup, copying } = job;
  const point =
    at === undefined
      ? undefined
      : await runStep('Choose the recovery point', () => activities.selectRecoveryPoint({ source, backup, at }));
  // With a log, the rows are compared once it has been loaded.
  const baseJob: RestoreJob = point ? { ...job, backup: point.name, copying: { ...copying, compare: 'off' } } : job;
  const exportJob = await runStep('Choose the backup', () => activities.planRestore({ job: baseJob, clusterRoot }));
  let recovery: Partial<RestoreResult> = {};
  const options: TableMetadataOptions = { skipMetadata, isNamespacePrepared, progress };
  let plan: TableMetadataPlan = { targets: [], warnings: [] };
  let metadata: MetadataResult | undefined;

  const result = await runExport(exportJob, {
    isResumable: true,
    async beforeClone(state, { exists }) {
      options.isReplaced = exists;
      plan = await runStep('Check the metadata', () => activities.planTableMetadata({ ...state, options }));
      const targets = plan.targets.filter(({ namespace, isInUse }) => namespace !== undefined && !isInUse);
      if (targets.length === 0) return;
      await runStep('Create the namespace', () =>
        activities.createNamespaces({ cluster: clone.cluster, source, targets }),
      );
    },
    async afterComparison(state) {
      if (point) recovery = await continueToPoint(job, point);
      const input = { ...state, options, targets: plan.targets };
      metadata = await runStep('Restore the metadata', () => activities.applyTableMetadata(input));
    },
  });
  const warnings = [...result.warnings, ...plan.warnings, ...(recovery.warnings ?? [])];
  return { kind: 'restore', ...result, ...recovery, warnings, metadata };
}

async function continueToPoint(
  { source, clone, clusterRoot, copying }: SelectedTableJob,
  point: RecoveryPoint,
): Promise<Partial<RestoreResult>> {
  const table = { cluster: clone.cluster, table: clone.table };
  const recoveredTo = new Date(point.log.until).toISOString();
  const restoredState = runState.tableState ?? '';
  reportTableState(
    `${restoredState} Those are of the base backup: the log up to ${recoveredTo} is not completely loaded. Restore it again before you use it.`,
  );
  const { cells, warnings } = await loadLog(source, point, table, clusterRoot.root);
  reportTableState(restoredState);
  const checks = copying.compare !== 'off' && { comparison: await compareWithLog(source, point, table) };
  return { recoveredTo, cellsReplayed: cells, ...checks, warnings: [...(point.warnings ?? []), ...warnings] };
}
