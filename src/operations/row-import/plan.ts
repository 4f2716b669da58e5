import { availableParallelism } from 'node:os';
import { SnapferryError } from '../../common/errors.ts';
import { Admin } from '../../hbase/rpc/admin.ts';
import { BulkLoader, prepareStaging, removeStaging } from '../../hbase/rpc/bulk-loader.ts';
import type { LiveTable } from '../../hbase/rpc/live-table.ts';
import { hasListedStoreFiles } from '../../hbase/snapshot/schema.ts';
import { getFamilyFormat, ZSTD_CODEC_KEY } from '../../rows/bulk/family-format.ts';
import type { Root } from '../../store/root.ts';
import { SMALL_JOB_BYTES } from '../row-scan/plan.ts';
import { isTableEmpty } from './conflict-checker.ts';
import type { InputFiles } from './input.ts';
import type { ImportJob, ImportPlan } from './types.ts';
import { checkInputComplete } from './verify-input.ts';

const MiB = 2 ** 20;
const MIN_PARTITION_BYTES = 8 * MiB;
/** Each partition adds an HFile to every region that it overlaps. */
const TARGET_PARTITION_BYTES = { hfiles: 512 * MiB, mutations: 128 * MiB };
const PARTITIONS_PER_CORE = 4;
const MAX_PARTITIONS = 4000;

/** Partitions the input and validates everything except the records, before any write. */
export async function planImport(
  job: ImportJob,
  table: LiveTable,
  input: InputFiles,
  workerCount: number,
): Promise<ImportPlan> {
  const { settings, families } = await new Admin(table.cluster).getTableSchema(table.name);
  const names = families.map(({ name }) => name);
  const unknown = Object.values(job.rules.renames ?? {}).find((name) => !names.includes(name));
  if (unknown)
    throw new SnapferryError('usage', `Table ${table.name} has no family ${unknown}.`, `It has ${names.join(', ')}.`);
  await table.listRegions();
  if (job.load) await checkBulkLoadAccess(table, job.output as Root);

  const warnings: string[] = [];
  const zstdCodec = settings[ZSTD_CODEC_KEY] ?? table.cluster.settings.get(ZSTD_CODEC_KEY);
  const coreCount = availableParallelism() * workerCount;
  const targetLength = Math.min(
    TARGET_PARTITION_BYTES[job.output ? 'hfiles' : 'mutations'],
    input.length / (coreCount * PARTITIONS_PER_CORE),
  );
  const partitionLength = Math.ceil(Math.max(MIN_PARTITION_BYTES, targetLength, input.length / MAX_PARTITIONS));
  const bytes = input.files.reduce((sum, { size }) => sum + size, 0);
  return {
    fingerprint: input.fingerprint,
    partitionCount: Math.ceil(input.length / partitionLength),
    partitionLength,
    bytes,
    families: families.map((family) =>
      job.output ? getFamilyFormat(family, zstdCodec, (text) => warnings.push(text)) : { name: family.name },
    ),
    loadsByCopy: hasListedStoreFiles({ settings, families }),
    hasChecksums: await checkInputComplete(job, input, table.cluster.signal),
    needsConflictCheck: (!job.output || job.load === true) && !(await isTableEmpty(table)),
    unmaskedFamilies: families
      .filter((family) => family.settings.NEW_VERSION_BEHAVIOR?.toUpperCase() === 'TRUE')
      .map(({ name }) => name),
    isSmall: bytes <= SMALL_JOB_BYTES,
    concurrency: Math.max(8, 2 * coreCount),
    warnings,
  };
}

async function checkBulkLoadAccess(table: LiveTable, output: Root): Promise<void> {
  const staging = await prepareStaging(table);
  try {
    await BulkLoader.open(table, output, staging);
  } finally {
    await removeStaging(table, staging);
  }
}
