import { chmodSync, cpSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createTestRoot, expectNoWorkingFiles, hashFiles, listPaths } from '../../support/backups.ts';
import { CORPUS_ROOT as from, getCorpusCase } from '../../support/corpus.ts';
import { useFleet } from '../../support/fleet.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { createS3Client, KMS_KEY } from '../../support/s3-servers.ts';
import { requireServers } from '../../support/servers.ts';
import { corruptFile, MiB, writeSnapshot } from '../../support/synthetic.ts';

await requireServers('temporal', 'minio', 'hdfs');

const fleet = useFleet();
const getTable = async (root, name) => (await fleet.snapshotInfo(root, name)).table;

test('-target renames the snapshot and does not change its manifest', async () => {
  const to = createTestRoot('disk');
  await fleet.export({ snapshot: 'split', target: 'other-é.1', from, to });
  expect(await fleet.listSnapshots(to)).toMatchObject({ snapshots: [{ name: 'other-é.1', table: 'split' }] });
  expect((await fleet.snapshotInfo(to, 'other-é.1')).name).toBe('other-é.1');
  const readManifest = (root, name) => readFileSync(join(root, '.hbase-snapshot', name, 'data.manifest'));
  expect(readManifest(to.url, 'other-é.1')).toEqual(readManifest(from, 'split'));
  expect(await fleet.export({ snapshot: 'other-é.1', target: 'twin', from: to, to })).toMatchObject({
    filesCopied: 0,
    filesSkipped: 8,
  });
});

test('an expired snapshot is refused, and -reset-ttl restores it', async () => {
  const to = createTestRoot('disk');
  await expect(fleet.export({ snapshot: 'ttl-expired', from, to })).rejects.toMatchObject({
    kind: 'refused',
    hint: expect.stringContaining('-reset-ttl'),
  });
  expect(await listPaths(to)).toEqual([]);
  await fleet.export({ snapshot: 'ttl-expired', from, to, resetTtl: true });
  const { creationTime } = await fleet.snapshotInfo(from, 'ttl-expired');
  expect(await fleet.snapshotInfo(to, 'ttl-expired')).toMatchObject({ ttlSeconds: 0, creationTime });
  expect((await fleet.export({ snapshot: 'ttl-long', from, to })).warnings).toEqual([
    expect.stringContaining('keeps its TTL'),
  ]);
});

test.for(['disk', 'minio', 'hdfs'])(
  'on %s a different snapshot replaces an existing one only with -overwrite',
  async (kind) => {
    const to = createTestRoot(kind);
    await fleet.export({ snapshot: 'manifest-v1', target: 'x', from, to });
    await expect(fleet.export({ snapshot: 'split', target: 'x', from, to })).rejects.toMatchObject({ kind: 'refused' });
    expect(await getTable(to, 'x')).toBe('manifest-v1');
    await fleet.export({ snapshot: 'split', target: 'x', from, to, overwrite: true });
    expect(await listPaths(to, '.hbase-snapshot')).toEqual([
      '.hbase-snapshot/x/.snapshotinfo',
      '.hbase-snapshot/x/data.manifest',
    ]);
    expect(await fleet.snapshotInfo(to, 'x')).toMatchObject({
      table: 'split',
      record: { passed: true, sourceSnapshot: 'split' },
    });
    await expectNoWorkingFiles(to);
  },
);

test('a failed -overwrite preserves the old snapshot, and an older one that shares its files', async () => {
  const [source, to] = [createTempDirectory(), createTestRoot('disk')];
  for (const name of ['older', 'old']) {
    writeSnapshot(source, name, [5000, 6000]);
    await fleet.export({ snapshot: name, from: source, to });
  }
  const files = writeSnapshot(source, 'new', [5000, 6000, 7000]);
  corruptFile(join(source, files[2].path.replace('archive/', '')));
  await expect(
    fleet.export({ snapshot: 'new', target: 'old', from: source, to, overwrite: true }),
  ).rejects.toMatchObject({ kind: 'damaged' });
  for (const name of ['older', 'old'])
    expect(await fleet.verifySnapshot(to, name, { deep: true })).toMatchObject({ ok: true, files: 2 });
  await expectNoWorkingFiles(to);
});

test("a leftover pin of the same snapshot is adopted, and another's is respected", async () => {
  const to = createTestRoot('disk');
  cpSync(join(from, '.hbase-snapshot/split'), join(to.url, '.hbase-snapshot/.tmp/split'), { recursive: true });
  const pinned = await listPaths(to);
  await expect(fleet.export({ snapshot: 'plain', target: 'split', from, to })).rejects.toMatchObject({
    message: expect.stringContaining('unfinished copy'),
  });
  expect(await listPaths(to)).toEqual(pinned);
  await fleet.export({ snapshot: 'split', from, to });
  await expectNoWorkingFiles(to);
});

test.for(['disk', 'minio', 'hdfs'])('a root on %s may have % and spaces in its name', async (kind) => {
  const root = createTestRoot(kind);
  const to = { ...root, url: `${root.url}/100% of a%20b/` };
  await fleet.export({ snapshot: 'split', from, to });
  expect(await hashFiles(to)).toEqual(getCorpusCase('split').expected.exportedFiles);
  expect((await listPaths(root))[0]).toMatch(/^100% of a%20b\//);
});

test("files keep the source's mode unless -chmod gives one, which directories get with search added", async () => {
  const [source, plain, strict] = [createTempDirectory(), createTestRoot('disk'), createTestRoot('disk')];
  const [{ path }] = writeSnapshot(source, 's', [5000]);
  chmodSync(join(source, path.replace('archive/', '')), 0o600);
  await fleet.export({ snapshot: 's', from: source, to: plain });
  await fleet.export({ snapshot: 's', from: source, to: strict, mode: 0o640 });
  const getFileMode = (root, file) => (statSync(join(root.url, file)).mode & 0o777).toString(8);
  expect([
    getFileMode(plain, path),
    getFileMode(strict, path),
    getFileMode(strict, '.hbase-snapshot/s/data.manifest'),
    getFileMode(strict, 'archive/data'),
  ]).toEqual(['600', '640', '640', '750']);
});

test('S3 objects are encrypted with the KMS key, and store files get the storage class', async () => {
  const [source, root] = [createTempDirectory(), createTestRoot('minio')];
  const files = writeSnapshot(source, 's', [5000, 9 * MiB]);
  const to = { ...root, s3: { ...root.s3, kmsKeyId: KMS_KEY } };
  await fleet.export({ snapshot: 's', from: source, to, storageClass: 'REDUCED_REDUNDANCY' });
  const s3 = await createS3Client(root.s3.endpoint);
  for (const path of await listPaths(to)) {
    const head = await s3.headObject({ Bucket: 'backup', Key: `${root.url.split('/').at(-1)}/${path}` });
    expect([path, head.SSEKMSKeyId, head.StorageClass]).toEqual([
      path,
      `arn:aws:kms:${KMS_KEY}`,
      path.startsWith('archive/') ? 'REDUCED_REDUNDANCY' : undefined,
    ]);
  }
  expect(await hashFiles(to)).toEqual(files);
  expect(await fleet.planExport({ snapshot: 's', from: source, to })).toMatchObject({ filesSkipped: 2 });
});
