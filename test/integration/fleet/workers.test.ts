import { isDeepStrictEqual } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { describeWorkflowTree, listStartedActivities } from '../../../src/temporal/workflow-tree.ts';
import { createTestRoot, expectNoWorkingFiles, hashFiles, isSnapshotPublished } from '../../support/backups.ts';
import { buildExportArgs, runCli, startCli } from '../../support/cli.ts';
import { CORPUS_ROOT } from '../../support/corpus.ts';
import { findFreePort, waitUntil } from '../../support/processes.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { startS3Proxy } from '../../support/s3-proxy.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { MiB, writeSnapshot } from '../../support/synthetic.ts';
import { connectToTemporal, startTemporal } from '../../support/temporal.ts';
import { startTlsGateway } from '../../support/tls-gateway.ts';
import { getProgramPath } from '../../support/tools.ts';

await requireServers('temporal', 'minio');

const createFleetEnv = () => ({
  TEMPORAL_ADDRESS: getServer('temporal').address,
  SNAPFERRY_TASK_QUEUE: crypto.randomUUID(),
});

async function startWorker(env, args = [], wrapper = []) {
  const worker = startCli(['worker', ...args], { env, wrapper });
  await waitUntil('the worker to start', () => worker.stderr.includes('Worker started'));
  return worker;
}

test('an export on three workers finishes while one is killed, one is suspended and resumed, and Temporal restarts', {
  timeout: 240_000,
}, async () => {
  const temporal = await startTemporal(createTempDirectory());
  onTestFinished(temporal.stop);
  const env = { TEMPORAL_ADDRESS: temporal.address };
  const workers = await Promise.all([0, 1, 2].map(() => startWorker(env)));
  const [from, direct] = [createTempDirectory(), createTestRoot('minio')];
  const files = writeSnapshot(from, 's', [9 * MiB, 9 * MiB, ...Array(100).fill(MiB / 2)]);
  const proxy = await startS3Proxy(getServer('minio').endpoint);
  const command = startCli(buildExportArgs('s', from, proxy.before(direct), '--max-rate', '100KiB', '--json'), { env });

  const client = await connectToTemporal(temporal.address);
  const getWorkflowId = () => /Started run (\S+)/.exec(command.stderr)[1];
  async function getBusyWorkerPids() {
    const activities = listStartedActivities(await describeWorkflowTree(client, getWorkflowId()));
    return new Set(activities.map(({ lastWorkerIdentity }) => Number.parseInt(lastWorkerIdentity, 10)));
  }
  await waitUntil('every worker to copy', async () => (await getBusyWorkerPids()).size === 3);

  workers[0].kill();
  workers[1].kill('SIGSTOP');
  await waitUntil('the third worker to take over', async () => {
    return isDeepStrictEqual(await getBusyWorkerPids(), new Set([workers[2].pid]));
  });
  await client.connection.close();
  workers[1].kill('SIGCONT');
  await temporal.restart();
  expect(await runCli(['throttle', getWorkflowId(), 'off'], { env })).toMatchObject({ code: 0 });

  const { code, json, stderr } = await command.ended;
  expect(code, stderr).toBe(0);
  expect(json).toMatchObject({ filesCopied: files.length, filesSkipped: 0 });
  expect(await hashFiles(direct)).toEqual(files);
  await expectNoWorkingFiles(direct, files.slice(0, 2));
});

test('a worker logs JSON, serves metrics, and releases its activities on SIGTERM', async () => {
  const env = createFleetEnv();
  const metrics = `127.0.0.1:${await findFreePort()}`;
  const [from, to] = [createTempDirectory(), createTestRoot('disk')];
  const files = writeSnapshot(from, 's', [4 * MiB]);
  const command = startCli(buildExportArgs('s', from, to, '--max-rate', '200KiB'), { env });
  await waitUntil('the hint to start a worker', () =>
    command.stderr.includes(`snapferry worker --task-queue ${env.SNAPFERRY_TASK_QUEUE}`),
  );

  const first = await startWorker(env, ['--metrics', metrics, '--grace', '0s']);
  const scrapeMetrics = async () => (await fetch(`http://${metrics}/metrics`)).text();
  await waitUntil('bytes in the metrics', async () => /snapferry_bytes_total\{.*\} [1-9]/.test(await scrapeMetrics()));
  expect(await scrapeMetrics()).toContain('temporal_worker_task_slots_available');
  first.kill('SIGTERM');
  const { code, stderr } = await first.ended;
  expect(code).toBe(0);
  expect(
    stderr
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)),
  ).toContainEqual(expect.objectContaining({ level: 'info', msg: 'Run started', workflowType: 'exportSnapshot' }));

  await runCli(['throttle', /Started run (\S+)/.exec(command.stderr)[1], 'off'], { env });
  await startWorker(env);
  expect((await command.ended).code).toBe(0);
  expect(await hashFiles(to)).toEqual(files);
});

test('a file:// root that the workers do not share is detected', async () => {
  const env = createFleetEnv();
  const [from, to] = [createTempDirectory(), createTempDirectory()];
  writeSnapshot(from, 's', [4 * MiB]);
  const first = await startWorker(env, ['--grace', '0s']);
  const command = startCli(buildExportArgs('s', from, to, '--max-rate', '200KiB'), { env });
  await waitUntil('the copy to start', () => /^\S+ Copy/m.test(command.stderr));
  first.kill('SIGTERM');
  // This worker has a read-only disk of its own at the same path, so any write would end the run another way.
  await startWorker(
    { ...env, DISK: to },
    [],
    [
      getProgramPath('util-linux', 'unshare'),
      '--map-root-user',
      '--mount',
      'sh',
      '-c',
      'mount -t tmpfs -o ro tmpfs "$DISK" && exec "$@"',
      'sh',
    ],
  );
  expect(await command.ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('the workers do not share that directory'),
  });
  expect(await isSnapshotPublished(to, 's')).toBe(false);
});

test("commands and workers follow Temporal's settings for TLS and an API key", async () => {
  const service = createFleetEnv();
  const gateway = await startTlsGateway(service.TEMPORAL_ADDRESS, 'the-api-key');
  const env = {
    ...service,
    TEMPORAL_ADDRESS: gateway.address,
    TEMPORAL_TLS_SERVER_CA_CERT_PATH: gateway.ca,
    TEMPORAL_TLS_SERVER_NAME: 'localhost',
    TEMPORAL_API_KEY: 'the-api-key',
  };
  const worker = await startWorker(env);
  expect(await runCli(buildExportArgs('split', CORPUS_ROOT, createTestRoot('disk')), { env })).toMatchObject({
    code: 0,
  });
  expect(worker.stderr).not.toContain('the-api-key');
  for (const args of [['worker'], ['status']]) {
    expect(await runCli(args, { env: { ...env, TEMPORAL_API_KEY: 'wrong' } })).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/Cannot reach Temporal.*wrong key/),
    });
  }
});
