import { hostname } from 'node:os';
import { basename } from 'node:path/posix';
import { SnapferryError } from '../../common/errors.ts';
import {
  addFile,
  addFileError,
  createEmptyTotals,
  createTransferStats,
  type TransferStats,
} from '../../common/transfer-stats.ts';
import { parseTableDirectory } from '../../hbase/snapshot/layout.ts';
import { findSnapshot } from '../../hbase/snapshot/snapshot.ts';
import { ReceiptLog } from '../../repository/receipt-log.ts';
import { type Receipt, readGroupReceipts, writeReceipts } from '../../repository/receipts.ts';
import { recordCorruption } from '../../transfer/record-corruption.ts';
import { type BatchRequest, readBatch, runBatch } from '../../transfer/run-batch.ts';
import { createExportContext, type ExportContext } from './context.ts';
import { runInGroups } from './copy-groups.ts';
import { type CopyOutcome, runCopyTask } from './copy-task.ts';
import { scrubFile } from './scrub.ts';
import type { ExportTask } from './types.ts';

/** Copies one batch of a plan. A damaged file is recorded and does not stop the others. */
export async function copyBatch(context: ExportContext, request: BatchRequest): Promise<TransferStats> {
  const { directory, index, isRetry, limiter } = request;
  const tasks = await readBatch<ExportTask>(context.destination, directory, index);
  const group = `${context.run.id}/${basename(directory)}-${index}`;
  const tables = tasks.map(({ path }) => parseTableDirectory(path));
  const finished = isRetry ? await readGroupReceipts(context.destination, tables, group) : new Map<string, Receipt>();
  const stats = { ...createTransferStats(), scrubbed: createEmptyTotals(), repairedCount: 0 };
  const log = new ReceiptLog<Receipt>(context.destination, (store, receipts) => writeReceipts(store, receipts, group));

  function countOutcome({ source, isScrub }: ExportTask, { receipt, damage, kept, isRepair }: CopyOutcome): void {
    if (isScrub) addFile(stats.scrubbed, source.file.size);
    if (isRepair && !damage) stats.repairedCount++;
    if (damage) addFileError(stats.damaged, { path: source.file.path, reason: damage });
    if (receipt || kept) addFile(receipt && !receipt.found ? stats.done : stats.skipped, source.file.size);
  }

  async function recordOutcome(task: ExportTask, outcome: CopyOutcome): Promise<void> {
    if (outcome.damage) await recordSourceDamage(context, task);
    if (outcome.receipt) await log.add(outcome.receipt);
    countOutcome(task, outcome);
  }

  const pending: ExportTask[] = [];
  for (const task of tasks) {
    const receipt = finished.get(task.path);
    if (receipt && !receipt.state) countOutcome(task, { receipt });
    // An earlier attempt's scrub found it corrupt, so the repair must supersede that void receipt.
    else if (receipt?.state === 'void') pending.push({ ...task, destination: { ...task.destination, receipt } });
    else pending.push(task);
  }
  return runBatch(request, {
    tasks: pending,
    stats,
    log,
    signal: context.signal,
    open: (signal) => createExportContext(context, signal),
    runTogether: (all) => runInGroups(context, all, limiter, recordOutcome),
    getSize: (task) => task.source.file.size,
    async runTask(throttledContext, task, onProgress) {
      const options = { throttle: limiter.throttle, isRetry, onProgress };
      const outcome = await (task.isScrub && !task.destination.receipt?.state
        ? scrubFile(throttledContext, task, options, (receipt) =>
            writeReceipts(throttledContext.destination, [receipt], group),
          )
        : runCopyTask(throttledContext, task, options));
      await recordOutcome(task, outcome);
    },
  });
}

async function recordSourceDamage({ job, source }: ExportContext, task: ExportTask): Promise<void> {
  if (!(await findSnapshot(source, job.snapshot))) {
    throw new SnapferryError(
      'refused',
      `The worker on ${hostname()} sees neither ${task.path} nor snapshot ${job.snapshot} in ${source.url}.`,
      'Either the snapshot was deleted, or the workers do not share that root.',
    );
  }
  // A missing or truncated file is already visible in every listing.
  const file = await source.stat(task.source.file.path);
  if (file?.size === task.source.file.size)
    await recordCorruption(source, job.snapshot, { ...task.source, path: task.path });
}
