import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { buildScratchName } from '../../../src/operations/drill/types.ts';
import { buildTemporarySnapshotName } from '../../../src/operations/policy/types.ts';
import { describeWorkflowTree } from '../../../src/temporal/workflow-tree.ts';
import { createTestRoot, expectNoWorkingFiles, listPaths } from '../../support/backups.ts';
import { runCli } from '../../support/cli.ts';
import { useFleet } from '../../support/fleet.ts';
import { waitUntil } from '../../support/processes.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { startS3Proxy } from '../../support/s3-proxy.ts';
import { createConfigWriter, NEW_YEAR, startWebhook } from '../../support/schedules.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { createUniqueName, useHBase } from '../../support/shared-hbase.ts';
import { corruptFile } from '../../support/synthetic.ts';
import { connectToTemporal } from '../../support/temporal.ts';

await requireServers('temporal', 'minio', 'hdfs', 'hbase');

const hbase = useHBase();
const fleet = useFleet();

/** Returns a function that applies a per-test configuration file, in which the cluster is `prod`. */
function createApplier() {
  const write = createConfigWriter();
  const apply = async (content) => {
    const file = write({ clusters: { prod: hbase.url }, ...content });
    await fleet.ferry.policies.apply(fleet.loadConfig(file));
    return file;
  };
  onTestFinished(() => apply({}));
  return apply;
}

const getStatus = async (name) => (await fleet.ferry.policies.list()).find((item) => item.name === name);
const runNow = async (name) => (await fleet.ferry.policies.run(name)).result();
const listClusterNames = async (command, substring) =>
  (await hbase.client(command))[0].filter((name) => name.includes(substring)).sort();
const listSnapshotNames = async (root) => (await fleet.listSnapshots(root)).snapshots.map(({ name }) => name);

/** Resumes a paused schedule until `isDone`, then pauses it again. */
async function runScheduleUntil(name, isDone) {
  await fleet.ferry.policies.resume(name);
  await waitUntil(`runs of ${name}`, isDone, 100_000);
  await fleet.ferry.policies.pause(name);
  await waitUntil('its last run to end', async () => (await getStatus(name)).state === 'paused');
}

test('schedules back up, prune and drill a table, and the drill fails after a byte is corrupted', {
  timeout: 240_000,
}, async () => {
  const [table, policy, drill] = [createUniqueName(), createUniqueName('p'), createUniqueName('d')];
  const [root, webhook, apply] = [createTempDirectory(), await startWebhook(), createApplier()];
  await hbase.client(`create ${table} 2`, `load ${table} 300`, `load ${table} 300 2`);
  await (await fleet.ferry.backup(table, { cluster: hbase.url, to: root, name: `${table}-by-hand` })).result();
  await hbase.client(`compact ${table}`);

  const policies = { [policy]: { cluster: 'prod', tables: table, every: '2s', keep: { last: 2 }, destinations: root } };
  await apply({ webhook: webhook.url, policies });
  const seen = new Set();
  const hasSeenSnapshots = (count) => async () => {
    for (const name of await listSnapshotNames(root)) seen.add(name);
    return seen.size >= count;
  };
  await runScheduleUntil(policy, hasSeenSnapshots(2));
  const compacted = await listPaths(root, 'archive');
  const [, , scan] = await hbase.client(`load ${table} 400 3`, `compact ${table}`, `scan ${table} all`);
  await runScheduleUntil(policy, hasSeenSnapshots((await listSnapshotNames(root)).length + 2));

  expect(await listSnapshotNames(root)).toEqual([
    `${table}-by-hand`,
    ...Array(2).fill(expect.stringContaining(`${table}-by-${policy}-`)),
  ]);
  const files = await listPaths(root, 'archive');
  // Two regions of two families: the first two flushes of the manual backup, and the latest compaction.
  expect([compacted.length, files.length, files.filter((path) => compacted.includes(path)).length]).toEqual([
    12, 12, 8,
  ]);
  expect(await listClusterNames('snapshots', table)).toEqual([]);
  await expectNoWorkingFiles(root);

  await apply({
    webhook: webhook.url,
    policies,
    drills: { [drill]: { root, cluster: 'prod', target: '1h', every: '2s' } },
  });
  await runScheduleUntil(drill, async () => (await getStatus(drill)).state === 'running');
  const { lastDrill } = (await fleet.report(root)).tables[0];
  expect(lastDrill).toMatchObject({ passed: true, cluster: hbase.url, restoreSeconds: expect.any(Number) });
  const report = JSON.parse(readFileSync(lastDrill.page.slice('file://'.length).replace(/html$/, 'json')));
  expect(report).toMatchObject({ rows: scan.rows, cells: scan.cells });
  expect([
    await listClusterNames('tables', report.scratchTable),
    await listClusterNames('snapshots', report.scratchTable),
  ]).toEqual([[], []]);
  expect(await listPaths(hbase.root, `.snapferry/records/${report.scratchTable}`)).toEqual([]);
  expect(webhook.received).toEqual([]);

  // The cluster still has this file, so a clone alone would pass.
  corruptFile(
    join(
      root,
      files.find((path) => !compacted.includes(path)),
    ),
  );
  await runScheduleUntil(drill, () => webhook.received.length > 0);
  expect(webhook.received[0]).toMatchObject({ name: drill, message: expect.stringContaining('has a damaged file') });
  expect((await fleet.report(root)).tables[0].lastGood.snapshot).toBe(`${table}-by-hand`);
});

test('a drill that misses its target or is cancelled drops its own table and snapshot, and nothing else', async () => {
  const [table, root] = [createUniqueName(), createTempDirectory()];
  await hbase.client(`create ${table}`, `load ${table} 50`);
  await (await fleet.ferry.backup(table, { cluster: hbase.url, to: root, keepSnapshot: true })).result();
  const env = { SNAPFERRY_CONFIG: createConfigWriter()({ clusters: { prod: hbase.url } }) };
  const { code, json } = await runCli(['drill', root, '--cluster', 'prod', '--target', '1ms', '--json'], { env });
  expect([code, ...json.drills[0].checks.map(({ outcome }) => outcome)]).toEqual([
    1,
    'passed',
    'passed',
    'passed',
    'passed',
    'failed',
  ]);

  const run = await fleet.ferry.drill(root, { cluster: hbase.url });
  await waitUntil('the clone', async () => /: (Clone|Record|Compare)/.test((await run.status()).step));
  await run.cancel();
  expect([
    await listClusterNames('tables', 'snapferry_drill'),
    await listClusterNames('snapshots', 'snapferry_drill'),
  ]).toEqual([[], []]);
  expect(await listClusterNames('snapshots', table)).toHaveLength(1);
  expect((await runCli(['count', `prod/${table}`, '--json'], { env })).json.rows).toBe(
    (await hbase.client(`scan ${table}`))[0].rows,
  );
});

test('a destination that fails or is slow, and a dropped table, block no other backup and leave no snapshot', async () => {
  const [stem, policy, webhook] = [createUniqueName(), createUniqueName('p'), await startWebhook()];
  const [slow, fast] = [`${stem}_a`, `${stem}_b`];
  await hbase.client(...[slow, fast].flatMap((table) => [`create ${table}`, `load ${table} 50`]));
  const proxy = await startS3Proxy(getServer('minio').endpoint);
  const [healthy, broken] = [createTempDirectory(), proxy.before(createTestRoot('minio'))];
  let response = { status: 503, code: 'SlowDown' };
  proxy.onRequest = ({ path }) => (path.includes(`/archive/data/default/${slow}/`) ? response : undefined);
  const entry = { cluster: 'prod', tables: [`${stem}_?`, `${stem}_missing`], cron: NEW_YEAR, webhook: webhook.url };
  await createApplier()({ roots: { broken }, policies: { [policy]: { ...entry, destinations: ['broken', healthy] } } });

  const failure = runNow(policy).catch((error) => error);
  await waitUntil(
    'all other backups',
    async () => (await listSnapshotNames(healthy)).length + (await listSnapshotNames(broken)).length === 3,
  );
  response = { status: 403, code: 'AccessDenied' };
  const { message } = await failure;
  expect(message).toMatch(
    new RegExp(`no table ${stem}_missing.*\n${slow}: .*AccessDenied.*\n3 other backups succeeded`, 's'),
  );
  expect(webhook.received).toMatchObject([{ kind: 'policy', name: policy, message }]);
  expect(await listClusterNames('snapshots', stem)).toEqual([]);
  await expectNoWorkingFiles(broken);
  expect(await listSnapshotNames(healthy)).toContain((await listSnapshotNames(broken))[0]);
});

test('with no destination it keeps snapshots on the cluster, and deletes only its own', async () => {
  const [table, policy] = [createUniqueName(), createUniqueName('p')];
  const others = [`${table}-by-hand`, `${table}-kept-by-${policy}x-20200101T000000Z-0000`];
  await hbase.client(`create ${table}`, ...others.map((name) => `snapshot ${table} ${name}`));
  await createApplier()({
    policies: { [policy]: { cluster: 'prod', pattern: `${table}|none`, cron: NEW_YEAR, keep: { last: 1 } } },
  });
  await runNow(policy);
  // Simulates the snapshot of a run that was terminated in Temporal's UI.
  const run = { owner: `namespace default at ${getServer('temporal').address}`, startedAt: '2020-01-01T00:00:00.000Z' };
  await hbase.client(`snapshot ${table} ${buildTemporarySnapshotName(table, policy, run)}`);
  const { backups, pruned } = await runNow(policy);
  expect(pruned).toMatchObject([{ snapshotsKept: 1, snapshotsRemoved: 2 }]);
  expect(await listClusterNames('snapshots', table)).toEqual([...others, backups[0].snapshot].sort());
});

test('the next drill drops the scratch table of a terminated one', async () => {
  const [table, root] = [createUniqueName(), createTempDirectory()];
  await hbase.client(`create ${table}`, `load ${table} 50`);
  await (await fleet.ferry.backup(table, { cluster: hbase.url, to: root })).result();
  const client = await connectToTemporal(getServer('temporal').address);
  onTestFinished(() => client.connection.close());

  const terminated = await fleet.ferry.drill(root, { cluster: hbase.url });
  await waitUntil('the clone to start', async () =>
    /Clone|Record|Compare|Count/.test((await terminated.status()).step),
  );
  // A paused drill reads no rows, so it cannot reach the step that drops the table.
  await terminated.pause();
  const [, child] = await describeWorkflowTree(client, terminated.workflowId);
  const scratchTable = buildScratchName(child.memo.run);
  await waitUntil('the scratch table', async () => (await listClusterNames('tables', scratchTable)).length > 0);
  await client.workflow.getHandle(terminated.workflowId).terminate();
  await waitUntil('the child workflow to close', async () => {
    return (await client.workflow.getHandle(child.workflowId).describe()).status.name !== 'RUNNING';
  });
  expect(await listClusterNames('tables', scratchTable)).toEqual([scratchTable]);

  expect(await (await fleet.ferry.drill(root, { cluster: hbase.url })).result()).toMatchObject({ passed: true });
  expect([await listClusterNames('tables', scratchTable), await listClusterNames('snapshots', scratchTable)]).toEqual([
    [],
    [],
  ]);
});

test('a mirror destination is copied from the first one, and keeps its own retention', async () => {
  const [table, policy] = [createUniqueName(), createUniqueName('p')];
  const [first, longer, shorter] = [createTempDirectory(), createTempDirectory(), createTempDirectory()];
  await hbase.client(`create ${table}`, `load ${table} 10`);
  const destinations = [
    first,
    { root: longer, mirror: true, keep: { last: 3 } },
    { root: shorter, mirror: true, keep: { last: 1 } },
  ];
  await createApplier()({
    policies: { [policy]: { cluster: 'prod', tables: table, cron: NEW_YEAR, keep: { last: 2 }, destinations } },
  });
  const names = [];
  for (const _ of [1, 2, 3]) {
    const { backups, pruned } = await runNow(policy);
    expect(backups.map(({ place }) => place)).toEqual([first, longer, shorter].map((path) => `file://${path}`));
    // A backup that the mirror's retention would remove at once is not copied again.
    expect(pruned.at(-1).snapshotsRemoved).toBe(Math.min(names.length, 1));
    names.push(backups[0].snapshot);
  }
  expect(await Promise.all([first, longer, shorter].map(listSnapshotNames))).toEqual([
    names.slice(1),
    names,
    names.slice(2),
  ]);
  const record = JSON.parse(readFileSync(join(longer, `.snapferry/records/${names[0]}/record.json`)));
  expect(record).toMatchObject({ policy, mirror: { source: `file://${first}` }, metadataSha256: expect.any(String) });
  expect(await listPaths(longer, `.snapferry/records/${names[0]}`)).toContainEqual(
    expect.stringMatching(/metadata.json$/),
  );
});
