import {
  CancellationScope,
  type ChildWorkflowHandle,
  getExternalWorkflowHandle,
  startChild,
  uuid4,
  type Workflow,
} from '@temporalio/workflow';
import { type ControlUpdate, controlSignal } from '../../temporal/controls.ts';
import { buildStartOptions, MAX_NAME_BYTES_IN_ID, type RunInfo, type RunMemo } from '../../temporal/protocol.ts';
import { failRun } from './failures.ts';
import { getRun, runState } from './run-state.ts';
import { waitWhilePaused } from './steps.ts';

/** Runs `workflow` as a run of its own, which shares this one's controls and cancellation. `key` must be unique in this run. */
export function runChild<Job extends object, Result>(
  workflow: (input: { job: Job }) => Promise<Result>,
  key: string,
  title: string,
  job: Job,
): Promise<Result> {
  const parent = getRun();
  const id = uuid4();
  const isKeyShort = new TextEncoder().encode(key).length <= MAX_NAME_BYTES_IN_ID;
  const workflowId = `${parent.workflowId}/${parent.id.slice(0, 8)}/${isKeyShort ? key : id}`;
  const run = { ...parent, id, workflowId, top: parent.top ?? { id: parent.id, workflowId: parent.workflowId } };
  return executeLinkedChild(workflow, { job }, { workflowId, title, run });
}

/** Executes a child workflow, and forwards control updates and cancellation to it. */
export async function executeLinkedChild<Input extends object, Result>(
  workflow: (input: Input) => Promise<Result>,
  input: Input,
  { workflowId, title, run, memo }: { workflowId: string; title: string; run: RunInfo; memo?: Partial<RunMemo> },
): Promise<Result> {
  await waitWhilePaused();
  if (runState.isCancelled) await CancellationScope.current().cancelRequested;
  const { controls, historyEvents, children } = runState;
  const resultToken = uuid4();
  const options = buildStartOptions(title, { ...input, run, controls, historyEvents, workflowId, resultToken });
  // A cancelled parent waits until the child has cleaned up.
  return CancellationScope.nonCancellable(async () => {
    const child = await startChild(workflow as Workflow, {
      ...options,
      workflowId,
      memo: { ...options.memo, ...memo },
    });
    children.add(child);
    // These may have changed while the child was starting.
    const { cap = null, mappers = null, paused } = runState.controls;
    if (runState.controls !== controls) void signalChild(child, { cap, mappers, paused });
    if (runState.isCancelled) void cancelChild(child);
    const reply = await child.result().finally(() => children.delete(child));
    if (reply?.resultToken !== resultToken)
      failRun({
        kind: 'refused',
        message: `The result of workflow ${workflowId} did not come from the owner's worker.`,
      });
    return reply.result;
  });
}

/** Ignores the failure for a child that has just closed. */
export async function signalChild(child: ChildWorkflowHandle<Workflow>, update: ControlUpdate): Promise<void> {
  await CancellationScope.nonCancellable(() => child.signal(controlSignal, update)).catch(() => {});
}

export async function cancelChild({ workflowId }: ChildWorkflowHandle<Workflow>): Promise<void> {
  await CancellationScope.nonCancellable(() => getExternalWorkflowHandle(workflowId).cancel()).catch(() => {});
}
