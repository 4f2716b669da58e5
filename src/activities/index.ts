import type { Plugins } from '../operations/export/grouping.ts';
import { createBackupActivities } from './backup.ts';
import { createDrillActivities } from './drill.ts';
import { createExportActivities } from './export.ts';
import { createExportCompareActivities } from './export-compare.ts';
import { createMirrorActivities } from './mirror.ts';
import { createPolicyActivities } from './policy.ts';
import { createPruneActivities } from './prune.ts';
import { createRecoveryPointActivities } from './recovery-point.ts';
import { createReplicateActivities } from './replicate.ts';
import { createRestoreActivities } from './restore.ts';
import { createRowImportActivities } from './row-import.ts';
import { createRowScanActivities } from './row-scan.ts';
import type { RunLauncher } from './runtime/launch-run.ts';
import { createScheduleActivities, type OutcomeRecorder } from './schedule.ts';
import { createUndeleteActivities } from './undelete.ts';
import { createVerifyActivities } from './verify.ts';
import { createWalArchiveActivities } from './wal-archive.ts';

export type Activities = ReturnType<typeof createActivities>;

export function createActivities(plugins: Plugins = {}, recordOutcome?: OutcomeRecorder, launchRun?: RunLauncher) {
  return {
    ...createBackupActivities(),
    ...createDrillActivities(),
    ...createExportActivities(plugins),
    ...createExportCompareActivities(),
    ...createMirrorActivities(),
    ...createPolicyActivities(),
    ...createPruneActivities(),
    ...createRecoveryPointActivities(),
    ...createReplicateActivities(),
    ...createRestoreActivities(),
    ...createRowImportActivities(plugins),
    ...createRowScanActivities(),
    ...createScheduleActivities(recordOutcome),
    ...createUndeleteActivities(),
    ...createVerifyActivities(),
    ...createWalArchiveActivities(launchRun),
  };
}
