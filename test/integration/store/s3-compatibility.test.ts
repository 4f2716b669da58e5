// The proxy reproduces the documented behaviour of services other than the test servers.
import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { openBareStore, openStore } from '../../../src/store/open.ts';
import { listFilesRecursively, readBytes } from '../../../src/store/reading.ts';
import { parseRoot } from '../../../src/store/registry.ts';
import { Bucket } from '../../../src/store/s3/bucket.ts';
import { formatSiteXml } from '../../support/lab/java.ts';
import { createTempDirectory, createUnusedRoot } from '../../support/roots.ts';
import { startS3Proxy } from '../../support/s3-proxy.ts';
import { S3_KEYS } from '../../support/s3-servers.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { startHttpServer } from '../../support/webhdfs.ts';

await requireServers('minio');

const bytes = Buffer.from('bytes');

afterEach(() => vi.unstubAllEnvs());

async function createProxiedRoot(settings = {}) {
  const proxy = await startS3Proxy(getServer('minio').endpoint);
  // Connections are cached by their settings, and a port can be reused.
  return { proxy, root: proxy.before({ ...createUnusedRoot('minio'), s3: { unique: randomUUID(), ...settings } }) };
}

test.for([
  { status: 501, code: 'NotImplemented' },
  { status: 400, code: 'InvalidArgument' },
  { status: 405, code: 'MethodNotAllowed' },
])('keys are deleted one by one after DeleteObjects fails with $code', async (fault) => {
  const { proxy, root } = await createProxiedRoot();
  const store = await openStore(root);
  for (const path of ['a', 'd/b', 'd/c']) await store.write(path, bytes);
  proxy.onRequest = ({ query, path }) =>
    query.has('delete') ? fault : path.endsWith('/missing') && { status: 404, code: 'NoSuchKey' };
  await store.remove(['a', 'missing']);
  await store.removeDirectory('d');
  expect(await listFilesRecursively(store, '')).toEqual([]);
  expect(proxy.calls.filter(({ query }) => query.has('delete'))).toHaveLength(1);
});

test('the capability probe passes a limit of one write per second and key', async () => {
  const { proxy, root } = await createProxiedRoot();
  const writtenAt = new Map();
  proxy.onRequest = ({ method, path }) => {
    if (method !== 'PUT') return undefined;
    if (performance.now() - writtenAt.get(path) < 1000) return { status: 429, code: 'TooManyRequests' };
    writtenAt.set(path, performance.now());
    return undefined;
  };
  const store = await openBareStore(root);
  await store.write('f', bytes);
  expect(proxy.calls.at(-1).headers).toHaveProperty('if-none-match');
  expect(await listFilesRecursively(store, '')).toMatchObject([{ path: 'f' }]);
});

test('a credential provider that fails at first is asked again', async () => {
  const directory = createTempDirectory();
  const keys = { Version: 1, AccessKeyId: S3_KEYS.AWS_ACCESS_KEY_ID, SecretAccessKey: S3_KEYS.AWS_SECRET_ACCESS_KEY };
  const script = `cd ${directory}; echo >> calls; test $(wc -l < calls) -gt 2 && echo '${JSON.stringify(keys)}'`;
  writeFileSync(join(directory, 'provider.sh'), script);
  writeFileSync(join(directory, 'config'), `[profile flaky]\ncredential_process = sh ${directory}/provider.sh\n`);
  vi.stubEnv('AWS_CONFIG_FILE', join(directory, 'config'));
  const { root } = await createProxiedRoot({ profile: 'flaky' });
  await expect((await openBareStore(root)).list('')).rejects.toMatchObject({ kind: 'unavailable' });
  expect(await (await openStore(root)).list('')).toMatchObject({ files: [] });
});

test('a profile that does not exist is a permanent error', async () => {
  const { root } = await createProxiedRoot({ profile: 'absent' });
  await expect((await openStore(root)).list('')).rejects.toMatchObject({ kind: 'denied' });
});

test.for([
  ['https://s3.us-east-1.amazonaws.com', 's3.eu-west-1.amazonaws.com'],
  ['https://s3.amazonaws.com', 's3.eu-west-1.amazonaws.com'],
  ['https://s3.dualstack.us-gov-west-1.amazonaws.com', 's3.dualstack.eu-west-1.amazonaws.com'],
  ['https://s3.us-east-1.example.test', 's3.us-east-1.example.test'],
])('after a region redirect the endpoint %s is %s', async ([endpoint, expected]) => {
  // No request is sent: the callbacks replace the SDK's commands.
  const bucket = Bucket.getShared(parseRoot('s3://bucket', { s3: { endpoint } }));
  const redirect = Object.assign(new Error('Moved'), { $metadata: { httpStatusCode: 301 }, Region: 'eu-west-1' });
  await expect(bucket.call('read', 'f', () => Promise.reject(redirect))).rejects.toMatchObject({ kind: 'unavailable' });
  expect(await bucket.call('read', 'f', ({ config }) => config.endpoint())).toMatchObject({ hostname: expected });
});

test('a request times out before and within its response', async () => {
  const hadoop = { 'fs.s3a.connection.timeout': '200ms' };
  for (const handler of [() => {}, (_, response) => response.writeHead(200, { 'content-length': 9 }).write('x')]) {
    const root = parseRoot('s3://bucket', { s3: { endpoint: `http://${await startHttpServer(handler)}` }, hadoop });
    const timeout = { kind: 'unavailable', message: expect.stringContaining('timed out') };
    await expect(readBytes(await openBareStore(root), 'f')).rejects.toMatchObject(timeout);
  }
});

test("the site files' endpoint, keys, proxy and encryption reach the request", async () => {
  const { endpoint } = getServer('minio');
  const [proxy, directory] = [await startS3Proxy(endpoint), createTempDirectory()];
  const site = {
    'fs.s3a.endpoint': endpoint,
    'fs.s3a.access.key': S3_KEYS.AWS_ACCESS_KEY_ID,
    'fs.s3a.secret.key': S3_KEYS.AWS_SECRET_ACCESS_KEY,
    'fs.s3a.proxy.host': '127.0.0.1',
    'fs.s3a.proxy.port': new URL(proxy.endpoint).port,
    'fs.s3a.encryption.algorithm': 'SSE-KMS',
    'fs.s3a.encryption.key': 'backup-key',
  };
  writeFileSync(join(directory, 'core-site.xml'), formatSiteXml(site));
  vi.stubEnv('HADOOP_CONF_DIR', directory);
  for (const name of Object.keys(S3_KEYS)) vi.stubEnv(name, undefined);
  const root = parseRoot(`s3a://backup/${randomUUID()}`);
  expect(JSON.stringify(root)).not.toContain(S3_KEYS.AWS_SECRET_ACCESS_KEY);
  const store = await openBareStore(root);
  expect(await store.list('')).toMatchObject({ files: [] });

  proxy.onRequest = ({ method }) => method === 'PUT' && { status: 403, code: 'AccessDenied' };
  await expect(store.write('f', bytes)).rejects.toMatchObject({ kind: 'denied' });
  expect(proxy.calls.find(({ method }) => method === 'PUT').headers).toMatchObject({
    'x-amz-server-side-encryption': 'aws:kms',
    'x-amz-server-side-encryption-aws-kms-key-id': 'backup-key',
  });
});
