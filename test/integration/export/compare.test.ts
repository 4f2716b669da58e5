import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readRecord } from '../../../src/repository/record.ts';
import { createTestRoot, expectNoWorkingFiles, hashFiles, openTestStore } from '../../support/backups.ts';
import { CORPUS_ROOT, getCorpusCase } from '../../support/corpus.ts';
import { useFleet } from '../../support/fleet.ts';
import { postponeScrub } from '../../support/pruning.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { startS3Proxy } from '../../support/s3-proxy.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { corruptFile, MiB, writeRegions, writeSnapshot } from '../../support/synthetic.ts';

await requireServers('temporal', 'minio');

const fleet = useFleet();
const readTestRecord = async (root, name = 's') => readRecord(await openTestStore(root), name);

function setUpTest(options = {}) {
  const [from, to] = [createTempDirectory(), createTestRoot('disk')];
  const files = writeSnapshot(from, 's', [100_000, 200_000]);
  const inSource = join(from, files[0].path.replace('archive/', ''));
  return { from, to, files, inSource, job: { snapshot: 's', from, to, ...options } };
}

test('a small table is compared completely, and the record says so', async () => {
  const to = createTestRoot('disk');
  const { rows, cells } = getCorpusCase('mob').expected.scans[1];
  const comparison = { mode: 'sample', compared: true, whole: true, rows, cells };
  expect((await fleet.export({ snapshot: 'mob', from: CORPUS_ROOT, to })).comparison).toEqual(comparison);
  expect(await readTestRecord(to, 'mob')).toMatchObject({ passed: true, comparison });
});

test('a sample reads little of a larger table, less under a rate limit, and full reads it all', async () => {
  const from = createTempDirectory();
  writeRegions(from, 's', 4, 6 * MiB);
  const proxy = await startS3Proxy(getServer('minio').endpoint);
  const job = { snapshot: 's', from, to: proxy.before(createTestRoot('minio')) };
  expect((await fleet.export({ ...job, compare: 'off' })).comparison).toMatchObject({ compared: false });
  await postponeScrub(job.to);
  for (const [maxRate, maxBytes] of [
    [undefined, 4 * MiB],
    [2 * MiB, 0.6 * MiB],
  ]) {
    proxy.traffic.length = 0;
    const { comparison } = await fleet.export({ ...job, maxRate });
    expect(comparison).toMatchObject({ compared: true, whole: false });
    expect(comparison.rows).toBeGreaterThan(0);
    expect(proxy.bytes()).toBeLessThan(maxBytes);
  }
  const { comparison } = await fleet.export({ ...job, compare: 'full' });
  expect(comparison).toMatchObject({ whole: true, rows: 4 * Math.ceil((6 * MiB) / 60_000) });
});

test.for([
  ['encrypted', '2.6.4', 'sample', /no master key/],
  ['encoding-prefix-tree', '1.4.14', 'full', /PREFIX_TREE/],
])(
  '%s is exported, and the result says why its rows were not compared',
  async ([snapshot, version, compare, reason]) => {
    const to = createTestRoot('disk');
    const { comparison } = await fleet.export({ snapshot, from: getCorpusCase(snapshot, version).root, to, compare });
    expect(comparison).toMatchObject({ compared: false, reason: expect.stringMatching(reason) });
    expect(await readTestRecord(to, snapshot)).toMatchObject({ passed: true, comparison });
  },
);

test.for(['sample', 'full'])('%s finds corruption in the copy, and the next export repairs it', async (compare) => {
  const { to, files, job } = setUpTest({ compare });
  await fleet.export(job);
  await postponeScrub(to);
  corruptFile(join(to.url, files[0].path));
  await expect(fleet.export(job)).rejects.toMatchObject({
    kind: 'damaged',
    message: expect.stringContaining(files[0].path),
  });
  expect(await readTestRecord(to)).toMatchObject({ passed: false });
  await expectNoWorkingFiles(to);
  expect(await fleet.export(job)).toMatchObject({ filesCopied: 1 });
  expect(await hashFiles(to)).toEqual(files);
  expect(await readTestRecord(to)).toMatchObject({ passed: true });
});

test('intact files with different rows fail the export, which names the rows', async () => {
  const { from, to, job } = setUpTest();
  await fleet.export(job);
  // The same names and lengths, so the receipts of the copy are still valid.
  writeSnapshot(from, 's', [100_000, 200_000], { seed: 2 });
  await expect(fleet.export(job)).rejects.toMatchObject({
    kind: 'damaged',
    message: expect.stringMatching(/-00000000: missing in target/),
  });
  expect(await readTestRecord(to)).toMatchObject({ passed: false });
});

test('corruption in the source fails a rerun, but its good copy still counts', async () => {
  const { to, inSource, job } = setUpTest();
  await fleet.export(job);
  corruptFile(inSource);
  await expect(fleet.export(job)).rejects.toMatchObject({ kind: 'damaged' });
  expect(await readTestRecord(to)).toMatchObject({ passed: true });
});

test('with damage allowed the export succeeds, each time, and does not pass', async () => {
  const { to, inSource, job } = setUpTest({ allowDamaged: true });
  corruptFile(inSource);
  for (const _ of ['first', 'again']) {
    expect((await fleet.export(job)).comparison).toMatchObject({
      compared: false,
      reason: expect.stringContaining('damaged'),
    });
    expect(await readTestRecord(to)).toMatchObject({ passed: false });
  }
});
