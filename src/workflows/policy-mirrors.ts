import type { MirrorResult } from '../operations/mirror/types.ts';
import type { PolicyDestination, PolicyJob } from '../operations/policy/types.ts';
import type { FailureDetails } from '../temporal/protocol.ts';
import { mirrorBackups } from './mirror.ts';
import { collectFailure } from './runtime/partial-failures.ts';

/** `mirrored` is by the index of the destination. */
export async function updateMirrors(
  { destinations, scheduled }: PolicyJob,
  failures: FailureDetails[],
): Promise<{ mirrored: Map<number, MirrorResult>; warnings: string[] }> {
  const mirrored = new Map<number, MirrorResult>();
  for (const [index, { root, isMirror, ...settings }] of destinations.entries()) {
    if (!isMirror) continue;
    const job = {
      ...settings,
      source: (destinations[0] as PolicyDestination).root,
      destination: root,
      policy: scheduled.name,
    };
    const mirroring = mirrorBackups(job, failures, `mirror-${index + 1}`);
    const result = await collectFailure(failures, `Mirror to destination ${index + 1}`, mirroring);
    if (result) mirrored.set(index, result);
  }
  return { mirrored, warnings: [...new Set(mirrored.values().flatMap(({ warnings }) => warnings))] };
}
