import { defineSignal } from '@temporalio/workflow';
import type { ArchiverEvent } from '../operations/wal-archive/types.ts';
import type { RateLimit, RunControls } from '../transfer/run-controls.ts';

/** A change to a running workflow. An absent field is unchanged, and null removes a limit. */
export interface ControlUpdate {
  cap?: RateLimit | null;
  mappers?: number | null;
  paused?: boolean;
}

/** A signal rather than an update, so that it is accepted while no worker is running. An unsigned one arrives as null. */
export const controlSignal = defineSignal<[ControlUpdate | null]>('control');

export function applyControlUpdate(controls: RunControls, update: ControlUpdate): RunControls {
  const { cap = controls.cap, mappers = controls.mappers, paused = controls.paused } = update;
  return { cap: cap ?? undefined, mappers: mappers ?? undefined, paused };
}

/** From an archiver's activity to its workflow, which then looks for tables that need a base backup. */
export const archiverEventSignal = defineSignal<[ArchiverEvent | null]>('archiverEvent');
