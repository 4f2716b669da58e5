// Merges the sorted files of all partitions into a few HFiles per region and family.
import pMap from 'p-map';
import { ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import type { FamilyFormat } from '../../rows/bulk/family-format.ts';
import { isFileBefore, type SortedFile } from '../../rows/bulk/rolling-hfile-writer.ts';
import type { RowRange } from '../../rows/scan/keys.ts';
import type { FileSystem, Store } from '../../store/store.ts';
import { type ImportContext, openBulkOutput, scheduleImportTask } from './context.ts';
import { putStepStateIfAbsent, readStepState } from './step-state.ts';
import { buildHFileName } from './task.ts';
import type { ImportStats } from './types.ts';

interface Layout {
  /** In input order. */
  files: SortedFile[];
  /** The non-empty regions, in groups of one activity each. */
  groups: { regions: RowRange[]; bytes: number }[];
}

/** Half of the default `hbase.hstore.blockingStoreFiles`. */
const MAX_UNMERGED_FILES = 8;
const MIN_GROUP_BYTES = 2 * 2 ** 20;
const MAX_GROUPS = 4000;

/** Records the region boundaries and groups for all later steps, and returns each group's size in bytes. */
export async function planRegions(context: ImportContext): Promise<number[]> {
  const { run, plan, table } = context;
  const store = await openBulkOutput(context);
  const read = (index: number): Promise<Pick<Layout, 'files'>> => readStepState(store, run, `piece-${index}`);
  const files = (await pMap(Array(plan.partitionCount).keys(), read, { concurrency: 16 })).flatMap(
    (state) => state.files,
  );
  const regions = (await table.listRegions()).map(({ startRow, stopRow }) => ({ startRow, stopRow, bytes: 0 }));
  for (const file of files) {
    const overlapping = regions.filter((region) => overlapsRange(file, region));
    for (const region of overlapping) region.bytes += Math.ceil(file.size / overlapping.length);
  }
  const groupBytes = Math.max(MIN_GROUP_BYTES, files.reduce((sum, { size }) => sum + size, 0) / MAX_GROUPS);
  const groups: Layout['groups'] = [];
  for (const { bytes, ...region } of regions.filter(({ bytes }) => bytes > 0)) {
    const last = groups.at(-1);
    const group = last && last.bytes < groupBytes ? last : { regions: [], bytes: 0 };
    if (group !== last) groups.push(group);
    group.regions.push(region);
    group.bytes += bytes;
  }
  return (await putStepStateIfAbsent<Layout>(store, run, 'layout', { files, groups })).groups.map(({ bytes }) => bytes);
}

/** Writes the HFiles of each region in a group under `FAMILY/`. Sorted input needs only renames. */
export async function writeRegionHFiles(context: ImportContext, index: number): Promise<ImportStats> {
  const { run, plan } = context;
  const store = await openBulkOutput(context);
  const { files, groups } = await readStepState<Layout>(store, run, 'layout');
  const { regions, bytes } = groups[index] as Layout['groups'][number];

  async function writeStoreFiles([range, family]: [RowRange, FamilyFormat]): Promise<SortedFile[]> {
    const inputs = files.filter((file) => file.family === family.name && overlapsRange(file, range));
    const seed = `${run.id}/${range.startRow}/${family.name}`;
    const { fileSystem } = store;
    if (inputs.length === 0) return [];
    if (fileSystem && canLoadWithoutMerge(inputs, range))
      return pMap(inputs, (file, i) => moveFile(store, fileSystem, file, `${family.name}/${buildHFileName(seed, i)}`));
    const task = { kind: 'merge', family, files: inputs, range, directory: family.name, seed } as const;
    return (await scheduleImportTask(context, task)).files;
  }

  const stores = regions.flatMap((range) => plan.families.map((family) => [range, family] as [RowRange, FamilyFormat]));
  const written = (await pMap(stores, writeStoreFiles, { concurrency: 4 })).flat();
  await putStepStateIfAbsent(store, run, `group-${index}`, { files: written });
  return { done: { files: 1, bytes }, readCount: 0, keptCount: 0, files: written.length };
}

export function overlapsRange({ firstRow, lastRow }: SortedFile, { startRow, stopRow }: RowRange): boolean {
  return lastRow >= startRow && (stopRow === '' || firstRow < stopRow);
}

/** Overlapping files must be merged, or the load order would decide between duplicate keys. */
function canLoadWithoutMerge(files: SortedFile[], { startRow, stopRow }: RowRange): boolean {
  const isInside = ({ firstRow, lastRow }: SortedFile): boolean =>
    firstRow >= startRow && (stopRow === '' || lastRow < stopRow);
  const isDisjoint = (file: SortedFile): boolean =>
    files.every((other) => other === file || isFileBefore(file, other) || isFileBefore(other, file));
  return files.length <= MAX_UNMERGED_FILES && files.every((file) => isInside(file) && isDisjoint(file));
}

async function moveFile(store: Store, fileSystem: FileSystem, file: SortedFile, path: string): Promise<SortedFile> {
  await ignoreErrorKinds(fileSystem.rename(file.path, path), 'not-found', 'exists');
  if ((await store.stat(path))?.size === file.size) return { ...file, path };
  throw new SnapferryError('damaged', `${file.path} is missing from ${store.url}.`);
}
