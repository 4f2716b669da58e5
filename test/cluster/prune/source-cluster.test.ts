import { expect, test } from 'vitest';
import { createTestRoot } from '../../support/backups.ts';
import { runCli } from '../../support/cli.ts';
import { useFleet } from '../../support/fleet.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { requireServers } from '../../support/servers.ts';
import { createUniqueName, useHBase } from '../../support/shared-hbase.ts';
import { writeManifest } from '../../support/synthetic.ts';

await requireServers('temporal', 'hdfs', 'hbase');

const fleet = useFleet();
const hbase = useHBase();

test("restore takes a running cluster's URL as --source-cluster, and ignores another cluster's newer backup", async () => {
  const [table, restored, to, otherRoot] = [
    createUniqueName(),
    createUniqueName(),
    createTestRoot('disk'),
    createTempDirectory(),
  ];
  const [, , expectedScan] = await hbase.client(`create ${table}`, `load ${table} 10`, `scan ${table}`);
  await (await fleet.ferry.backup(table, { cluster: hbase.url, to })).result();
  writeManifest(otherRoot, 'other', [], { table, description: { creationTime: Date.now() } });
  await fleet.export({ snapshot: 'other', from: otherRoot, to });

  const args = ['restore', to.url, '--table', table, '--as', `${hbase.url}/${restored}`];
  expect(await runCli(args)).toMatchObject({ code: 2, stderr: expect.stringContaining('backups from 2 clusters') });
  expect(await runCli([...args, '--source-cluster', hbase.url])).toMatchObject({ code: 0 });
  expect(await hbase.client(`scan ${restored}`)).toEqual([expectedScan]);
});
