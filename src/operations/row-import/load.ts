import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import pMap from 'p-map';
import { hasKind, SnapferryError } from '../../common/errors.ts';
import { BulkLoader, prepareStaging, removeStaging } from '../../hbase/rpc/bulk-loader.ts';
import type { FamilyFormat } from '../../rows/bulk/family-format.ts';
import type { SortedFile } from '../../rows/bulk/rolling-hfile-writer.ts';
import type { Root } from '../../store/root.ts';
import { getWorkPath } from '../row-scan/output.ts';
import { type ImportContext, openBulkOutput, scheduleImportTask } from './context.ts';
import { overlapsRange } from './region-hfiles.ts';
import { findStepState, putStepStateIfAbsent, readStepState } from './step-state.ts';

interface FileList {
  files: SortedFile[];
}

/** Bulk-loads the HFiles of a region group, splitting any whose region has split since it was written. */
export async function loadGroup(context: ImportContext, index: number): Promise<void> {
  const { job, run, plan, table } = context;
  const store = await openBulkOutput(context);
  const [stagingKey, loadedKey] = [`staging-${index}`, `loaded-${index}`];
  const { staging } =
    (await findStepState<{ staging: string }>(store, run, stagingKey)) ??
    (await putStepStateIfAbsent(store, run, stagingKey, { staging: await prepareStaging(table) }));

  async function loadFile(loader: BulkLoader, file: SortedFile): Promise<void> {
    const name = posix.basename(file.path);
    const [offeredKey, splitKey] = [`offered-${name}`, `cut-${name}`];
    // A missing file counts as loaded, so record that it existed before the first attempt.
    if (await store.stat(file.path)) await putStepStateIfAbsent(store, run, offeredKey, {});
    else if (!(await findStepState(store, run, offeredKey)))
      throw new SnapferryError('damaged', `${file.path} was removed from ${store.url} before it was loaded.`);
    let parts = await findStepState<FileList>(store, run, splitKey);
    if (!parts && (await loader.load(file, plan.loadsByCopy))) return;
    // Once recorded, the parts replace the file for all attempts.
    parts ??= await putStepStateIfAbsent(store, run, splitKey, await splitByRegion(context, file));
    await store.remove([file.path]);
    for (const part of parts.files) await loadFile(loader, part);
  }

  if (!(await findStepState(store, run, loadedKey))) {
    const loader = await BulkLoader.open(table, job.output as Root, staging);
    const { files } = await readStepState<FileList>(store, run, `group-${index}`);
    try {
      for (const file of files) await loadFile(loader, file);
    } catch (error) {
      // Other errors are retried, and the retry needs the staging directory.
      if (hasKind(error, 'refused', 'denied', 'damaged')) await removeStaging(table, staging).catch(() => {});
      throw error;
    }
    await putStepStateIfAbsent(store, run, loadedKey, {});
  }
  await removeStaging(table, staging);
}

async function splitByRegion(context: ImportContext, file: SortedFile): Promise<FileList> {
  const { run, plan, table } = context;
  const family = plan.families.find(({ name }) => name === file.family) as FamilyFormat;
  const regions = (await table.listRegions()).filter((region) => overlapsRange(file, region));
  const parts = await pMap(regions, ({ startRow, stopRow }) =>
    scheduleImportTask(context, {
      kind: 'merge',
      family,
      files: [file],
      range: { startRow, stopRow },
      directory: getWorkPath(run, 'parts'),
      seed: randomUUID(),
    }),
  );
  return { files: parts.flatMap(({ files }) => files) };
}
