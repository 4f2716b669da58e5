// An open run of 0.1.0 cannot be replayed by today's workflows, so it is terminated and started again from its memo.
import {
  type Client,
  WorkflowExecutionAlreadyStartedError,
  type WorkflowExecutionDescription,
} from '@temporalio/client';
import { formatTableUrl, type TableRef } from '../hbase/rpc/address.ts';
import type { ExportJob } from '../operations/export/types.ts';
import type { RestoreJob } from '../operations/restore/types.ts';
import type { ImportJob } from '../operations/row-import/types.ts';
import type { CompareJob } from '../operations/row-scan/types.ts';
import { formatRootUrl } from '../store/root.ts';
import { buildStartOptions, type RunInfo, type RunInput } from '../temporal/protocol.ts';
import { ignoreWorkflowNotFound } from '../temporal/workflow-tree.ts';
import type { RunControls } from '../transfer/run-controls.ts';
import { getChildCleanups, getOwnCleanups } from './pending-cleanups.ts';

interface LegacyMemo {
  title: string;
  run: RunInfo & { patienceSeconds?: number };
  pace: RunControls;
  job: object;
  progress?: { step: string };
}

/** The steps of a restore that come after its first change to the table. */
const STEPS_AFTER_CLONE = /^(Clone|Replace|Compare|Plan the comparison|Record)$/;
/** The user is waiting for the error, which should not wait for an unreachable cluster. */
const ABORT_OUTAGE_TIMEOUT_SECONDS = 2;

/**
 * Replaces an open run of 0.1.0 under the same workflow id and run identity, so that it keeps its lease, pins and finished
 * files. Returns `aborted` if it may have changed a live table: the new workflow then only fails with the table's state.
 */
export async function migrateLegacyRun(
  client: Client,
  { workflowId, runId }: WorkflowExecutionDescription,
  heartbeatSeconds: number,
): Promise<'restarted' | 'aborted'> {
  const handle = client.workflow.getHandle(workflowId, runId);
  await handle.terminate('It is migrated to a newer release of snapferry.').catch(ignoreWorkflowNotFound);
  // Read after the terminate, when the run can no longer advance.
  const description = await handle.describe();
  if (description.status.name !== 'TERMINATED') return 'restarted';
  const { title, run: legacyRun, pace: controls, job, progress } = description.memo as unknown as LegacyMemo;
  const { patienceSeconds: outageTimeoutSeconds, ...identity } = legacyRun;
  const run = { ...identity, outageTimeoutSeconds, heartbeatSeconds };
  const [ownCleanups, childCleanups] = [
    await getOwnCleanups(client, description),
    await getChildCleanups(client, description),
  ];
  const change = findTableChange(description.type, job, progress?.step ?? 'Start');

  const start = async (workflowType: string, input: RunInput & { job?: object }): Promise<void> => {
    await client.workflow
      .start(workflowType, { workflowId, taskQueue: description.taskQueue, ...buildStartOptions(title, input) })
      .catch((error) => {
        // Another process has migrated it.
        if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      });
  };
  if (change) {
    const abortRun = { ...run, outageTimeoutSeconds: ABORT_OUTAGE_TIMEOUT_SECONDS };
    const atStart = ownCleanups.map((cleanup) => ({ ...cleanup, input: { ...cleanup.input, run: abortRun } }));
    await start('abortLegacyRun', { ...change, run: abortRun, controls: {}, inherited: { atStart, onCancel: [] } });
    return 'aborted';
  }
  if (description.type === 'cleanUpExport') return 'restarted';
  await start(description.type, { job, run, controls, inherited: { atStart: childCleanups, onCancel: ownCleanups } });
  return 'restarted';
}

/** Returns the live table that a run at `step` may have changed, with the command that finishes its job. */
function findTableChange(
  workflowType: string,
  job: object,
  step: string,
): { table: TableRef; hint: string } | undefined {
  if (workflowType === 'syncRows') {
    const { repair, snapshot } = job as CompareJob;
    if (!(repair?.puts || repair?.deletes) || /^(Start|Plan)$/.test(step)) return undefined;
    return {
      table: snapshot as TableRef,
      hint: 'Some rows may be repaired. To finish, run the same "snapferry sync --apply" command again.',
    };
  }
  if (workflowType === 'importRows') {
    const { table, load } = job as ImportJob;
    if (!(step === 'Write the cells' || (load && /^(Load|Clean up)$/.test(step)))) return undefined;
    return { table, hint: 'Some cells may be written. To finish, run the same "snapferry rows import" command again.' };
  }
  const { clone, source, ...selection } = job as RestoreJob | ExportJob;
  if (!clone || !STEPS_AFTER_CLONE.test(step)) return undefined;
  const backup = 'backup' in selection ? selection.backup : selection.snapshot;
  const before =
    typeof backup !== 'string' && backup.before ? ` --before ${new Date(backup.before).toISOString()}` : '';
  const backupArguments =
    typeof backup === 'string'
      ? quoteShellArgument(`${formatRootUrl(source)}#${backup}`)
      : `${quoteShellArgument(formatRootUrl(source))} --table ${backup.table}${before}`;
  const command = `snapferry restore ${backupArguments} --as ${quoteShellArgument(formatTableUrl(clone))}`;
  return {
    table: { cluster: clone.cluster, table: clone.table },
    hint: clone.replace
      ? `Its rows may be partly restored. To finish: ${command} --replace`
      : `The run creates that table. Unless clients have written to it, drop it if it exists, then finish with: ${command}`,
  };
}

function quoteShellArgument(argument: string): string {
  return `'${argument.replaceAll("'", `'\\''`)}'`;
}
