import { hasKind, SnapferryError } from '../../common/errors.ts';
import { ARCHIVE, MOB_AREA } from '../../hbase/snapshot/layout.ts';
import { isLiveRoot } from '../../hbase/snapshot/live-root.ts';
import type { AlternateMobPath } from '../../hbase/snapshot/store-file.ts';
import { openStore } from '../../store/open.ts';
import type { Attributes } from '../../store/store.ts';
import type { DestinationInfo, ExportContext } from './context.ts';
import type { ExportJob } from './types.ts';

type DestinationContext = Pick<ExportContext, 'destination' | 'signal'> & {
  job: Pick<ExportJob, 'destination' | 'target' | 'attributes' | 'clone'>;
};

/**
 * The area of the root that an imported file belongs in. A clone cannot link to a MOB file of a third table, so in the
 * archive that file would be deleted with the snapshot and leave the clone with dangling references. A run that creates
 * the clone itself needs the file only until it has rewritten the values, so it uses the archive.
 */
export function getDestinationArea(
  { live, rewritesMobFiles }: DestinationInfo,
  { twin }: { twin?: AlternateMobPath },
): string {
  return live && twin?.isOriginal && !rewritesMobFiles ? MOB_AREA : ARCHIVE;
}

/** A clone hangs unless HBase's user can write the imported directories, so in a live root they get the root's owner. */
export async function inspectDestination(context: DestinationContext): Promise<DestinationInfo> {
  const { job, destination } = context;
  const live = await isLiveRoot(destination);
  const info = { live, attributes: job.attributes, rewritesMobFiles: job.clone && true };
  if (!live || !destination.fileSystem || job.attributes?.user) return info;

  const owner = await destination.fileSystem.getOwner('');
  if ((await probeNewFileOwner(context, job.attributes)) === owner.user) return info;
  const attributes = { ...job.attributes, user: owner.user, group: job.attributes?.group ?? owner.group };
  try {
    await probeNewFileOwner(context, attributes);
  } catch (error) {
    if (!hasKind(error, 'denied')) throw error;
    throw new SnapferryError(
      'denied',
      `${destination.url} is the root of a cluster, and its owner ${owner.user} must own what is imported. ${error.message}`,
      `Run the worker as ${owner.user} or as the superuser.`,
    );
  }
  return { ...info, attributes };
}

/** Writes to a dedicated directory: any other directory that the probe created would keep the wrong owner. */
async function probeNewFileOwner(
  { job, signal }: DestinationContext,
  attributes: Attributes | undefined,
): Promise<string | undefined> {
  const staging = `.snapferry-probe-${job.target}`.slice(0, 100);
  const store = await openStore(job.destination, { signal, staging, attributes });
  try {
    await store.write(`${staging}/probe`, Buffer.alloc(0), { replace: true });
    return (await store.fileSystem?.getOwner(`${staging}/probe`))?.user;
  } finally {
    await store.removeDirectory(staging);
  }
}
