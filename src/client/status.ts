import type { WorkflowExecutionDescription } from '@temporalio/client';
import { defaultPayloadConverter } from '@temporalio/common';
import { addTotals, createEmptyTotals, type FileTotals } from '../common/transfer-stats.ts';
import type { CloneJob } from '../operations/export/types.ts';
import type { Heartbeat, RunMemo, TableStateMemo } from '../temporal/protocol.ts';
import type { RateLimit } from '../transfer/run-controls.ts';

export type RunState = 'running' | 'paused' | 'completed' | 'failed' | 'cancelled';

export interface RunStatus extends TableStateMemo {
  workflowId: string;
  title: string;
  state: RunState;
  /** Why a run that did all of its work has failed: the tables differ, or a backup did not pass. */
  verdict?: string;
  step: string;
  /** The progress of the current step, if it has batches to count. */
  done?: FileTotals;
  total?: FileTotals;
  /** The rate limit. */
  cap?: RateLimit;
  mappers?: number;
  /** What the run is waiting for. */
  notes: string[];
  startedAt: string;
  closedAt?: string;
}

const STATES: Record<string, RunState> = {
  RUNNING: 'running',
  CONTINUED_AS_NEW: 'running',
  COMPLETED: 'completed',
  CANCELLED: 'cancelled',
  TERMINATED: 'cancelled',
};

export function isOpen({ state }: RunStatus): boolean {
  return state === 'running' || state === 'paused';
}

/** Reads only memos and heartbeats, so it needs no worker. A run with child runs shows their progress. @internal */
export function buildRunStatus(
  root: WorkflowExecutionDescription,
  ...descendants: WorkflowExecutionDescription[]
): RunStatus {
  const batchWorkflows = new Map(descendants.map((each) => [getMemo(each).batchParentId, each]));
  const getStatus = (workflow: WorkflowExecutionDescription): RunStatus =>
    buildOwnStatus(workflow, batchWorkflows.get(workflow.workflowId));
  const status = getStatus(root);
  const leaves = descendants
    .filter(
      (each) =>
        !getMemo(each).batchParentId && (!each.raw.pendingChildren?.length || batchWorkflows.has(each.workflowId)),
    )
    .map(getStatus);
  const [first] = leaves;
  if (!first) return status;
  const notes = [status, ...leaves].flatMap((each) => each.notes).slice(0, 1);
  if (leaves.length === 1)
    return { ...status, step: `${first.title}: ${first.step}`, done: first.done, total: first.total, notes };
  const copying = leaves.filter(({ total }) => total && !total.unit);
  const addUp = (key: 'done' | 'total'): FileTotals | undefined =>
    copying.length > 0
      ? copying.reduce((all, each) => addTotals(all, each[key] ?? createEmptyTotals()), createEmptyTotals())
      : undefined;
  return {
    ...status,
    step: `${status.step} (${leaves.length} in parallel)`,
    done: addUp('done'),
    total: addUp('total'),
    notes,
  };
}

function getMemo({ memo }: WorkflowExecutionDescription): Partial<RunMemo> {
  return memo ?? {};
}

/** `batchWorkflow` is the child that runs the current step, if there is one. */
function buildOwnStatus(workflow: WorkflowExecutionDescription, batchWorkflow = workflow): RunStatus {
  const { title, controls, progress, run, verdict, tableState, isTableOffline, job } = getMemo(workflow);
  const { done, total } = getMemo(batchWorkflow).progress ?? {};
  const heartbeats = (batchWorkflow.raw.pendingActivities ?? []).flatMap(({ heartbeatDetails }) =>
    (heartbeatDetails?.payloads ?? []).map(
      (payload) => defaultPayloadConverter.fromPayload<Heartbeat | null>(payload) ?? {},
    ),
  );
  const isCleanedUp = workflow.type === 'cleanUpRun' && workflow.status.name === 'COMPLETED';
  const state = isCleanedUp ? 'cancelled' : (STATES[workflow.status.name] ?? 'failed');
  const clone = (job as { clone?: CloneJob } | undefined)?.clone;
  // A run of 0.1.0 did not record what it did to the table.
  const isUnchanged = clone?.replace && getMemo(workflow).protocolVersion !== undefined;
  return {
    workflowId: workflow.workflowId,
    title: title ?? workflow.type,
    state: state === 'running' && controls?.paused ? 'paused' : state,
    verdict,
    step: progress?.step ?? 'Start',
    done: done && heartbeats.reduce((all, heartbeat) => addTotals(all, heartbeat.done ?? createEmptyTotals()), done),
    total,
    cap: controls?.cap,
    mappers: controls?.mappers,
    notes: heartbeats.flatMap(({ waitReason }) => getReadableText(waitReason) ?? []).slice(0, 1),
    startedAt: run?.startedAt ?? workflow.startTime.toISOString(),
    tableState: tableState ?? (isUnchanged ? `Table ${clone.table} is unchanged.` : undefined),
    isTableOffline,
    closedAt: workflow.closeTime?.toISOString(),
  };
}

/** Heartbeats are read without the codec, which stores the redacted text beside an encrypted one. */
function getReadableText(text: string | { text: string } | undefined): string | undefined {
  return typeof text === 'object' ? text.text : text;
}
