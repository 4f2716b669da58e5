import { globSync, readFileSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { isRunning } from '../../../src/workers/embedded/process-registry.ts';
import { listPaths, openTestStore } from '../../support/backups.ts';
import { createHome } from '../../support/cli.ts';
import { useFleet } from '../../support/fleet.ts';
import { readShellBlocks, runShellBlocks } from '../../support/guides.ts';
import { findFreePort, waitUntil, waitUntilTime } from '../../support/processes.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { createConfigWriter, NEW_YEAR } from '../../support/schedules.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { createUniqueName } from '../../support/shared-hbase.ts';
import { corruptFile } from '../../support/synthetic.ts';
import { connectToTemporal } from '../../support/temporal.ts';
import { MASTER_KEY, useTwoServerHBase } from '../../support/wal.ts';

await requireServers('temporal', 'hdfs');
vi.stubEnv('SNAPFERRY_WAL_INTERVAL_SECONDS', '1');
vi.stubEnv('SNAPFERRY_MASTER_KEY', MASTER_KEY);
vi.setConfig({ testTimeout: 480_000 });

const hbase = useTwoServerHBase({
  'hbase.crypto.keyprovider': 'LabKeyProvider',
  'hbase.crypto.keyprovider.parameters': MASTER_KEY,
});
const metricsAddress = `127.0.0.1:${await findFreePort()}`;
const fleet = useFleet({ metricsAddress });
const runToEnd = async (method, ...args) => (await fleet.ferry[method](...args)).result();
const WAIT_MS = 90_000;

/** Commands are those of LabClient without the table. */
async function createTable(root, regionCount = 1, familySettings = '') {
  const name = createUniqueName();
  const run = (...commands) => hbase.client(...commands.map((command) => command.replace(/^\S+/, `$& ${name}`)));
  const getStatus = async () => (await fleet.walStatus(root)).tables.find(({ table }) => table === name);
  await run(`create ${regionCount} ${familySettings}`, ...(regionCount > 1 ? ['spread 0'] : []));
  return {
    name,
    url: `${hbase.url}/${name}`,
    backup: { root, table: name },
    run,
    getStatus,
    /** What HBase shows now, and a time at which it did. */
    async observe() {
      const [scan] = await run('scan all');
      const at = Date.now();
      await waitUntilTime(at + 2);
      return { scan, at };
    },
    waitForWindow: (time) =>
      waitUntil(
        `a window of ${name} with ${new Date(time).toISOString()}`,
        async () =>
          (await getStatus()).windows.some(({ from, to }) => Date.parse(from) <= time && time <= Date.parse(to)),
        WAIT_MS,
      ),
    /** Returns the new table's name, with the result. */
    async restore(at, from = root) {
      const table = createUniqueName();
      return {
        ...(await runToEnd('restore', { root: from, table: name }, { as: `${hbase.url}/${table}`, at })),
        table,
      };
    },
  };
}

async function startWal(tables, root, onTestFinished, options = {}) {
  const selection = [tables.map(({ name }) => name), { cluster: hbase.url, to: root }];
  const result = await runToEnd('startWal', selection[0], { ...selection[1], ...options });
  onTestFinished(() => runToEnd('stopWal', ...selection), WAIT_MS);
  return result;
}

async function expectRestored(table, { scan, at }, from?) {
  await table.waitForWindow(at);
  const restored = await table.restore(at, from);
  expect(restored).toMatchObject({
    recoveredTo: new Date(at).toISOString(),
    comparison: { whole: true, cells: scan.cells },
  });
  expect(await hbase.client(`scan ${restored.table} all`)).toEqual([scan]);
  return restored;
}

/** `cells` are those of HBase's own scan. */
async function expectScanned(table, cells, at) {
  const scanned = await Array.fromAsync(fleet.scanCells(table.backup, { at, versions: 'all' }));
  expect(scanned.map((cell) => `${cell.row} ${cell.family}:${cell.qualifier} ${cell.timestamp} ${cell.value}`)).toEqual(
    cells,
  );
}

/** Every write that was acknowledged by `at` is restored, and none that began after it. */
async function expectWritesUpTo(table, attempts, at) {
  await table.waitForWindow(at);
  const rows = new Set((await Array.fromAsync(fleet.scanRows(table.backup, { at }))).map(({ key }) => `${key}`));
  const acknowledged = attempts.filter(({ isAcknowledged, endedAt }) => isAcknowledged && endedAt <= at);
  expect(acknowledged.length).toBeGreaterThan(0);
  expect(acknowledged.filter(({ row }) => !rows.has(row))).toEqual([]);
  expect(attempts.filter(({ row, startedAt }) => startedAt > at && rows.has(row))).toEqual([]);
}

describe.concurrent('with a running archiver', () => {
  test('restores, scans, compares and undeletes as of any time', async ({ onTestFinished }) => {
    const root = createTempDirectory();
    const table = await createTable(root, 2, 'IS_MOB=true MOB_THRESHOLD=20');
    await table.run('load 50', 'put base a:q 5 unflushed', 'increment counter');
    const started = await startWal([table], root, onTestFinished);
    expect(started).toMatchObject({
      backups: [{ table: table.name }],
      tables: [{ state: 'archiving', windows: [{}], gaps: [] }],
    });

    await table.run(
      ...['put base a:q 5 overwritten', 'put 0 a:q 9 first', 'put 0 a:q 9 second', 'put 0 b:q 4102444800000 future'],
      ...['increment counter', 'increment counter', 'append text', 'append text', `put mob a:q 1 ${'m'.repeat(50)}`],
      ...[
        `put-expiring ttl ${Date.now()} v 3600000`,
        `put-expiring expired 1 v 1`,
        'put bulk a:q 3 before',
        'bulk-load bulk 3 loaded',
      ],
      ...['column', 'family', 'version', 'family-version'].flatMap((row) => [
        `put ${row} a:q 1 old`,
        `put ${row} a:q 2 new`,
      ]),
    );
    const first = await table.observe();
    await table.run(
      ...['mark column a:q 1 DeleteColumn', 'mark family a: 2 DeleteFamily', 'mark version a:q 2 Delete'],
      ...[
        'mark family-version a: 1 DeleteFamilyVersion',
        'spread 1',
        'put 0 a:q 9 third',
        'put bulk a:q 3 after',
        'bulk-load later 1 v',
      ],
    );
    const second = await table.observe();
    const restored = await expectRestored(table, first);
    await expectRestored(table, second);
    await expect(table.restore(Date.now() + 60_000)).rejects.toMatchObject({
      kind: 'refused',
      message: expect.stringMatching(/The log ends at/),
    });
    await expect(table.restore(1000)).rejects.toMatchObject({
      kind: 'refused',
      hint: `The nearest restorable time is ${started.tables[0].windows[0].from}.`,
    });
    await expect(
      runToEnd('restore', table.backup, { as: `${hbase.url}/${restored.table}`, at: second.at }),
    ).rejects.toMatchObject({ kind: 'exists' });

    const scanRow = async (at) =>
      (
        await Array.fromAsync(fleet.scanCells(table.backup, { at, startRow: '0', stopRow: '0\\x00', families: ['a'] }))
      ).map(({ value }) => `${value}`);
    expect([await scanRow(first.at), await scanRow('latest')]).toEqual([['second'], ['third']]);
    expect(await runToEnd('compare', table.backup, table.url, { at: second.at, versions: 'all' })).toMatchObject({
      equal: true,
    });
    expect(await runToEnd('compare', table.backup, table.url, { at: first.at })).toMatchObject({ equal: false });
    expect(await runToEnd('undelete', table.backup, table.url, { at: first.at, apply: true })).toMatchObject({
      columns: [{ row: 'family', newTimestamp: '3' }],
    });
    expect((await table.getStatus()).gaps).toEqual([]);
  });

  test('follows writers through base backups, a split, a merge and moves, and a drill proves the log', async ({
    onTestFinished,
  }) => {
    const [root, mirror] = [createTempDirectory(), createTempDirectory()];
    const table = await createTable(root, 2);
    await table.run('start-writers 2 20');
    await startWal([table], root, onTestFinished);
    await table.run('split 4', 'flush', 'compact', 'spread 1');
    const beforeSecondBase = Date.now();
    const { backups } = await runToEnd('backup', table.url, { to: root });
    await waitUntil('a merge', () => table.run('compact', 'merge').catch(() => false), WAIT_MS);
    const afterMerge = Date.now();
    await hbase.client('roll');
    const [attempts] = await table.run('stop-writers');
    const last = await table.observe();
    const record = JSON.parse(readFileSync(join(root, `.snapferry/records/${backups[0].snapshot}/record.json`)));
    // The last two are during the second snapshot, so they need the first.
    for (const at of [afterMerge, beforeSecondBase, record.snapshotCompletedAt - 1])
      await expectWritesUpTo(table, attempts, at);
    expect(await expectRestored(table, last)).toMatchObject({ snapshot: backups[0].snapshot });

    const { drills } = await runToEnd('drill', root, { cluster: hbase.url, at: last.at });
    expect(drills).toMatchObject([{ passed: true, rows: last.scan.rows }]);
    expect(drills[0].checks.at(-1)).toMatchObject({ name: 'The log since the previous backup', outcome: 'passed' });
    expect((await runToEnd('mirror', root, mirror)).logFilesCopied).toBeGreaterThan(0);
    expect(await runToEnd('mirror', root, mirror)).toMatchObject({ logFilesCopied: 0 });
    await runToEnd('prune', root, { keep: { last: 1 }, delete: true });
    await expect(table.restore(beforeSecondBase)).rejects.toMatchObject({ kind: 'refused' });
    await expectRestored(table, last);
    await expectRestored(table, last, mirror);
    expect((await fleet.report(mirror)).tables[0].windows).toHaveLength(1);

    const segments = globSync(`${mirror}/.snapferry/wal/*/log/*/*.log`).sort();
    const scanLatest = () => Array.fromAsync(fleet.scanRows({ root: mirror, table: table.name }, { at: last.at }));
    corruptFile(segments.at(-1), 10);
    await expect(scanLatest()).rejects.toMatchObject({
      kind: 'damaged',
      message: expect.stringMatching(/fails its checksum/),
    });
    rmSync(segments.at(-1));
    await expect(scanLatest()).rejects.toMatchObject({
      kind: 'refused',
      message: expect.stringMatching(/lacks log files/),
    });
  });

  test('ends a window at each event that the log cannot show, and takes a new base backup', async ({
    onTestFinished,
  }) => {
    const root = createTempDirectory();
    const events = {
      'an unlogged write between logged ones': [
        'missing-edits',
        'put 1 a:q 1 v',
        'put-unlogged 2 1 v',
        'put 3 a:q 1 v',
      ],
      'an unlogged write to an empty memstore': ['missing-edits', 'put-unlogged 2 1 v', 'put 3 a:q 1 v'],
      'an unlogged last write': ['missing-edits', 'put-unlogged 2 1 v'],
      'a truncate': ['table-replaced', 'truncate', 'put 1 a:q 1 v'],
      'a recreation': ['table-replaced', 'drop', 'create', 'put 1 a:q 1 v'],
      'a restore in place': ['table-replaced', 'put 1 a:q 1 v', 'restore-in-place NAME'],
      'an added family': ['schema-changed', 'add-family c', 'put 1 c:q 1 v'],
      'a dropped family': ['schema-changed', 'drop-family b'],
      'empty flushes': [undefined, 'flush', 'flush', 'put 1 a:q 1 v', 'put 2 a:q 1 v'],
      'a disable': [undefined, 'put 1 a:q 1 v', 'disable', 'enable', 'put 2 a:q 1 v'],
    };
    const tables = await Promise.all(Object.keys(events).map(() => createTable(root)));
    for (const table of tables) await table.run('put 0 b:q 1 v', `snapshot ${table.name}`);
    await startWal(tables, root, onTestFinished);
    const checks = Object.entries(events).map(async ([label, [cause, ...commands]], index) => {
      const table = tables[index];
      const before = await table.observe();
      await table.waitForWindow(before.at);
      await table.run(...commands.map((command) => command.replace('NAME', table.name)));
      const [cells] = await table.run('cells');
      const eventTime = Date.now();
      await waitUntil(
        `a window after ${label}`,
        async () => Date.parse((await table.getStatus()).windows.at(-1).to) > eventTime,
        WAIT_MS,
      );
      const { gaps, windows } = await table.getStatus();
      expect(gaps[0]?.cause, label).toBe(cause);
      if (cause)
        await expect(expectScanned(table, [], Date.parse(gaps[0].from) + 1), label).rejects.toMatchObject({
          message: expect.stringMatching(/has a gap/),
          hint: expect.stringMatching(/times are/),
        });
      await expectScanned(table, cells, Date.parse(windows.at(-1).to));
      await expectScanned(table, ['0 b:q 1 v'], before.at);
    });
    await Promise.all(checks);
  });

  test('a policy archives an encrypted table, and its drill finds a write that left no trace', async ({
    onTestFinished,
  }) => {
    const [root, name, write] = [createTempDirectory(), createUniqueName('p'), createConfigWriter()];
    const table = await createTable(root, 1, 'ENCRYPTION=AES');
    const policy = { cluster: hbase.url, tables: table.name, cron: NEW_YEAR, continuous: true, destinations: root };
    const applyAndRun = async (settings) => {
      await fleet.ferry.policies.apply(fleet.loadConfig(write({ policies: { [name]: settings } })));
      await (await fleet.ferry.policies.run(name)).result();
    };
    onTestFinished(() => fleet.ferry.policies.delete(name));
    await applyAndRun(policy);
    await table.run(`put r a:q 1 ${MASTER_KEY}-in-a-cell`);
    const { table: restored } = await expectRestored(table, await table.observe());
    const readAll = async (location, directory) => {
      const store = await openTestStore(location);
      const paths = await listPaths(location, directory);
      return Buffer.concat((await Promise.all(paths.map((path) => Array.fromAsync(store.read(path))))).flat()).toString(
        'latin1',
      );
    };
    for (const text of [await readAll(root, '.snapferry/wal'), await readAll(hbase.root, `data/default/${restored}`)])
      expect(text).not.toContain('in-a-cell');

    await table.run('put-mixed unlogged 1 v');
    await applyAndRun(policy);
    await table.waitForWindow(Date.now());
    expect((await runToEnd('drill', root)).drills).toMatchObject([
      { passed: false, differences: { first: [{ row: 'unlogged' }] } },
    ]);
    await applyAndRun({ ...policy, continuous: false });
    await waitUntil('the archiver to stop', async () => (await table.getStatus()).state === 'stopped', WAIT_MS);
  });

  test('the archiver has gauges, pauses, continues as new, and frees the cluster when it is cancelled', async ({
    onTestFinished,
  }) => {
    const root = createTempDirectory();
    const table = await createTable(root);
    const { archiverWorkflowId } = await startWal([table], root, onTestFinished);
    const readGauge = async (name) => {
      const text = await (await fetch(`http://${metricsAddress}/metrics`)).text();
      return Number(new RegExp(`^snapferry_wal_${name}\\{.*table="${table.name}".*\\} (\\S+)$`, 'm').exec(text)?.[1]);
    };
    await expect.poll(() => readGauge('archiving'), { timeout: WAIT_MS }).toBe(1);
    await expect.poll(() => readGauge('lag_seconds'), { timeout: WAIT_MS }).toBeLessThan(30);

    const archiver = await fleet.ferry.run(archiverWorkflowId);
    await archiver.pause();
    await table.run('put r1 a:q 1 paused');
    await waitUntil('the pause', async () => (await table.getStatus()).lagSeconds > 8, WAIT_MS);
    await archiver.resume();

    const client = await connectToTemporal(getServer('temporal').address);
    onTestFinished(() => client.connection.close());
    const handle = client.workflow.getHandle(archiverWorkflowId);
    const { runId } = await handle.describe();
    await waitUntil(
      'a full history',
      async () => {
        await Promise.all(Array.from({ length: 100 }, () => handle.signal('archiverEvent', {})));
        return (await handle.describe()).historyLength > 2000 || (await handle.describe()).runId !== runId;
      },
      WAIT_MS,
    );
    await waitUntil('a new run', async () => (await handle.describe()).runId !== runId, WAIT_MS);
    await table.run('put r2 a:q 1 continued');
    const { at } = await table.observe();
    await table.waitForWindow(at);
    await expectScanned(table, ['r1 a:q 1 paused', 'r2 a:q 1 continued'], at);

    await archiver.cancel();
    await expect(archiver.result()).rejects.toMatchObject({ kind: 'cancelled' });
    expect(await fleet.walStatus(root)).toMatchObject({
      tables: [{ state: 'stopped', gaps: [] }],
      clusters: [{ peers: [] }],
    });
  });

  test('refuses a table whose writes it could not replay', async () => {
    const root = createTempDirectory();
    const [unlogged, ordered] = [await createTable(root), await createTable(root, 1, 'NEW_VERSION_BEHAVIOR=true')];
    await unlogged.run('set-attribute DURABILITY SKIP_WAL');
    await expect(runToEnd('startWal', unlogged.url, { to: root })).rejects.toThrow('DURABILITY SKIP_WAL');
    await expect(runToEnd('startWal', ordered.url, { to: root })).rejects.toThrow('NEW_VERSION_BEHAVIOR');
    await expect(fleet.walStatus(root)).rejects.toMatchObject({ kind: 'not-found' });
  });
});

/** Ends the archiver without any cleanup, as the loss of Temporal's state does. */
async function terminateArchiver({ archiverWorkflowId }, root) {
  const client = await connectToTemporal(getServer('temporal').address);
  await client.workflow.getHandle(archiverWorkflowId).terminate();
  await client.connection.close();
  // The activity learns of it with its next heartbeat.
  const readUpdateTime = () => JSON.parse(readFileSync(globSync(`${root}/.snapferry/wal/*/state.json`)[0])).updatedAt;
  await waitUntil('the activity to end', () => Date.now() - readUpdateTime() > 3000, WAIT_MS);
}

/** Returns once the current WALs have been closed and archived. */
async function archiveCurrentWals() {
  const listLive = async () => (await listPaths(hbase.root, 'WALs')).filter((path) => !path.endsWith('.meta'));
  const current = await listLive();
  const tables = ['hbase:namespace', ...(await hbase.client('tables'))[0]];
  await Promise.allSettled(tables.map((name) => hbase.client(`flush ${name}`)));
  await hbase.client('roll');
  await expect
    .poll(async () => (await listLive()).filter((path) => current.includes(path)), { timeout: 30_000, interval: 200 })
    .toEqual([]);
  return current.map((path) => `oldWALs/${path.split('/').at(-1)}`);
}

test("loses nothing when a region server crashes while Temporal's state is lost", async ({ onTestFinished }) => {
  const root = createTempDirectory();
  const table = await createTable(root, 4);
  const started = await startWal([table], root, onTestFinished);
  await table.run('start-writers 2 20');
  await table.waitForWindow(Date.now());
  await terminateArchiver(started, root);
  await hbase.server.kill();
  await hbase.server.start();
  await table.run('scan');
  expect(await runToEnd('startWal', table.url, { to: root })).toMatchObject({ backups: [], tables: [{ gaps: [] }] });
  await hbase.server.kill();
  await hbase.server.start();
  await table.run('scan');
  const [attempts] = await table.run('stop-writers');
  const last = await table.observe();
  await expectWritesUpTo(table, attempts, last.at);
  await expectRestored(table, last);
  expect((await table.getStatus()).gaps).toEqual([]);
});

test('records a lost WAL and a backlog over the limit as gaps, and shows and replaces a lost peer', async ({
  onTestFinished,
}) => {
  const [lostRoot, fullRoot] = [createTempDirectory(), createTempDirectory()];
  const [lost, full] = [await createTable(lostRoot), await createTable(fullRoot)];
  const [lostStart, fullStart] = await Promise.all([
    startWal([lost], lostRoot, onTestFinished),
    startWal([full], fullRoot, onTestFinished, { maxRetainedBytes: 100_000 }),
  ]);
  await Promise.all([terminateArchiver(lostStart, lostRoot), terminateArchiver(fullStart, fullRoot)]);
  await lost.run('put lost a:q 1 v');
  const lostWrite = await lost.observe();
  const lostFiles = await archiveCurrentWals();
  await full.run('load 200 1 1000');
  await archiveCurrentWals();
  await (await openTestStore(hbase.root)).remove(lostFiles);
  const [{ peers }] = (await fleet.walStatus(fullRoot)).clusters;
  expect(peers).toEqual([expect.objectContaining({ removal: expect.stringContaining('snapferry wal stop') })]);
  expect(peers[0].retainedBytes).toBeGreaterThan(400_000);
  await hbase.client(`remove-peer ${(await fleet.walStatus(lostRoot)).clusters[0].peers[0].id}`);

  await Promise.all([
    runToEnd('startWal', lost.url, { to: lostRoot }),
    runToEnd('startWal', full.url, { to: fullRoot, maxRetainedBytes: 100_000 }),
  ]);
  for (const [table, cause] of [
    [lost, 'missing-edits'],
    [full, 'retention-limit'],
  ]) {
    expect((await table.getStatus()).gaps).toMatchObject([{ cause }]);
    await expectRestored(table, await table.observe());
  }
  await expect(lost.restore(lostWrite.at)).rejects.toThrow('has a gap');
  expect((await hbase.client('peers'))[0]).not.toContain(peers[0].id);
  expect((await fleet.walStatus(lostRoot)).clusters[0].peers).toHaveLength(1);
});

test('the guide runs as written on the embedded server, whose background archiver is killed and resumed', async ({
  onTestFinished,
}) => {
  const root = createTempDirectory();
  const table = await createTable(root);
  const home = createHome();
  const killWorkers = () => {
    for (const entry of globSync(`${home.directory}/**/workers/*`).map((path) => basename(path).split('.')))
      if (isRunning({ pid: Number(entry[0]), started: entry[1] })) process.kill(Number(entry[0]), 'SIGKILL');
  };
  onTestFinished(killWorkers);
  const [start, recover, ...others] = readShellBlocks('continuous-backup.md').map((block) =>
    block.replaceAll('orders', table.name),
  );
  const env = { ...home.env, PROD: hbase.url, BACKUP: `file://${root}` };
  expect(others).toEqual([]);
  await runShellBlocks([start], env);
  await table.run('put r1 a:q 1 v');
  await table.waitForWindow(Date.now());
  killWorkers();
  await waitUntil('an idle archiver', async () => (await table.getStatus()).lagSeconds > 4, WAIT_MS);
  await table.run('put r2 a:q 1 w');
  const ACCIDENT = new Date((await table.observe()).at).toISOString();
  await table.run('delete r2 5');
  await runShellBlocks([start], env);
  const [{ peers }] = (await fleet.walStatus(root)).clusters;
  const { checks } = await fleet.doctor({ clusters: [hbase.url], destinations: [root], temporal: false });
  for (const { steps } of checks)
    expect(steps).toContainEqual(expect.objectContaining({ detail: expect.stringContaining(peers[0].id) }));

  const { stdout } = await runShellBlocks([recover], { ...env, ACCIDENT });
  expect(stdout).toContain(`The table is as it was at ${ACCIDENT}.`);
  expect(await hbase.client(`cells ${table.name}`, `cells ${table.name}_before`)).toEqual([
    ['r1 a:q 1 v', 'r2 a:q 6 w'],
    ['r1 a:q 1 v', 'r2 a:q 1 w'],
  ]);
  expect(await fleet.walStatus(root)).toMatchObject({
    tables: [{ state: 'stopped', gaps: [] }],
    clusters: [{ peers: [] }],
  });
});
