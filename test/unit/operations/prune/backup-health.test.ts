import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { afterEach, expect, test, vi } from 'vitest';
import { report } from '../../../../src/client/report.ts';
import { planPrune } from '../../../../src/client/requests/prune.ts';
import { snapshotInfo, verifySnapshot } from '../../../../src/client/root-snapshots.ts';
import { toRoot } from '../../../../src/client/roots.ts';
import { scanText } from '../../../../src/client/scan.ts';
import { selectBackups } from '../../../../src/operations/drill/select-backups.ts';
import { retain } from '../../../../src/operations/prune/retention.ts';
import { planRestore } from '../../../../src/operations/restore/plan.ts';
import { verifySnapshot as verifyInStore } from '../../../../src/operations/verify/verify.ts';
import { recordDamage } from '../../../../src/repository/write-record.ts';
import { createTestRoot, listPaths, openTestStore } from '../../../support/backups.ts';
import { createNightlySource, DAY, exportAll, getKeptReasons, runExport, runPrune } from '../../../support/pruning.ts';
import { createTempDirectory } from '../../../support/roots.ts';
import { corruptFile, writeSnapshot } from '../../../support/synthetic.ts';

const FUTURE_DATE = join(import.meta.dirname, '../../../fixtures/future-date');
const { from, getSnapshotPaths } = createNightlySource(4);
/** Of s3 and s4. */
const sharedPath = getSnapshotPaths('s4')[0];

afterEach(() => vi.useRealTimers());

async function createBackups(names = ['s1', 's3', 's4']) {
  const to = createTestRoot('disk');
  await exportAll(from, to, names);
  return to;
}

async function getStates(root) {
  const [{ backups }] = (await report(root)).tables;
  return Object.fromEntries(backups.map(({ snapshot, state }) => [snapshot, state]));
}

/** The backup that each command takes for the newest good one. */
async function getChoices(root, table = 't') {
  const restore = await planRestore(
    { source: toRoot(root), backup: { table } },
    { root: toRoot(createTestRoot('disk')) },
  );
  return {
    restore: restore.snapshot,
    drill: (await selectBackups(await openTestStore(root), { pick: 'newest' }, 'seed')).selected[0].snapshot,
    report: (await report(root)).tables[0].lastGood.snapshot,
    prune: (await planPrune(root, { keep: { last: 1 } })).kept.find(({ good }) => good).name,
  };
}

const chosenByAll = (name) => ({ restore: name, drill: name, report: name, prune: name });

test('a snapshot that is dated in the future displaces no backup, and is reported', async () => {
  const to = createTestRoot('disk');
  await exportAll(FUTURE_DATE, to, ['real']);
  const namesDate = [expect.stringMatching(/^future .* dated 2100-01-01/)];
  expect((await runExport({ snapshot: 'future', from: FUTURE_DATE, to })).warnings).toEqual(
    expect.arrayContaining(namesDate),
  );
  expect(await runPrune(to, { last: 1 })).toMatchObject({ removed: [], warnings: namesDate });
  expect(await report(to, { maxAgeSeconds: 26 * 3600 })).toMatchObject({ ok: false, warnings: namesDate });
  expect(await getChoices(to, 'ttl-long')).toEqual(chosenByAll('real'));

  vi.setSystemTime(Date.UTC(2101, 0));
  expect(await getStates(to)).toEqual({ real: 'good', future: 'future-dated' });
});

test('future-dated backups expire by the time of their export', async () => {
  const [source, to] = [createTempDirectory(), createTestRoot('disk')];
  for (const [index, year] of [2026, 2102, 2101].entries()) {
    writeSnapshot(source, `y${year}`, [200], { first: index, description: { creationTime: Date.UTC(year, 0) } });
    await exportAll(source, to, [`y${year}`]);
  }
  expect(getKeptReasons(await runPrune(to, { last: 1 }))).toEqual({
    y2101: 'dated in the future,last 1',
    y2026: 'last 1',
  });
});

test("retain does not count an item in the future, as in a policy's snapshots on a cluster", () => {
  const items = [-2, -1, 400].map((days) => ({
    name: `${days}`,
    group: 't',
    time: Date.now() + days * DAY,
    good: true,
  }));
  expect(retain(items, { last: 1 }, undefined, Date.now()).remove.map(({ name }) => name)).toEqual(['-2']);
});

test.for([
  ['verify', (root) => verifySnapshot(root, 's3', { deep: true })],
  [
    'scan',
    (root) => expect(buffer(scanText({ root, snapshot: 's3' }, 'hex'))).rejects.toMatchObject({ kind: 'damaged' }),
  ],
  [
    'an import',
    (root) => expect(runExport({ snapshot: 's3', from: root, to: createTestRoot('disk') })).rejects.toThrow(),
  ],
])('corruption that %s finds in a shared file counts for every backup and command', async ([, readBackup]) => {
  const to = await createBackups();
  corruptFile(join(to.url, sharedPath));
  await readBackup(to);
  expect(await getStates(to)).toEqual({ s1: 'good', s3: 'damaged', s4: 'damaged' });
  expect(await getChoices(to)).toEqual(chosenByAll('s1'));
  expect((await snapshotInfo(to, 's4')).health.state).toBe('damaged');
  expect((await runPrune(to, { last: 1 })).removed).toEqual([]);

  await exportAll(from, to, ['s4']);
  expect(await getStates(to)).toEqual({ s1: 'good', s3: 'good', s4: 'good' });
});

test('corruption in a file without a receipt is recorded and repaired', async () => {
  const to = await createBackups();
  rmSync(join(to.url, '.snapferry/receipts'), { recursive: true });
  corruptFile(join(to.url, sharedPath));
  await verifySnapshot(to, 's3', { deep: true });
  expect(await getStates(to)).toMatchObject({ s4: 'damaged' });
  expect(await runExport({ snapshot: 's4', from, to, checksumVerify: false })).toMatchObject({ filesRepaired: 1 });
  expect(await verifySnapshot(to, 's3', { deep: true })).toMatchObject({ ok: true });
  expect((await snapshotInfo(to, 's3')).record.passed).toBe(true);
});

test('a verification records corruption before it has read the other files', async () => {
  const to = await createBackups();
  corruptFile(join(to.url, sharedPath));
  const store = await openTestStore(to);
  const stalled = Promise.withResolvers();
  async function* read(path, range) {
    if (path === getSnapshotPaths('s3')[0]) await stalled.promise;
    yield* store.read(path, range);
  }
  const verifying = verifyInStore({ ...store, read }, 's3', { deep: true });
  await vi.waitFor(async () => expect(await getStates(to)).toMatchObject({ s4: 'damaged' }), 30_000);
  stalled.resolve();
  await verifying;
});

test('a reader writes nothing to a root that snapferry has not written', async () => {
  const source = createTempDirectory();
  const [{ path }] = writeSnapshot(source, 's', [200]);
  const before = await listPaths(source);
  expect(await verifySnapshot(source, 's', { deep: true })).toMatchObject({ ok: true });
  corruptFile(join(source, path.replace('archive/', '')));
  expect(await verifySnapshot(source, 's', { deep: true })).toMatchObject({ ok: false });
  await expect(buffer(scanText({ root: source, snapshot: 's' }, 'hex'))).rejects.toMatchObject({ kind: 'damaged' });
  expect(await listPaths(source)).toEqual(before);
});

test('an older backup with a missing file displaces no good one, and is not removed as failed', async () => {
  const to = await createBackups();
  rmSync(join(to.url, getSnapshotPaths('s3')[0]));
  expect(getKeptReasons(await runPrune(to, { last: 2 }))).toEqual({ s4: 'last 1', s3: 'damaged,last 2', s1: 'last 2' });
});

test('prune reads the files of the newest backup that nothing has read in 30 days', async () => {
  const to = await createBackups();
  vi.setSystemTime(Date.now() + 29 * DAY);
  expect(await planPrune(to, { keep: { last: 2 } })).toMatchObject({ filesVerified: 0 });
  vi.setSystemTime(Date.now() + 2 * DAY);
  expect(await planPrune(to, { keep: { last: 3 } })).toMatchObject({ filesVerified: 0 });
  expect(await planPrune(to, { keep: { last: 2 } })).toMatchObject({ filesVerified: 2 });
  expect(await runPrune(to, { last: 2 })).toMatchObject({ filesVerified: 2, snapshotsRemoved: 1 });
  expect(await runPrune(to, { last: 1 })).toMatchObject({ filesVerified: 0, snapshotsRemoved: 1 });
});

test('prune deletes nothing if its own read finds corruption, and then keeps the intact backup', async () => {
  const to = await createBackups();
  corruptFile(join(to.url, sharedPath));
  vi.setSystemTime(Date.now() + 31 * DAY);
  const error = { kind: 'damaged', message: expect.stringMatching(`${sharedPath}.* Nothing was deleted`) };
  await expect(runPrune(to, { last: 1 })).rejects.toMatchObject(error);
  expect(getKeptReasons(await runPrune(to, { last: 1 }))).toMatchObject({ s1: 'last 1' });
});

test('a backup whose manifest is corrupt but readable is neither verified nor copied', async () => {
  const root = await createBackups(['s1']);
  const path = join(root.url, '.hbase-snapshot/s1/data.manifest');
  // The name of the column family in the schema.
  writeFileSync(path, readFileSync(path, 'latin1').replace('\x01f', '\x01g'), 'latin1');
  const error = { kind: 'damaged', message: expect.stringContaining('The manifest of s1') };
  await expect(verifySnapshot(root, 's1')).rejects.toMatchObject(error);
  await expect(runExport({ snapshot: 's1', from: root, to: createTestRoot('disk') })).rejects.toMatchObject(error);
});

test('a copy of a backup that failed a check is not good', async () => {
  const [first, second] = [await createBackups(['s1', 's3']), createTestRoot('disk')];
  await recordDamage(await openTestStore(first), 's3');
  await exportAll(first, second, ['s1', 's3']);
  expect(await getStates(second)).toEqual({ s1: 'good', s3: 'damaged' });
});
