import { readdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, test } from 'vitest';
import { createTestRoot, listPaths } from '../../support/backups.ts';
import { createHome, runCli } from '../../support/cli.ts';
import { CORPUS_ROOT } from '../../support/corpus.ts';
import { useFleet } from '../../support/fleet.ts';
import { createHdfsDirectory, createLiveRoot, listHdfsTree } from '../../support/live.ts';
import { findFreePort, waitUntil } from '../../support/processes.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { startHttpServer } from '../../support/webhdfs.ts';

await requireServers('temporal', 'minio', 'hdfs');

const fleet = useFleet();
Object.assign(process.env, getServer('hdfs').env);
const WRITE_STEPS = { read: 'ok', write: 'ok', 'conditional write': 'ok', checksum: 'ok', delete: 'ok' };

const runDoctor = (args, env = {}) => runCli(['doctor', ...args, '--no-temporal', '--json'], { env });
const getStatuses = ({ steps }) => Object.fromEntries(steps.map(({ step, status }) => [step, status]));

/** Returns the name, detail and fix of the only failed step. */
async function getFailure(command) {
  const { code, json } = await command;
  const failed = json.checks.flatMap(({ steps }) => steps).filter(({ status }) => status === 'failed');
  expect({ code, ok: json.ok, failures: failed.length }).toEqual({ code: 1, ok: false, failures: 1 });
  return `${failed[0].step}: ${failed[0].detail} ${failed[0].fix}`;
}

test('passes healthy roots of each kind, and leaves no files or directories behind', async () => {
  const [disk, s3, hdfs] = [
    createTestRoot('disk'),
    createTestRoot('minio'),
    await createHdfsDirectory('alice', 'staff'),
  ];
  const args = [`file://${disk.url}`, s3.url, `${hdfs.url}/not/yet`, '--endpoint', s3.s3.endpoint];
  const { code, json } = await runDoctor(args, { HADOOP_USER_NAME: 'alice' });
  const remote = { name: 'ok', port: 'ok', login: 'ok', ...WRITE_STEPS };
  expect(json.checks.map(getStatuses)).toMatchObject([
    { ...WRITE_STEPS, rename: 'ok' },
    { ...remote, rename: 'skipped' },
    { ...remote, rename: 'ok' },
  ]);
  expect(code).toBe(0);
  expect([readdirSync(dirname(disk.url)), await listPaths(s3), await listHdfsTree(hdfs.path)]).toEqual([[], [], []]);
});

test('only reads a source, which is hbase.rootdir by default', async () => {
  const root = await createHdfsDirectory('hbase', 'hadoop');
  await fleet.export({ snapshot: 'plain', from: CORPUS_ROOT, to: root.url });
  const unprivilegedEnv = { HADOOP_USER_NAME: 'alice' };
  for (const args of [['--source', root.url], [`-Dhbase.rootdir=${root.url}`]]) {
    const { json } = await runDoctor(args, unprivilegedEnv);
    expect(json.checks.map(getStatuses)).toEqual([{ name: 'ok', port: 'ok', login: 'ok', read: 'ok' }]);
    expect(json.checks[0].steps.at(-1).detail).toContain('snapshot plain and one of its files');
  }
  expect(await getFailure(runDoctor([root.url], unprivilegedEnv))).toMatch(/^write: .*user=alice.*HADOOP_USER_NAME/);
});

test('names the step that fails, and what to fix', async () => {
  const { url, s3 } = createTestRoot('minio');
  const endpoint = ['--endpoint', s3.endpoint];
  const website = await startHttpServer((_, response) => response.writeHead(404).end('<html>'));
  const [privateRoot, worldWritableRoot] = [
    await createHdfsDirectory('hbase', 'hadoop', '700'),
    await createLiveRoot('777'),
  ];
  const alice = { HADOOP_USER_NAME: 'alice' };

  expect(
    await getFailure(runDoctor(['hdfs:///hbase'], { HADOOP_CONF_DIR: undefined, HBASE_CONF_DIR: undefined })),
  ).toMatch(/^name: .*HADOOP_CONF_DIR/);
  expect(await getFailure(runDoctor([`webhdfs://${await getClosedAddress()}/hbase`]))).toMatch(
    /^port: .*ECONNREFUSED.*web port/,
  );
  expect(await getFailure(runDoctor([`webhdfs://${website}/hbase`]))).toMatch(/^login: .*web port/);
  expect(await getFailure(runDoctor([url, ...endpoint], { AWS_SECRET_ACCESS_KEY: 'wrong' }))).toMatch(
    /^login: .*AWS_SECRET_ACCESS_KEY/,
  );
  expect(await getFailure(runDoctor(['s3://no-such-bucket/hbase', ...endpoint]))).toMatch(/^read: .*Create the bucket/);
  expect(await getFailure(runDoctor(['--source', privateRoot.url], alice))).toMatch(/^read: .*Permission denied/);
  expect(await getFailure(runDoctor(['--source', `file://${createTestRoot('disk').url}`]))).toMatch(
    /^read: .*does not exist/,
  );
  expect(await getFailure(runDoctor([worldWritableRoot.url], alice))).toMatch(/^owner: .*Run the worker as hbase/);
  expect(await listHdfsTree(worldWritableRoot.path)).toHaveLength(1);
  expect((await runDoctor(['ftp://host/hbase'])).code).toBe(2);
});

test('starts the embedded server, reports its history retention, and stops it', async () => {
  const home = createHome();
  const { code, stdout } = await home.run(['doctor']);
  expect(stdout).toMatch(/ok +connect +the embedded server.*\n +ok +histories .*400 days\n +ok +worker/);
  expect(code).toBe(0);
  expect(home.server()).toBeUndefined();
});

test("checks a fleet's Temporal connection, namespace and workers", async () => {
  const { json } = await waitUntil('the worker to poll', async () => {
    const result = await runCli(['doctor', '--json']);
    return result.code === 0 && result;
  });
  expect(json.checks.map(getStatuses)).toEqual([
    { connect: 'ok', histories: 'warning', 'payload key': 'warning', worker: 'ok' },
  ]);
  const getFleetFailure = (args, env?) => getFailure(runCli(['doctor', '--json', ...args], { env }));
  expect(await getFleetFailure(['--task-queue', 'idle'])).toMatch(/^worker: .*snapferry worker --task-queue idle/);
  expect(await getFleetFailure([], { TEMPORAL_NAMESPACE: 'other' })).toMatch(/^histories: .*TEMPORAL_NAMESPACE/);
  expect(await getFleetFailure([], { TEMPORAL_ADDRESS: await getClosedAddress() })).toMatch(
    /^connect: .*TEMPORAL_ADDRESS/,
  );
});

async function getClosedAddress() {
  return `127.0.0.1:${await findFreePort()}`;
}
