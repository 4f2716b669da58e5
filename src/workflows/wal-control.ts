import { sleep } from '@temporalio/workflow';

import { DEFAULT_COPY_OPTIONS } from '../operations/backup/types.ts';
import type { PolicyDestination, PolicyJob } from '../operations/policy/types.ts';
import type { ArchiverRef } from '../operations/wal-archive/control.ts';
import type { WalStartJob, WalStartResult, WalStopJob, WalStopResult } from '../operations/wal-archive/types.ts';
import type { FailureDetails } from '../temporal/protocol.ts';
import { backUpTables } from './backup.ts';
import { activities, getActivities } from './runtime/activities.ts';
import { registerCleanup, withCleanupOnFailure } from './runtime/cleanups.ts';
import { collectFailure } from './runtime/partial-failures.ts';
import { getRun } from './runtime/run-state.ts';
import { runStep } from './runtime/steps.ts';

const MIN_POLL_DELAY_MS = 1000;
const MAX_POLL_DELAY_MS = 300_000;

/** Ends once each table has a recovery window. The archiver is a run of its own, and continues. */
export async function startWal({ job }: { job: WalStartJob }): Promise<WalStartResult> {
  const { cluster, destination, copying } = job;
  const { tables } = await runStep('Find the tables', () => activities.findTables(job));
  const { archiver, previous } = await checkArchiver(job, tables);
  const added = tables.filter((table) => !previous.some((each) => each.table === table));
  const undo = registerCleanup('Stop archiving', 'unsubscribe', { archiver, tables: added });

  const backups = await withCleanupOnFailure(undo, async () => {
    await startArchiving(archiver, tables, copying);
    // The archiver takes the base backup after a gap.
    const tablesWithoutBase = (await findTablesWithoutBase(archiver, tables)).flatMap(({ table, isAfterGap }) =>
      isAfterGap ? [] : table,
    );
    if (tablesWithoutBase.length === 0) return [];
    const backupJob = {
      cluster,
      tables: tablesWithoutBase,
      destination,
      copying: { ...DEFAULT_COPY_OPTIONS, ...copying },
    };
    return (await backUpTables({ job: backupJob })).backups;
  });
  await waitForWindows(archiver, tables);
  return {
    kind: 'wal-start',
    workflowId: getRun().workflowId,
    archiverWorkflowId: archiver.workflowId,
    destination: archiver.destination,
    tables: await runStep('Read the windows', () => activities.describeLogs({ archiver, tables })),
    backups,
  };
}

/** An archiver that resumes can find a gap while it catches up. */
async function waitForWindows(archiver: ArchiverRef, tables: string[]): Promise<void> {
  for (let delayMs = MIN_POLL_DELAY_MS; ; delayMs = Math.min(2 * delayMs, MAX_POLL_DELAY_MS)) {
    const expected = { isArchiving: true, completeThrough: Date.now() };
    await runStep('Wait until the log has caught up', () => activities.waitForLog({ archiver, tables, expected }));
    if (!(await findTablesWithoutBase(archiver, tables)).some(({ isAfterGap }) => isAfterGap)) return;
    await runStep("Wait for the archiver's base backup", () => sleep(delayMs));
  }
}

async function findTablesWithoutBase({ job }: ArchiverRef, tables: string[]) {
  const found = await runStep('Find the tables that need a base backup', () =>
    activities.findTablesWithoutBase({ job }),
  );
  return found.filter(({ table }) => tables.includes(table));
}

/** The log is completed up to now, and stays in the root. */
export async function stopWal({ job }: { job: WalStopJob }): Promise<WalStopResult> {
  const archiver = await runStep('Check the cluster', () => activities.resolveArchiver(job));
  const tables = await runStep('Find the tables', () => activities.selectTablesToStop({ archiver, job }));
  await runStep('Unsubscribe', () => activities.unsubscribe({ archiver, tables }));
  await runStep('Archive the last writes', () =>
    activities.waitForLog({ archiver, tables, expected: { isArchiving: false } }),
  );
  const remainingTables = await runStep('Release the cluster', () => activities.releaseCluster({ archiver }));
  return {
    kind: 'wal-stop',
    workflowId: getRun().workflowId,
    destination: archiver.destination,
    tables: await runStep('Read the windows', () => activities.describeLogs({ archiver, tables })),
    remainingTables,
  };
}

/** Runs before a policy's backups, which become the bases. A destination that fails is added to `failures`. */
export async function startPolicyArchiving(
  policy: PolicyJob,
  tables: string[],
  failures: FailureDetails[],
): Promise<void> {
  const { cluster, continuous, scheduled, compare } = policy;
  const roots = policy.destinations.map(({ root }) => root);
  if (!continuous && roots.length > 0)
    await collectFailure(
      failures,
      'Continuous backup',
      getActivities({ summary: 'Stop any continuous backup' }).unsubscribePolicy({ roots, policy: scheduled.name }),
    );
  if (!continuous || tables.length === 0) return;
  async function start({ root, lock, storageClass }: PolicyDestination): Promise<void> {
    const { archiver, previous } = await checkArchiver({ cluster, destination: root, ...continuous }, tables);
    const removed = previous.flatMap(({ table, copying }) =>
      copying.policy === scheduled.name && !tables.includes(table) ? table : [],
    );
    if (removed.length > 0) await runStep('Unsubscribe', () => activities.unsubscribe({ archiver, tables: removed }));
    await startArchiving({ ...archiver, job: { ...archiver.job, scheduled } }, tables, {
      policy: scheduled.name,
      compare,
      lock,
      storageClass,
    });
  }
  for (const destination of policy.destinations)
    if (!destination.isMirror) await collectFailure(failures, 'Continuous backup', start(destination));
}

async function checkArchiver(
  { cluster, destination, maxRetainedBytes }: Omit<WalStartJob, 'tables' | 'copying'>,
  tables: string[],
) {
  const archiver = await runStep('Check the cluster', () =>
    activities.resolveArchiver({ cluster, destination, maxRetainedBytes }),
  );
  return {
    archiver,
    previous: await runStep('Check the WALs', () => activities.checkArchivable({ archiver, tables })),
  };
}

/** A snapshot that is taken afterwards is continued by the log. */
async function startArchiving(archiver: ArchiverRef, tables: string[], copying: WalStartJob['copying']): Promise<void> {
  await runStep('Subscribe', () => activities.subscribe({ archiver, tables, copying }));
  await runStep('Start the archiver', () =>
    activities.waitForLog({ archiver, tables, expected: { isArchiving: true } }),
  );
}
