// Copies or scrubs small files on a local disk in groups, with the same checks as one by one.
import pLimit from 'p-limit';
import { metadataPaths } from '../../repository/metadata-files.ts';
import { FileGroups } from '../../store/file/file-groups.ts';
import type { FileInfo } from '../../store/store.ts';
import { FileCheck } from '../../transfer/file-check.ts';
import type { TransferLimiter } from '../../transfer/transfer-limiter.ts';
import { buildVerifiedReceipt } from '../../transfer/verify-file.ts';
import type { ExportContext } from './context.ts';
import { buildOutcome, type CopyOutcome, getCopyPath } from './copy-task.ts';
import type { ExportTask } from './types.ts';

const MAX_FILE_BYTES = 2 ** 20;
const MAX_GROUP_BYTES = 8 * 2 ** 20;
/** Fewer files do not repay the start of a thread. */
const MIN_FILE_COUNT = 64;
/** Bounds the memory of all batches in a process. */
const limitGroups = pLimit(3);

type Outcomes = (CopyOutcome | undefined)[];

/** Returns the tasks that remain: those that do not qualify, and those that met any error or damage. */
export async function runInGroups(
  context: ExportContext,
  tasks: ExportTask[],
  limiter: TransferLimiter,
  onOutcome: (task: ExportTask, outcome: CopyOutcome) => Promise<void>,
): Promise<ExportTask[]> {
  const {
    job,
    signal,
    destinationInfo: { attributes },
  } = context;
  const small = tasks.filter(({ source }) => source.file.size <= MAX_FILE_BYTES);
  if (small.length < MIN_FILE_COUNT) return tasks;
  const to = await FileGroups.open(job.destination, { signal, attributes, staging: metadataPaths.staging(job.target) });
  if (!to) return tasks;
  const from = await FileGroups.open(job.source, { signal });
  const remaining = new Set(tasks);
  async function runEach(selected: ExportTask[], run: (group: ExportTask[]) => Promise<Outcomes>): Promise<void> {
    for (const group of splitIntoGroups(selected)) {
      // A group cannot be throttled or paused.
      const outcomes = await limitGroups(() => (limiter.isUnlimited ? run(group) : []));
      for (const [index, task] of group.entries()) {
        const outcome = outcomes[index];
        if (!outcome) continue;
        remaining.delete(task);
        await onOutcome(task, outcome);
      }
    }
  }
  const absent = small.filter(({ destination }) => !destination.file);
  if (from) await runEach(absent, (group) => copyGroup(context, from, to, group));
  const toScrub = small.filter(({ isScrub, destination }) => isScrub && !destination.receipt?.state);
  await runEach(toScrub, (group) => scrubGroup(to, group));
  return [...remaining];
}

function* splitIntoGroups(tasks: ExportTask[]): Generator<ExportTask[]> {
  let [group, bytes] = [[] as ExportTask[], 0];
  for (const task of tasks) {
    group.push(task);
    bytes += task.source.file.size;
    if (bytes < MAX_GROUP_BYTES) continue;
    yield group;
    [group, bytes] = [[], 0];
  }
  if (group.length > 0) yield group;
}

async function copyGroup(
  context: ExportContext,
  from: FileGroups,
  to: FileGroups,
  tasks: ExportTask[],
): Promise<Outcomes> {
  const contents = await from.read(tasks.map(({ source }) => source.file));
  const intact = tasks.flatMap((task, index) => {
    const content = contents[index];
    const crc32c = checkContent(content, task.source.receipt?.crc32c);
    if (!content || crc32c === undefined) return [];
    return { task, index, crc32c, path: getCopyPath(context, task), content, mode: task.source.file.mode };
  });
  const files = await to.write(intact);
  const outcomes: Outcomes = [];
  for (const [position, { task, index, crc32c }] of intact.entries()) {
    const written = files[position];
    outcomes[index] = written && buildOutcome(context, task, { written, crc32c, verifiedAt: Date.now() });
  }
  return outcomes;
}

async function scrubGroup(groups: FileGroups, tasks: ExportTask[]): Promise<Outcomes> {
  const located = tasks.map(({ path, destination: { file, receipt } }) => ({ path, file: file as FileInfo, receipt }));
  const contents = await groups.read(located.map(({ file }) => file));
  return located.map((each, index) => {
    const crc32c = checkContent(contents[index], each.receipt?.crc32c);
    return crc32c === undefined ? undefined : { receipt: buildVerifiedReceipt(each, crc32c) };
  });
}

/** Returns the CRC32C of an intact store file. */
function checkContent(content: Uint8Array | undefined, expectedCrc: number | undefined): number | undefined {
  if (!content) return undefined;
  const check = new FileCheck(content.length, expectedCrc);
  check.update(content);
  return check.damage ? undefined : check.crc32c;
}
