import { findPolicyTables, pruneCluster } from '../operations/policy/cluster.ts';
import { buildPolicyDefinition } from '../operations/policy/definition.ts';
import { rotateDirectorySnapshots } from '../operations/policy/directory.ts';
import type { DirectoryPolicyJob, PolicyJob } from '../operations/policy/types.ts';
import type { ScheduleSettings } from '../operations/schedule/types.ts';
import { openStore } from '../store/open.ts';
import { createAdmin } from './backup.ts';
import { defineActivity, FIRST_CONTACT_TIMEOUT_SECONDS, type WithEnvelope } from './runtime/define-activity.ts';

type PolicyInput<Job = PolicyJob> = WithEnvelope<{ job: Job }>;

/** Nobody waits at a terminal for these, so an unreachable cluster gets the same timeout as a store. */
export function createPolicyActivities() {
  return {
    findPolicyTables: defineActivity(
      async ({ job, schedule }: PolicyInput & { schedule?: ScheduleSettings }, attempt) => {
        const admin = createAdmin(job, attempt);
        return {
          ...(await findPolicyTables(admin, job)),
          url: admin.cluster.url,
          definition: buildPolicyDefinition(job, schedule),
        };
      },
      FIRST_CONTACT_TIMEOUT_SECONDS,
    ),

    pruneCluster: defineActivity(({ job, run }: PolicyInput, attempt) =>
      pruneCluster(createAdmin(job, attempt), job, run),
    ),

    snapshotAndPruneDirectory: defineActivity(
      async ({ job, run }: PolicyInput<DirectoryPolicyJob>, { signal }) =>
        rotateDirectorySnapshots(await openStore(job.directory, { signal }), job, run),
      FIRST_CONTACT_TIMEOUT_SECONDS,
    ),
  };
}
