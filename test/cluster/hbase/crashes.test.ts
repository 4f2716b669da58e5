import { beforeAll, expect, test } from 'vitest';
import { createTestRoot } from '../../support/backups.ts';
import { createHome } from '../../support/cli.ts';
import { useFleet } from '../../support/fleet.ts';
import { startMasterProxy } from '../../support/master-proxy.ts';
import { requireServers } from '../../support/servers.ts';
import { createUniqueName, useHBase } from '../../support/shared-hbase.ts';

await requireServers('temporal', 'hdfs', 'hbase');

const MUTATING_METHODS = [
  'Snapshot',
  'DeleteSnapshot',
  'CreateNamespace',
  'RestoreSnapshot',
  'DisableTable',
  'EnableTable',
];
const hbase = useHBase();
const fleet = useFleet();
const listMatching = async (command, prefix) =>
  (await hbase.client(command))[0].filter((name) => name.includes(prefix));

/** The table has newer rows than its backup and is disabled, the state in which a repeated clone would restore over it. */
async function runBackupAndRestore(backUp, restore) {
  const [table, to] = [createUniqueName(), createTestRoot('disk')];
  const [, , old] = await hbase.client(`create ${table}`, `load ${table} 20`, `scan ${table} all`);
  await backUp(table, to.url);
  expect(await listMatching('snapshots', table)).toEqual([]);
  const { snapshots } = await fleet.listSnapshots(to);
  expect(snapshots).toHaveLength(1);

  const [, newer] = await hbase.client(`load ${table} 30 2`, `scan ${table} all`, `disable ${table}`);
  await restore(to.url, table, `${table}:clone`, false);
  expect(await listMatching('snapshots', table)).toEqual([snapshots[0].name]);
  expect(await listMatching('tables', table)).toEqual([table, `${table}:clone`]);
  expect(await hbase.client(`enable ${table}`, `scan ${table} all`, `scan ${table}:clone all`)).toEqual([
    true,
    newer,
    old,
  ]);

  const { clone } = await restore(to.url, table, table, true);
  expect((await listMatching('snapshots', table)).sort()).toEqual([snapshots[0].name, clone.safetySnapshot]);
  const saved = `clone ${clone.safetySnapshot} ${table}:saved`;
  expect(await hbase.client(`scan ${table} all`, saved, `scan ${table}:saved all`)).toEqual([old, true, newer]);
}

test('SIGKILL before and after each mutating RPC leaves one snapshot and one clone', async () => {
  const home = createHome();
  const killPoints = [];
  let command: ReturnType<typeof home.start>;
  let seen = new Set();
  const cluster = await startMasterProxy(hbase.url, async (method, moment) => {
    const point = `${moment} ${method}`;
    if (!MUTATING_METHODS.includes(method) || seen.has(point)) return false;
    seen.add(point);
    killPoints.push(point);
    command.kill();
    return command.ended.then(() => true);
  });
  async function runUntilDone(...args) {
    seen = new Set();
    for (;;) {
      command = home.start([...args, '--cluster', cluster, '--json']);
      const { code, stderr, json } = await command.ended;
      if (code === 'SIGKILL') continue;
      expect(code, stderr).toBe(0);
      return json;
    }
  }
  await runBackupAndRestore(
    (table, to) => runUntilDone('backup', table, '--to', `file://${to}`),
    (root, table, as, replace) =>
      runUntilDone('restore', root, '--table', table, '--as', as, ...(replace ? ['--replace'] : [])),
  );
  const calls = [...MUTATING_METHODS.slice(0, 4), 'DisableTable', 'Snapshot', 'RestoreSnapshot', 'EnableTable'];
  expect(killPoints).toEqual(calls.flatMap((method) => [`before ${method}`, `after ${method}`]));
}, 400_000);

test('losing the first reply to each RPC method leaves one snapshot and one clone', async () => {
  let lost = new Set();
  const cluster = await startMasterProxy(
    hbase.url,
    (method, moment) => moment === 'after' && !lost.has(method) && lost.add(method),
  );
  const runWithLostReplies = async (pendingRun) => {
    lost = new Set();
    return (await pendingRun).result();
  };
  await runBackupAndRestore(
    (table, to) => runWithLostReplies(fleet.ferry.backup(table, { cluster, to })),
    (root, table, as, replace) => runWithLostReplies(fleet.ferry.restore({ root, table }, { cluster, as, replace })),
  );
  expect([...lost]).toEqual(expect.arrayContaining(['DisableTable', 'Snapshot', 'RestoreSnapshot', 'EnableTable']));
}, 240_000);

const [table, to] = [createUniqueName(), createTestRoot('disk')];
let newer: object;
beforeAll(async () => {
  await hbase.client(`create ${table}`, `load ${table} 20`);
  await (await fleet.ferry.backup(table, { cluster: hbase.url, to })).result();
  [, newer] = await hbase.client(`load ${table} 30 2`, `scan ${table} all`);
});

test.for([
  ['the safety snapshot', 'Snapshot', 'Snapshot'],
  ['a completed restore', 'RestoreSnapshot', 'getProcedureResult'],
  ['the final enable', 'EnableTable', 'EnableTable'],
])('--replace leaves the table enabled and unchanged after a failure of %s', async ([, armedBy, failing]) => {
  let state = 'waiting';
  const cluster = await startMasterProxy(hbase.url, (method, moment) => {
    if (state === 'waiting' && method === armedBy) state = 'armed';
    if (state !== 'armed' || method !== failing || moment !== 'before') return false;
    state = 'spent';
    return 'java.io.IOException';
  });
  const run = await fleet.ferry.restore({ root: to, table }, { cluster, as: table, replace: true });
  await expect(run.result()).rejects.toMatchObject({
    message: expect.stringMatching(/injected/),
    hint: expect.stringContaining(`Table ${table} is enabled and unchanged.`),
  });
  expect(await hbase.client(`enabled ${table}`, `scan ${table} all`)).toEqual([true, newer]);
});

test("an existing table is refused, and --replace takes only the snapshot's own", async () => {
  const other = createUniqueName();
  await hbase.client(`create ${other}`, `disable ${table}`);
  const restore = async (options) =>
    (await fleet.ferry.restore({ root: to, table }, { cluster: hbase.url, ...options })).result();
  await expect(restore({ as: table })).rejects.toMatchObject({
    kind: 'exists',
    hint: expect.stringMatching(/add --replace/),
  });
  await expect(restore({ as: other, replace: true })).rejects.toMatchObject({
    hint: expect.stringMatching(/own table/),
  });
  expect(await hbase.client(`enable ${table}`, `scan ${table} all`)).toEqual([true, newer]);
});
