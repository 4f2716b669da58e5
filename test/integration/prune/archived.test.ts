import { once } from 'node:events';
import { get } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { report } from '../../../src/client/report.ts';
import { snapshotInfo, verifySnapshot } from '../../../src/client/root-snapshots.ts';
import { createTestRoot } from '../../support/backups.ts';
import { createNightlySource, exportAll, getKeptReasons, runExport, runPrune } from '../../support/pruning.ts';
import { startS3Proxy } from '../../support/s3-proxy.ts';
import { requireServers } from '../../support/servers.ts';

await requireServers('minio');

const { from, getSnapshotPaths } = createNightlySource(4);

/** MinIO has no archive storage class, so the proxy reports one for `path` until that is overwritten. */
async function createArchivedBackups(path, storageClass = 'GLACIER') {
  const direct = createTestRoot('minio');
  const proxy = await startS3Proxy(direct.s3.endpoint);
  const to = proxy.before(direct);
  await exportAll(from, to, ['s1', 's3', 's4']);
  const object = { isArchived: true, isRestored: false };
  proxy.onRequest = async ({ method, path: requestPath, query, headers }) => {
    if (!object.isArchived) return undefined;
    if (requestPath.endsWith(path) && method === 'PUT') object.isArchived = false;
    if (requestPath.endsWith(path) && method === 'GET' && !object.isRestored)
      return { status: 403, code: 'InvalidObjectState' };
    if (!query.has('list-type')) return undefined;
    const [reply] = await once(get(`${direct.s3.endpoint}${requestPath}?${query}`, { headers }), 'response');
    const isStatusSent = object.isRestored && headers['x-amz-optional-object-attributes'] === 'RestoreStatus';
    const status = isStatusSent
      ? '<RestoreStatus><IsRestoreInProgress>false</IsRestoreInProgress></RestoreStatus>'
      : '';
    const entry = new RegExp(`(${path}</Key>.*?)<StorageClass>\\w+</StorageClass>`);
    return {
      status: 200,
      body: (await text(reply)).replace(entry, `$1<StorageClass>${storageClass}</StorageClass>${status}`),
    };
  };
  return { to, object };
}

test.for(['GLACIER', 'DEEP_ARCHIVE'])(
  'a shared file in %s is unreadable until an export copies it again',
  async (storageClass) => {
    const [path] = getSnapshotPaths('s4');
    const { to } = await createArchivedBackups(path, storageClass);
    const problems = [{ path, reason: expect.stringContaining('archive storage class') }];
    for (const deep of [false, true])
      expect(await verifySnapshot(to, 's3', { deep })).toMatchObject({ ok: false, problems });
    expect((await report(to)).tables[0].backups.map(({ state }) => state)).toEqual(['good', 'archived', 'archived']);

    expect(await runExport({ snapshot: 's4', from, to, checksumVerify: false })).toMatchObject({
      filesCopied: 1,
      filesRepaired: 1,
    });
    expect(await verifySnapshot(to, 's3', { deep: true })).toMatchObject({ ok: true });
  },
);

test('a file that only a read shows as archived is copied again by the scrub', async () => {
  const { to } = await createArchivedBackups(getSnapshotPaths('s4')[0], 'INTELLIGENT_TIERING');
  expect(await verifySnapshot(to, 's4', { deep: true })).toMatchObject({ ok: false });
  expect(await runExport({ snapshot: 's4', from, to })).toMatchObject({ filesRepaired: 1 });
});

test('a temporary copy of an archived file is readable, but an export does not rely on it', async () => {
  const { to, object } = await createArchivedBackups(getSnapshotPaths('s4')[0]);
  await verifySnapshot(to, 's4');
  object.isRestored = true;
  expect((await snapshotInfo(to, 's4')).health).toEqual({ state: 'good' });
  expect(await runExport({ snapshot: 's4', from, to })).toMatchObject({ filesCopied: 1 });
});

test('prune keeps an archived backup for as long as the rules ask, beside the readable ones', async () => {
  const { to } = await createArchivedBackups(getSnapshotPaths('s3')[0]);
  await verifySnapshot(to, 's3');
  expect(getKeptReasons(await runPrune(to, { last: 2 }))).toEqual({
    s4: 'last 1',
    s3: 'archived,last 2',
    s1: 'last 2',
  });
  expect(getKeptReasons(await runPrune(to, { last: 1 }))).toEqual({ s4: 'last 1' });
});

test('an archived manifest is damage to verify, and a state in the report', async () => {
  const { to } = await createArchivedBackups('s4/data.manifest');
  await expect(verifySnapshot(to, 's4')).rejects.toMatchObject({ kind: 'damaged' });
  expect((await report(to)).tables[0].backups.map(({ state }) => state)).toEqual(['good', 'good', 'archived']);
});
