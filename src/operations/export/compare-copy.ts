// The last check of an export: compares the rows of the copy with those of the source.

import { availableParallelism } from 'node:os';
import { hasKind, SnapferryError } from '../../common/errors.ts';
import { forEachSettled } from '../../common/for-each.ts';
import { quoteSensitive } from '../../common/redaction.ts';
import { addFileError, createFileErrors, describeFileErrors, type FileErrors } from '../../common/transfer-stats.ts';
import { formatTableUrl } from '../../hbase/rpc/address.ts';
import { stripArea } from '../../hbase/snapshot/locate.ts';
import { openSnapshot } from '../../hbase/snapshot/snapshot.ts';
import { listFileStates } from '../../repository/file-states.ts';
import { buildVoidReceipt, writeReceipts } from '../../repository/receipts.ts';
import { readRecord } from '../../repository/record.ts';
import { recordDamage } from '../../repository/write-record.ts';
import type { Catalog, SectionLoader } from '../../rows/scan/catalog.ts';
import { ALL_ROWS, type RowRange } from '../../rows/scan/keys.ts';
import { hashToFraction, SAMPLE_FRACTION, SMALL_TABLE_BYTES, sampleTable } from '../../rows/scan/sample.ts';
import { ALL_VERSIONS } from '../../rows/scan/source.ts';
import type { Split } from '../../rows/scan/splits.ts';
import { checkFile } from '../../transfer/file-check.ts';
import { recordScanError } from '../../transfer/record-corruption.ts';
import { createThrottledStore, type Throttle } from '../../transfer/throttle.ts';
import { type PartitionContext, scanPartition } from '../row-scan/partition.ts';
import {
  type CompareJob,
  createEmptyScanStats,
  describeDifference,
  isLiveTable,
  mergeScanStats,
  type ScanStats,
} from '../row-scan/types.ts';
import type { ExportContext } from './context.ts';
import type { SourceSnapshotInfo } from './source.ts';
import type { CloneJob, ExportJob } from './types.ts';

/** Under a rate limit, a sample larger than 1% may take about this long on each side. */
const SAMPLE_BUDGET_SECONDS = 0.25;
/** Scan threads would add 70 MB to an export's peak memory, and save a smaller sample little time. */
const MAX_INLINE_SAMPLE_BYTES = 32 * 2 ** 20;
/** Each costs a pass over both manifests. */
const MAX_SECTIONS = 4;
const MAX_LISTED_DIFFERENCES = 20;

export function buildCompareJob({ source, snapshot, destination, target, verifySource, clone }: ExportJob): CompareJob {
  return {
    kind: 'compare',
    source: { root: source, name: snapshot, allowGaps: !verifySource },
    snapshot: clone ?? { root: destination, name: target, allowGaps: !verifySource },
    ranges: [ALL_ROWS],
    options: { versions: ALL_VERSIONS },
  };
}

/** `rate` is the run's rate limit. `counts.samples` is 0 if the sample covered the entire table. */
export async function compareSample(
  context: PartitionContext,
  sourceInfo: SourceSnapshotInfo,
  rate = Infinity,
): Promise<ScanStats> {
  const { run, inputs, throttle, signal } = context;
  const source = inputs.source as Catalog;
  // A region server cannot exclude files, and may have compacted away cells that a raw scan returns.
  const isClone = isLiveTable(context.job.snapshot);
  const store = createThrottledStore(source.snapshot.store, throttle, signal);
  const budgetBytes = rate * SAMPLE_BUDGET_SECONDS;
  const count = Math.min(source.sections.length, MAX_SECTIONS);
  const fraction = Math.min(1, (SAMPLE_FRACTION * source.sections.length) / count);
  let stats = createEmptyScanStats();
  let isPartial = count < source.sections.length;

  for (let i = 0; i < count; i++) {
    const section = source.sections[Math.floor(((i + hashToFraction(run.id)) * source.sections.length) / count)];
    const { table } = await source.loadSection(section as RowRange);
    const { splits, isWhole } = await sampleTable(store, table, run.id, {
      fraction,
      budgetBytes,
      allFiles: isClone,
    });
    // MOB values are unbounded in size, and a subset of a region's files may point to values that a later file deleted.
    const mobPointers = !isClone && (!isWhole || sourceInfo.bytes > Math.min(SMALL_TABLE_BYTES, budgetBytes));
    isPartial ||= !isWhole || (mobPointers && table.families.some(({ isMob }) => isMob));
    // A partial sample uses a raw scan, so that a range with only deleted rows is still compared.
    const sampled = {
      ...context,
      inputs: { ...inputs, options: { ...inputs.options, mobPointers, raw: !isClone && !isWhole } },
      isSmall: splits.reduce((sum, { bytes }) => sum + bytes, 0) <= MAX_INLINE_SAMPLE_BYTES,
    };
    await forEachSettled(splits.entries(), availableParallelism(), async ([index, split]) => {
      const { startRow, stopRow, bytes } = split;
      const getSectionLoader = (catalog: Catalog): SectionLoader => restrictToSplitFiles(split, catalog);
      const partitionStats = await scanPartition({ ...sampled, getSectionLoader }, { index, startRow, stopRow, bytes });
      stats = mergeScanStats(stats, partitionStats);
    });
  }
  return { ...stats, counts: { ...stats.counts, samples: Number(isPartial) } };
}

function restrictToSplitFiles({ table }: Split, catalog: Catalog): SectionLoader {
  const paths = new Set(table.regions.flatMap(({ files }) => files.map(({ path }) => path)));
  return async (range) => {
    const section = await catalog.loadSection(range);
    const regions = section.table.regions.map((region) => ({
      ...region,
      files: region.files.filter(({ path }) => paths.has(path)),
    }));
    return { ...section, table: { ...section.table, regions } };
  };
}

/** Throws `damaged` unless `compare` finds equal rows. Corruption is first recorded in the root that has it. */
export async function verifyCopiedRows(
  exportContext: ExportContext,
  sourceInfo: SourceSnapshotInfo,
  context: PartitionContext,
  compare: (context: PartitionContext) => Promise<ScanStats>,
): Promise<ScanStats> {
  const { job, destination } = exportContext;
  const readPaths = new Set<string>();
  const onRead: PartitionContext['onRead'] = (role, path, bytes) => {
    if (role === 'snapshot') readPaths.add(stripArea(path));
    context.onRead?.(role, path, bytes);
  };
  const tryCompare = (): Promise<ScanStats | SnapferryError> =>
    compare({ ...context, onRead }).catch((error) => {
      if (hasKind(error, 'damaged')) return error;
      throw error;
    });
  const first = await tryCompare();
  // Retry once: the bytes may have been corrupted in transit rather than at rest.
  const outcome = first instanceof SnapferryError ? await tryCompare() : first;
  const isError = outcome instanceof SnapferryError;
  if (!isError && !outcome.counts.HASHES_NOT_MATCHED) return outcome;

  if (isError)
    await recordScanError(
      createThrottledStore(exportContext.source, context.throttle, exportContext.signal),
      job.snapshot,
      outcome,
    );
  if (job.clone && !(isError && job.allowDamaged)) throw createCloneMismatchError(job.clone, describeOutcome(outcome));
  const corruptFiles = await invalidateCorruptReceipts(exportContext, context.throttle, readPaths);
  // Corruption in the source must not mark its only intact copy as damaged.
  const inCopy =
    !isError || corruptFiles.count > 0 || outcome.url !== exportContext.source.url || outcome.url === destination.url;
  if (isError && job.allowDamaged && corruptFiles.count === 0)
    return { ...createEmptyScanStats(), allowedCorruption: { reason: outcome.message, inCopy } };
  // With -overwrite the record still belongs to the old snapshot, which is restored.
  if (inCopy && (await readRecord(destination, job.target))?.identity === sourceInfo.identity)
    await recordDamage(destination, job.target);

  const files = corruptFiles.count > 0 ? `\nDamaged in the copy:\n${describeFileErrors(corruptFiles)}` : '';
  throw new SnapferryError(
    'damaged',
    `The rows of ${job.target} in ${destination.url} ${describeOutcome(outcome)}${files}`,
    corruptFiles.count > 0
      ? 'Run the same command again to repair the copy.'
      : 'Check both sides with: snapferry verify --deep',
  );
}

function describeOutcome(outcome: ScanStats | SnapferryError): string {
  if (outcome instanceof SnapferryError) return `could not be compared with the source's. ${outcome.message}`;
  const lines = outcome.firstDifferences
    .slice(0, MAX_LISTED_DIFFERENCES)
    .map(([, each]) => `  ${quoteSensitive(describeDifference(each).trim())}`);
  return `differ from the source's:\n${lines.join('\n')}`;
}

function createCloneMismatchError(clone: CloneJob, description: string): SnapferryError {
  return new SnapferryError(
    'damaged',
    `The rows of the restored table ${formatTableUrl(clone)} ${description}`,
    'The table is kept. Client writes before the end of the comparison also cause this, even if the backup is intact. If there were none, check the backup with: snapferry verify --deep',
  );
}

/** Reads the destination files in `paths`, and voids the receipts of the corrupt ones. */
async function invalidateCorruptReceipts(
  { job, destination, signal }: ExportContext,
  throttle: Throttle,
  paths: Set<string>,
): Promise<FileErrors> {
  const fileErrors = createFileErrors();
  const snapshot = await openSnapshot(destination, job.target);
  for await (const page of listFileStates(snapshot, [{ store: destination, withReceipts: true }], {
    allowGaps: true,
  })) {
    await forEachSettled(page, 4, async ({ path, inRoots: [{ file, receipt } = {}] }) => {
      if (!file || !paths.has(path) || receipt?.state === 'flawed') return;
      const { damage } = await checkFile(createThrottledStore(destination, throttle, signal), file, receipt?.crc32c);
      if (!damage) return;
      addFileError(fileErrors, { path: file.path, reason: damage });
      const voidReceipt = buildVoidReceipt({ path, file, receipt });
      if (voidReceipt) await writeReceipts(destination, [voidReceipt]);
    });
  }
  return fileErrors;
}
