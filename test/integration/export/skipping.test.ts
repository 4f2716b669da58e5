import { cpSync, readFileSync, rmSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  createTestRoot,
  expectNoWorkingFiles,
  hashFiles,
  isSnapshotPublished,
  listPaths,
  openTestStore,
} from '../../support/backups.ts';
import { useFleet } from '../../support/fleet.ts';
import { postponeScrub } from '../../support/pruning.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { startS3Proxy } from '../../support/s3-proxy.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { corruptFile, MiB, writeLocalFile, writeSnapshot } from '../../support/synthetic.ts';

await requireServers('temporal', 'minio', 'seaweed');

const fleet = useFleet();

function createSource(sizes = [5000, 6000, 7000], options = {}) {
  const from = createTempDirectory();
  return { from, files: writeSnapshot(from, 's', sizes, options), snapshot: 's' };
}
// A comparison reads files that the copy skips.
const buildJob = ({ from, snapshot }, to, overrides = {}) => ({ from, snapshot, to, compare: 'off', ...overrides });
const getLivePath = (from, file) => join(from, file.path.replace('archive/', ''));

test('the same export again succeeds, with no request for a store file that is not due for a scrub', async () => {
  const data = createSource(Array(40).fill(3000));
  const proxy = await startS3Proxy(getServer('minio').endpoint);
  const to = proxy.before(createTestRoot('minio'));
  await fleet.export(buildJob(data, to));
  await postponeScrub(to);
  proxy.calls.length = 0;
  expect(await fleet.export(buildJob(data, to))).toMatchObject({ filesCopied: 0, bytesCopied: 0, filesSkipped: 40 });
  expect(proxy.calls.filter(({ path }) => path.includes('/archive/data/'))).toEqual([]);
  await expectNoWorkingFiles(to);
});

test.for(['disk', 'minio'])(
  'on %s, a later snapshot moves only its new files, and a deleted one moves again',
  async (kind) => {
    const data = createSource();
    const to = createTestRoot(kind);
    await fleet.export(buildJob(data, to));
    const files = writeSnapshot(data.from, 'later', [5000, 6000, 7000, 8000]);
    expect(await fleet.export(buildJob(data, to, { snapshot: 'later' }))).toMatchObject({
      filesCopied: 1,
      bytesCopied: files[3].size,
      filesSkipped: 3,
    });

    await (await openTestStore(to)).remove([files[0].path]);
    expect(await fleet.verifySnapshot(to, 's')).toMatchObject({ ok: false, problems: [{ reason: 'missing' }] });
    expect((await fleet.snapshotInfo(to, 's')).record.passed).toBe(false);
    expect(await fleet.export(buildJob(data, to))).toMatchObject({ filesCopied: 1, filesSkipped: 2 });
    expect(await hashFiles(to)).toEqual(files);
    expect((await fleet.snapshotInfo(to, 's')).record.passed).toBe(true);
  },
);

test('receipts stay few however many exports add to them', async () => {
  const [from, to] = [createTempDirectory(), createTestRoot('disk')];
  for (let night = 0; night < 12; night++) {
    writeSnapshot(from, `n${night}`, [3000], { first: night });
    await fleet.export({ snapshot: `n${night}`, from, to });
  }
  expect((await listPaths(to, '.snapferry/receipts')).length).toBeLessThan(9);
  expect(await fleet.verifySnapshot(to, 'n0', { deep: true })).toMatchObject({ ok: true, filesWithoutReceipt: 0 });
});

test('files that another tool left are compared once, and a half-copied one is replaced', async () => {
  const data = createSource();
  const to = createTestRoot('disk');
  cpSync(join(data.from, 'data'), join(to.url, 'archive/data'), { recursive: true });
  truncateSync(join(to.url, data.files[0].path), 2000);
  expect(await fleet.planExport(buildJob(data, to))).toMatchObject({ filesToCompare: 3, filesToCopy: 0 });
  expect(await fleet.export(buildJob(data, to))).toMatchObject({ filesCopied: 1, filesSkipped: 2 });
  expect(await hashFiles(to)).toEqual(data.files);
  expect(await fleet.planExport(buildJob(data, to))).toMatchObject({ filesToCompare: 0, filesSkipped: 3 });
});

test('without checksum verification an existing file is compared by length, and gets no receipt', async () => {
  const data = createSource();
  const to = createTestRoot('disk');
  cpSync(join(data.from, 'data'), join(to.url, 'archive/data'), { recursive: true });
  expect(await fleet.export(buildJob(data, to, { checksumVerify: false }))).toMatchObject({
    filesCopied: 0,
    filesSkipped: 3,
  });
  expect(await fleet.verifySnapshot(to, 's')).toMatchObject({ filesWithoutReceipt: 3 });
});

test.for([
  ['a block', 100],
  ['the trailer, which no block checksum covers', -4096 + 16],
])(
  'corruption in %s of a backup is found by verify and by import, and the next export repairs it',
  async ([, offset]) => {
    for (const finder of ['verify', 'import']) {
      const data = createSource();
      const backup = createTestRoot('disk');
      await fleet.export(buildJob(data, backup));
      const { path, size } = data.files[1];
      corruptFile(join(backup.url, path), (size + offset) % size);

      if (finder === 'verify') {
        expect(await fleet.verifySnapshot(backup, 's', { deep: true })).toMatchObject({
          ok: false,
          problems: [{ path }],
        });
      } else {
        const to = createTestRoot('minio');
        await expect(fleet.export({ snapshot: 's', from: backup, to })).rejects.toMatchObject({
          kind: 'damaged',
          message: expect.stringContaining(path),
        });
        expect(await isSnapshotPublished(to, 's')).toBe(false);
      }
      expect(await fleet.export(buildJob(data, backup))).toMatchObject({ filesCopied: 1 });
      expect(await hashFiles(backup)).toEqual(data.files);
      expect(await fleet.verifySnapshot(backup, 's', { deep: true })).toMatchObject({ ok: true });
    }
  },
);

test.for(['disk', 'minio', 'seaweed'])(
  'a damaged source block stops an export to %s after the intact files, unless allowed',
  async (kind) => {
    const data = createSource([5000, 10 * MiB, 7000]);
    corruptFile(getLivePath(data.from, data.files[1]), 9 * MiB);
    const to = createTestRoot(kind);
    const named = expect.stringMatching(/00000001: the block at offset 9\d{6} /);
    await expect(fleet.export(buildJob(data, to))).rejects.toMatchObject({ kind: 'damaged', message: named });
    expect(await hashFiles(to)).toEqual([data.files[0], data.files[2]]);
    expect(await isSnapshotPublished(to, 's')).toBe(false);
    await expectNoWorkingFiles(to, data.files);

    expect(await fleet.export(buildJob(data, to, { allowDamaged: true }))).toMatchObject({
      filesCopied: 1,
      damaged: { count: 1 },
    });
    expect((await fleet.snapshotInfo(to, 's')).record).toMatchObject({ passed: false, damaged: { count: 1 } });
    await expect(fleet.export(buildJob(data, to))).rejects.toMatchObject({ kind: 'damaged' });

    corruptFile(getLivePath(data.from, data.files[1]), 9 * MiB);
    expect(await fleet.export(buildJob(data, to))).toMatchObject({ filesCopied: 1, damaged: { count: 0 } });
    expect(await hashFiles(to)).toEqual(data.files);
  },
);

test.for([
  ['the same length', [5000]],
  ['another length', [9000]],
])('a second source with different content of %s under one path is refused', async ([, sizes]) => {
  const [first, second] = [createSource([5000]), createSource(sizes, { seed: 2 })];
  const to = createTestRoot('disk');
  await fleet.export(buildJob(first, to));
  const expectedError = { kind: 'refused', message: expect.stringContaining('snapshot s uses it') };
  await expect(fleet.export(buildJob(second, to, { target: 'other' }))).rejects.toMatchObject(expectedError);
  expect(await hashFiles(to)).toEqual(first.files);

  // Damage to the first one's file does not make the second one's bytes right for it.
  corruptFile(join(to.url, first.files[0].path));
  await expect(fleet.export(buildJob(second, to, { target: 'other' }))).rejects.toMatchObject(expectedError);

  rmSync(join(to.url, '.hbase-snapshot/s'), { recursive: true });
  await fleet.export(buildJob(second, to, { target: 'other' }));
  expect(await hashFiles(to)).toEqual(second.files);
});

test('replacing a file drops the checksums that Hadoop kept beside it', async () => {
  const data = createSource([5000]);
  const to = createTestRoot('disk');
  const path = join(to.url, data.files[0].path);
  writeLocalFile(path, readFileSync(getLivePath(data.from, data.files[0])).subarray(0, 100));
  writeLocalFile(path.replace(/[^/]+$/, '.$&.crc'), 'stale');
  await fleet.export(buildJob(data, to));
  expect(await hashFiles(to)).toEqual(data.files);
});

test.for(['minio', 'seaweed'])(
  '%s copies checked files on the server, and streams those without a valid receipt',
  async (kind) => {
    const data = createSource([5000, 9 * MiB, 6000]);
    const proxy = await startS3Proxy(getServer(kind).endpoint);
    const [first, second] = [proxy.before(createTestRoot(kind)), proxy.before(createTestRoot(kind))];
    await fleet.export(buildJob(data, first));
    const store = await openTestStore(first);
    const [, , changed] = data.files;
    await store.write(changed.path, Buffer.alloc(changed.size), { replace: true });

    proxy.traffic.length = 0;
    await expect(fleet.export({ snapshot: 's', from: first, to: second })).rejects.toMatchObject({ kind: 'damaged' });
    expect(proxy.bytes()).toBeLessThan(100_000);
    expect(await hashFiles(second)).toEqual(data.files.slice(0, 2));
    await expectNoWorkingFiles(second, data.files);
  },
);
