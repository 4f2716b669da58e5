import { CancellationScope } from '@temporalio/workflow';
import type { ExportState } from '../activities/export.ts';
import { buildSnapshotName, isScratchTable } from '../operations/backup/types.ts';
import type { CloneJob } from '../operations/export/types.ts';
import type { CloneTargetState } from '../operations/restore/types.ts';
import type { Clone } from '../repository/record.ts';
import { replaceTable } from './restore-replace.ts';
import { activities, getActivities } from './runtime/activities.ts';
import { registerCleanup } from './runtime/cleanups.ts';
import { getRun, reportTableState } from './runtime/run-state.ts';
import { runStep } from './runtime/steps.ts';

/** The master finishes a clone even if the run is cancelled, so a run that then drops the table is not `isCancellable`. */
export async function cloneOrReplaceTable(
  state: ExportState,
  target: CloneTargetState,
  { isCancellable }: { isCancellable: boolean },
): Promise<Clone> {
  const { table, replace } = state.job.clone as CloneJob;
  const safetySnapshot = target.exists ? buildSnapshotName(table, getRun(), '-before-restore') : undefined;
  if (safetySnapshot) {
    await runStep('Replace', () => replaceTable(state, safetySnapshot, target.isDisabled === true));
  } else {
    if (replace) reportTableState(`Table ${table} did not exist, and may have been created from the backup.`);
    const create = (): Promise<unknown> => activities.cloneTable(state);
    await runStep('Clone', () => (isCancellable ? create() : CancellationScope.nonCancellable(create)));
  }
  const previousRows = safetySnapshot ? ` Snapshot ${safetySnapshot} has its previous rows.` : '';
  const restoredState = `Table ${table} is enabled and has the restored rows.${previousRows}`;
  reportTableState(restoredState);
  // A drill drops its table together with the snapshot.
  if (target.hasMobFamily && !isScratchTable(table)) await rewriteMobFiles(state, restoredState);
  return { table, safetySnapshot };
}

async function rewriteMobFiles(state: ExportState, restoredState: string): Promise<void> {
  const pendingState = `${restoredState} Keep snapshot ${state.job.target} until you have run major_compact on the table: its MOB values may be in that snapshot's files.`;
  reportTableState(pendingState);
  const originalAttributes = await runStep('Check the MOB files', () => activities.planMobRewrite(state));
  if (originalAttributes) {
    const input = { ...state, attributes: originalAttributes };
    const reset = registerCleanup("Reset the table's attributes", 'resetTableAttributes', input);
    const resetAttributes = async (): Promise<void> => {
      await reset();
      reportTableState(pendingState);
    };
    await runStep('Rewrite the MOB files', async () => {
      reportTableState(
        `${pendingState} The run overrides its attributes ${Object.keys(originalAttributes).join(' and ')} until it ends.`,
      );
      try {
        return await getActivities({ summary: 'Compact the MOB families' }).rewriteMobFiles(state);
      } finally {
        await CancellationScope.nonCancellable(resetAttributes);
      }
    });
  }
  reportTableState(restoredState);
}
