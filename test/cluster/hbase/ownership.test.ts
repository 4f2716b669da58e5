import { expect, test } from 'vitest';
import { hashFiles } from '../../support/backups.ts';
import { buildExportArgs, createHome } from '../../support/cli.ts';
import { CORPUS_ROOT, getCorpusCase } from '../../support/corpus.ts';
import {
  callSharedNameNode,
  createHdfsDirectory,
  createLiveRoot,
  expectSuccess,
  listHdfsFiles,
  listHdfsTree,
} from '../../support/live.ts';
import { getServer, requireServers } from '../../support/servers.ts';

await requireServers('hdfs');

const { exportedFiles } = getCorpusCase('plain').expected;
Object.assign(process.env, getServer('hdfs').env);

function exportAs(user, root, ...flags) {
  return createHome().run(buildExportArgs('plain', CORPUS_ROOT, root.url, ...flags), {
    env: { HADOOP_USER_NAME: user },
  });
}

test("a user who can write a cluster's root but cannot chown is rejected before any copy", async () => {
  const root = await createLiveRoot('777');
  const { code, stderr } = await exportAs('alice', root);
  expect(stderr).toMatch(/its owner hbase must own what is imported.*Run the worker as hbase or as the superuser/s);
  expect(code).toBe(1);
  expect((await listHdfsTree(root.path)).map(({ pathSuffix }) => pathSuffix)).toEqual(['hbase.version']);
});

test("the root's owner imports without any privilege, read-only files too", async () => {
  const root = await createLiveRoot();
  await expectSuccess(exportAs('hbase', root, '-chmod', '444'));
  expect(await hashFiles(root.url)).toEqual(exportedFiles);
  expect((await listHdfsTree(root.path)).filter(({ owner }) => owner !== 'hbase')).toEqual([]);
});

test.for([
  ['a backup', () => createHdfsDirectory('hbase', 'hadoop')],
  ["a cluster's root", createLiveRoot],
])('owner, group, mode and storage policy reach %s', async ([, makeRoot]) => {
  const root = await makeRoot();
  await expectSuccess(
    exportAs(undefined, root, '-chuser', 'carol', '-chgroup', 'ops', '-chmod', '640', '-storage-policy', 'a=COLD'),
  );
  expect(await hashFiles(root.url)).toEqual(exportedFiles);
  const created = (await listHdfsTree(root.path)).filter(({ pathSuffix }) => pathSuffix !== 'hbase.version');
  expect(
    new Set(created.map(({ type, owner, group, permission }) => `${type} ${owner}:${group} ${permission}`)),
  ).toEqual(new Set(['FILE carol:ops 640', 'DIRECTORY carol:ops 750']));

  const placements = new Set();
  for (const { path } of await listHdfsFiles(`${root.path}/archive`)) {
    const { name } = (await callSharedNameNode(path, 'op=GETSTORAGEPOLICY')).BlockStoragePolicy;
    const [{ storageTypes }] = (await callSharedNameNode(path, 'op=GETFILEBLOCKLOCATIONS')).BlockLocations
      .BlockLocation;
    placements.add(`${path.split('/').at(-2)} ${name} ${storageTypes}`);
  }
  expect(placements).toEqual(new Set(['a COLD ARCHIVE', 'b HOT DISK']));
});
