// Responses that AWS can send and the test servers never do.

import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32c } from 'node:zlib';
import { afterEach, expect, test, vi } from 'vitest';
import { openBareStore, openStore } from '../../../src/store/open.ts';
import { listAll, listFilesRecursively, readBytes } from '../../../src/store/reading.ts';
import { createTempDirectory, createUnusedRoot } from '../../support/roots.ts';
import { startS3Proxy } from '../../support/s3-proxy.ts';
import { S3_KEYS } from '../../support/s3-servers.ts';
import { getServer, requireServers } from '../../support/servers.ts';

await requireServers('minio', 'seaweed');

const bytes = Buffer.from('bytes');
const errorOfKind = (name) => ({ kind: name });

afterEach(() => vi.unstubAllEnvs());

/** `bare` does not retry. The file `f` exists. */
async function setUpTest(settings = {}) {
  const [proxy, direct] = [await startS3Proxy(getServer('minio').endpoint), createUnusedRoot('minio')];
  const file = await (await openStore(direct)).write('f', bytes);
  // Connections are cached by their settings, and a port can be reused.
  const root = proxy.before({ ...direct, s3: { region: 'us-east-1', unique: direct.path, ...settings } });
  return { proxy, root, file, store: await openStore(root), bare: await openBareStore(root) };
}

test.for(['minio', 'seaweed'])('%s lists and removes keys that XML would alter', async (server) => {
  const store = await openStore(createUnusedRoot(server));
  const names = ['a+b c%2B/f', 'bell\x07', 'ends in a space ', 'line\nfeed', 'return\r'];
  for (const name of names) await store.write(name, bytes);
  expect((await listFilesRecursively(store, '')).map(({ path }) => path).sort()).toEqual(names);
  expect((await listAll(store, '')).directories).toContain('a+b c%2B');
  await store.remove(names);
  expect(await listFilesRecursively(store, '')).toEqual([]);
});

test.for([
  ['', 'unavailable'],
  ['<html><body>Log in first</body></html>', 'unavailable'],
  ['<ListBucketResult><IsTruncated>true</IsTruncated><NextMarker>f</NextMarker></ListBucketResult>', 'denied'],
])('the response %j is not accepted as a complete listing', async ([body, expected]) => {
  const { proxy, bare } = await setUpTest();
  proxy.onRequest = () => ({ status: 200, body });
  await expect(bare.list('')).rejects.toMatchObject(errorOfKind(expected));
});

test.for([
  '<Error><Code>InternalError</Code></Error>',
  '<Error><Code>InternalError</Code></Error>\n',
  '<?xml version="1.0" encoding="UTF-8"?>\n  ',
])('a copy or a completion that answers 200 with %j has failed', async (body) => {
  const { proxy, root, file, bare } = await setUpTest();
  const copier = bare.createCopier(root);
  const [copied, sent] = [await copier.upload(file, 'g', {}), await bare.upload('h', bytes.length)];
  await sent.append(bytes);
  proxy.onRequest = ({ method }) => (method === 'HEAD' ? undefined : { status: 200, body });
  await expect(copier.copy(file, 'g', {})).rejects.toMatchObject(errorOfKind('unavailable'));
  await expect(copied.append(file.size)).rejects.toMatchObject(errorOfKind('unavailable'));
  await expect(sent.commit(crc32c(bytes))).rejects.toMatchObject(errorOfKind('unavailable'));
});

test.for([
  { status: 409, code: 'ConditionalRequestConflict' },
  { status: 200, code: 'BadDigest' },
])('after $code at its completion, an upload restarts', async (fault) => {
  const { proxy, store } = await setUpTest();
  const part = randomBytes(8 * 2 ** 20);
  const upload = await store.upload('g', part.length);
  const resume = { offset: part.length, token: await upload.append(part) };
  proxy.onRequest = ({ method, query }) => (method === 'POST' && query.has('uploadId') ? fault : undefined);
  await expect(upload.commit(crc32c(part))).rejects.toMatchObject(errorOfKind('unavailable'));
  expect((await store.upload('g', part.length, {}, resume)).offset).toBe(0);
});

test('a copy whose upload is missing is retried, and one whose source has changed is not', async () => {
  const { root, file, store } = await setUpTest();
  const copier = store.createCopier(root);
  const upload = await copier.upload(file, 'g', {});
  await store.abortUploads('g');
  await expect(upload.append(file.size)).rejects.toMatchObject(errorOfKind('unavailable'));
  await store.write('f', Buffer.from('other'), { replace: true });
  await expect(copier.copy(file, 'g', {})).rejects.toMatchObject(errorOfKind('refused'));
});

test('parts and uploads are listed page by page', async () => {
  const { proxy, root, bare } = await setUpTest();
  const size = 8 * 2 ** 20;
  const formatPartXml = (number) => `<Part><PartNumber>${number}</PartNumber><ETag>e</ETag><Size>${size}</Size></Part>`;
  const upload = (name) => `<Upload><Key>${root.path.slice(1)}/${name}</Key></Upload>`;
  const markTruncated = (markers) => `<IsTruncated>true</IsTruncated>${markers}`;
  await bare.write('probed', bytes);
  proxy.onRequest = ({ query }) => {
    const [first, second] = query.has('uploads')
      ? [
          upload('a') + markTruncated('<NextKeyMarker>a</NextKeyMarker><NextUploadIdMarker>1</NextUploadIdMarker>'),
          upload('b'),
        ]
      : [formatPartXml(1) + markTruncated('<NextPartNumberMarker>1</NextPartNumberMarker>'), formatPartXml(2)];
    const isLater = (query.get('upload-id-marker') ?? query.get('part-number-marker')) === '1';
    return { status: 200, body: `<Result>${isLater ? second : first}</Result>` };
  };
  const resume = { offset: 2 * size, token: JSON.stringify({ UploadId: 'id', withCrc: true }) };
  expect((await bare.upload('g', 3 * size, {}, resume)).offset).toBe(2 * size);
  expect(await bare.listUploads('')).toMatchObject([{ path: 'a' }, { path: 'b' }]);
});

test.for([
  ['AccessDenied', 'denied'],
  ['InternalError', 'unavailable'],
])('a batch delete fails if one key gets %s', async ([code, expected]) => {
  const { proxy, root, bare } = await setUpTest();
  const error = `<Error><Key>${root.path.slice(1)}/b</Key><Code>${code}</Code><Message>No</Message></Error>`;
  proxy.onRequest = () => ({ status: 200, body: `<DeleteResult>${error}</DeleteResult>` });
  await expect(bare.remove(['a', 'b'])).rejects.toMatchObject({
    kind: expected,
    message: expect.stringContaining('/b at'),
  });
});

test.for([
  [301, 'PermanentRedirect'],
  [307, 'TemporaryRedirect'],
  [400, 'AuthorizationHeaderMalformed'],
])('a bucket that answers %i is followed to its region, by a HEAD too', async ([status, code]) => {
  const { proxy, store } = await setUpTest({ region: 'eu-west-1' });
  proxy.onRequest = ({ headers }) =>
    headers.authorization.includes('/eu-west-1/') && { status, code, headers: { 'x-amz-bucket-region': 'us-east-1' } };
  expect(await store.stat('f')).toMatchObject({ size: bytes.length });
});

test("a HEAD that is rejected for clock skew is signed again with the server's time", async () => {
  const { proxy, store } = await setUpTest();
  const now = new Date(Date.now() + 10 * 60_000);
  const getSigningTime = ({ headers }) =>
    Date.parse(headers['x-amz-date'].replace(/(....)(..)(..T..)(..)/, '$1-$2-$3:$4:'));
  proxy.onRequest = (call) =>
    now - getSigningTime(call) > 5 * 60_000
      ? { status: 403, code: 'RequestTimeTooSkewed', headers: { date: now.toUTCString() } }
      : { status: 200, headers: { date: now.toUTCString(), etag: 'tag' } };
  expect(await store.stat('f')).toMatchObject({ version: 'tag' });
});

test('keys that have expired fail a call, until their file has new ones', async () => {
  const path = join(createTempDirectory(), 'credentials');
  const writeCredentials = (id) =>
    writeFileSync(path, `[p]\naws_access_key_id=${id}\naws_secret_access_key=${S3_KEYS.AWS_SECRET_ACCESS_KEY}`);
  vi.stubEnv('AWS_SHARED_CREDENTIALS_FILE', path);
  writeCredentials('stale');
  const setup = await setUpTest({ profile: 'p' });
  setup.proxy.onRequest = ({ headers }) =>
    headers.authorization.includes('=stale/') && { status: 400, code: 'ExpiredToken' };
  await expect(setup.store.stat('f')).rejects.toMatchObject({ kind: 'denied', hint: expect.stringContaining('Renew') });
  writeCredentials(S3_KEYS.AWS_ACCESS_KEY_ID);
  expect(await readBytes(setup.store, 'f')).toEqual(bytes);
});

test('a server that is busy during the probe is not assumed to check a CRC32C', async () => {
  const { proxy, store } = await setUpTest();
  let probes = 0;
  proxy.onRequest = ({ headers }) => {
    if (!headers['x-amz-trailer'] && !headers['x-amz-checksum-crc32c']) return undefined;
    return [2, 3].includes(++probes) ? { status: 400, code: 'KMS.ThrottlingException' } : { status: 200 };
  };
  await store.write('g', bytes);
  expect(proxy.calls.at(-1).headers).toHaveProperty('content-md5');
});

test('the error for an archived object has a hint', async () => {
  const { proxy, store } = await setUpTest();
  proxy.onRequest = () => ({ status: 403, code: 'InvalidObjectState' });
  await expect(readBytes(store, 'f')).rejects.toMatchObject({
    kind: 'denied',
    hint: expect.stringContaining('Restore'),
  });
});
