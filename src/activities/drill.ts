import { Context } from '@temporalio/activity';
import pMap from 'p-map';
import { hasKind, ignoreErrorKinds, SnapferryError } from '../common/errors.ts';
import type { RunIdentity } from '../common/run-identity.ts';
import type { ClusterAddress } from '../hbase/rpc/address.ts';
import type { Admin } from '../hbase/rpc/admin.ts';
import { Cluster } from '../hbase/rpc/cluster.ts';
import { buildAuditReport } from '../operations/drill/audit.ts';
import type { DrillReport } from '../operations/drill/report.ts';
import { writeAuditReport, writeDrillReport } from '../operations/drill/report-files.ts';
import {
  dropOrphanedScratchTables,
  dropScratchTable,
  registerScratchTable,
} from '../operations/drill/scratch-tables.ts';
import { selectBackups } from '../operations/drill/select-backups.ts';
import { findSource } from '../operations/drill/source.ts';
import { buildScratchName, type DrillJob, type DrillResult, type SelectedBackup } from '../operations/drill/types.ts';
import { inspectDestination } from '../operations/export/inspect-destination.ts';
import { getReceiptGroup, planVerification, type VerifyPlan, verifyBatch } from '../operations/verify/batches.ts';
import { finishVerification } from '../operations/verify/verify.ts';
import { pinForReading, unpinReader } from '../repository/claims.ts';
import { metadataPaths } from '../repository/metadata-files.ts';
import { openStore } from '../store/open.ts';
import type { Root } from '../store/root.ts';
import type { Store } from '../store/store.ts';
import { isWorkflowRunning } from '../temporal/workflow-tree.ts';
import { createAdmin } from './backup.ts';
import { getBatchOptions } from './runtime/batch-options.ts';
import {
  type Attempt,
  defineActivity,
  FIRST_CONTACT_TIMEOUT_SECONDS,
  type WithEnvelope,
} from './runtime/define-activity.ts';
import { fetchOwnHistories } from './runtime/histories.ts';
import { acquireRateShare } from './runtime/rate-shares.ts';

type JobInput<Fields = object> = WithEnvelope<{ job: DrillJob } & Fields>;
type DrillInput<Fields = object> = JobInput<{ backup: SelectedBackup } & Fields>;
type ScratchTableInput = JobInput<{ clusterRoot: Root }>;

const PIN_CONCURRENCY = { concurrency: 16 };

export function createDrillActivities() {
  return {
    selectBackups: defineActivity(async ({ job, run }: JobInput, attempt) => {
      const store = await openStore(job.root, { signal: attempt.signal });
      const { selected: backups, ...selection } = await selectBackups(store, job, run.id);
      const clusterUrl = job.cluster && new Cluster(job.cluster).url;
      await pMap(
        backups,
        ({ snapshot }) => pinForReading(store, { snapshot, reader: run.id }, attempt),
        PIN_CONCURRENCY,
      );
      return { backups, ...selection, clusterUrl };
    }, FIRST_CONTACT_TIMEOUT_SECONDS),

    releaseBackups: defineActivity(
      async ({ job, run, backups }: JobInput<{ backups: SelectedBackup[] }>, { signal }) => {
        const store = await openStore(job.root, { signal });
        await pMap(backups, ({ snapshot }) => unpinReader(store, { snapshot, reader: run.id }), PIN_CONCURRENCY);
      },
      FIRST_CONTACT_TIMEOUT_SECONDS,
    ),

    planDrillVerification: defineActivity(async (input: DrillInput, { signal }) => {
      const { store, reportStore, planDirectory } = await openStores(input, signal);
      return planVerification(store, input.backup.snapshot, reportStore, planDirectory).catch((error) => {
        if (!hasKind(error, 'denied') || input.job.reports) throw error;
        const hint = `${error.hint ?? ''} To drill a root that is read-only, name another directory with --reports.`;
        throw new SnapferryError(error.kind, error.message, hint.trim());
      });
    }),

    verifyDrillBatch: defineActivity(
      async (input: DrillInput<{ directory: string; index: number; isRetry: boolean }>, attempt) => {
        const { store, reportStore } = await openStores(input, attempt.signal);
        using share = await acquireRateShare(input);
        return await verifyBatch(store, input.backup.snapshot, reportStore, {
          ...input,
          ...getBatchOptions(input, attempt, share),
        });
      },
    ),

    findDrillSource: defineActivity(
      async ({ job, backup }: DrillInput, { signal }) =>
        findSource(await openStore(job.root, { signal }), job, backup, signal),
      FIRST_CONTACT_TIMEOUT_SECONDS,
    ),

    /** Returns the names of the orphaned scratch tables that it dropped. */
    prepareScratchTable: defineActivity(async (input: ScratchTableInput, attempt) => {
      const { admin, root } = await openCluster(input, attempt);
      const dropped = await dropOrphanedScratchTables(admin, root, input.run, (id) =>
        isWorkflowRunning(Context.current().client, id),
      );
      await registerScratchTable(root, input.run);
      return dropped;
    }),

    dropScratchTable: defineActivity(async (input: ScratchTableInput, attempt) => {
      const { admin, root } = await openCluster(input, attempt);
      await dropScratchTable(admin, root, buildScratchName(input.run));
    }),

    cleanUpDrill: defineActivity(
      async (input: DrillInput<{ plan?: Pick<VerifyPlan, 'directory' | 'tables'>; isIntact: boolean }>, { signal }) => {
        const { store, reportStore, planDirectory } = await openStores(input, signal);
        const { backup, plan, isIntact } = input;
        if (plan)
          await finishVerification(store, backup.snapshot, plan.tables, getReceiptGroup(plan.directory), isIntact);
        await ignoreErrorKinds(reportStore.removeDirectory(planDirectory), 'denied');
      },
      FIRST_CONTACT_TIMEOUT_SECONDS,
    ),

    /** Returns the URL of the report's page. */
    storeDrillReport: defineActivity(async (input: DrillInput<{ report: DrillReport }>, { signal }) => {
      const { reportStore, directory } = await openStores(input, signal);
      return writeDrillReport(reportStore, directory, input.report, fetchOwnHistories());
    }, FIRST_CONTACT_TIMEOUT_SECONDS),

    /** Returns the URL of the report's page. */
    storeAuditReport: defineActivity(async ({ job, run, result }: JobInput<{ result: DrillResult }>, { signal }) => {
      const directory = `${job.reports ? 'audits' : metadataPaths.audits}/${buildRunDirectoryName(run)}`;
      const staging = job.reports && `${directory}/staging`;
      const store = await openStore(job.reports ?? job.root, { signal, staging });
      const page = await writeAuditReport(store, directory, buildAuditReport(job, run, result));
      if (staging) await ignoreErrorKinds(store.removeDirectory(staging), 'denied');
      return page;
    }, FIRST_CONTACT_TIMEOUT_SECONDS),
  };
}

function buildRunDirectoryName({ startedAt, id }: RunIdentity): string {
  return `${startedAt.replace(/[-:]|\..*/g, '')}-${id.slice(0, 8)}`;
}

async function openStores(
  { job, backup, run }: DrillInput,
  signal: AbortSignal,
): Promise<{ store: Store; reportStore: Store; directory: string; planDirectory: string }> {
  const relativePath = `${backup.snapshot}/${buildRunDirectoryName(run)}`;
  const directory = job.reports ? relativePath : `${metadataPaths.drills}/${relativePath}`;
  const planDirectory = `${directory}/plan`;
  const [store, reportStore] = await Promise.all([
    openStore(job.root, { signal }),
    openStore(job.reports ?? job.root, { signal, staging: job.reports && planDirectory }),
  ]);
  return { store, reportStore, directory, planDirectory };
}

async function openCluster(
  { job, run, clusterRoot }: ScratchTableInput,
  attempt: Attempt,
): Promise<{ admin: Admin; root: Store }> {
  const { signal } = attempt;
  // What is written in a live root must belong to HBase's user.
  const destination = await openStore(clusterRoot, { signal });
  const { attributes } = await inspectDestination({
    job: { destination: clusterRoot, target: buildScratchName(run) },
    destination,
    signal,
  });
  const root = await openStore(clusterRoot, { signal, attributes });
  return { admin: createAdmin({ cluster: job.cluster as ClusterAddress }, attempt), root };
}
