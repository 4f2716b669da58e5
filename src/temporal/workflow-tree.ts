import { type Client, type WorkflowExecutionDescription, WorkflowNotFoundError } from '@temporalio/client';

/** A workflow, followed by all of its running descendants. */
export type WorkflowTree = [WorkflowExecutionDescription, ...WorkflowExecutionDescription[]];

const PENDING_ACTIVITY_STATE_STARTED = 2;

type PendingActivity = NonNullable<WorkflowExecutionDescription['raw']['pendingActivities']>[number];

export async function describeWorkflowTree(client: Client, workflowId: string): Promise<WorkflowTree> {
  const root = await client.workflow.getHandle(workflowId).describe();
  // A child is pending from before it has started.
  const subtrees = (root.raw.pendingChildren ?? []).map((child) =>
    describeWorkflowTree(client, child.workflowId ?? '').catch(ignoreWorkflowNotFound),
  );
  return [root, ...(await Promise.all(subtrees)).flatMap((subtree) => subtree ?? [])];
}

export function listStartedActivities(tree: WorkflowTree): (PendingActivity & { workflowId: string; runId: string })[] {
  return tree.flatMap(({ workflowId, runId, raw }) =>
    (raw.pendingActivities ?? [])
      .filter(({ state }) => state === PENDING_ACTIVITY_STATE_STARTED)
      .map((activity) => ({ ...activity, workflowId, runId })),
  );
}

export async function isWorkflowRunning(client: Client, workflowId: string): Promise<boolean> {
  const description = await client.workflow.getHandle(workflowId).describe().catch(ignoreWorkflowNotFound);
  return description?.status.name === 'RUNNING';
}

export function ignoreWorkflowNotFound(error: unknown): undefined {
  if (!(error instanceof WorkflowNotFoundError)) throw error;
}
