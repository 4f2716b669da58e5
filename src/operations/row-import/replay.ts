// An import whose input is a log range, for a point-in-time restore.

import { availableParallelism } from 'node:os';
import { Admin } from '../../hbase/rpc/admin.ts';
import type { LiveTable } from '../../hbase/rpc/live-table.ts';
import { hasListedStoreFiles } from '../../hbase/snapshot/schema.ts';
import type { LogFile } from '../../repository/wal/log-files.ts';
import { listRangeFiles, type RecoveryPoint } from '../../repository/wal/recovery-point.ts';
import { type FamilyFormat, getFamilyFormat, ZSTD_CODEC_KEY } from '../../rows/bulk/family-format.ts';
import { openStore } from '../../store/open.ts';
import { getPartitionFiles, getReplayCost } from '../wal-replay/partitions.ts';
import { type ImportContext, openBulkOutput, scheduleImportTask } from './context.ts';
import { putStepStateIfAbsent } from './step-state.ts';
import type { ImportJob, ImportPlan, ImportStats } from './types.ts';

/** The log is compressed, so these are less than those of an import. */
const MIN_PARTITION_COST = 2 * 2 ** 20;
const MAX_PARTITION_COST = 128 * 2 ** 20;
const MAX_PARTITIONS = 4000;

/** Caches the listing across the partitions of a run. */
let cachedListing: { runId: string; files: LogFile[] } | undefined;

export async function planReplay(
  job: ImportJob,
  { log }: RecoveryPoint,
  table: LiveTable,
  workerCount: number,
): Promise<ImportPlan> {
  const files = await listRangeFiles(await openStore(job.input, { signal: table.cluster.signal }), log);
  const schema = await new Admin(table.cluster).getTableSchema(table.name);
  const zstdCodec = schema.settings[ZSTD_CODEC_KEY] ?? table.cluster.settings.get(ZSTD_CODEC_KEY);
  const [cost, coreCount] = [getReplayCost(files), availableParallelism() * workerCount];
  const partitionLength = Math.ceil(
    Math.max(MIN_PARTITION_COST, Math.min(MAX_PARTITION_COST, cost / coreCount), cost / MAX_PARTITIONS),
  );
  const warnings: string[] = [];
  return {
    fingerprint: '',
    partitionCount: Math.ceil(cost / partitionLength),
    partitionLength,
    bytes: files.reduce((sum, { size }) => sum + size, 0),
    families: schema.families.map((family) =>
      getFamilyFormat(family, zstdCodec, (text) => warnings.push(text), { canEncrypt: true }),
    ),
    loadsByCopy: hasListedStoreFiles(schema),
    isSmall: cost <= MIN_PARTITION_COST,
    concurrency: Math.max(8, 2 * coreCount),
    warnings,
  };
}

/** Sorts the edits of one partition of the log into HFiles. */
export async function replayPartition(
  context: ImportContext,
  { name: base, log }: RecoveryPoint,
  index: number,
): Promise<ImportStats> {
  const { job, run, plan, table, signal } = context;
  const listing =
    cachedListing?.runId === run.id
      ? cachedListing
      : { runId: run.id, files: await listRangeFiles(await openStore(job.input, { signal }), log) };
  cachedListing = listing;
  const files = getPartitionFiles(listing.files, plan.partitionLength, index);
  const boundaries = (await table.listRegions()).slice(1).map(({ startRow }) => startRow);
  const task = { kind: 'replay', files, base, log, families: plan.families as FamilyFormat[], boundaries } as const;
  const { readCount, keptCount, files: sorted } = await scheduleImportTask(context, task);
  await putStepStateIfAbsent(await openBulkOutput(context), run, `piece-${index}`, { files: sorted });
  return { done: { files: 1, bytes: files.reduce((sum, { size }) => sum + size, 0) }, readCount, keptCount, files: 0 };
}
