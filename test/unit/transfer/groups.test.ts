import { chmodSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createEmptyTotals } from '../../../src/common/transfer-stats.ts';
import { openSnapshot } from '../../../src/hbase/snapshot/snapshot.ts';
import { runInGroups } from '../../../src/operations/export/copy-groups.ts';
import { findTasks } from '../../../src/operations/export/plan.ts';
import { isReceiptValid } from '../../../src/repository/receipts.ts';
import { FileGroups } from '../../../src/store/file/file-groups.ts';
import { openStore } from '../../../src/store/open.ts';
import { listFilesRecursively } from '../../../src/store/reading.ts';
import { parseRoot } from '../../../src/store/registry.ts';
import { TransferLimiter } from '../../../src/transfer/transfer-limiter.ts';
import { hashFiles, listPaths } from '../../support/backups.ts';
import { openExport, pinAndCopy } from '../../support/pruning.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { corruptFile, writeLocalFile, writeSnapshot } from '../../support/synthetic.ts';

async function setUpExport() {
  const [from, to] = [createTempDirectory(), createTempDirectory()];
  const files = writeSnapshot(
    from,
    's',
    Array.from({ length: 70 }, (_, index) => 100 + 37 * index),
  );
  const open = () => openExport({ snapshot: 's', from, to });
  return { from, to, files, open, getSourcePath: (index) => join(from, files[index].path.replace('archive/', '')) };
}

/** Plans, calls `afterPlan`, and runs the groups. Returns the outcomes, and the paths that were left. */
async function runGroups({ context }, { limiter = new TransferLimiter(), afterPlan = () => {} } = {}) {
  const tasks = (
    await Array.fromAsync(findTasks(context, await openSnapshot(context.source, 's'), createEmptyTotals()))
  ).flat();
  afterPlan();
  const outcomes = new Map();
  const remaining = await runInGroups(context, tasks, limiter, async ({ path }, outcome) =>
    outcomes.set(`archive/${path}`, outcome),
  );
  return { outcomes, remaining: remaining.map(({ path }) => `archive/${path}`) };
}

test('a group copies intact files with valid receipts, and leaves a corrupt, a truncated and an existing one', async () => {
  const { to, files, open, getSourcePath } = await setUpExport();
  const opened = await open();
  corruptFile(getSourcePath(3));
  chmodSync(getSourcePath(0), 0o640);
  const afterPlan = () => {
    writeLocalFile(getSourcePath(4), 'short');
    writeLocalFile(join(to, files[5].path), 'other');
  };
  const { outcomes, remaining } = await runGroups(opened, { afterPlan });
  expect(remaining).toEqual(files.slice(3, 6).map(({ path }) => path));
  expect((await hashFiles(to)).filter(({ path }) => path !== files[5].path)).toEqual(files.toSpliced(3, 3));
  expect(readFileSync(join(to, files[5].path), 'utf8')).toBe('other');
  expect(statSync(join(to, files[0].path)).mode & 0o777).toBe(0o640);
  for (const [path, { receipt }] of outcomes)
    expect(isReceiptValid(receipt, await opened.context.destination.stat(path))).toBe(true);
  expect(await listPaths(to, '.snapferry')).toEqual([]);
});

test('a group scrubs intact files and leaves a corrupt one, and a rate limit leaves all', async () => {
  const { to, files, open } = await setUpExport();
  await pinAndCopy(await open());
  corruptFile(join(to, files[7].path));
  const opened = await open();
  opened.context.run.startedAt = new Date(Date.now() + 1000).toISOString();
  const { outcomes, remaining } = await runGroups(opened);
  expect([outcomes.size, remaining]).toEqual([69, [files[7].path]]);

  const limiter = new TransferLimiter();
  limiter.setShare({ rate: 1000 });
  expect((await runGroups(opened, { limiter })).remaining).toHaveLength(70);
});

test('a group accepts an empty file, and no file at all', async () => {
  const groups = await FileGroups.open(parseRoot(createTempDirectory()), {});
  expect(await groups.write([])).toEqual([]);
  const [file] = await groups.write([{ path: 'a/empty', content: Buffer.alloc(0) }]);
  expect(await groups.read([file, { path: 'missing', size: 0 }])).toEqual([Buffer.alloc(0), undefined]);
});

test('a listing on a thread equals the first ones of a process, which use none', async () => {
  const directory = createTempDirectory();
  for (let index = 0; index < 300; index++)
    writeLocalFile(join(directory, `${index % 7}/é ${index}`), 'x'.repeat(index));
  const store = await openStore(parseRoot(directory));
  const list = async () => (await listFilesRecursively(store, '')).sort((a, b) => a.size - b.size);
  const expected = await Promise.all((await list()).map(({ path }) => store.stat(path)));
  expect(expected).toHaveLength(300);
  for (let round = 0; round < 10; round++) expect(await list()).toEqual(expected);
  expect(await store.list('missing')).toEqual({ files: [], directories: [] });
});
