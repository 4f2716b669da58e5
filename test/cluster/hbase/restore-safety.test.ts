import { expect, test, vi } from 'vitest';
import { createTestRoot } from '../../support/backups.ts';
import { createHome } from '../../support/cli.ts';
import { useFleet } from '../../support/fleet.ts';
import { callSharedNameNode, listHdfsFiles } from '../../support/live.ts';
import { startMasterProxy } from '../../support/master-proxy.ts';
import { requireServers } from '../../support/servers.ts';
import { createUniqueName, useHBase } from '../../support/shared-hbase.ts';

await requireServers('temporal', 'hdfs', 'hbase');

const hbase = useHBase();
const fleet = useFleet();
const BACKUP_CELLS = ['r a:q 1 old'];
const LIVE_CELLS = ['r a:q 2 new', 'r a:q 1 old'];
const runToEnd = async (method, ...args) => (await fleet.ferry[method](...args)).result();
const waitUntil = (assertion) => vi.waitFor(assertion, { timeout: 60_000, interval: 20 });

/** A table with one flush after its backup. */
async function createBackedUpTable(familySettings = '') {
  const [table, root] = [createUniqueName(), createTestRoot('disk')];
  await hbase.client(`create ${table} 1 ${familySettings}`, `put ${table} r a:q 1 old`);
  await runToEnd('backup', table, { cluster: hbase.url, to: root });
  await hbase.client(`put ${table} r a:q 2 new`, `flush ${table}`);
  return { table, root };
}

/** A proxy that records the master's calls, and holds back the first reply to `heldMethod` until `release`. */
async function holdReply(heldMethod) {
  const [arrival, release] = [Promise.withResolvers(), Promise.withResolvers()];
  const methods = [];
  const cluster = await startMasterProxy(hbase.url, async (method, moment) => {
    if (moment === 'before') methods.push(method);
    else if (method === heldMethod) {
      arrival.resolve();
      await release.promise;
    }
    return false;
  });
  return { cluster, methods, arrived: arrival.promise, release: release.resolve };
}

test('--replace refuses a table with the FILE store file tracker before it disables it', async () => {
  const { table, root } = await createBackedUpTable('hbase.store.file-tracker.impl=FILE');
  const { cluster, methods } = await holdReply();
  await expect(runToEnd('restore', { root, table }, { cluster, as: table, replace: true })).rejects.toMatchObject({
    kind: 'refused',
    message: expect.stringContaining('HBASE-30049'),
    hint: expect.stringContaining(`Table ${table} is unchanged.`),
  });
  expect(methods).not.toContain('DisableTable');
  expect(await hbase.client(`cells ${table}`)).toEqual([LIVE_CELLS]);

  await hbase.client(`drop ${table}`);
  await runToEnd('restore', { root, table }, { cluster, as: table });
  expect(await hbase.client(`cells ${table}`)).toEqual([BACKUP_CELLS]);
});

test('a first Ctrl-C during --replace finishes the step and states the outcome', async () => {
  const { table, root } = await createBackedUpTable();
  const { cluster, arrived, release } = await holdReply('DisableTable');
  const command = createHome().start(['restore', root.url, '--as', table, '--cluster', cluster, '--replace']);
  await arrived;
  command.kill('SIGINT');
  await waitUntil(() => expect(command.stderr).toContain('The table is offline.'));
  release();
  const { stdout, stderr } = await command.ended;
  // The run may also reach its end before the worker stops.
  expect(stdout + stderr).toMatch(
    new RegExp(`Table ${table} is enabled and has the restored rows|Restored table ${table}`),
  );
  expect(await hbase.client(`enabled ${table}`, `cells ${table}`)).toEqual([true, BACKUP_CELLS]);
});

test('a second Ctrl-C states that the table may be disabled, and cancel enables it unchanged', async () => {
  const { table, root } = await createBackedUpTable();
  const { cluster, methods, arrived, release } = await holdReply('DisableTable');
  const home = createHome();
  const command = home.start(['restore', root.url, '--as', table, '--cluster', cluster, '--replace']);
  await arrived;
  command.kill('SIGINT');
  await waitUntil(() => expect(command.stderr).toContain('The table is offline.'));
  // Signals in quick succession count as one.
  const timer = setInterval(() => command.kill('SIGINT'), 100);
  const { code, stderr } = await command.ended.finally(() => clearInterval(timer));
  expect([code, stderr]).toEqual([
    130,
    expect.stringContaining(`Table ${table} may be disabled. Its rows are unchanged.`),
  ]);
  release();

  const { stdout } = await home.run(['cancel', /Started run (\S+)/.exec(stderr)[1]]);
  expect(stdout).toContain(`is cancelled and cleaned up.\nTable ${table} is enabled and unchanged.`);
  expect(methods).not.toContain('RestoreSnapshot');
  expect(await hbase.client(`enabled ${table}`, `cells ${table}`)).toEqual([true, LIVE_CELLS]);
});

test('cancel during the rollback returns to the safety snapshot', async () => {
  const { table, root } = await createBackedUpTable();
  const { cluster, arrived, release } = await holdReply('RestoreSnapshot');
  const run = await fleet.ferry.restore({ root, table }, { cluster, as: table, replace: true });
  await arrived;
  await run.handle.cancel();
  release();
  await expect(run.result()).rejects.toMatchObject({
    kind: 'cancelled',
    hint: expect.stringContaining(`Table ${table} is enabled and unchanged.`),
  });
  expect(await hbase.client(`enabled ${table}`, `cells ${table}`)).toEqual([true, LIVE_CELLS]);
});

test("the restored backup of a MOB clone owns its MOB files, and leaves none in its origin's directory", async () => {
  const [origin, clone, restored, root] = [
    createUniqueName(),
    createUniqueName(),
    createUniqueName(),
    createTestRoot('disk'),
  ];
  const rootPath = new URL(hbase.root).pathname;
  await hbase.client(`create ${origin} 2 IS_MOB=true MOB_THRESHOLD=10`, `load ${origin} 20`);
  await hbase.client(`snapshot ${origin} ${origin}`, `clone ${origin} ${clone}`);
  // The same cells without MOB: a scan of the clone would leave files that this test deletes in the server's cache.
  const plain = createUniqueName();
  const [, , expected] = await hbase.client(`create ${plain}`, `load ${plain} 20`, `scan ${plain} all`);
  await runToEnd('backup', clone, { cluster: hbase.url, to: root });
  await hbase.client(`drop ${clone}`, `drop ${origin}`, `delete-snapshot ${origin}`);
  await callSharedNameNode(`${rootPath}/archive/data/default/${origin}`, 'op=DELETE&recursive=true', 'DELETE');

  await runToEnd('restore', { root, table: clone }, { cluster: hbase.url, as: restored });
  const [referenced, cells, isCompactionEnabled] = await hbase.client(
    `mob-files ${restored}`,
    `scan ${restored} all`,
    `get-attribute ${restored} COMPACTION_ENABLED`,
  );
  const owned = await listHdfsFiles(`${rootPath}/mobdir/data/default/${restored}`);
  expect(referenced).toHaveLength(4);
  expect(owned.map(({ pathSuffix }) => pathSuffix)).toEqual(expect.arrayContaining(referenced));
  expect(await listHdfsFiles(`${rootPath}/mobdir/data/default/${origin}`)).toEqual([]);
  expect([cells, isCompactionEnabled]).toEqual([expected, 'false']);
});

test("wild cards and patterns skip a drill's scratch table", async () => {
  const id = crypto.randomUUID().replaceAll('-', '').slice(0, 12);
  const [scratch, ordinary] = [`snapferry_drill_${id}`, `orders_${id}`];
  await hbase.client(`create ${scratch}`, `create ${ordinary}`);
  const options = { cluster: hbase.url, to: createTestRoot('disk'), pattern: `.*_${id}` };
  const { backups } = await runToEnd('backup', `*_${id}`, options);
  await hbase.client(`drop ${scratch}`);
  expect(backups.map(({ table }) => table)).toEqual([ordinary]);
});

test('a snapshot request is not retried after its table has been dropped', async () => {
  const table = createUniqueName();
  await hbase.client(`create ${table}`);
  let requestCount = 0;
  const cluster = await startMasterProxy(hbase.url, async (method, moment) => {
    if (method !== 'Snapshot' || moment !== 'before' || ++requestCount > 1) return false;
    await hbase.client(`drop ${table}`);
    return true;
  });
  await expect(runToEnd('createSnapshot', `${cluster}/${table}`)).rejects.toMatchObject({ kind: 'not-found' });
  expect(requestCount).toBe(1);
});
