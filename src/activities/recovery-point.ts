import type { BackupSelector } from '../repository/select-backup.ts';
import { type RecoveryTime, selectRecoveryPoint } from '../repository/wal/recovery-point.ts';
import { openStore } from '../store/open.ts';
import type { Root } from '../store/root.ts';
import { defineActivity, FIRST_CONTACT_TIMEOUT_SECONDS, type WithEnvelope } from './runtime/define-activity.ts';

export function createRecoveryPointActivities() {
  return {
    selectRecoveryPoint: defineActivity(
      async (
        { source, backup, at }: WithEnvelope<{ source: Root; backup: BackupSelector; at: RecoveryTime }>,
        { signal },
      ) => selectRecoveryPoint(await openStore(source, { signal }), backup, at),
      FIRST_CONTACT_TIMEOUT_SECONDS,
    ),
  };
}
