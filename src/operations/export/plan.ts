import { randomUUID } from 'node:crypto';
import pMap from 'p-map';
import { DiskSort } from '../../common/disk-sort.ts';
import {
  addFile,
  addFileError,
  createEmptyTotals,
  createFileErrors,
  type FileTotals,
} from '../../common/transfer-stats.ts';
import type { Snapshot } from '../../hbase/snapshot/snapshot.ts';
import {
  describeFileMismatch,
  type FileState,
  listFileStates,
  type SearchLocation,
} from '../../repository/file-states.ts';
import { metadataPaths, writeDocument } from '../../repository/metadata-files.ts';
import { isReceiptValid } from '../../repository/receipts.ts';
import { isInArchiveClass } from '../../store/store.ts';
import { getCurrentRate, type RateLimit } from '../../transfer/run-controls.ts';
import { formatTaskLine, splitIntoBatches } from '../../transfer/split-into-batches.ts';
import { type ExportContext, getRunDirectory } from './context.ts';
import type { PlacementResolver } from './grouping.ts';
import { checkDuration } from './limits.ts';
import { ScrubSelector } from './scrub.ts';
import { createIncompleteSnapshotError } from './source.ts';
import type { ExportTask } from './types.ts';

export interface CopyPlan {
  /** Contains the batch files, numbered from `0.json`. */
  directory: string;
  batches: number;
  /** The preferred host of the batches from `first` up to the next entry. */
  placements: { first: number; host?: string }[];
  toCopy: FileTotals;
  skipped: FileTotals;
}

const MAX_PLACEMENTS = 2000;

export function getDestinationLocation({ job, destination, destinationInfo }: ExportContext): SearchLocation {
  return {
    store: destination,
    isStatic: !destinationInfo.live,
    withReceipts: true,
    extraArea: destination.fileSystem && metadataPaths.held(job.target),
  };
}

/** Yields pages of tasks. Files that need no copy are added to `skipped`, and some of them follow last as scrub tasks. */
export async function* findTasks(
  context: ExportContext,
  snapshot: Snapshot,
  skipped: FileTotals,
): AsyncGenerator<ExportTask[]> {
  const sourceLocation: SearchLocation = { store: context.source, withReceipts: true, allowAlternatePath: true };
  const locations = [sourceLocation, getDestinationLocation(context)];
  const fileErrors = createFileErrors();
  await using scrubSelector = new ScrubSelector(Date.parse(context.run.startedAt));
  let snapshotBytes = 0;
  for await (const page of listFileStates(snapshot, locations, { allowGaps: true })) {
    const [tasks, skippedTasks]: [ExportTask[], ExportTask[]] = [[], []];
    for (const state of page) {
      const {
        path,
        twin,
        inRoots: [source = {}, destination = {}],
      } = state;
      const reason = describeFileMismatch(state, source);
      if (reason || !source.file) {
        addFileError(fileErrors, { path, reason: reason ?? '' });
        continue;
      }
      const isSkipped = canSkip(context, state);
      if (isSkipped) addFile(skipped, source.file.size);
      (isSkipped ? skippedTasks : tasks).push({ path, twin, source: { ...source, file: source.file }, destination });
      snapshotBytes += source.file.size;
    }
    await scrubSelector.addSkipped(skippedTasks);
    yield tasks;
  }
  if (fileErrors.count > 0) throw createIncompleteSnapshotError(context, fileErrors);
  yield* scrubSelector.selectTasks(snapshotBytes);
}

/** Writes the tasks to the destination in batches of similar weight, largest files first. */
export async function planCopy(
  context: ExportContext,
  pinned: Snapshot,
  rateLimit: RateLimit | undefined,
  resolvePlacement: PlacementResolver,
): Promise<CopyPlan> {
  // Each attempt writes its own plan, since one that timed out may still be running.
  const directory = `${getRunDirectory(context)}/${randomUUID()}`;
  const result: CopyPlan = {
    directory,
    batches: 0,
    placements: [],
    toCopy: createEmptyTotals(),
    skipped: createEmptyTotals(),
  };
  await using tasks = new DiskSort();
  for await (const page of findTasks(context, pinned, result.skipped)) {
    for (const { source } of page) addFile(result.toCopy, source.file.size);
    const formatLine = async (task: ExportTask): Promise<string> =>
      formatTaskLine(task, task.source.file.size, await resolvePlacement(task.source.file));
    await tasks.add(await pMap(page, formatLine, { concurrency: 16 }));
  }
  checkDuration(rateLimit, result.toCopy.bytes);
  const batches = splitIntoBatches<ExportTask>(tasks.sorted(), result.toCopy, getCurrentRate(rateLimit, new Date()));
  const writeBatch = async ({ host, batch }: { host?: string; batch: ExportTask[] }): Promise<void> => {
    const index = result.batches++;
    const { placements } = result;
    if (host !== placements.at(-1)?.host && placements.length <= MAX_PLACEMENTS) {
      placements.push({ first: index, host: placements.length < MAX_PLACEMENTS ? host : undefined });
    }
    await writeDocument(context.destination, `${directory}/${index}.json`, { tasks: batch });
  };
  await pMap(batches, writeBatch, { concurrency: 8 });
  return result;
}

function canSkip({ job, source }: ExportContext, { inRoots: [from = {}, { file, receipt } = {}] }: FileState): boolean {
  if (!file || file.size !== from.file?.size || isInArchiveClass(file)) return false;
  if (!job.compareContent && !receipt?.state) return true;
  const isSameCrc = (from.receipt?.crc32c ?? receipt?.crc32c) === receipt?.crc32c;
  return isReceiptValid(receipt, file) && receipt.from.includes(source.url) && isSameCrc;
}
