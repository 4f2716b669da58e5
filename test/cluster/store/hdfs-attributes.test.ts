import { randomBytes } from 'node:crypto';
import { userInfo } from 'node:os';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { openStore } from '../../../src/store/open.ts';
import { listFilesRecursively } from '../../../src/store/reading.ts';
import { createUnusedRoot } from '../../support/roots.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { callNameNode, finishUpload, MiB } from '../../support/webhdfs.ts';

await requireServers('hdfs');

const PROTOCOLS = ['hdfs', 'webhdfs'];
const large = randomBytes(9 * MiB);
const requestAsUser = (path, query, method?) =>
  callNameNode(getServer('hdfs').webUrl, path, `${query}&user.name=${userInfo().username}`, method);
const getStatus = async (path) => (await requestAsUser(path, 'op=GETFILESTATUS')).FileStatus;

afterEach(() => vi.unstubAllEnvs());

describe.for(PROTOCOLS)('attributes over %s', (protocol) => {
  const attributes = { user: 'hbase', group: 'hadoop', mode: 0o440 };

  test('are set on every file and new directory, also after a cleaner removed one', async () => {
    const root = createUnusedRoot(protocol);
    const store = await openStore(root, { attributes });
    await store.write('a/b/f', large.subarray(0, 10));
    await requestAsUser(`${root.path}/a`, 'op=DELETE&recursive=true', 'DELETE');
    // As left by an attempt that died between creating a directory and setting its owner.
    await requestAsUser(`${root.path}/a`, 'op=MKDIRS', 'PUT');
    await store.write('a/b/f', large.subarray(0, 10));
    await finishUpload(await store.upload('a/c/g', large.length), large);

    for (const [permission, paths] of Object.entries({ 750: ['', 'a', 'a/b', 'a/c'], 440: ['a/b/f', 'a/c/g'] })) {
      for (const path of paths) {
        expect(await getStatus(`${root.path}/${path}`)).toMatchObject({ owner: 'hbase', group: 'hadoop', permission });
      }
    }
  });

  test('are set on parents that HDFS recreates, when a cleaner has just removed them', async () => {
    const root = createUnusedRoot(protocol);
    const { fileSystem } = await openStore(root, { attributes });
    await fileSystem.makeDirectory('a/b');
    await requestAsUser(`${root.path}/a`, 'op=DELETE&recursive=true', 'DELETE');
    await fileSystem.makeDirectory('a/b/c');

    for (const path of ['a', 'a/b', 'a/b/c']) {
      const expected = { owner: 'hbase', group: 'hadoop', permission: '750' };
      expect(await getStatus(`${root.path}/${path}`), path).toMatchObject(expected);
    }
  });

  test('fail with a hint if the user may not change owners', async () => {
    const root = createUnusedRoot(protocol);
    await requestAsUser(root.path, 'op=MKDIRS&permission=777', 'PUT');
    vi.stubEnv('HADOOP_USER_NAME', 'alice');
    const plain = await openStore(root);
    await plain.write('mine', large.subarray(0, 10));
    expect((await plain.fileSystem.getOwner('mine')).user).toBe('alice');

    const expectedError = { kind: 'denied', hint: expect.stringContaining('superuser') };
    await expect((await openStore(root, { attributes })).write('f', Buffer.of(1))).rejects.toMatchObject(expectedError);
    vi.stubEnv('HADOOP_USER_NAME', 'bob');
    await expect((await openStore(root)).write('f', large)).rejects.toMatchObject({ kind: 'denied' });
    expect((await listFilesRecursively(plain, '')).map((file) => file.path)).toEqual(['mine']);
  });
});

test.for(PROTOCOLS)(
  'a storage policy over %s places the blocks, and is set on the file and its directory',
  async (protocol) => {
    const root = createUnusedRoot(protocol);
    const store = await openStore(root);
    const cold = { storageClass: 'COLD' };
    await store.write('a/f', large.subarray(0, 10), cold);
    await finishUpload(await store.upload('b/f', large.length, cold), large);
    await store.write('held/f', large.subarray(0, 10), cold);
    await store.fileSystem.rename('held/f', 'c/f', cold);
    await store.write('d/f', large.subarray(0, 10));

    for (const [directory, type] of Object.entries({ a: 'ARCHIVE', b: 'ARCHIVE', c: 'ARCHIVE', d: 'DISK' })) {
      const { BlockLocations } = await requestAsUser(`${root.path}/${directory}/f`, 'op=GETFILEBLOCKLOCATIONS');
      expect(BlockLocations.BlockLocation[0].storageTypes).toEqual([type]);
      expect((await getStatus(`${root.path}/${directory}`)).storagePolicy).toBe(type === 'DISK' ? 0 : 2);
    }
    await expect(store.write('e', Buffer.of(1), { storageClass: 'TEPID' })).rejects.toMatchObject({ kind: 'usage' });
  },
);
