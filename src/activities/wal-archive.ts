import { Context } from '@temporalio/activity';
import { ignoreErrorKinds } from '../common/errors.ts';
import type { ClusterAddress } from '../hbase/rpc/address.ts';
import { Archiver } from '../operations/wal-archive/archiver.ts';
import {
  type ArchiverRef,
  checkArchivable,
  findTablesWithoutBase,
  type LogCondition,
  listSubscriptions,
  resolveArchiver,
  selectTablesToStop,
  subscribe,
  unsubscribe,
  unsubscribePolicy,
  waitForLog,
} from '../operations/wal-archive/control.ts';
import { listRetentionPeers, removeRetentionPeers } from '../operations/wal-archive/retention-peers.ts';
import { listTableStatuses } from '../operations/wal-archive/status.ts';
import type { ArchiverEvent, ArchiverJob, Subscription, WalStopJob } from '../operations/wal-archive/types.ts';
import { acquireRootLease, releaseLease } from '../repository/lease.ts';
import { readLogState, writeLogState } from '../repository/wal/log-state.ts';
import { openStore } from '../store/open.ts';
import type { Root } from '../store/root.ts';
import { archiverEventSignal } from '../temporal/controls.ts';
import { createAdmin } from './backup.ts';
import {
  CLUSTER_CONTACT_TIMEOUT_SECONDS,
  defineActivity,
  FIRST_CONTACT_TIMEOUT_SECONDS,
  type WithEnvelope,
} from './runtime/define-activity.ts';
import type { RunLauncher } from './runtime/launch-run.ts';
import { launchOnOwnQueue } from './runtime/launch-run.ts';
import { WalGauges } from './wal-gauges.ts';

type ArchiverInput<Fields = object> = WithEnvelope<{ archiver: ArchiverRef } & Fields>;
type TablesInput<Fields = object> = ArchiverInput<{ tables: string[] } & Fields>;

export function createWalArchiveActivities(launchRun: RunLauncher = launchOnOwnQueue) {
  return {
    resolveArchiver: defineActivity(
      (input: WithEnvelope<{ cluster: ClusterAddress; destination: Root; maxRetainedBytes?: number }>, attempt) =>
        resolveArchiver(createAdmin(input, attempt), input.destination, input.maxRetainedBytes),
      CLUSTER_CONTACT_TIMEOUT_SECONDS,
    ),

    /** Returns the subscriptions from before. */
    checkArchivable: defineActivity(async ({ archiver: { job }, tables }: TablesInput, attempt) => {
      await checkArchivable(createAdmin(job, attempt), job, tables);
      return listSubscriptions(job, attempt.signal);
    }, FIRST_CONTACT_TIMEOUT_SECONDS),

    subscribe: defineActivity(({ archiver, tables, copying }: TablesInput<Pick<Subscription, 'copying'>>, { signal }) =>
      subscribe(archiver.job, tables, copying, signal),
    ),

    unsubscribe: defineActivity(({ archiver, tables }: TablesInput, { signal }) =>
      unsubscribe(archiver.job, tables, signal),
    ),

    /** A root that is unreachable is reported by the policy's backup. */
    unsubscribePolicy: defineActivity(
      async ({ roots, policy }: WithEnvelope<{ roots: Root[]; policy: string }>, { signal }) => {
        for (const root of roots)
          await ignoreErrorKinds(unsubscribePolicy(root, policy, signal), 'unavailable', 'denied', 'not-found');
      },
    ),

    selectTablesToStop: defineActivity(
      ({ archiver, job }: ArchiverInput<{ job: WalStopJob }>, attempt) =>
        selectTablesToStop(createAdmin(job, attempt), archiver, job),
      FIRST_CONTACT_TIMEOUT_SECONDS,
    ),

    /** Starts the archiver unless it is running, again if it ends meanwhile. */
    waitForLog: defineActivity(
      async ({ archiver, tables, expected, run }: TablesInput<{ expected: LogCondition }>, attempt) => {
        const { job, workflowId, destination } = archiver;
        const store = await openStore(job.destination, { signal: attempt.signal });
        const request = {
          workflowType: 'archiveLog',
          workflowId,
          title: `Archive WALs to ${destination}`,
          job,
        } as const;
        for (;;) {
          await launchRun(request, run);
          if (await waitForLog(store, job.clusterId, tables, expected, attempt.signal)) return;
          attempt.reportWaitReason(`Waiting for the archiver. For its state: snapferry status ${workflowId}`);
        }
      },
    ),

    findTablesWithoutBase: defineActivity(({ job }: WithEnvelope<{ job: ArchiverJob }>, { signal }) =>
      findTablesWithoutBase(job, signal),
    ),

    describeLogs: defineActivity(async ({ archiver: { job }, tables }: TablesInput, { signal }) => {
      const store = await openStore(job.destination, { signal });
      const state = await readLogState(store, job.clusterId);
      const selected = state && {
        ...state,
        tables: Object.fromEntries(Object.entries(state.tables).filter(([name]) => tables.includes(name))),
      };
      return listTableStatuses(store, selected ? [selected] : []);
    }),

    /** Removes the peers unless a table is still subscribed, and returns those that are. */
    releaseCluster: defineActivity(async ({ archiver: { job, destination } }: ArchiverInput, attempt) => {
      const remaining = (await listSubscriptions(job, attempt.signal)).map(({ table }) => table);
      const admin = createAdmin(job, attempt);
      if (remaining.length === 0) await removeRetentionPeers(admin, await listRetentionPeers(admin, destination));
      return remaining.sort();
    }),

    archiveLog: defineActivity(
      async ({ job, run, isPaused }: WithEnvelope<{ job: ArchiverJob; isPaused: boolean }>, attempt) => {
        const { signal, reportWaitReason } = attempt;
        const { client, log } = Context.current();
        const open = (root: Root): ReturnType<typeof openStore> => openStore(root, { signal });
        const destination = await open(job.destination);
        const leaseName = getLeaseName(job);
        const onEvent = (event: ArchiverEvent): void => {
          if (event.alert) log.warn(event.alert);
          // The workflow checks for missing base backups regularly too.
          client.workflow
            .getHandle(run.workflowId)
            .signal(archiverEventSignal, event)
            .catch(() => {});
        };
        using gauges = new WalGauges(job, destination.url);
        await new Archiver({
          job,
          workflowId: run.workflowId,
          admin: createAdmin(job, attempt),
          clusterRoot: await open(job.clusterRoot),
          walRoot: await open(job.walRoot),
          destination,
          signal,
          holdLease: () =>
            acquireRootLease(destination, leaseName, run, reportWaitReason, "archiving this cluster's WALs to"),
          onEvent,
          onWaiting: (reason) => reportWaitReason(reason ?? ''),
          onStatus: (status) => gauges.update(status),
        }).run(isPaused);
        await releaseLease(destination, leaseName);
      },
      Infinity,
    ),

    /** Frees the cluster first, since the root may be unreachable. */
    removeArchiverPeers: defineActivity(async ({ job }: WithEnvelope<{ job: ArchiverJob }>, attempt) => {
      const admin = createAdmin(job, attempt);
      await removeRetentionPeers(admin, await listRetentionPeers(admin, (await openStore(job.destination)).url));
    }),

    /** For an archiver that was cancelled. */
    markLogStopped: defineActivity(async ({ job }: WithEnvelope<{ job: ArchiverJob }>, { signal }) => {
      const store = await openStore(job.destination, { signal });
      await unsubscribe(
        job,
        (await listSubscriptions(job, signal)).map(({ table }) => table),
        signal,
      );
      const state = await readLogState(store, job.clusterId);
      for (const log of Object.values(state?.tables ?? {})) log.isArchiving = false;
      if (state?.archiver) await writeLogState(store, { ...state, archiver: { ...state.archiver, checkpoint: {} } });
      await releaseLease(store, getLeaseName(job));
    }, FIRST_CONTACT_TIMEOUT_SECONDS),
  };
}

/** No snapshot's name starts with a dot. */
function getLeaseName({ clusterId }: ArchiverJob): string {
  return `.wal-${clusterId}`;
}
