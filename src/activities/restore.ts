import type { TableRef } from '../hbase/rpc/address.ts';
import type { ClusterRoot } from '../hbase/rpc/cluster-root.ts';
import { releaseTableLease } from '../operations/export/table-lease.ts';
import type { CloneJob, ExportJob } from '../operations/export/types.ts';
import { MetadataRestorer } from '../operations/restore/metadata-restorer.ts';
import { planRestore } from '../operations/restore/plan.ts';
import { planRestoreAll } from '../operations/restore/plan-all.ts';
import { TableCloner } from '../operations/restore/table-cloner.ts';
import { applyTableMetadata, planTableMetadata } from '../operations/restore/table-metadata.ts';
import type {
  MetadataTarget,
  ReplaceStep,
  RestoreAllJob,
  RestoreJob,
  TableMetadataOptions,
} from '../operations/restore/types.ts';
import { openStore } from '../store/open.ts';
import { createAdmin } from './backup.ts';
import { defineExportActivity, type ExportInput, openExportContext } from './export.ts';
import {
  type Attempt,
  CLUSTER_CONTACT_TIMEOUT_SECONDS,
  defineActivity,
  FIRST_CONTACT_TIMEOUT_SECONDS,
  type WithEnvelope,
} from './runtime/define-activity.ts';

type ReplaceInput = ExportInput<{ step: ReplaceStep; safety: string }>;
type TableMetadataInput = ExportInput<{ options: TableMetadataOptions }>;
type MetadataInput = WithEnvelope<Pick<RestoreAllJob, 'cluster' | 'source'> & { targets: MetadataTarget[] }>;

async function createMetadataRestorer(input: MetadataInput, attempt: Attempt): Promise<MetadataRestorer> {
  return new MetadataRestorer(createAdmin(input, attempt), await openStore(input.source, { signal: attempt.signal }));
}

export function createRestoreActivities() {
  return {
    planRestore: defineActivity(
      ({ job, clusterRoot }: WithEnvelope<{ job: RestoreJob; clusterRoot: ClusterRoot }>, { signal }) =>
        planRestore(job, clusterRoot, signal),
      FIRST_CONTACT_TIMEOUT_SECONDS,
    ),

    planRestoreAll: defineActivity(
      async ({ job, clusterRoot }: WithEnvelope<{ job: RestoreAllJob; clusterRoot: ClusterRoot }>, attempt) => {
        const { signal } = attempt;
        const [source, root] = await Promise.all([
          openStore(job.source, { signal }),
          openStore(clusterRoot.root, { signal }),
        ]);
        return planRestoreAll({ job, admin: createAdmin(job, attempt), source, clusterRoot: root });
      },
      FIRST_CONTACT_TIMEOUT_SECONDS,
    ),

    createNamespaces: defineActivity(async (input: MetadataInput, attempt) =>
      (await createMetadataRestorer(input, attempt)).createNamespaces(input.targets),
    ),

    applySharedMetadata: defineActivity(async (input: MetadataInput, attempt) =>
      (await createMetadataRestorer(input, attempt)).applyAll(input.targets),
    ),

    planTableMetadata: defineExportActivity((context, { job, sourceInfo, options }: TableMetadataInput, attempt) =>
      planTableMetadata(context, createAdmin(job.clone as CloneJob, attempt), sourceInfo, options),
    ),

    applyTableMetadata: defineExportActivity(
      (context, { job, sourceInfo, options, targets }: TableMetadataInput & { targets: MetadataTarget[] }, attempt) =>
        applyTableMetadata(context, createAdmin(job.clone as CloneJob, attempt), sourceInfo, targets, options),
    ),

    checkClone: defineActivity(
      async (input: ExportInput, attempt) =>
        new TableCloner(await openExportContext(input, attempt), attempt.reportWaitReason).checkPreconditions(
          input.sourceInfo,
        ),
      CLUSTER_CONTACT_TIMEOUT_SECONDS,
    ),

    cloneTable: defineExportActivity(async (context, _: ExportInput, { reportWaitReason }) => {
      await new TableCloner(context, reportWaitReason).createTable();
    }),

    replaceTable: defineExportActivity(async (context, { step, safety }: ReplaceInput, { reportWaitReason }) => {
      await new TableCloner(context, reportWaitReason).runReplaceStep(step, safety);
    }),

    /** Returns HBase's name for the state, or MISSING. */
    getTableState: defineActivity(
      async (input: WithEnvelope<TableRef>, attempt): Promise<string> =>
        (await createAdmin(input, attempt).getTableState(input.table)) ?? 'MISSING',
      FIRST_CONTACT_TIMEOUT_SECONDS,
    ),

    planMobRewrite: defineExportActivity((context, _: ExportInput, { reportWaitReason }) =>
      new TableCloner(context, reportWaitReason).createMobRewriter().plan(),
    ),

    rewriteMobFiles: defineExportActivity((context, _: ExportInput, { reportWaitReason }) =>
      new TableCloner(context, reportWaitReason).createMobRewriter().rewrite(),
    ),

    resetTableAttributes: defineActivity(
      async (input: ExportInput<{ attributes: Record<string, string | null> }>, attempt) => {
        await new TableCloner(await openExportContext(input, attempt), attempt.reportWaitReason).setAttributes(
          input.attributes,
        );
      },
    ),

    releaseTable: defineActivity(
      async (input: WithEnvelope<{ job: ExportJob }>, attempt) =>
        releaseTableLease(await openExportContext(input, attempt)),
      FIRST_CONTACT_TIMEOUT_SECONDS,
    ),
  };
}
