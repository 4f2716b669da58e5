import { join } from 'node:path';
import { expect, test } from 'vitest';
import { report } from '../../../src/client/report.ts';
import { verifySnapshot } from '../../../src/client/root-snapshots.ts';
import { planExport } from '../../../src/client/snapferry.ts';
import { ScrubSelector } from '../../../src/operations/export/scrub.ts';
import { compactReceipts } from '../../../src/repository/receipt-compaction.ts';
import { pickLatestReceipt, readReceipts, writeReceipts } from '../../../src/repository/receipts.ts';
import { createTestRoot, hashFiles, openTestStore } from '../../support/backups.ts';
import { beginExport, runExport } from '../../support/pruning.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { corruptFile, MiB, writeSnapshot } from '../../support/synthetic.ts';

async function createCorruptBackup() {
  const [from, to] = [createTempDirectory(), createTestRoot('disk')];
  const files = writeSnapshot(from, 'first', [3000, 3000, 3000]);
  await runExport({ snapshot: 'first', from, to });
  writeSnapshot(from, 'second', [3000, 3000, 3000]);
  corruptFile(join(to.url, files[1].path));
  return { from, to, files };
}

test.for([true, false])(
  'an export repairs a corrupt file that it would skip (checksumVerify: %s)',
  async (checksumVerify) => {
    const { from, to, files } = await createCorruptBackup();
    const options = { snapshot: 'second', from, to, checksumVerify };
    expect(await planExport(options)).toMatchObject({ filesSkipped: 3, filesToScrub: 3, filesToCompare: 0 });
    expect(await runExport(options)).toMatchObject({
      filesScrubbed: 3,
      filesRepaired: 1,
      filesCopied: 1,
      filesSkipped: 2,
    });
    expect(await hashFiles(to)).toEqual(files);
    expect(await verifySnapshot(to, 'first')).toMatchObject({ ok: true });
  },
);

test('a corrupt file that the source cannot repair fails the export and marks the older backup', async () => {
  const { from, to, files } = await createCorruptBackup();
  corruptFile(join(from, files[1].path.replace('archive/', '')), 200);
  expect((await beginExport({ snapshot: 'second', from, to })).stats.damaged.count).toBe(1);
  expect((await report(to)).tables[0].backups).toMatchObject([{ snapshot: 'first', state: 'damaged' }]);
});

test('30 exports read every file of a large table, those verified longest ago first', async () => {
  const size = 10 * MiB;
  const tasks = Array.from({ length: 75 }, (_, index) => ({
    path: `${index}`,
    source: { file: { size } },
    destination: { file: { size, version: 'v' }, receipt: { size, version: 'v', verifiedAt: 100 - index } },
  }));
  const selectedPaths = [];
  for (let runStartTime = 1000; selectedPaths.length < tasks.length; runStartTime++) {
    await using selector = new ScrubSelector(runStartTime);
    await selector.addSkipped(tasks);
    const selected = (await Array.fromAsync(selector.selectTasks(tasks.length * size))).flat();
    expect(selected).toHaveLength(Math.ceil(tasks.length / 30));
    for (const { path } of selected) tasks[path].destination.receipt.verifiedAt = runStartTime;
    selectedPaths.push(...selected.map(({ path }) => path));
  }
  expect(selectedPaths).toEqual(tasks.map(({ path }) => path).reverse());
});

test('a later read does not supersede a void receipt', () => {
  const [read, voided] = [
    { revision: 1, verifiedAt: 9 },
    { revision: 2, verifiedAt: 1, state: 'void' },
  ];
  expect([pickLatestReceipt(read, voided), pickLatestReceipt(voided, read)]).toEqual([voided, voided]);
});

test('superseded receipts do not accumulate in a root that is never pruned', async () => {
  const store = await openTestStore(createTestRoot('disk'));
  const [table, fileCount] = ['data/default/t', 7000];
  for (let verifiedAt = 1; verifiedAt <= 6; verifiedAt++) {
    const buildReceipt = (_, index) => ({ path: `${table}/${'0'.repeat(120)}/f/${index}`, revision: 1, verifiedAt });
    await writeReceipts(store, Array.from({ length: fileCount }, buildReceipt), 'run');
    await compactReceipts(store, table, 'run');
  }
  const receipts = (await Array.fromAsync(readReceipts(store, table))).flat();
  expect(receipts.length).toBeLessThanOrEqual(2 * fileCount);
  expect(receipts.filter(({ verifiedAt }) => verifiedAt === 6)).toHaveLength(fileCount);
});
