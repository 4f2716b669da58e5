// What clients, workflows and activities send each other. Histories store it: only add optional fields.
import type { ErrorKind } from '../common/errors.ts';
import type { RunIdentity } from '../common/run-identity.ts';
import type { FileTotals } from '../common/transfer-stats.ts';
import type { RunControls } from '../transfer/run-controls.ts';

/** Stored in each run's memo. An open run of another version cannot be replayed, and is migrated. 0.1.0 stored none. */
export const PROTOCOL_VERSION = 2;

/** On MySQL or PostgreSQL a workflow id has at most 255 bytes, and that of a nested child holds two names. */
export const MAX_NAME_BYTES_IN_ID = 80;

export const EMBEDDED_HEARTBEAT_SECONDS = 1;
/** Temporal Cloud bills each heartbeat. */
export const FLEET_HEARTBEAT_SECONDS = 12;

/** Temporal's limit on a summary, which counts the bytes of its JSON. */
const MAX_SUMMARY_BYTES = 400;

export interface RunInfo extends RunIdentity {
  /** Overrides how long an activity waits for an unreachable store or cluster. */
  outageTimeoutSeconds?: number;
  heartbeatSeconds?: number;
  /** `user@host` of the command that started the run, or `schedule NAME`. */
  startedBy?: string;
  /** For a child run: the top-level run, whose rate limit it shares. */
  top?: Pick<RunIdentity, 'id' | 'workflowId'>;
}

/** The fields that every workflow is started with, besides its own. */
export interface RunInput {
  run: RunInfo;
  controls: RunControls;
  /** The history length at which a batch workflow continues as new. */
  historyEvents?: number;
  /** For a child workflow: its id, which for a batch workflow is not the run's. */
  workflowId?: string;
  /** For a child workflow. It comes back with the result, so that a signed result cannot be replayed to another parent. */
  resultToken?: string;
  /** For a run that replaces one of 0.1.0: what to undo at the start, and what to undo if it is cancelled. */
  inherited?: { atStart: Cleanup[]; onCancel: Cleanup[] };
}

/** The fields that an interceptor adds to each activity's argument. They are not headers, since headers are not signed. */
export interface ActivityEnvelope {
  /** With `workflowId`, prevents a signed argument from being replayed to another activity or workflow. */
  activity: string;
  workflowId: string;
  /** Comes back with the result, so that a signed result cannot be replayed to another call. */
  callToken: string;
  run: RunInfo;
  controls: RunControls;
}

export interface Heartbeat {
  done?: FileTotals;
  waitReason?: string;
  /** The outage that earlier attempts have met. */
  outage?: { waitedMs: number; lastFailedAt: number };
}

export interface FailureDetails {
  kind: ErrorKind;
  message: string;
  hint?: string;
  /** Set if the run did all of its work, and failed only by its verdict. */
  result?: object;
}

export interface Progress {
  step: string;
  /** Counts finished batches. Running ones report in their heartbeats. */
  done?: FileTotals;
  total?: FileTotals;
}

/** An activity call that undoes part of a run. */
export interface Cleanup {
  summary: string;
  activity: string;
  input: object;
}

export interface TableStateMemo {
  /** What the run has done to the live table that it changes. */
  tableState?: string;
  /** The run has disabled the table, or is about to, so its worker should not stop. */
  isTableOffline?: boolean;
}

/** A workflow's memo, which can be read while no worker is running. */
export interface RunMemo extends TableStateMemo {
  protocolVersion: number;
  title: string;
  run: RunInfo;
  controls: RunControls;
  job?: object;
  /** For a batch workflow: the workflow whose step it runs. */
  batchParentId?: string;
  progress?: Progress;
  /** What `cancel` runs, last first, if the workflow ends without cleaning up. */
  cleanups?: Cleanup[];
  /** Why a run that did all of its work has failed. */
  verdict?: string;
}

/** The arguments, memo and summary with which a run's workflow starts. */
export function buildStartOptions<Input extends RunInput & { job?: object }>(
  title: string,
  input: Input,
): { args: [Input]; memo: Record<string, unknown>; staticSummary: string } {
  const { run, controls, job } = input;
  const memo = { protocolVersion: PROTOCOL_VERSION, title, run, controls, job } satisfies RunMemo;
  return { args: [input], memo, staticSummary: escapeSummary(title) };
}

/** The task queue that only the workers on `host` serve. */
export function getHostTaskQueue(taskQueue: string, host: string): string {
  return `${taskQueue}@${host}`;
}

/** Escapes and truncates text for Temporal's UI, which renders it as Markdown. */
export function escapeSummary(text: string): string {
  const characters = [...text].slice(0, MAX_SUMMARY_BYTES).map((each) => each.replace(/[\\`*_[\]<>~&]/, '\\$&'));
  while (new TextEncoder().encode(JSON.stringify(characters.join(''))).length > MAX_SUMMARY_BYTES) characters.pop();
  return characters.join('');
}
