// A workflow of 0.1.0 recorded no cleanups, so they are derived from its job and its history.
import type { Client, WorkflowExecutionDescription, WorkflowExecutionInfo } from '@temporalio/client';
import { decodeFromPayloadsAtIndex } from '@temporalio/common/internal/internal-non-workflow';
import type { Activities } from '../activities/index.ts';
import type { Cleanup } from '../temporal/protocol.ts';

/** The fields of 0.1.0's activity arguments and jobs that cleanups need. They pass through unchanged. */
type LegacyFields = Record<string, never>;

export function isLegacyRun({ memo }: WorkflowExecutionInfo | WorkflowExecutionDescription): boolean {
  return Boolean(memo?.run) && memo?.protocolVersion === undefined;
}

export async function getLegacyCleanups(client: Client, description: WorkflowExecutionDescription): Promise<Cleanup[]> {
  const calls = await readActivityArguments(client, description);
  const cleanups: Cleanup[] = [];
  function addCleanup<Name extends keyof Activities>(
    summary: string,
    activity: Name,
    input: Parameters<Activities[Name]>[0],
  ): void {
    cleanups.push({ summary, activity, input });
  }
  const { takeSnapshot, pickBackups, planReading, planRestore, planRows, planRegions, importPiece, planReplica, pin } =
    calls;
  const { keepSnapshot, source } = (description.memo?.job ?? {}) as LegacyFields;
  const isSnapshotTemporary =
    description.type === 'backUpTable' ? !keepSnapshot : description.type === 'runPolicyTable' && source;
  if (takeSnapshot && isSnapshotTemporary) {
    const { cluster, table, name } = takeSnapshot;
    addCleanup('Drop the snapshot', 'dropSnapshot', { cluster, table, name });
  }
  if (pickBackups && calls.Pick)
    addCleanup('Release the backups', 'releaseBackups', { job: pickBackups.job, backups: calls.Pick.picked });
  if (planReading)
    addCleanup('Clean up', 'cleanUpDrill', { job: planReading.job, backup: planReading.backup, isIntact: false });
  if (planReading && planRestore)
    addCleanup('Drop the scratch table', 'dropScratchTable', {
      job: planReading.job,
      clusterRoot: (planRestore.site as { root: never }).root,
    });
  if (planRows) addCleanup('Release the backups', 'unpinSnapshots', { job: planRows.job });
  if (planRows) addCleanup('Clean up', 'cleanUpScan', { job: planRows.job, isUnfinished: true });
  const importCall = planRegions ?? importPiece;
  if (importCall && (importCall.job as LegacyFields).output)
    addCleanup('Clean up', 'cleanUpImport', { job: importCall.job, plan: importCall.plan });
  if (planReplica) addCleanup('Clean up', 'cleanUpReplication', { job: planReplica.job, origin: planReplica.origin });
  if (pin) {
    const { job, cargo } = pin;
    if ((job as LegacyFields).clone) addCleanup('Release the table', 'releaseTable', { job });
    addCleanup('Clean up', 'cleanUpExport', { job, sourceInfo: cargo, destinationInfo: calls.plan?.site });
  }
  return cleanups;
}

/** Returns the first argument of each activity type, and under `Pick` the result of a drill's first step. */
async function readActivityArguments(
  client: Client,
  { workflowId, raw }: WorkflowExecutionDescription,
): Promise<
  Record<
    string,
    {
      [Field in
        | 'job'
        | 'cargo'
        | 'site'
        | 'cluster'
        | 'table'
        | 'name'
        | 'backup'
        | 'picked'
        | 'plan'
        | 'origin']: never;
    }
  >
> {
  // Only the first run of a chain that continued as new has the early steps.
  const handle = client.workflow.getHandle(workflowId, raw.workflowExecutionInfo?.firstRunId ?? undefined);
  const calls: Awaited<ReturnType<typeof readActivityArguments>> = {};
  for (const event of (await handle.fetchHistory()).events ?? []) {
    const { activityTaskScheduledEventAttributes: scheduled, activityTaskCompletedEventAttributes: completed } = event;
    const name = scheduled?.activityType?.name ?? (completed && calls.pickBackups ? 'Pick' : undefined);
    // An unsigned payload decodes as null.
    if (name)
      calls[name] ??= await decodeFromPayloadsAtIndex(
        client.options.loadedDataConverter,
        0,
        (scheduled?.input ?? completed?.result)?.payloads,
      );
  }
  return calls;
}
