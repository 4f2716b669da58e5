// Gives every workflow its run identity, controls and replay protection, so that workflow functions hold only their steps.
import {
  ApplicationFailure,
  CancellationScope,
  isCancellation,
  setHandler,
  uuid4,
  type WorkflowInboundCallsInterceptor,
  type WorkflowInterceptors,
  type WorkflowOutboundCallsInterceptor,
  workflowInfo,
} from '@temporalio/workflow';
import { applyControlUpdate, controlSignal } from '../../temporal/controls.ts';
import {
  type ActivityEnvelope,
  type Cleanup,
  EMBEDDED_HEARTBEAT_SECONDS,
  type RunInput,
} from '../../temporal/protocol.ts';
import { cancelChild, signalChild } from './children.ts';
import { runCleanup } from './cleanups.ts';
import { failRun, getFailureDetails } from './failures.ts';
import { withRunLogged } from './run-log.ts';
import { runState, updateMemo } from './run-state.ts';
import { publishDetails } from './steps.ts';
import { getNegativeVerdict } from './verdict.ts';

const MAX_VERDICT_LENGTH = 300;

const inbound: WorkflowInboundCallsInterceptor = {
  async execute(execution, next) {
    const input = execution.args[0] as RunInput | null;
    // A schedule's trigger is no run: it only starts one.
    if (input && workflowInfo().workflowType === 'fireSchedule') return next(execution);
    // The id check rejects a signed input that is replayed under another id.
    if (!input?.run || (input.workflowId ?? input.run.workflowId) !== workflowInfo().workflowId)
      throw ApplicationFailure.nonRetryable('This run was not started by the owner of the worker.');
    initializeRun(input);

    const result = await withRunLogged(() => executeRun(input, () => next(execution)));
    return input.resultToken ? { resultToken: input.resultToken, result } : result;
  },
};

const outbound: WorkflowOutboundCallsInterceptor = {
  async scheduleActivity(call, next) {
    const { run, controls, progress } = runState;
    const { workflowId } = workflowInfo();
    const envelope: ActivityEnvelope = { activity: call.activityType, workflowId, callToken: uuid4(), run, controls };
    const heartbeatTimeout = (3 * (run.heartbeatSeconds ?? EMBEDDED_HEARTBEAT_SECONDS) + 5) * 1000;
    const reply = (await next({
      ...call,
      // A cleanup of another workflow brings that workflow's `run`.
      args: [{ ...envelope, ...(call.args[0] as object) }],
      options: { summary: progress.step, heartbeatTimeout, ...call.options },
    })) as { callToken: string; result: unknown } | null;
    if (reply?.callToken !== envelope.callToken)
      throw ApplicationFailure.nonRetryable(`The result of ${call.activityType} did not come from the owner's worker.`);
    return reply.result;
  },
};

export function interceptors(): WorkflowInterceptors {
  return { inbound: [inbound], outbound: [outbound] };
}

async function executeRun({ inherited, resultToken }: RunInput, work: () => Promise<unknown>): Promise<unknown> {
  if (inherited) await runInheritedCleanups(inherited.atStart);
  const result = await work().catch(async (error) => {
    if (inherited && isCancellation(error)) await runInheritedCleanups(inherited.onCancel);
    throw error;
  });
  // A child's verdict is for its parent to judge.
  const verdict = resultToken ? undefined : getNegativeVerdict(result as never);
  if (!verdict) return result;
  // Temporal shows only Completed or Failed. The client returns the result from the failure's details.
  const message = verdict.message.slice(0, MAX_VERDICT_LENGTH);
  updateMemo({ verdict: message, cleanups: [] });
  return failRun({ ...verdict, message, result: result as object });
}

function initializeRun({ run, controls, historyEvents }: RunInput): void {
  Object.assign(runState, { run, controls, historyEvents });
  setHandler(controlSignal, (update) => {
    if (!update) return;
    runState.controls = applyControlUpdate(runState.controls, update);
    // Workers read the rate limit from the memo.
    updateMemo({ controls: runState.controls });
    publishDetails();
    for (const child of runState.children) void signalChild(child, update);
  });
  CancellationScope.current().cancelRequested.catch(() => {
    runState.isCancelled = true;
    for (const child of runState.children) void cancelChild(child);
  });
}

/** What cannot be removed is left to a prune. */
async function runInheritedCleanups(cleanups: Cleanup[]): Promise<void> {
  for (const cleanup of cleanups.toReversed()) {
    await CancellationScope.nonCancellable(() => runCleanup(cleanup)).catch((error) => {
      if (!getFailureDetails(error)) throw error;
    });
  }
}
