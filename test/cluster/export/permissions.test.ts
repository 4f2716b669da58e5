import { randomUUID } from 'node:crypto';
import { chmodSync, mkdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { isWorldReadable, restrictNewRoot } from '../../../src/store/permissions.ts';
import { parseRoot } from '../../../src/store/registry.ts';
import { createSourceDirectory } from '../../support/directories.ts';
import { useFleet } from '../../support/fleet.ts';
import { callSharedNameNode } from '../../support/live.ts';
import { createTempDirectory, createUnusedRoot } from '../../support/roots.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { writeSnapshot } from '../../support/synthetic.ts';

await requireServers('temporal', 'minio', 'hdfs');

const fleet = useFleet();
const { webUrl } = getServer('hdfs');
const getMode = (...segments) => (statSync(join(...segments)).mode & 0o777).toString(8);
const getHdfsMode = async (path) => (await callSharedNameNode(path, 'op=GETFILESTATUS')).FileStatus.permission;
const createNewPath = () => join(createTempDirectory(), 'new');

test('copies of a private root are private, on disk and on HDFS', async () => {
  const [from, backup, rows, hdfsPath] = [createTempDirectory(), createNewPath(), createNewPath(), `/${randomUUID()}`];
  writeSnapshot(from, 's', [1000]);
  chmodSync(from, 0o700);
  await Promise.all([
    fleet.export({ snapshot: 's', from, to: backup }),
    fleet.export({ snapshot: 's', from, to: webUrl + hdfsPath }),
    fleet.ferry.exportRows(`${from}#s`, rows).then((run) => run.result()),
  ]);
  expect([getMode(backup), getMode(rows), await getHdfsMode(hdfsPath)]).toEqual(['700', '700', '700']);
});

test.for([
  [{}, true],
  [{ '': '750' }, false],
  [{ '': '711' }, false],
  [{ data: '700' }, false],
  [{ '..': '700' }, false],
])('an HDFS root with the modes %j is world-readable: %s', async ([modes, expected]) => {
  const path = `/${randomUUID()}/root`;
  await callSharedNameNode(`${path}/data`, 'op=MKDIRS&permission=755', 'PUT');
  for (const [name, mode] of Object.entries(modes))
    await callSharedNameNode(join(path, name), `op=SETPERMISSION&permission=${mode}`, 'PUT');
  expect(await isWorldReadable(parseRoot(webUrl + path))).toBe(expected);
});

test.for([
  ['an empty directory', 0o755, [], '700'],
  ['an empty directory of a group', 0o775, [], '770'],
  ['a root that is in use', 0o755, ['archive'], '755'],
])('a copy from S3 leaves %s with the right mode', async ([, mode, children, expected]) => {
  const path = createTempDirectory();
  for (const child of children) mkdirSync(join(path, child));
  chmodSync(path, mode);
  await restrictNewRoot(parseRoot(path), createUnusedRoot('minio'));
  expect(getMode(path)).toBe(expected);
});

test("a replica's files follow private directories, renames and a later chmod", async () => {
  const source = await createSourceDirectory(webUrl, { open: '1', later: '2', moved: '3', 'private/file': '4' });
  const replica = createNewPath();
  const replicate = async () => (await fleet.ferry.replicate(source.url, replica, { delete: true })).result();
  await source.call('PUT', 'private', 'op=SETPERMISSION&permission=700');
  await replicate();
  expect(['', 'later', 'private/file'].map((path) => getMode(replica, path))).toEqual(['755', '644', '600']);

  await source.call('PUT', 'later', 'op=SETPERMISSION&permission=640');
  await source.rename('moved', 'private/moved');
  await replicate();
  expect(['open', 'later', 'private/moved'].map((path) => getMode(replica, path))).toEqual(['644', '600', '600']);
});
