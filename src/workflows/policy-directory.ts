import type { DirectoryPolicyJob, PolicyResult } from '../operations/policy/types.ts';
import type { ReplicaJob } from '../operations/replicate/types.ts';
import type { FailureDetails } from '../temporal/protocol.ts';
import { replicateDirectory } from './replicate.ts';
import { activities } from './runtime/activities.ts';
import { runChild } from './runtime/children.ts';
import { collectFailure, failPolicyRun, mapConcurrently } from './runtime/partial-failures.ts';
import { getRun } from './runtime/run-state.ts';
import { runStep } from './runtime/steps.ts';

/** Each replica has snapshots of its own, so no retention rule can delete its base. */
export async function runDirectoryPolicy(job: DirectoryPolicyJob): Promise<PolicyResult> {
  const { directory: source, destinations, keep } = job;
  const failures: FailureDetails[] = [];
  const kept =
    keep || destinations.length === 0
      ? await collectFailure(
          failures,
          source.path,
          runStep('Snapshot and prune', () => activities.snapshotAndPruneDirectory({ job })),
        )
      : undefined;

  const results = await runStep('Replicate', () =>
    mapConcurrently([...destinations.entries()], ([index, destination]) => {
      const childJob: ReplicaJob = { source, destination, delete: job.delete, overwrite: false, checksum: false };
      const title = `Replicate ${source.path}`;
      const replicating = runChild(replicateDirectory, String(index + 1), title, childJob);
      return collectFailure(failures, `Destination ${index + 1}`, replicating);
    }),
  );
  const replicas = results.filter((result) => result !== undefined);
  if (failures.length > 0) failPolicyRun(failures, replicas.length + (kept ? 1 : 0));

  const warnings = replicas.flatMap(({ destination, fallback, warnings }) =>
    [...(fallback ? [`Fell back to listing and checksums. ${fallback}`] : []), ...warnings].map(
      (warning) => `${destination}: ${warning}`,
    ),
  );
  const result: PolicyResult = {
    kind: 'policy',
    workflowId: getRun().workflowId,
    backups: [],
    pruned: [],
    warnings,
  };
  if (kept) {
    const { snapshot, ...pruned } = kept;
    result.backups.push({ directory: kept.place, snapshot, place: kept.place });
    result.pruned.push(pruned);
  }
  for (const { source: directory, snapshot, destination: place, bytesCopied } of replicas)
    result.backups.push({ directory, snapshot, place, bytesCopied });
  return result;
}
