import { CancellationScope, sleep } from '@temporalio/workflow';
import type { TableRef } from '../hbase/rpc/address.ts';
import type { Cleanup } from '../temporal/protocol.ts';
import { activities } from './runtime/activities.ts';
import { runCleanup } from './runtime/cleanups.ts';
import { failRun, getFailureDetails } from './runtime/failures.ts';
import { getRun, updateMemo } from './runtime/run-state.ts';
import { runStep } from './runtime/steps.ts';

export interface CleanUpInput {
  cleanups: Cleanup[];
  /** The time until the activities of the closed run have noticed its end. */
  delayMs: number;
}

/** Runs the cleanups of a run that was terminated, or that failed and kept its files for a rerun. */
export async function cleanUpRun({ cleanups, delayMs }: CleanUpInput): Promise<{ cleaned: boolean }> {
  await CancellationScope.nonCancellable(async () => {
    if (delayMs > 0) await sleep(delayMs);
    for (const [index, cleanup] of [...cleanups.entries()].reverse()) {
      // If this fails, the next `cancel` starts here.
      updateMemo({ cleanups: cleanups.slice(0, index + 1) });
      await runStep(cleanup.summary, () => runCleanup(cleanup));
    }
  });
  return { cleaned: true };
}

/** Replaces an open run of 0.1.0 that may have changed a live table, and so must not be repeated. */
export async function abortLegacyRun({ table, hint }: { table: TableRef; hint: string }): Promise<never> {
  const state = await runStep("Read the table's state", () => activities.getTableState(table)).then(
    (name) => (name === 'MISSING' ? 'does not exist' : `is ${name.toLowerCase()}`),
    (error) => `may be disabled: its state cannot be read (${getFailureDetails(error)?.message})`,
  );
  return failRun({
    kind: 'refused',
    message: `Run ${getRun().workflowId} was started by snapferry 0.1.0 and may have changed table ${table.table}, so it is not repeated. The table ${state}.`,
    hint,
  });
}
