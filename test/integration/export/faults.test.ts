import { mkdirSync, renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import {
  createTestRoot,
  expectNoWorkingFiles,
  hashFiles,
  isSnapshotPublished,
  openTestStore,
} from '../../support/backups.ts';
import { useFleet } from '../../support/fleet.ts';
import { waitUntil } from '../../support/processes.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { startS3Proxy } from '../../support/s3-proxy.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { MiB, writeSnapshot } from '../../support/synthetic.ts';

await requireServers('temporal', 'minio', 'seaweed');

const fleet = useFleet();

async function setUpTest(sizes, kind = 'minio') {
  const from = createTempDirectory();
  const files = writeSnapshot(from, 's', sizes);
  const proxy = await startS3Proxy(getServer(kind).endpoint);
  const direct = createTestRoot(kind);
  const job = { snapshot: 's', from, to: proxy.before(direct) };
  async function expectIntact() {
    expect(await hashFiles(direct)).toEqual(files);
    expect(await fleet.verifySnapshot(direct, 's', { deep: true })).toMatchObject({ ok: true, filesWithoutReceipt: 0 });
    await expectNoWorkingFiles(direct, files);
  }
  return { from, files, proxy, direct, job, expectWhole: expectIntact };
}
const isData = (call) => call.path.includes('/archive/data/');

test('SlowDown, server errors and dropped connections are retried', async () => {
  const { proxy, job, expectWhole: expectIntact } = await setUpTest([5000, 6000, 400_000, 17 * MiB]);
  const faults = [{ status: 503, code: 'SlowDown' }, { status: 500, code: 'InternalError' }, 'cut'];
  let calls = 0;
  proxy.onRequest = () => (++calls % 11 === 0 ? faults[calls % 3] : undefined);
  expect(await fleet.export(job)).toMatchObject({ filesCopied: 4 });
  await expectIntact();
});

test('the response to each kind of write may be lost', async () => {
  const { proxy, job, expectWhole: expectIntact } = await setUpTest([5000, 9 * MiB]);
  const lost = new Set();
  proxy.onReply = ({ method, path, query }) => {
    const key = [method, path.replace(/[0-9a-f]{8}-[0-9a-f-]{27,}/g, ''), ...query.keys()].join();
    if (['GET', 'HEAD'].includes(method) || lost.has(key)) return undefined;
    lost.add(key);
    return 'cut';
  };
  expect(await fleet.export(job)).toMatchObject({ filesCopied: 2 });
  await expectIntact();
});

test.for(['minio', 'seaweed'])('bytes that are corrupted in transit to or from %s are sent again', async (kind) => {
  const { files, proxy, job, expectWhole: expectIntact } = await setUpTest([5000, 400_000, 9 * MiB], kind);
  const corrupted = new Set();
  proxy.onRequest = (call) => {
    call.alter = (chunk, direction, before) => {
      const key = [call.method, call.path, call.query.get('partNumber')].join();
      const isPayload =
        direction === (call.method === 'GET' ? 'received' : 'sent') &&
        (call.method === 'PUT' || !call.query.has('uploadId'));
      if (!isData(call) || !isPayload || corrupted.has(key) || chunk.length < 1000 || before > 100_000) return;
      corrupted.add(key);
      chunk[500] ^= 1;
    };
  };
  await fleet.export({ ...job, compare: 'off' });
  expect(corrupted.size).toBe(4);
  await expectIntact();

  const back = createTestRoot('disk');
  await fleet.export({ snapshot: 's', from: job.to, to: back });
  expect(corrupted.size).toBe(7);
  expect(await hashFiles(back)).toEqual(files);
});

test('a byte that is corrupted in transit to the comparison is not reported as damage', async () => {
  const { proxy, job } = await setUpTest([50_000]);
  let hitCount = 0;
  proxy.onRequest = (call) => {
    call.alter = (chunk) => {
      if (call.method === 'GET' && isData(call) && chunk.length > 10_000 && hitCount++ === 0) chunk[500] ^= 1;
    };
  };
  expect(await fleet.export(job)).toMatchObject({ comparison: { compared: true, rows: 1 } });
  expect(hitCount).toBeGreaterThan(1);
});

test('a server that silently accepts a wrong CRC32C gets Content-MD5', async () => {
  const { proxy, job, expectWhole: expectIntact } = await setUpTest([5000, 9 * MiB]);
  proxy.onRequest = ({ headers }) =>
    headers['x-amz-trailer'] || headers['x-amz-checksum-crc32c'] ? { status: 200 } : undefined;
  await fleet.export(job);
  const puts = proxy.calls.filter((call) => isData(call) && call.method === 'PUT');
  expect(puts.map(({ headers }) => headers['content-md5']?.length)).toEqual([24, 24, 24]);
  await expectIntact();
});

test('an unreachable store is waited for, and the status shows why', async () => {
  const { proxy, job, expectWhole: expectIntact } = await setUpTest([3 * MiB]);
  const run = await fleet.ferry.export({ ...job, maxRate: 2 * MiB });
  await waitUntil('the copy to start', () => proxy.bytes() > 0);
  proxy.down();
  await waitUntil('a note', async () => /Waiting.*ECONNREFUSED/.test((await run.status()).notes[0]));
  await proxy.up();
  await run.result();
  await expectIntact();
});

test('a store that stays unreachable fails the export, and a rerun resumes within the file', async () => {
  const { proxy, job, expectWhole: expectIntact } = await setUpTest([17 * MiB]);
  proxy.onRequest = ({ query }) => (query.get('partNumber') === '3' ? proxy.down() : undefined);
  await expect(fleet.export({ ...job, patienceSeconds: 1 })).rejects.toMatchObject({
    kind: 'unavailable',
    message: expect.stringContaining('Gave up'),
  });
  proxy.onRequest = () => {};
  proxy.traffic.length = 0;
  await proxy.up();
  await fleet.export({ ...job, compare: 'off' });
  expect(proxy.bytes()).toBeLessThan(2 * MiB);
  await expectIntact();
});

test('a full store ends the run at once, and cancel removes its working files', async () => {
  const { files, proxy, direct, job } = await setUpTest([17 * MiB]);
  proxy.onRequest = ({ query }) =>
    query.get('partNumber') === '2' ? { status: 507, code: 'XMinioStorageFull' } : undefined;
  const run = await fleet.ferry.export(job);
  await expect(run.result()).rejects.toMatchObject({
    kind: 'denied',
    hint: expect.stringContaining('Free some space'),
  });
  await expect(expectNoWorkingFiles(direct, files)).rejects.toThrow();
  await (await fleet.ferry.run(run.workflowId)).cancel();
  await expectNoWorkingFiles(direct, files);
  expect(await isSnapshotPublished(direct, 's')).toBe(false);
});

test('a file that a compaction archives during the export is followed', async () => {
  const { from, files, proxy, job, expectWhole: expectIntact } = await setUpTest([MiB, MiB, MiB]);
  proxy.onRequest = (call) => {
    if (!isData(call)) return;
    proxy.onRequest = () => {};
    mkdirSync(dirname(join(from, files[0].path)), { recursive: true });
    for (const { path } of files) renameSync(join(from, path.replace('archive/', '')), join(from, path));
  };
  await fleet.export({ ...job, mappers: 1 });
  await expectIntact();
});

test('a file that is deleted from the destination during the export is copied again before anything is published', async () => {
  const { files, proxy, direct, job, expectWhole: expectIntact } = await setUpTest([6000, 5000]);
  const published = [];
  proxy.onRequest = async ({ method, path }) => {
    if (method === 'PUT' && path.endsWith(files[1].path)) await (await openTestStore(direct)).remove([files[0].path]);
    if (method === 'PUT' && path.endsWith('.hbase-snapshot/s/.snapshotinfo')) published.push(await hashFiles(direct));
  };
  expect(await fleet.export({ ...job, mappers: 1 })).toMatchObject({ filesCopied: 3 });
  expect(published).toEqual([files]);
  await expectIntact();
});

test("a file that a cluster's cleaner deletes just as the pin is removed is copied again", async () => {
  const { files, proxy, direct, job } = await setUpTest([6000, 5000]);
  const store = await openTestStore(direct);
  await store.write('hbase.version', Buffer.from('8'));
  let wasDeleted = false;
  proxy.onReply = async ({ query }) => {
    if (wasDeleted || !query.has('delete') || !(await isSnapshotPublished(direct, 's'))) return;
    if (await store.stat('.hbase-snapshot/.tmp/s/.snapshotinfo')) return;
    wasDeleted = true;
    await store.remove([files[0].path]);
  };
  expect(await fleet.export({ ...job, compare: 'off' })).toMatchObject({ filesCopied: 3 });
  expect(await hashFiles(direct)).toEqual(files);
});

test('a corrupt S3 response for metadata is retried, for both a manifest and an error', async () => {
  const [backup, to] = [createTestRoot('minio'), createTestRoot('disk')];
  const from = createTempDirectory();
  const files = writeSnapshot(from, 's', [1000]);
  await fleet.export({ snapshot: 's', from, to: backup });
  const proxy = await startS3Proxy(getServer('minio').endpoint);
  const corruptedPaths = new Set();
  proxy.onRequest = (call) => {
    if (call.method !== 'GET' || !call.path.includes('/.hbase-snapshot/') || corruptedPaths.delete(call.path)) return;
    corruptedPaths.add(call.path);
    call.alter = (chunk) => {
      chunk[chunk.length - 3] ^= 1;
    };
  };
  await fleet.export({ snapshot: 's', from: proxy.before(backup), to });
  expect(await hashFiles(to)).toEqual(files);
  await expect(fleet.verifySnapshot(proxy.before(backup), 'other')).rejects.toMatchObject({ kind: 'not-found' });
});
