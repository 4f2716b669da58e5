// Exports and prunes as the workflows do, step by step, without Temporal.

import { readdirSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { buildExportRequest } from '../../src/client/requests/export.ts';
import { buildPruneRequest } from '../../src/client/requests/prune.ts';
import { createTransferStats, mergeTransferStats } from '../../src/common/transfer-stats.ts';
import { createExportContext, writeRunMarker } from '../../src/operations/export/context.ts';
import { copyBatch } from '../../src/operations/export/copy-batch.ts';
import { finishExport } from '../../src/operations/export/finish.ts';
import { checkLockable, lockSnapshot } from '../../src/operations/export/lock.ts';
import { checkTargetFree, pinDestination, pinSource } from '../../src/operations/export/pin.ts';
import { planCopy } from '../../src/operations/export/plan.ts';
import { publishSnapshot, recoverOverwrite } from '../../src/operations/export/publish.ts';
import { verifySource } from '../../src/operations/export/source.ts';
import { pruneRoot } from '../../src/operations/prune/prune.ts';
import { readReceipts, writeReceipts } from '../../src/repository/receipts.ts';
import { findSnapshotMobFiles } from '../../src/rows/scan/mob-finder.ts';
import { TransferLimiter } from '../../src/transfer/transfer-limiter.ts';
import { openTestStore } from './backups.ts';
import { createTempDirectory } from './roots.ts';
import { writeSnapshot } from './synthetic.ts';

export const DAY = 86_400_000;

/** Snapshots s1, s2... of successive days. Each has two files, and shares one with the next. */
export function createNightlySource(count) {
  const from = createTempDirectory();
  const files = {};
  for (let night = 1; night <= count; night++) {
    const description = { creationTime: Date.UTC(2026, 0, night) };
    files[`s${night}`] = writeSnapshot(from, `s${night}`, [200, 200], { first: night, description });
  }
  const getSnapshotPaths = (...names) =>
    [...new Set(names.flatMap((name) => files[name].map(({ path }) => path)))].sort();
  return { from, getSnapshotPaths };
}

export async function openExport(options) {
  const { job, workflowId } = buildExportRequest(options);
  const id = crypto.randomUUID();
  // As a child of another run, an export has a new workflow id each time.
  const run = { id, workflowId: `${workflowId}/${id}`, owner: 'test', startedAt: new Date().toISOString() };
  const context = await createExportContext({ job, run });
  return { context, sourceInfo: await verifySource(context, findSnapshotMobFiles) };
}

export async function pinAndCopy({ context, sourceInfo }) {
  await checkTargetFree(context, sourceInfo);
  await checkLockable(context);
  await writeRunMarker(context);
  await recoverOverwrite(context);
  await pinSource(context);
  const { directory, batches } = await planCopy(
    context,
    await pinDestination(context, sourceInfo, findSnapshotMobFiles),
    undefined,
    async () => ({}),
  );
  let stats = createTransferStats();
  for (let index = 0; index < batches; index++)
    stats = mergeTransferStats(
      stats,
      await copyBatch(context, {
        directory,
        index,
        isRetry: false,
        limiter: new TransferLimiter(),
        setProgressSource() {},
      }),
    );
  return { context, sourceInfo, batches, stats };
}

/** Has no second round, so a file that is lost after it was planned fails the export. */
export async function completeExport({ context, sourceInfo, batches, stats }) {
  const missingFiles = await publishSnapshot(context, sourceInfo, batches > 0, findSnapshotMobFiles);
  if (missingFiles.count > 0) throw new Error(`Files were lost during the export: ${JSON.stringify(missingFiles)}`);
  return finishExport(context, sourceInfo, stats, { compared: false }, await lockSnapshot(context));
}

export const beginExport = async (options) => pinAndCopy(await openExport(options));

export async function exportAll(from, to, names, options = {}) {
  for (const snapshot of names) await completeExport(await beginExport({ snapshot, from, to, ...options }));
}

/** Marks the files of table `t` as recently read, as most of a large table's are, so that the next exports skip the scrub. */
export async function postponeScrub(root) {
  const store = await openTestStore(root);
  const receipts = (await Array.fromAsync(readReceipts(store, 'data/default/t'))).flat();
  await writeReceipts(
    store,
    receipts.map((receipt) => ({ ...receipt, verifiedAt: Date.now() + 600_000 })),
  );
}

export const runExport = async (options) => completeExport(await beginExport(options));

export const getKeptReasons = ({ kept }) => Object.fromEntries(kept.map(({ name, reasons }) => [name, reasons.join()]));

export const runPrune = async (root, keep = {}, options = {}) =>
  pruneRoot(buildPruneRequest(root, { keep, delete: true, ...options }).job);

/** Sets the modification time of everything below `directory` to `milliseconds` ago. */
export function backdateFiles(directory, milliseconds) {
  const time = new Date(Date.now() - milliseconds);
  for (const path of readdirSync(directory, { recursive: true })) utimesSync(join(directory, path), time, time);
}
