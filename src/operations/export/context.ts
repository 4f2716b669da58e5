import { setMaxListeners } from 'node:events';
import { hostname } from 'node:os';
import { SnapferryError } from '../../common/errors.ts';
import type { RunIdentity } from '../../common/run-identity.ts';
import { metadataPaths, writeDocument } from '../../repository/metadata-files.ts';
import { openStore } from '../../store/open.ts';
import { hasCapability } from '../../store/registry.ts';
import type { Attributes, Store } from '../../store/store.ts';
import type { ExportJob } from './types.ts';

/** What a run determines about its destination before writing to it. */
export interface DestinationInfo {
  /** The root belongs to a cluster, whose cleaner runs concurrently. */
  live: boolean;
  /** The run clones the snapshot, and then rewrites the clone's MOB values into files of its own. */
  rewritesMobFiles?: boolean;
  attributes?: Attributes;
}

/** The job and the open stores that each step of an export uses. */
export interface ExportContext {
  job: ExportJob;
  run: RunIdentity;
  destinationInfo: DestinationInfo;
  source: Store;
  destination: Store;
  signal?: AbortSignal;
  /** Shows the operator why the step is waiting. */
  reportWaitReason?(text: string): void;
}

export async function createExportContext(
  {
    job,
    run,
    destinationInfo = { live: false },
  }: { job: ExportJob; run: RunIdentity; destinationInfo?: DestinationInfo },
  signal?: AbortSignal,
): Promise<ExportContext> {
  // Every stream in flight adds a listener.
  if (signal) setMaxListeners(0, signal);
  const [source, destination] = await Promise.all([
    openStore(job.source, { signal }),
    openStore(job.destination, {
      signal,
      staging: metadataPaths.staging(job.target),
      attributes: destinationInfo.attributes,
    }),
  ]);
  return { job, run, destinationInfo, source, destination, signal };
}

export function getRunDirectory({ job, run }: ExportContext): string {
  return metadataPaths.run(job.target, run.id);
}

/** Writes the marker that `checkRunMarker` requires. */
export async function writeRunMarker(context: ExportContext): Promise<void> {
  await writeDocument(context.destination, `${getRunDirectory(context)}/run.json`, context.run);
}

export async function hasRunMarker(context: ExportContext): Promise<boolean> {
  return (await context.destination.stat(`${getRunDirectory(context)}/run.json`)) !== undefined;
}

/** Fails if this worker sees a different destination, such as a local directory of the same name on another host. */
export async function checkRunMarker(context: ExportContext): Promise<void> {
  const { destination, job } = context;
  if (await hasRunMarker(context)) return;
  const notSharedCause = hasCapability(job.destination, 'local') ? 'the workers do not share that directory, or ' : '';
  throw new SnapferryError(
    'refused',
    `The worker on ${hostname()} does not see this run's files in ${destination.url}: ${notSharedCause}another run has deleted them.`,
    notSharedCause
      ? 'Mount it on every worker, or use a task queue that only one host serves.'
      : 'Run the command again.',
  );
}
