import { ignoreErrorKinds, SnapferryError } from '../common/errors.ts';
import { Cluster } from '../hbase/rpc/cluster.ts';
import { LiveTable } from '../hbase/rpc/live-table.ts';
import { takeSafetySnapshot } from '../hbase/rpc/safety-snapshot.ts';
import type { Plugins } from '../operations/export/grouping.ts';
import { type ImportContext, openBulkOutput } from '../operations/row-import/context.ts';
import { listInput } from '../operations/row-import/input.ts';
import { loadGroup } from '../operations/row-import/load.ts';
import { checkPartition, importPartition } from '../operations/row-import/partition.ts';
import { planImport } from '../operations/row-import/plan.ts';
import { planRegions, writeRegionHFiles } from '../operations/row-import/region-hfiles.ts';
import { planReplay, replayPartition } from '../operations/row-import/replay.ts';
import { finishOutput, removeUnfinishedHFiles } from '../operations/row-import/step-state.ts';
import type { ImportJob, ImportPlan } from '../operations/row-import/types.ts';
import { verifyPartition } from '../operations/row-import/verify-input.ts';
import { claimOutput, removeWorkDirectory } from '../operations/row-scan/output.ts';
import type { CellFilter } from '../rows/bulk/cell-transformer.ts';
import { restrictNewRoot } from '../store/permissions.ts';
import { countWorkers } from './row-scan.ts';
import {
  type Attempt,
  CLUSTER_CONTACT_TIMEOUT_SECONDS,
  defineActivity,
  FIRST_CONTACT_TIMEOUT_SECONDS,
  type WithEnvelope,
} from './runtime/define-activity.ts';
import { acquireRateShare } from './runtime/rate-shares.ts';

type ImportInput<Fields = object> = WithEnvelope<{ job: ImportJob } & Fields>;
type PlannedInput = ImportInput<{ plan: ImportPlan }>;
type BatchInput = PlannedInput & { index: number };

export function createRowImportActivities({ cellFilters = {} }: Plugins) {
  function getFilter({ filter }: ImportJob): CellFilter | undefined {
    if (filter === undefined) return undefined;
    if (Object.hasOwn(cellFilters, filter)) return cellFilters[filter];
    throw new SnapferryError(
      'usage',
      `The worker has no cell filter "${filter}".`,
      "Add it to cellFilters in the worker's plugins.",
    );
  }

  function defineImportActivity<Input extends PlannedInput, Result>(
    work: (context: ImportContext, input: Input) => Promise<Result>,
  ) {
    return defineActivity(async (input: Input, attempt) => {
      const { job, run, plan } = input;
      const context = {
        job,
        run,
        plan,
        table: openTable(job, attempt),
        signal: attempt.signal,
        filter: getFilter(job),
      };
      let bytesRead = 0;
      attempt.setProgressSource(() => ({ files: 0, bytes: Math.min(bytesRead, plan.partitionLength, plan.bytes) }));
      const onRead = (bytes: number): void => {
        bytesRead += bytes;
      };
      using share = await acquireRateShare(input);
      return await work({ ...context, throttle: share.limiter.throttle, onRead }, input);
    });
  }

  return {
    planImport: defineActivity(async ({ job, run }: ImportInput, attempt) => {
      const { signal } = attempt;
      // An unknown filter should fail the run before it writes anything.
      getFilter(job);
      const [table, workerCount] = [openTable(job, attempt), await countWorkers()];
      const plan = await (job.replay
        ? planReplay(job, job.replay, table, workerCount)
        : planImport(job, table, await listInput(job.input, signal), workerCount));
      // HBase's own user must be able to read the HFiles that this run loads.
      if (job.output && !job.load) await restrictNewRoot(job.output, job.input, { signal });
      if (job.output) await claimOutput(await openBulkOutput({ job, run, signal }), run);
      return plan;
    }, CLUSTER_CONTACT_TIMEOUT_SECONDS),

    verifyImportPartition: defineImportActivity((context, { index }: BatchInput) => verifyPartition(context, index)),

    checkImportPartition: defineImportActivity((context, { index }: BatchInput) => checkPartition(context, index)),

    takeImportSnapshot: defineActivity(async ({ job, name }: ImportInput<{ name: string }>, attempt) => {
      await takeSafetySnapshot(openTable(job, attempt), name);
    }),

    importPartition: defineImportActivity((context, { job, index }: BatchInput) =>
      job.replay ? replayPartition(context, job.replay, index) : importPartition(context, index),
    ),

    /** Returns the bytes of each group of regions. */
    planRegions: defineImportActivity((context, _: PlannedInput) => planRegions(context)),

    writeRegionHFiles: defineImportActivity((context, { index }: BatchInput) => writeRegionHFiles(context, index)),

    loadHFiles: defineImportActivity(async (context, { index }: BatchInput): Promise<undefined> => {
      await loadGroup(context, index);
    }),

    /** Returns the URL of the output directory. */
    finishHFiles: defineActivity(async ({ job, run, plan }: PlannedInput, { signal }) => {
      const store = await openBulkOutput({ job, run, signal });
      await finishOutput(store, job, plan);
      await removeWorkDirectory(store, run);
      if (job.replay) await store.fileSystem?.removeIfEmpty('');
      return store.url;
    }),

    cleanUpImport: defineActivity(async ({ job, run, plan }: PlannedInput, { signal }) => {
      const store = await openBulkOutput({ job, run, signal });
      await ignoreErrorKinds(
        removeWorkDirectory(store, run, () => removeUnfinishedHFiles(store, plan)),
        'denied',
      );
    }, FIRST_CONTACT_TIMEOUT_SECONDS),
  };
}

function openTable({ table }: ImportJob, { signal, reportWaitReason }: Attempt): LiveTable {
  return new LiveTable(new Cluster(table.cluster, signal, reportWaitReason), table.table);
}
