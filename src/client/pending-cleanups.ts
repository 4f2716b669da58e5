import type { Client, WorkflowExecutionDescription } from '@temporalio/client';
import { buildStartOptions, type Cleanup, EMBEDDED_HEARTBEAT_SECONDS, type RunMemo } from '../temporal/protocol.ts';
import { ignoreWorkflowNotFound } from '../temporal/workflow-tree.ts';
import type { CleanUpInput } from '../workflows/clean-up.ts';
import { getLegacyCleanups, isLegacyRun } from './legacy-cleanups.ts';

/**
 * Starts a workflow that runs what a closed run and its children have not cleaned up. It has the run's id, which keeps a
 * rerun out meanwhile. Returns false if nothing is left.
 */
export async function startPendingCleanups(
  client: Client,
  description: WorkflowExecutionDescription,
): Promise<boolean> {
  const { workflowId, taskQueue, closeTime, status } = description;
  if (status.name !== 'FAILED' && status.name !== 'TERMINATED') return false;
  const cleanups = [...(await getOwnCleanups(client, description)), ...(await getChildCleanups(client, description))];
  if (cleanups.length === 0) return false;
  const { run, title } = description.memo as unknown as RunMemo;
  const noticedAt = (closeTime?.getTime() ?? 0) + 2000 * (run.heartbeatSeconds ?? EMBEDDED_HEARTBEAT_SECONDS);
  const input: CleanUpInput = { cleanups, delayMs: status.name === 'TERMINATED' ? noticedAt - Date.now() : 0 };
  await client.workflow.start('cleanUpRun', {
    workflowId,
    taskQueue,
    ...buildStartOptions(title, { ...input, run, controls: {} }),
  });
  return true;
}

/** Each carries the identity of its own run, so that another workflow can run it. */
export async function getOwnCleanups(client: Client, description: WorkflowExecutionDescription): Promise<Cleanup[]> {
  const { run, cleanups = [] } = (description.memo ?? {}) as Partial<RunMemo>;
  const own = isLegacyRun(description) ? await getLegacyCleanups(client, description) : cleanups;
  return own.map((cleanup) => ({ ...cleanup, input: { run, ...cleanup.input } }));
}

/** Returns the cleanups of a closed workflow's terminated descendants. Those that failed have run their own. */
export async function getChildCleanups(
  client: Client,
  { workflowId, runId }: WorkflowExecutionDescription,
): Promise<Cleanup[]> {
  const childIds = new Set<string>();
  for (const event of (await client.workflow.getHandle(workflowId, runId).fetchHistory()).events ?? []) {
    const startedId = event.childWorkflowExecutionStartedEventAttributes?.workflowExecution?.workflowId;
    if (startedId) childIds.add(startedId);
    childIds.delete(event.childWorkflowExecutionCompletedEventAttributes?.workflowExecution?.workflowId ?? '');
  }
  const cleanups: Cleanup[] = [];
  for (const childId of childIds) {
    const handle = client.workflow.getHandle(childId);
    // Temporal terminates the children of a closed workflow only a moment later.
    await handle.terminate('Its parent has closed.').catch(ignoreWorkflowNotFound);
    const child = await handle.describe().catch(ignoreWorkflowNotFound);
    if (child?.status.name === 'TERMINATED') cleanups.push(...(await getOwnCleanups(client, child)));
    if (child) cleanups.push(...(await getChildCleanups(client, child)));
  }
  return cleanups;
}
