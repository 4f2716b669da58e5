import { randomUUID } from 'node:crypto';
import { Context } from '@temporalio/activity';
import { buildStartOptions, type RunInfo } from '../../temporal/protocol.ts';

export interface LaunchRequest {
  workflowType: 'archiveLog';
  workflowId: string;
  title: string;
  job: object;
}

/** Starts a run that outlasts the current one, `parent`, unless it is open already. */
export type RunLauncher = (request: LaunchRequest, parent: RunInfo) => Promise<void>;

/** For a fleet. On the embedded server a task queue ends with its run. */
export async function launchOnOwnQueue(
  { workflowType, workflowId, title, job }: LaunchRequest,
  parent: RunInfo,
): Promise<void> {
  const { client, info } = Context.current();
  const { owner, startedBy, heartbeatSeconds } = parent;
  const run = { id: randomUUID(), workflowId, owner, startedAt: new Date().toISOString(), startedBy, heartbeatSeconds };
  await client.workflow.start(workflowType, {
    workflowId,
    taskQueue: info.taskQueue,
    workflowIdConflictPolicy: 'USE_EXISTING',
    ...buildStartOptions(title, { job, run, controls: {} }),
  });
}
