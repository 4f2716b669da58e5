import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runCli } from '../../support/cli.ts';
import { useFleet } from '../../support/fleet.ts';
import { formatSiteXml } from '../../support/lab/java.ts';
import { callSharedNameNode, expectSuccess, listHdfsFiles } from '../../support/live.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { requireServers } from '../../support/servers.ts';
import { createUniqueName, useHBase } from '../../support/shared-hbase.ts';
import { writeSnapshot } from '../../support/synthetic.ts';

await requireServers('temporal', 'hdfs', 'hbase');

const hbase = useHBase();
const fleet = useFleet();

test("HashTable's and SyncTable's command lines work, with a path on fs.defaultFS", async () => {
  const [table, hashes] = [createUniqueName(), `/${randomUUID()}`];
  await hbase.client(`create ${table}`, `load ${table} 20`);
  const confDirectory = createTempDirectory();
  writeFileSync(join(confDirectory, 'hbase-site.xml'), formatSiteXml({ 'hbase.masters': '127.0.0.1:1' }));
  const otherCluster = [
    `-Dfrom.snapferry.conf.dir=${confDirectory}`,
    `-Dhbase.client.zookeeper.quorum=${hbase.zookeeper}`,
  ];

  await expectSuccess(runCli(['hash', table, hashes, ...otherCluster, '--json']));
  expect(await listHdfsFiles(hashes)).toContainEqual(expect.objectContaining({ pathSuffix: 'manifest' }));
  const comparison = runCli([
    'compare',
    `--targetzkcluster=${hbase.zookeeper}:/hbase`,
    '--hashes',
    hashes,
    table,
    '--json',
  ]);
  expect(await expectSuccess(comparison)).toMatchObject({ equal: true });
});

test('an input path is local if only this host has it, and ambiguous if HDFS has it too', async () => {
  const path = createTempDirectory();
  writeSnapshot(path, 's', [1000]);
  expect(await expectSuccess(runCli(['list', path, '--json']))).toMatchObject({ snapshots: [{ name: 's' }] });
  await callSharedNameNode(`${path}/.hbase-snapshot`, 'op=MKDIRS', 'PUT');
  expect(await runCli(['list', path])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`file://${path} or hdfs://`),
  });
});

test("a backup's default name has its snapshot's creation time", async () => {
  const [table, to] = [createUniqueName(), createTempDirectory()];
  await hbase.client(`create ${table}`);
  await (await fleet.ferry.backup([table], { cluster: `hbase+zk://${hbase.zookeeper}/hbase`, to })).result();
  const [{ name, creationTime }] = (await fleet.listSnapshots(to)).snapshots;
  expect(name).toContain(new Date(creationTime).toISOString().replace(/[-:]|\.\d+/g, ''));
});
