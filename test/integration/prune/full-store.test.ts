import { expect, test } from 'vitest';
import { verifySnapshot } from '../../../src/client/root-snapshots.ts';
import { createTestRoot, listPaths, openTestStore } from '../../support/backups.ts';
import { createHome } from '../../support/cli.ts';
import { createNightlySource, exportAll, runPrune } from '../../support/pruning.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { startS3Proxy } from '../../support/s3-proxy.ts';
import { requireServers } from '../../support/servers.ts';
import { getProgramPath } from '../../support/tools.ts';

await requireServers('minio');

const { from, getSnapshotPaths } = createNightlySource(4);

async function createFullBucket(onRequest = () => {}) {
  const direct = createTestRoot('minio');
  const proxy = await startS3Proxy(direct.s3.endpoint);
  await exportAll(from, direct, ['s1', 's2', 's4']);
  proxy.onRequest = async (call) => {
    await onRequest(call, direct);
    return call.method === 'PUT' && { status: 507, code: 'XMinioStorageFull' };
  };
  return { direct, full: proxy.before(direct) };
}

test('prune frees a disk that has no space for its lease', async () => {
  const [original, disk] = [createTestRoot('disk'), createTempDirectory()];
  await exportAll(from, original, ['s1', 's4']);
  const script = `mount -t tmpfs -o size=1m tmpfs "$DISK" && cp -r "$ORIGINAL/." "$DISK" && ! cat /dev/zero > "$DISK/fill" &&
    "$@" && cd "$DISK" && ls .hbase-snapshot .snapferry/records && ls archive/data/default/t/*/f/*`;
  const wrapper = [getProgramPath('util-linux', 'unshare'), '--map-root-user', '--mount', 'sh', '-c', script, 'sh'];
  const env = { DISK: disk, ORIGINAL: original.url };
  const { code, stdout, stderr } = await createHome().run(['prune', disk, '--keep-last', 1, '--delete'], {
    wrapper,
    env,
  });
  expect(code, stderr).toBe(0);
  expect(stdout).toContain(`.hbase-snapshot:\ns4\n\n.snapferry/records:\ns4\n${getSnapshotPaths('s4').join('\n')}\n`);
});

test('prune frees a bucket that rejects every write', async () => {
  const { direct, full } = await createFullBucket();
  expect(await runPrune(full, { last: 1 })).toMatchObject({ snapshotsRemoved: 2, filesRemoved: 3 });
  expect(await listPaths(direct, 'archive')).toEqual(getSnapshotPaths('s4'));
  expect(await verifySnapshot(direct, 's4')).toMatchObject({ ok: true, filesWithoutReceipt: 0 });
});

test('a prune without a lease stops when a hold appears', async () => {
  const { direct, full } = await createFullBucket(async ({ method, path }, root) => {
    if (method === 'HEAD' && path.endsWith('/s1/.snapshotinfo'))
      await (await openTestStore(root)).write('.snapferry/holds/s2', Buffer.from('{}'), { replace: true });
  });
  await expect(runPrune(full, { last: 1 })).rejects.toMatchObject({ kind: 'unavailable' });
  expect(await verifySnapshot(direct, 's2')).toMatchObject({ ok: true });
});
