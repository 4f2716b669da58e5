// `restore --replace`: the table ends up enabled with the restored rows, or as it was before.

import { CancellationScope, CancelledFailure, isCancellation } from '@temporalio/workflow';
import type { ExportState } from '../activities/export.ts';
import type { CloneJob } from '../operations/export/types.ts';
import type { ReplaceStep } from '../operations/restore/types.ts';
import { getActivities } from './runtime/activities.ts';
import { registerCleanup, unregisterCleanup } from './runtime/cleanups.ts';
import { getFailureDetails } from './runtime/failures.ts';
import { reportTableState, runState } from './runtime/run-state.ts';

const SUMMARIES: Record<ReplaceStep, string> = {
  disable: 'Disable the table',
  save: 'Take a safety snapshot',
  'roll back': 'Roll the table back',
  undo: 'Return to the safety snapshot',
  enable: 'Enable the table',
};

/** No activity is cancelled, since the master would finish its procedure anyway. A cancellation reverts between them. */
export function replaceTable(state: ExportState, safetySnapshot: string, wasDisabled: boolean): Promise<void> {
  const { cluster, table } = state.job.clone as CloneJob;
  const previousRows = `Snapshot ${safetySnapshot} has its previous rows.`;
  const started = new Set<ReplaceStep>();

  const reportOffline = (text: string): void => reportTableState(`Table ${table} ${text}`, { isTableOffline: true });
  const runReplaceStep = (step: ReplaceStep, safety = safetySnapshot): Promise<unknown> =>
    getActivities({ summary: SUMMARIES[step] }).replaceTable({ ...state, step, safety });
  const registerStep = (step: ReplaceStep): unknown =>
    registerCleanup(SUMMARIES[step], 'replaceTable', { ...state, step, safety: safetySnapshot });
  const getTableState = (): Promise<string> =>
    getActivities({ summary: "Read the table's state" }).getTableState({ cluster, table });

  async function advanceTo(step: ReplaceStep, tableState: string): Promise<void> {
    if (runState.isCancelled) throw new CancelledFailure('cancelled');
    reportOffline(tableState);
    started.add(step);
    if (step === 'disable' && !wasDisabled) registerStep('enable');
    if (step === 'roll back') registerStep('undo');
    if (step === 'enable') unregisterCleanup(SUMMARIES.undo);
    await runReplaceStep(step);
  }

  async function revert(): Promise<void> {
    const snapshots: string[] = [];
    if (started.has('roll back')) {
      reportOffline(`may be disabled, and is being reverted. ${previousRows}`);
      snapshots.push(previousRows);
      if (started.has('enable') && (await getTableState()) !== 'DISABLED') {
        // The regions that did open may have accepted writes.
        const name = `${safetySnapshot}-reverted`;
        await runReplaceStep('disable');
        await runReplaceStep('save', name);
        snapshots.push(`Snapshot ${name} has any writes that it accepted in between.`);
      }
      await runReplaceStep('undo');
    }
    if (started.has('disable') && !wasDisabled) await runReplaceStep('enable');
    if (started.has('save') && !started.has('roll back')) {
      await getActivities({ summary: 'Drop the safety snapshot' })
        .dropSnapshot({ cluster, table, name: safetySnapshot })
        .catch(() => snapshots.push(`Snapshot ${safetySnapshot} may remain.`));
    }
    for (const step of ['undo', 'enable'] as const) unregisterCleanup(SUMMARIES[step]);
    const finalState = wasDisabled ? (await getTableState()).toLowerCase() : 'enabled';
    reportTableState([`Table ${table} is ${finalState} and unchanged.`, ...snapshots].join(' '));
  }

  async function reportFailedRevert(error: unknown): Promise<void> {
    const finalState = await getTableState().then(
      (name) => `is ${name.toLowerCase()}`,
      () => 'may be disabled',
    );
    const rows = started.has('roll back')
      ? `Its rows may be partly restored. ${previousRows}`
      : 'Its rows are unchanged.';
    reportTableState(
      `Table ${table} ${finalState}. ${rows} Reverting the restore failed: ${getFailureDetails(error)?.message}`,
    );
  }

  return CancellationScope.nonCancellable(async () => {
    try {
      await advanceTo('disable', 'may be disabled. Its rows are unchanged.');
      await advanceTo('save', 'is disabled. Its rows are unchanged.');
      await advanceTo('roll back', `is disabled, and its rows may be partly restored. ${previousRows}`);
      await advanceTo('enable', `has the restored rows, and may still be disabled. ${previousRows}`);
      unregisterCleanup(SUMMARIES.enable);
    } catch (error) {
      if (isCancellation(error) || getFailureDetails(error)) await revert().catch(reportFailedRevert);
      throw error;
    }
  });
}
