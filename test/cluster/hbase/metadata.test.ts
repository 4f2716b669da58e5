import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { createTestRoot, expectNoWorkingFiles, listPaths } from '../../support/backups.ts';
import { createHome, runCli } from '../../support/cli.ts';
import { CORPUS_ROOT } from '../../support/corpus.ts';
import { useFleet } from '../../support/fleet.ts';
import { startHBase } from '../../support/lab.ts';
import { expectSuccess } from '../../support/live.ts';
import { waitUntil } from '../../support/processes.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { requireServers } from '../../support/servers.ts';
import { createUniqueName, useHBase } from '../../support/shared-hbase.ts';
import { corruptFile } from '../../support/synthetic.ts';

await requireServers('temporal', 'minio', 'hdfs', 'hbase');

const ACCESS_CONTROLLER = 'org.apache.hadoop.hbase.security.access.AccessController';
const SETTINGS = {
  'hbase.security.authorization': true,
  'hbase.coprocessor.master.classes': ACCESS_CONTROLLER,
  'hbase.coprocessor.region.classes': ACCESS_CONTROLLER,
  'hbase.quota.enabled': true,
};
const unsecured = useHBase();
const fleet = useFleet();
const sourceDirectory = createTempDirectory();
/** Only the test that deletes `source` uses it. */
let source: Awaited<ReturnType<typeof startHBase>>;
let target: Awaited<ReturnType<typeof startHBase>>;

beforeAll(async () => {
  [source, target] = await Promise.all(
    [sourceDirectory, createTempDirectory()].map((directory) => startHBase(directory, { settings: SETTINGS })),
  );
}, 300_000);
afterAll(() => Promise.all([source?.stop(), target?.stop()]));

const runToEnd = async (method, ...args) => (await fleet.ferry[method](...args)).result();
const listMetadata = async (hbase, pattern) => (await hbase.client('metadata'))[0].filter((line) => pattern.test(line));
const listGrantees = async (scope) => (await target.client(`acl ${scope}`))[0].map((line) => line.split(' ')[0]);
const getStates = ({ restores }) => Object.fromEntries(restores.map(({ table, state }) => [table, state]));

/** A backup of a table with a grant and a quota, in a namespace with both and a setting. The target ends without tables. */
async function backUpOnTarget() {
  const [namespace, root] = [createUniqueName('own'), createTempDirectory()];
  const table = `${namespace}:orders`;
  onTestFinished(async () => target.client(...(await target.client('tables'))[0].map((name) => `drop ${name}`)));
  await target.client(
    `namespace ${namespace}`,
    `configure ${namespace} team sales`,
    `create ${table}`,
    `put ${table} r a:q 1 v`,
    ...[`alice R ${table}`, `bob RW ${table}`, `carol C @${namespace}`].map((grant) => `grant ${grant}`),
    `throttle ${table} READ_NUMBER 5000`,
  );
  await runToEnd('backup', table, { cluster: target.url, to: root, name: namespace });
  return { namespace, table, root, metadataPath: join(root, '.snapferry/records', namespace, 'metadata.json') };
}

test('a lost cluster is restored from its bucket alone, with rows, namespaces, ACLs, quotas and the policy', {
  timeout: 400_000,
}, async () => {
  const tables = ['billing:invoices', 'billing:refunds', 'orders'];
  const bucket = createTestRoot('minio');
  await source.client(
    'namespace billing',
    'namespace unused',
    'configure billing hbase.namespace.quota.maxtables 2',
    'configure unused owner Zoë',
    ...tables.flatMap((table, seed) => [`create ${table}`, `load ${table} 200 ${seed} 1000`]),
    ...['alice R orders', '@analysts R orders a', 'bob RW billing:invoices b q'].map((grant) => `grant ${grant}`),
    ...['carol RWC @billing', 'dave C @unused', 'erin R @default', 'frank A'].map((grant) => `grant ${grant}`),
    'throttle orders WRITE_SIZE 9007199254740993 HOURS',
    'throttle orders READ_NUMBER 7000 MINUTES alice',
    'throttle @billing REQUEST_NUMBER 9000',
    'throttle @unused READ_CAPACITY_UNIT 10 DAYS dave',
    'throttle * REQUEST_SIZE 8000000 SECONDS bob',
    'throttle * WRITE_NUMBER 90000',
    'limit-space billing:invoices 5000000000 NO_INSERTS',
    'limit-space @billing 9000000000 NO_WRITES',
    'bypass-quotas carol',
  );
  const notOfOtherTests = /^(?!.*own_)/;
  const expectedMetadata = await listMetadata(source, notOfOtherTests);
  const expectedRows = await source.client(...tables.map((table) => `scan ${table} all`));
  expect(expectedMetadata.length).toBeGreaterThan(20);

  const oldHome = createHome();
  const configFile = join(oldHome.directory, 'snapferry.yaml');
  const nightly = { cluster: 'prod', tables: '*', cron: '0 0 1 1 *', timeZone: 'Europe/Berlin', keep: { daily: 7 } };
  const policy = { ...nightly, maxRate: '08:00=50MiB,20:00=off', destinations: 'bucket' };
  const config = { roots: { bucket }, clusters: { prod: source.url }, policies: { nightly: policy } };
  writeFileSync(configFile, JSON.stringify(config));
  const [expectedSchedule] = fleet.loadConfig(configFile).schedules;
  writeFileSync(configFile, JSON.stringify({ ...config, webhook: 'http://127.0.0.1:9/secret-hook' }));
  const env = { SNAPFERRY_CONFIG: configFile };
  await expectSuccess(oldHome.run(['policy', 'apply', '--json'], { env }));
  await expectSuccess(oldHome.run(['policy', 'run', 'nightly', '--json'], { env }));
  await source.stop();
  await waitUntil('the embedded server to stop', () => !oldHome.server());
  for (const directory of [sourceDirectory, oldHome.directory]) rmSync(directory, { recursive: true });

  const options = { cluster: target.url };
  const plan = await runToEnd('restoreAll', bucket, { ...options, dryRun: true });
  expect(plan).toMatchObject({ ok: true, restores: tables.map((table) => ({ table, state: 'planned' })) });
  expect(await target.client('tables')).toEqual([[]]);
  expect(await listMetadata(target, /billing|unused/)).toEqual([]);

  onTestFinished(() => target.client(...tables.map((table) => `drop ${table}`)));
  const newHome = createHome();
  const args = ['restore', bucket.url, '--all', '--cluster', target.url, '--endpoint', bucket.s3.endpoint, '--json'];
  const killed = newHome.start([...args, '--max-rate', '10KiB']);
  await waitUntil('the copies', () => /Copy|in parallel/.test(killed.stderr));
  killed.kill();
  await killed.ended;
  const resumed = await newHome.run(args);
  expect(resumed.stderr).toContain('Resuming run restore-all-');
  const result = await expectSuccess(resumed);

  expect(result.restores).toMatchObject(
    tables.map((table) => ({ table, state: 'restored', comparison: { rows: 200 } })),
  );
  expect(await target.client(...tables.map((table) => `scan ${table} all`))).toEqual(expectedRows);
  expect(await listMetadata(target, notOfOtherTests)).toEqual(expectedMetadata);
  expect(await listGrantees('*')).not.toContain('frank');
  expect(result.metadata.notApplied).toMatchObject([{ item: 'grant of A to frank', outcome: 'withheld' }]);
  expect(plan.metadata).toEqual(result.metadata);
  await expectNoWorkingFiles(target.root);

  const recoveredFile = join(newHome.directory, 'recovered.yaml');
  writeFileSync(recoveredFile, JSON.stringify(result.policies[0].config));
  expect(fleet.loadConfig(recoveredFile).schedules).toEqual([{ ...expectedSchedule, file: recoveredFile }]);

  // Another Temporal knows nothing of the first run.
  await target.client('revoke alice R orders', 'drop billing:refunds');
  expect(getStates(await runToEnd('restoreAll', bucket, options))).toEqual({
    'billing:invoices': 'already-restored',
    'billing:refunds': 'restored',
    orders: 'already-restored',
  });
  expect(await listGrantees('orders')).not.toContain('alice');
});

test('a restore never widens the access that the target defines, and a drill applies nothing', async () => {
  const { namespace, table, root } = await backUpOnTarget();
  const restore = (as, options = {}) => runToEnd('restore', { root, table }, { cluster: target.url, as, ...options });
  await target.client(
    `revoke bob RW ${table}`,
    `revoke carol C @${namespace}`,
    `configure ${namespace} team finance`,
    `throttle ${table} READ_NUMBER 6000`,
  );
  const before = await listMetadata(target, new RegExp(namespace));

  const { metadata } = await restore(table, { replace: true });
  expect(metadata.notApplied.map(({ item, outcome }) => `${outcome}: ${item}`)).toEqual([
    'withheld: setting team=sales',
    'withheld: grant of C to carol',
    'withheld: quota READ_NUMBER of 5000 in 1 SECONDS per MACHINE',
    'withheld: grant of RW to bob',
  ]);
  const drill = await fleet.ferry.drill(root, { cluster: target.url });
  expect(await drill.result()).toMatchObject({ passed: true });
  expect(await listMetadata(target, new RegExp(`${namespace}|snapferry_drill`))).toEqual(before);

  const [copy, predefined, bare] = ['copy', 'predefined', 'bare'].map((name) => `${namespace}_${name}`);
  await target.client(`grant alice R ${predefined} a`);
  await Promise.all([
    restore(copy, { target: copy }),
    restore(predefined, { target: predefined }),
    restore(bare, { target: bare, metadata: false }),
  ]);
  expect(await listMetadata(target, new RegExp(`^(alice|bob) .*${namespace}_`))).toEqual([
    expect.stringMatching(`^alice .*table=${copy}, family=null.*actions=READ]`),
    expect.stringMatching(`^alice .*table=${predefined}, family=a`),
  ]);
  expect(await listMetadata(target, new RegExp(`${namespace}_(copy|bare).*5000req/sec`))).toHaveLength(1);
});

test('a cluster without access control or quotas gets the rows, and the command lists the rest and exits 1', async () => {
  const { table, root } = await backUpOnTarget();
  const { code, stdout, stderr } = await runCli(['restore', root, '--as', `${unsecured.url}/${table}`]);
  expect(stdout).toMatch(/^Restored backup .*has no AccessController.*grant of RW to bob/s);
  expect(stdout).toMatch(/does not have quotas enabled.\n.*READ_NUMBER of 5000/);
  expect(stdout + stderr).not.toMatch(/export/i);
  expect(code).toBe(1);
  expect(await unsecured.client(`cells ${table}`)).toEqual([['r a:q 1 v']]);

  await unsecured.client(`put ${table} later a:q 1 v`);
  const restoreAll = (options) => runToEnd('restoreAll', root, { cluster: unsecured.url, tables: [table], ...options });
  expect(await restoreAll()).toMatchObject({ ok: false, restores: [{ state: 'restored', filesCopied: 0 }] });
  expect(await restoreAll({ metadata: false })).toMatchObject({ ok: true, restores: [{ state: 'already-restored' }] });
  expect(await unsecured.client(`scan ${table}`)).toMatchObject([{ rows: 2 }]);
});

test('metadata is copied and pruned with its backup, and its corruption is reported and never applied', async () => {
  const { namespace, table, root, metadataPath } = await backUpOnTarget();
  const copy = createTempDirectory();
  await fleet.export({ snapshot: namespace, from: root, to: copy });
  const intact = readFileSync(metadataPath, 'utf8');
  expect(readFileSync(metadataPath.replace(root, copy), 'utf8')).toBe(intact);

  writeFileSync(metadataPath, intact.replaceAll('"alice"', '"alicf"'));
  expect(await fleet.verifySnapshot(root, namespace)).toMatchObject({ ok: false, problemCount: 1 });
  await expect(fleet.export({ snapshot: namespace, from: root, to: copy })).rejects.toMatchObject({ kind: 'damaged' });
  const as = `${namespace}_copy`;
  const { metadata, comparison } = await runToEnd('restore', { root, table }, { cluster: target.url, as });
  expect([comparison.rows, metadata.notApplied]).toMatchObject([1, [{ outcome: 'failed', kind: 'damaged' }]]);
  expect(await listGrantees(as)).toHaveLength(1);

  await fleet.export({ snapshot: namespace, from: copy, to: root });
  expect(readFileSync(metadataPath, 'utf8')).toBe(intact);
  await runToEnd('backup', table, { cluster: target.url, to: root });
  await runToEnd('prune', root, { keep: { last: 1 }, delete: true });
  expect(existsSync(metadataPath)).toBe(false);
  expect((await listPaths(root)).filter((path) => path.endsWith('/metadata.json'))).toHaveLength(1);
});

test('--all selects by name and time, and a table that fails stops no other', async () => {
  const [prefix, root] = [createUniqueName('own'), createTempDirectory()];
  const [corrupt, exists, good, newer, unselected] = ['_corrupt', '_exists', '_good', '_newer', 'x'].map(
    (name) => prefix + name,
  );
  const createTable = (table) => [`create ${table}`, `put ${table} r a:q 1 first`];
  const backUp = (tables) => runToEnd('backup', tables, { cluster: unsecured.url, to: root, metadata: false });
  await unsecured.client(...[corrupt, exists, good, unselected].flatMap(createTable));
  await backUp(`${prefix}*`);
  const before = new Date();
  await unsecured.client(...createTable(newer), `put ${good} r a:q 2 second`);
  await backUp([good, newer]);
  await fleet.export({ snapshot: 'empty', from: CORPUS_ROOT, to: root });
  corruptFile(join(root, (await listPaths(root, `archive/data/default/${corrupt}`))[0]));
  await target.client(`create ${exists}`);
  onTestFinished(() => target.client(`drop ${exists}`, `drop ${good}`));

  const args = ['restore', root, '--all', '--cluster', target.url, '--before', before.toISOString(), '--json'];
  expect(await runCli(args)).toMatchObject({ code: 2, stderr: expect.stringContaining('--source-cluster') });
  const { code, json } = await runCli([...args, `${prefix}_*`]);
  expect(getStates(json)).toEqual({ [corrupt]: 'failed', [exists]: 'failed', [good]: 'restored', [newer]: 'skipped' });
  expect(json.restores.map(({ error }) => error?.kind)).toEqual(['damaged', 'exists', undefined, undefined]);
  expect(json.warnings).toEqual([expect.stringContaining('no metadata')]);
  expect(code).toBe(3);
  expect(await target.client('tables', `cells ${good}`, `cells ${exists}`)).toEqual([
    [exists, good],
    ['r a:q 1 first'],
    [],
  ]);
});
