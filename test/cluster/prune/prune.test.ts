import { appendFileSync, cpSync, existsSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { holdSnapshot, planPrune, releaseHold } from '../../../src/client/requests/prune.ts';
import { listSnapshots, verifySnapshot } from '../../../src/client/root-snapshots.ts';
import { abortExport } from '../../../src/operations/export/finish.ts';
import { publishSnapshot } from '../../../src/operations/export/publish.ts';
import { withReaderPin } from '../../../src/repository/claims.ts';
import { PruneLease } from '../../../src/repository/prune-lease.ts';
import { readReceipts } from '../../../src/repository/receipts.ts';
import { Checkpoint } from '../../../src/transfer/checkpoint.ts';
import { createTestRoot, expectNoWorkingFiles, hashFiles, listPaths, openTestStore } from '../../support/backups.ts';
import { CORPUS_ROOT } from '../../support/corpus.ts';
import { getCompleteMobClone, getUnlistedMobFiles } from '../../support/mob.ts';
import {
  backdateFiles,
  beginExport,
  completeExport,
  createNightlySource,
  DAY,
  exportAll,
  openExport,
  pinAndCopy,
  runPrune,
} from '../../support/pruning.ts';
import { startS3Proxy } from '../../support/s3-proxy.ts';
import { requireServers } from '../../support/servers.ts';
import { corruptFile, MiB, writeLocalFile, writeManifest } from '../../support/synthetic.ts';

await requireServers('minio', 'seaweed', 'hdfs');

const { from, getSnapshotPaths } = createNightlySource(4);
const listNames = async (root) => (await listSnapshots(root)).snapshots.map(({ name }) => name);
const getReasons = ({ kept }) => Object.fromEntries(kept.map(({ name, reasons }) => [name, reasons.join()]));

async function createBackups(names, kind = 'disk') {
  const to = createTestRoot(kind);
  await exportAll(from, to, names);
  return to;
}

/** Leaves a snapshot as ExportSnapshot would, under its name or as a pin. */
function copyAsExportSnapshot(to, name, directory = name) {
  cpSync(join(from, '.hbase-snapshot', name), join(to.url, '.hbase-snapshot', directory), { recursive: true });
  for (const path of getSnapshotPaths(name))
    if (!existsSync(join(to.url, path))) cpSync(join(from, path.replace('archive/', '')), join(to.url, path));
}

test.for(['disk', 'minio', 'seaweed', 'hdfs'])(
  'on %s, a dry run reports exactly what the prune then removes',
  async (kind) => {
    const to = await createBackups(['s1', 's2', 's3'], kind);
    const before = await listPaths(to);
    const report = await planPrune(to, { keep: { last: 1 } });
    expect(report).toMatchObject({ deleted: false, snapshotsRemoved: 2, filesRemoved: 2, kept: [{ name: 's3' }] });
    expect(await runPrune(to)).toMatchObject({ snapshotsRemoved: 0, filesRemoved: 0 });
    expect(await listPaths(to)).toEqual(before);

    expect(await runPrune(to, { last: 1 })).toEqual({ ...report, deleted: true });
    expect(await listNames(to)).toEqual(['s3']);
    expect(await listPaths(to, 'archive')).toEqual(getSnapshotPaths('s3'));
    expect((await listPaths(to, '.snapferry/records')).filter((path) => !path.includes('/s3/'))).toEqual([]);
    const receipts = [];
    for await (const page of readReceipts(await openTestStore(to), 'data/default/t')) receipts.push(...page);
    expect(receipts.map(({ path }) => `archive/${path}`).sort()).toEqual(getSnapshotPaths('s3'));
    expect(await verifySnapshot(to, 's3', { deep: true })).toMatchObject({ ok: true, filesWithoutReceipt: 0 });
    await expectNoWorkingFiles(to);
  },
);

test('a failed backup between good ones is the only one removed', async () => {
  const to = await createBackups(['s1', 's2', 's4']);
  corruptFile(join(to.url, getSnapshotPaths('s2')[1]));
  await verifySnapshot(to, 's2', { deep: true });
  expect((await runPrune(to, { last: 2 })).removed).toMatchObject([{ name: 's2', good: false }]);
  for (const name of ['s1', 's4']) expect(await verifySnapshot(to, name, { deep: true })).toMatchObject({ ok: true });
});

test('older backups stay while the newest good one lacks a file', async () => {
  const to = await createBackups(['s1', 's3']);
  rmSync(join(to.url, getSnapshotPaths('s3')[0]));
  await expect(runPrune(to, { last: 1 })).rejects.toThrow(/s3 .* is missing. Nothing was deleted/);
  await verifySnapshot(to, 's3');
  expect(getReasons(await runPrune(to, { last: 1 }))).toEqual({ s1: 'last 1', s3: 'failed, with no good one since' });
});

test("rules apply only to their own policy's backups, failed ones too", async () => {
  const to = await createBackups(['s1']);
  copyAsExportSnapshot(to, 's2');
  const failing = await beginExport({ snapshot: 's2', target: 'failed', from, to, policy: 'p' });
  await publishSnapshot(failing.context, failing.sourceInfo, true);
  await abortExport(failing.context, failing.sourceInfo);
  await exportAll(from, to, ['s3', 's4'], { policy: 'p' });
  await exportAll(from, to, ['s3']);
  expect((await runPrune(to, { last: 1 })).removed).toEqual([]);
  const result = await runPrune(to, { last: 1 }, { policy: 'p' });
  expect(result.removed.map(({ name }) => name)).toEqual(['s3', 'failed']);
  expect(getReasons(result)).toEqual({ s1: 'made by no policy', s2: 'not recorded by snapferry', s4: 'last 1' });
});

test('a hold keeps a backup from prune and from -overwrite', async () => {
  const to = await createBackups(['s1', 's2']);
  await holdSnapshot(to, 's1');
  expect(getReasons(await runPrune(to, { last: 1 })).s1).toBe('on hold');
  await expect(beginExport({ snapshot: 's3', target: 's1', from, to, overwrite: true })).rejects.toThrow(/on hold/);
  expect([await releaseHold(to, 's1'), await releaseHold(to, 's1')]).toEqual([true, false]);
  await runPrune(to, { last: 1 });
  await expect(holdSnapshot(to, 's1')).rejects.toMatchObject({ kind: 'not-found' });
});

const corruptFileName = (path) =>
  writeFileSync(path, readFileSync(path, 'latin1').replace('00000002', '00000009'), 'latin1');
test.for([
  ['a kept manifest is truncated', 's3/data.manifest', (path) => truncateSync(path, 40)],
  ['an expired manifest is missing', 's1/data.manifest', rmSync],
  ['a manifest names another file', 's2/data.manifest', corruptFileName],
  ['a description is corrupt', 's2/.snapshotinfo', (path) => appendFileSync(path, Buffer.of(0xff))],
  ['a description is missing', 's2/.snapshotinfo', rmSync],
  ['a foreign pin is truncated', '.tmp/s4/data.manifest', (path) => truncateSync(path, 40)],
])('deletes nothing if %s', async ([, path, damage]) => {
  const to = await createBackups(['s1', 's2', 's3']);
  copyAsExportSnapshot(to, 's4', '.tmp/s4');
  damage(join(to.url, '.hbase-snapshot', path));
  const before = await listPaths(to);
  await expect(runPrune(to, { last: 1 })).rejects.toMatchObject({ kind: 'damaged' });
  expect(await listPaths(to)).toEqual(before);
});

test('refuses a live root and a mistyped one, and writes to neither', async () => {
  const [live, absent] = [await createBackups(['s1', 's2']), createTestRoot('disk')];
  writeLocalFile(join(live.url, 'hbase.version'), '');
  await expect(runPrune(live, { last: 1 })).rejects.toMatchObject({ kind: 'refused' });
  await expect(runPrune(absent)).rejects.toMatchObject({ kind: 'not-found' });
  expect([existsSync(join(live.url, '.snapferry/collection')), existsSync(absent.url)]).toEqual([false, false]);
});

test("ExportSnapshot's pin is valid for 30 days, and files other than store files are never deleted", async () => {
  const to = await createBackups(['s1', 's4']);
  copyAsExportSnapshot(to, 's2', '.tmp/s2');
  const family = dirname(getSnapshotPaths('s1')[0]);
  const others = [`${family}/.links-0b/region.table`, `${family}/0b`, `${family}/notes.txt`];
  for (const path of [...others, `${family}/.00000001.crc`, 'archive/data/default/u/0a/f/0a'])
    writeLocalFile(join(to.url, path), 'x');
  backdateFiles(to.url, 29 * DAY);
  await runPrune(to, { last: 1 });
  expect(await listPaths(to, 'archive')).toEqual([...getSnapshotPaths('s2', 's4'), ...others].sort());
  expect(existsSync(join(to.url, 'archive/data/default/u/0a'))).toBe(false);
  backdateFiles(to.url, 31 * DAY);
  await runPrune(to);
  expect(await listPaths(to, 'archive')).toEqual([...getSnapshotPaths('s4'), ...others].sort());
  expect(existsSync(join(to.url, '.hbase-snapshot/.tmp/s2'))).toBe(false);
});

test('stops when ExportSnapshot pins after the pins were read', async () => {
  const to = await createBackups(['s1', 's3'], 'minio');
  const [proxy, store] = [await startS3Proxy(to.s3.endpoint), await openTestStore(to)];
  proxy.onRequest = async ({ path }) => {
    if (!path.endsWith('removing.json')) return;
    for (const file of ['data.manifest', '.snapshotinfo'])
      await store.write(`.hbase-snapshot/.tmp/s2/${file}`, readFileSync(join(from, '.hbase-snapshot/s2', file)));
  };
  await expect(runPrune(proxy.before(to), { last: 1 })).rejects.toMatchObject({ kind: 'unavailable' });
  await runPrune(to, { last: 1 });
  expect(await listPaths(to, 'archive')).toEqual(getSnapshotPaths('s2', 's3'));
});

test('a running export keeps the file that it reuses, and the backup that it reads', async () => {
  const to = await createBackups(['s1', 's4']);
  const [writing, reading] = [
    await beginExport({ snapshot: 's2', from, to }),
    await beginExport({ snapshot: 's1', from: to, to: createTestRoot('disk') }),
  ];
  expect(getReasons(await runPrune(to, { last: 1 })).s1).toBe('being read');
  const rerun = await beginExport({ snapshot: 's1', from: to, to: reading.context.destination.url });
  await completeExport(rerun);
  const during = await withReaderPin(await openTestStore(to), 's1', () => runPrune(to, { last: 1 }));
  expect(during.removed).toEqual([]);
  expect(await runPrune(to, { last: 1 })).toMatchObject({ snapshotsRemoved: 1, filesRemoved: 1 });
  await completeExport(writing);
  expect(await verifySnapshot(to, 's2', { deep: true })).toMatchObject({ ok: true, filesWithoutReceipt: 0 });
});

test("an export waits until a prune's lease expires, after which that prune deletes nothing", async () => {
  const to = await createBackups(['s1']);
  const store = await openTestStore(to);
  let skew = 0;
  const stat = async (path) => store.stat(path).then((file) => ({ ...file, modified: file.modified + skew }));
  const lease = await PruneLease.acquire({ ...store, stat }, {});
  const reportWaitReason = vi.fn();
  const opened = await openExport({ snapshot: 's2', from, to });
  const exporting = pinAndCopy({ ...opened, context: { ...opened.context, reportWaitReason } });
  await vi.waitFor(() => expect(existsSync(join(to.url, '.hbase-snapshot/.tmp/s2/.snapshotinfo'))).toBe(true), 30_000);
  await vi.waitFor(
    () =>
      expect(reportWaitReason.mock.calls.filter(([text]) => /Waiting for a prune/.test(text)).length).toBeGreaterThan(
        1,
      ),
    30_000,
  );
  expect(await listPaths(to, 'archive')).toEqual(getSnapshotPaths('s1'));

  skew = 30_000;
  const batch = vi.fn();
  await expect(lease.runDeletion(batch)).rejects.toThrow(/lost its lease/);
  expect(batch).not.toHaveBeenCalled();
  backdateFiles(join(to.url, '.snapferry/collection'), 30_000);
  await completeExport(await exporting);
  await lease.release();
});

test.for(['minio', 'seaweed'])("on %s, a dead run's uploads are aborted", async (kind) => {
  const to = await createBackups(['s1'], kind);
  const { context } = await beginExport({ snapshot: 's3', from, to });
  const path = `${dirname(getSnapshotPaths('s3')[0])}/0c`;
  await new Checkpoint(context.destination, 's3', path, 'origin').begin();
  await (await context.destination.upload(path, 20 * MiB)).append(Buffer.alloc(1000));
  expect(await runPrune(to)).toMatchObject({ uploadsAbandoned: 0, leftoversRemoved: 0, filesRemoved: 0 });
  await context.destination.write(`.snapferry/runs/s3/${context.run.id}/released.json`, Buffer.from('{}'));
  expect(await runPrune(to)).toMatchObject({ uploadsAbandoned: 1, filesRemoved: 2 });
  await expectNoWorkingFiles(to, [{ path }]);
});

test('both paths of a MOB file are kept with the clone, and so are files that a manifest may omit', async () => {
  const to = createTestRoot('disk');
  await exportAll(CORPUS_ROOT, to, ['mob-clone']);
  expect(await runPrune(to)).toMatchObject({ filesRemoved: 0 });
  expect(await hashFiles(to)).toEqual(await getCompleteMobClone());

  const directory = '.hbase-snapshot/mob-clone';
  rmSync(join(to.url, '.snapferry/records'), { recursive: true });
  cpSync(join(CORPUS_ROOT, directory), join(to.url, directory), { recursive: true });
  await runPrune(to);
  expect(await hashFiles(to)).toEqual(expect.arrayContaining(await getUnlistedMobFiles()));
  rmSync(join(to.url, directory), { recursive: true });
  await runPrune(to);
  expect(await hashFiles(to)).toEqual([]);
});

test('costs listings and batched deletes, not a request per file', async () => {
  const to = await createBackups(['s1'], 'minio');
  const [proxy, store] = [await startS3Proxy(to.s3.endpoint), await openTestStore(to)];
  const garbage = Array.from({ length: 150 }, (_, index) => `archive/data/default/u/0a/f/${index}`);
  await Promise.all(garbage.map((path) => store.write(path, Buffer.of(1))));
  expect(await runPrune(proxy.before(to))).toMatchObject({ filesRemoved: 150, bytesRemoved: 150 });
  expect(proxy.calls.length).toBeLessThan(60);
});

test('joins more entries than fit in memory', async () => {
  const to = await createBackups(['s1']);
  const names = Array.from({ length: 70_000 }, (_, index) => ({ name: `a${index}` }));
  writeManifest(to.url, 'wide', names);
  const family = dirname(getSnapshotPaths('s1')[0]);
  for (const name of ['a0', 'a69999', 'a70000']) writeLocalFile(join(to.url, family, name), 'x');
  await runPrune(to);
  expect(await listPaths(to, 'archive')).toEqual([...getSnapshotPaths('s1'), `${family}/a0`, `${family}/a69999`]);
});
