import {
  getRestoreFailure,
  type MetadataResult,
  mergeMetadataResults,
  type PlannedRestore,
  type RestoreAllJob,
  type RestoreAllResult,
  type TableRestore,
} from '../operations/restore/types.ts';
import { restoreSelectedTable, type SelectedTableJob } from './restore.ts';
import { activities } from './runtime/activities.ts';
import { runChild } from './runtime/children.ts';
import { mapConcurrently, toItemFailure, truncateFailure } from './runtime/partial-failures.ts';
import { getRun, reportTableState } from './runtime/run-state.ts';
import { runStep } from './runtime/steps.ts';

/** For all tables together, which keeps the result within Temporal's payload limit. */
const MAX_DAMAGED_FILES_LISTED = 1000;

/** The failure of one table does not stop the others. It is part of the result, whose verdict then fails the run. */
export async function restoreAllTables({ job }: { job: RestoreAllJob }): Promise<RestoreAllResult> {
  const { cluster, source, skipMetadata } = job;
  const clusterRoot = await runStep("Find the cluster's root", () => activities.findClusterRoot({ cluster }));
  const { targets, preview, ...plan } = await runStep('Choose the backups', () =>
    activities.planRestoreAll({ job, clusterRoot }),
  );
  const metadataResults: MetadataResult[] = [];

  function buildResult(restores: TableRestore[], metadata: MetadataResult | undefined): RestoreAllResult {
    const { workflowId } = getRun();
    const result = {
      kind: 'restore-all' as const,
      workflowId,
      dryRun: !!job.dryRun,
      ok: true,
      ...plan,
      restores,
      metadata,
    };
    return { ...result, ok: !getRestoreFailure(result) };
  }

  async function restore({ progress, ...planned }: PlannedRestore): Promise<TableRestore> {
    if (job.dryRun || planned.state !== 'planned') return planned;
    const { table, snapshot = '' } = planned;
    const childJob: SelectedTableJob = {
      source,
      backup: snapshot,
      clone: { cluster, table, isResumed: progress !== undefined },
      // Clients may have written to a table since it was compared.
      copying: progress?.hasComparedRows ? { ...job.copying, compare: 'off' } : job.copying,
      clusterRoot,
      skipMetadata,
      isNamespacePrepared: true,
      progress,
    };
    try {
      const {
        kind: _,
        metadata,
        ...result
      } = await runChild(restoreSelectedTable, table, `Restore ${table}`, childJob);
      if (metadata) metadataResults.push(metadata);
      const first = result.damaged.first.slice(0, Math.ceil(MAX_DAMAGED_FILES_LISTED / plan.restores.length));
      return { ...planned, ...result, damaged: { ...result.damaged, first }, state: 'restored' };
    } catch (error) {
      return { ...planned, state: 'failed', error: truncateFailure(toItemFailure(error)) };
    }
  }

  if (job.dryRun) return buildResult(await mapConcurrently(plan.restores, restore), preview);
  reportTableState('The namespaces and tables that were created so far stay. "restore --all" completes them.');
  const shared = { cluster, source, targets };
  if (targets.length > 0) await runStep('Create the namespaces', () => activities.createNamespaces(shared));
  const restores = await runStep('Restore', () => mapConcurrently(plan.restores, restore));
  if (targets.length > 0)
    metadataResults.push(await runStep('Restore the metadata', () => activities.applySharedMetadata(shared)));
  const restoredCount = restores.filter(({ state }) => state === 'restored').length;
  reportTableState(`The run restored ${restoredCount} of ${restores.length} tables.`);
  return buildResult(restores, skipMetadata ? undefined : mergeMetadataResults(metadataResults));
}
