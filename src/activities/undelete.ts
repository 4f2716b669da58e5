import type { CompareJob } from '../operations/row-scan/types.ts';
import { chooseBackup } from '../operations/undelete/choose-backup.ts';
import type { UndeleteJob } from '../operations/undelete/types.ts';
import { type UndeleteBatch, undeleteBatch } from '../operations/undelete/undelete-batch.ts';
import { withPartitionContext } from './row-scan.ts';
import { defineActivity, FIRST_CONTACT_TIMEOUT_SECONDS, type WithEnvelope } from './runtime/define-activity.ts';

export function createUndeleteActivities() {
  return {
    chooseUndeleteBackup: defineActivity(
      ({ job }: WithEnvelope<{ job: UndeleteJob }>, { signal }) => chooseBackup(job, signal),
      FIRST_CONTACT_TIMEOUT_SECONDS,
    ),

    undeleteBatch: defineActivity(
      (input: WithEnvelope<UndeleteBatch & { job: CompareJob; fingerprint: string }>, attempt) =>
        withPartitionContext(input, attempt, (context) => undeleteBatch(context, input)),
    ),
  };
}
