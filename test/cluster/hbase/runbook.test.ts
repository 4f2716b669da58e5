import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { describeWorkflowTree } from '../../../src/temporal/workflow-tree.ts';
import { createTestRoot, expectNoWorkingFiles, hashFiles, openTestStore } from '../../support/backups.ts';
import { buildExportArgs, runCli } from '../../support/cli.ts';
import { CORPUS_ROOT } from '../../support/corpus.ts';
import { useFleet } from '../../support/fleet.ts';
import { readShellBlocks, runShellBlocks } from '../../support/guides.ts';
import { startHBase } from '../../support/lab.ts';
import { createHdfsDirectory, expectSuccess } from '../../support/live.ts';
import { findFreePort, waitUntil, waitUntilTime } from '../../support/processes.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { createUniqueName, useHBase } from '../../support/shared-hbase.ts';
import { connectToTemporal } from '../../support/temporal.ts';

await requireServers('temporal', 'minio', 'hdfs', 'hbase');

const SNAPSHOT_TTL_MS = 1000;
const first = useHBase();
const fleet = useFleet();
let second: Awaited<ReturnType<typeof startHBase>>;

beforeAll(async () => {
  const { url: root } = await createHdfsDirectory('hbase', 'hadoop');
  const settings = { 'hbase.master.snapshot.ttl': SNAPSHOT_TTL_MS / 1000 };
  second = await startHBase(createTempDirectory(), { root, hdfs: getServer('hdfs'), user: 'hbase', settings });
});
afterAll(() => second?.stop());

const backUp = async (tables, to, options = {}) =>
  (await (await fleet.ferry.backup(tables, { cluster: first.url, to, ...options })).result()).backups;
const restore = async (backup, as, options = {}) => (await fleet.ferry.restore(backup, { as, ...options })).result();
const listSnapshots = async (hbase, prefix) =>
  (await hbase.client('snapshots'))[0].filter((name) => name.startsWith(prefix));

test('two incremental backups to S3 each restore exactly on another cluster', async () => {
  const [namespace, to] = [createUniqueName('ns'), createTestRoot('minio')];
  const table = `${namespace}:orders`;
  const runJson = (...args) => expectSuccess(runCli([...args, '--endpoint', to.s3.endpoint, '--json']));
  await first.client(`namespace ${namespace}`, `create ${table} 2`, `load ${table} 500`);
  // This cell is only in the memstore.
  const [, firstScan] = await first.client(`put ${table} 0 a:q 5 unflushed`, `scan ${table} all`);
  const [one] = (await runJson('backup', `${first.url}/${table}`, '--to', to.url)).backups;
  expect(one).toMatchObject({ table, filesCopied: 5, comparison: { compared: true, cells: firstScan.cells } });

  const between = new Date().toISOString();
  const [, secondScan] = await first.client(`load ${table} 700 2`, `scan ${table} all`);
  const [two] = (await runJson('backup', table, '--cluster', `hbase+zk://${first.zookeeper}`, '--to', to.url)).backups;
  expect(two).toMatchObject({ filesCopied: 4, filesSkipped: 5 });
  expect(await listSnapshots(first, namespace)).toEqual([]);
  await expectNoWorkingFiles(to);

  expect(await runJson('restore', to.url, '--as', `${second.url}/${table}`)).toMatchObject({
    snapshot: two.snapshot,
    clone: { table },
    comparison: { mode: 'full', whole: true, cells: secondScan.cells },
  });
  await runJson('restore', to.url, '--table', table, '--before', between, '--as', 'monday', '--cluster', second.url);
  expect(await second.client('scan monday all', `scan ${table} all`)).toEqual([firstScan, secondScan]);
  await expectNoWorkingFiles(second.root);
});

test('split, merged, MOB and empty tables are backed up concurrently under one rate limit, and restored', async () => {
  const [prefix, to] = [createUniqueName(), createTestRoot('minio')];
  const [empty, merged, mob, split] = ['empty', 'merged', 'mob', 'split'].map((shape) => `${prefix}-${shape}`);
  const tables = [empty, merged, mob, split];
  await first.client(
    `create ${empty}`,
    `create ${merged} 3`,
    `create ${mob} 2 IS_MOB=true MOB_THRESHOLD=10`,
    `create ${split}`,
  );
  await first.client(
    ...[merged, mob, split].map((table) => `load ${table} 300 1 1000`),
    `merge ${merged}`,
    `split ${split} 8`,
  );
  const expected = await first.client(...tables.map((table) => `scan ${table} all`));

  const run = await fleet.ferry.backup(`${prefix}-*`, { cluster: first.url, to, maxRate: 1000, compare: 'off' });
  await waitUntil('three copies at once', async () => (await run.status()).total?.bytes > 1_800_000);
  await run.pause();
  const client = await connectToTemporal(getServer('temporal').address);
  onTestFinished(() => client.connection.close());
  await waitUntil('every child workflow to stop copying', async () => {
    const workflows = await describeWorkflowTree(client, run.workflowId);
    return (
      workflows.length > 3 && workflows.every(({ memo, raw }) => memo.controls.paused && !raw.pendingActivities.length)
    );
  });
  await run.throttle(null);
  await run.resume();
  const { backups } = await run.result();
  expect(backups.map(({ table }) => table)).toEqual(tables);

  await Promise.all(tables.map((table) => restore({ root: to, table }, `${second.url}/${table}`)));
  expect(await second.client(...tables.map((table) => `scan ${table} all`))).toEqual(expected);
});

test("a cluster's default TTL expires no backup, and an expired backup is restored", async () => {
  const to = createTestRoot('disk');
  const [, , cells] = await second.client('create expiring', 'load expiring 10', 'scan expiring');
  const [kept] = await backUp('expiring', to, { cluster: second.url, name: 'kept', keepSnapshot: true });
  expect(kept.warnings).toEqual([]);
  await waitUntilTime(Date.now() + SNAPSHOT_TTL_MS);
  expect(await restore(`${second.root}#kept`, `${second.url}/in_place`)).toMatchObject({ filesCopied: 0 });

  // HBase fails a snapshot that expires while it is being taken.
  const ttlSeconds = 15;
  const taken = await expectSuccess(
    runCli(['snapshot', 'create', `${second.url}/expiring`, 'brief', '--ttl', `${ttlSeconds}s`, '--json']),
  );
  expect(taken).toMatchObject({ name: 'brief', table: 'expiring', ttlSeconds });
  await fleet.export({ snapshot: 'brief', from: second.root, to, verifySource: false, verifyTarget: false });
  await expectSuccess(runCli(['snapshot', 'delete', `${second.url}#brief`, '--json']));
  await waitUntilTime(new Date(taken.creationTime).getTime() + (ttlSeconds + 1) * 1000);
  await restore({ root: to, snapshot: 'brief' }, `${second.url}/revived`);
  expect(await second.client('scan in_place', 'scan revived')).toEqual([cells, cells]);
});

test('export --clone makes a table, and refuses a name that exists or a root of another cluster before it copies', async () => {
  const [name, table] = [createUniqueName(), createUniqueName()];
  const clone = (root, as) =>
    runCli(buildExportArgs('split', CORPUS_ROOT, root, '-target', name, '--clone', as, '--cluster', first.url));
  await first.client(`create ${table}`);
  expect(await clone(first.root, table)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/already has a table/),
  });
  expect(await clone(second.root, name)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/is not the root of/),
  });
  expect([...(await listSnapshots(first, name)), ...(await listSnapshots(second, name))]).toEqual([]);
  const { code, stdout } = await clone(first.root, name);
  expect(stdout).toMatch(/Restored table .*Compared all [1-9]\d* rows/s);
  expect(code).toBe(0);
});

test('concurrent restores of one table are rejected, even through different cluster addresses', async () => {
  const [table, to] = [createUniqueName(), createTestRoot('disk')];
  await first.client(`create ${table}`, `load ${table} 200 1 1000`);
  await backUp(table, to);
  const slow = await fleet.ferry.restore({ root: to, table }, { as: `${second.url}/${table}`, maxRate: 1000 });
  await waitUntil('its copy', async () => (await slow.status()).step === 'Copy');
  const concurrentRestore = restore({ root: to, table }, `hbase+zk://${second.zookeeper}/${table}`, {
    target: 'rival',
  });
  await expect(concurrentRestore).rejects.toThrow(`Another run is restoring ${table}`);
  await slow.throttle(null);
  expect(await slow.result()).toMatchObject({ clone: { table } });
});

test('a backup that fails or is cancelled leaves no snapshot, and one bad table does not stop another', async () => {
  const [prefix, to] = [createUniqueName(), createTestRoot('minio')];
  await first.client(
    `create ${prefix}_a`,
    `create ${prefix}_b`,
    `load ${prefix}_a 200 1 1000`,
    `load ${prefix}_b 200 1 1000`,
  );
  await expect(backUp(`${prefix}_a`, { ...to, url: 's3://no-such-bucket' })).rejects.toThrow(/no-such-bucket/);

  const start = async () => {
    const run = await fleet.ferry.backup([], { cluster: first.url, pattern: `${prefix}_[ab]`, to, maxRate: 1000 });
    await waitUntil('both copies', async () => (await run.status()).total?.files === 4);
    return run;
  };
  await (await start()).cancel();
  expect(await listSnapshots(first, prefix)).toEqual([]);
  await expectNoWorkingFiles(to);

  const run = await start();
  await fleet.deleteSnapshot((await listSnapshots(first, `${prefix}_a`))[0], first.url);
  await run.throttle(null);
  await expect(run.result()).rejects.toThrow(
    new RegExp(`1 of 2 tables were not backed up. The others were.\n${prefix}_a`),
  );
  expect(await restore({ root: to, table: `${prefix}_b` }, `${second.url}/survivor`)).toMatchObject({ filesCopied: 2 });
  expect(await listSnapshots(first, prefix)).toEqual([]);
});

test('a live comparison is exact although a region splits, a region moves and the server restarts', async () => {
  const to = createTestRoot('disk');
  await second.client('create moving 2', 'load moving 6000 1 1000');
  const [{ snapshot }] = await backUp('moving', to, { cluster: second.url });
  await second.client('put moving 1 a:new 9 v', 'put moving f a:new 9 v', 'flush moving');
  const run = await fleet.ferry.compare({ root: to, snapshot }, `${second.url}/moving`, {
    maxRate: 400_000,
    mappers: 1,
  });
  await waitUntil('the scan', async () => (await run.status()).done?.bytes > 0);
  await second.client('split moving 4', 'move moving');
  await second.restartMaster();
  expect((await run.status()).state).toBe('running');
  await run.throttle(null);
  expect(await run.result()).toMatchObject({
    differences: ['1', 'f'].map((row) => ({ reason: 'missing-in-source', row })),
    counters: { SOURCEMISSINGCELLS: 2, TARGETMISSINGCELLS: 0, DIFFERENTCELLVALUES: 0 },
  });
}, 300_000);

test('an unreachable master, an unknown table and a missing backup each fail with their cause', async () => {
  const to = createTestRoot('disk');
  const unreachable = `hbase://127.0.0.1:${await findFreePort()}`;
  await expect(backUp('t', to, { cluster: unreachable })).rejects.toThrow(/Cannot reach HBase at .*ECONNREFUSED/);
  await expect(fleet.ferry.count(`${unreachable}/t`).then((run) => run.result())).rejects.toThrow(/ECONNREFUSED/);
  await expect(backUp('no_such', to)).rejects.toThrow(/has no table no_such/);
  await expect(backUp('no_such*', to)).rejects.toThrow(/No table of .* matches no_such\*/);
  await expect(restore({ root: to, table: 'gone' }, `${first.url}/gone`)).rejects.toThrow(
    /no good backup of table gone/,
  );
  await expect(fleet.deleteSnapshot('no_such', first.url)).rejects.toThrow(/has no snapshot no_such/);
});

test('the disaster-recovery guide runs as written', { timeout: 300_000 }, async () => {
  const [namespace, directory] = [createUniqueName('ns'), createTempDirectory()];
  const [orders, users] = [`${namespace}:orders`, `${namespace}:users`];
  const [backup, offsite] = [createTestRoot('minio'), createTestRoot('minio')];
  // The cluster is shared, so substitute a unique namespace.
  const [prepare, undelete, restoreTable, restoreCluster, restoreRoot, ...others] = readShellBlocks(
    'disaster-recovery.md',
  ).map((block) => block.replaceAll('shop:', `${namespace}:`));
  expect(others).toEqual([]);
  const env = {
    PROD: first.url,
    STANDBY: second.url,
    BACKUP: backup.url,
    OFFSITE: offsite.url,
    AWS_ENDPOINT_URL: backup.s3.endpoint,
  };
  await first.client(`namespace ${namespace}`, `create ${orders} 2`, `create ${users}`, `load ${users} 50`);
  const [, , ...scans] = await first.client(
    `put ${orders} r1 a:q 1 v`,
    `put ${orders} r2 a:q 1 w`,
    `scan ${orders} all`,
    `scan ${users} all`,
  );
  await runShellBlocks([prepare], env);

  const ACCIDENT = new Date().toISOString();
  await first.client(`delete ${orders} r1 5`, `delete ${orders} r2 5`);
  writeFileSync(join(directory, 'keys.txt'), 'r1\n');
  await runShellBlocks([undelete, restoreTable], { ...env, ACCIDENT }, directory);
  expect(await first.client(`cells ${orders}`, `scan ${orders}_before all`)).toEqual([['r1 a:q 6 v'], scans[0]]);

  const files = await hashFiles(backup);
  for (const path of ['archive', '.hbase-snapshot', '.snapferry'])
    await (await openTestStore(backup)).removeDirectory(path);
  await runShellBlocks([restoreCluster, restoreRoot], env);
  expect(await second.client(`scan ${orders} all`, `scan ${users} all`)).toEqual(scans);
  expect(await hashFiles(backup)).toEqual(files);
});
