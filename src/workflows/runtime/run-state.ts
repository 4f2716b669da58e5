// The state of the current workflow. Temporal gives each workflow its own instance of this module.
import { type ChildWorkflowHandle, upsertMemo, type Workflow } from '@temporalio/workflow';
import type { Cleanup, Progress, RunInfo, RunInput, RunMemo } from '../../temporal/protocol.ts';

interface RunState extends RunInput {
  isCancelled: boolean;
  children: Set<ChildWorkflowHandle<Workflow>>;
  progress: Progress;
  finishedSteps: string[];
  cleanups: Cleanup[];
  tableState?: string;
}

/** The inbound interceptor adds the fields of `RunInput` before the workflow function starts. */
export const runState = {
  isCancelled: false,
  children: new Set(),
  progress: { step: 'Start' },
  finishedSteps: [],
  cleanups: [],
} as unknown as RunState;

export function getRun(): RunInfo {
  return runState.run;
}

export function updateMemo(fields: Partial<RunMemo>): void {
  upsertMemo(fields);
}

/** Records the state of the live table that the run changes. `status` shows it, and so does every exit but success. */
export function reportTableState(tableState: string, { isTableOffline = false } = {}): void {
  runState.tableState = tableState;
  updateMemo({ tableState, isTableOffline });
}
