// Delegation tokens need a KDC, so store/hdfs-security.test.ts has those.

import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createTestRoot } from '../../support/backups.ts';
import { buildExportArgs, runCli, startCli } from '../../support/cli.ts';
import { CORPUS_ROOT, getCorpusCase } from '../../support/corpus.ts';
import { makeCertificates } from '../../support/lab/security.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { S3_KEYS } from '../../support/s3-servers.ts';
import { createConfigWriter, NEW_YEAR, startWebhook } from '../../support/schedules.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { connectToTemporal, fetchHistories } from '../../support/temporal.ts';
import { startTlsGateway } from '../../support/tls-gateway.ts';
import { startHttpServer } from '../../support/webhdfs.ts';

await requireServers('temporal', 'minio');

test('no secret appears in a history, a log, an error or a report, whether it is accepted or rejected', async () => {
  const [backup, queue, name] = [createTempDirectory(), randomUUID(), `d${randomUUID()}`];
  const [temporal, webhook] = [
    await startTlsGateway(getServer('temporal').address, 'secret-api-key'),
    await startWebhook(403),
  ];
  const { ca, key, certificate } = makeCertificates(createTempDirectory());
  let login = '';
  const gateway = await startHttpServer(
    ({ headers }, response) => {
      login = headers.authorization;
      response.writeHead(401).end(`<html>${login} is wrong</html>`);
    },
    { key: readFileSync(key), cert: readFileSync(certificate) },
  );
  const secrets = {
    ...S3_KEYS,
    AWS_SESSION_TOKEN: 'secret-session-token',
    TEMPORAL_API_KEY: 'secret-api-key',
    SNAPFERRY_KNOX_PASSWORD: 'secret-password',
    SNAPFERRY_MASTER_KEY: getCorpusCase('encrypted').expected.encryption.keyHex,
  };
  const env = {
    ...secrets,
    HOOK: `${webhook.url}/secret-path`,
    SNAPFERRY_KNOX_USER: 'me',
    SNAPFERRY_TASK_QUEUE: queue,
    SNAPFERRY_CONFIG: createConfigWriter()({
      drills: { [name]: { root: join(backup, 'missing'), cron: NEW_YEAR, webhook: { env: 'HOOK' } } },
    }),
    TEMPORAL_ADDRESS: temporal.address,
    TEMPORAL_TLS_SERVER_CA_CERT_PATH: temporal.ca,
    TEMPORAL_TLS_SERVER_NAME: 'localhost',
  };
  const worker = startCli(['worker', '--log-level', 'debug'], { env });
  const outputs = [];
  async function expectCommand(args, code, text, extraEnv = {}) {
    const result = await runCli(args, { env: { ...env, ...extraEnv } });
    outputs.push(result.stdout, result.stderr);
    expect([result.code, result.stdout + result.stderr]).toEqual([code, expect.stringMatching(text)]);
  }
  const buildArgs = (to, ...flags) => buildExportArgs('encrypted', CORPUS_ROOT, to, '--json', ...flags);
  await Promise.all([
    expectCommand(buildArgs(backup), 0, /"compared": ?true/),
    expectCommand(buildArgs(createTestRoot('minio')), 1, /token/i),
    expectCommand(buildArgs(`swebhdfs://${gateway}/knox/webhdfs/v1/b`, `-Dsnapferry.tls.ca=${ca}`), 1, /KNOX_PASSWORD/),
    expectCommand(['status'], 1, /Cannot reach Temporal/, { TEMPORAL_API_KEY: 'secret-api-key-of-old' }),
    expectCommand(['policy', 'apply'], 0, name).then(() => expectCommand(['policy', 'run', name], 1, /missing/)),
  ]);
  await expectCommand(['policy', 'delete', name], 0, name);
  expect([login, webhook.received.length]).toEqual([`Basic ${btoa('me:secret-password')}`, 1]);

  const client = await connectToTemporal(getServer('temporal').address);
  onTestFinished(() => client.connection.close());
  const runs = new Set(worker.stderr.match(/(?<="workflowId":")[^"]+/g));
  expect(runs.size).toBeGreaterThanOrEqual(4);
  const histories = (await Promise.all([...runs].map((id) => fetchHistories(client, id)))).flat();
  const reports = readdirSync(join(backup, '.snapferry'), { recursive: true }).filter((path) =>
    /\.(json|html)$/.test(path),
  );
  expect(reports).toContainEqual(expect.stringMatching(/\.html$/));
  const texts = [
    ...outputs,
    worker.stderr,
    JSON.stringify(webhook.received),
    ...histories.map((history) => Buffer.from(history.constructor.encode(history).finish()).toString()),
    ...reports.map((path) => readFileSync(join(backup, '.snapferry', path), 'utf8')),
  ];
  const secretValues = [...Object.values(secrets), 'secret-path', btoa('me:secret-password')];
  expect(secretValues.filter((secret) => texts.some((text) => text.includes(secret)))).toEqual([]);
});
