import { ignoreErrorKinds } from '../../common/errors.ts';
import { acquireRootLease, releaseLease } from '../../repository/lease.ts';
import type { ExportContext } from './context.ts';
import type { ExportJob } from './types.ts';

type TableLeaseContext = Pick<ExportContext, 'run' | 'destination'> & { job: Pick<ExportJob, 'target' | 'clone'> };

/** Acquires or renews the lease on the table that the export clones, if any. */
export async function acquireTableLease(
  { job, run, destination }: TableLeaseContext,
  reportWaitReason?: (reason: string) => void,
): Promise<void> {
  if (!job.clone) return;
  const { table } = job.clone;
  await acquireRootLease(destination, getTableLeaseName(table), run, reportWaitReason, `restoring ${table} in`);
}

/** Does not release another run's lease. */
export async function releaseTableLease(context: TableLeaseContext): Promise<void> {
  const { job, destination } = context;
  const release = (): Promise<void> => releaseLease(destination, getTableLeaseName(job.clone?.table ?? ''));
  await ignoreErrorKinds(acquireTableLease(context).then(release), 'refused', 'denied');
}

/** Cannot collide with a snapshot's lease, since no snapshot name starts with a dot. */
function getTableLeaseName(table: string): string {
  return `.table=${table.replace(':', '=')}`;
}
