import { expect, test } from 'vitest';
import { createTestRoot } from '../../support/backups.ts';
import { useFleet } from '../../support/fleet.ts';
import { readShellBlocks, runShellBlocks } from '../../support/guides.ts';
import { requireServers } from '../../support/servers.ts';
import { createUniqueName, useHBase } from '../../support/shared-hbase.ts';

await requireServers('temporal', 'minio', 'hdfs', 'hbase');

const hbase = useHBase();
useFleet();

test("the runbook's commands run as written", { timeout: 300_000 }, async () => {
  const [table, backup] = [createUniqueName(), createTestRoot('minio')];
  const [, , rows] = await hbase.client(`create ${table}`, `load ${table} 100`, `scan ${table} all`);
  // The cluster is shared, so substitute unique names.
  const commands = readShellBlocks('runbook.md').map((block) =>
    block.replaceAll('orders', table).replace(/\bfirst\b/g, table),
  );
  const env = {
    PROD: hbase.url,
    STANDBY: hbase.url,
    BACKUP: backup.url,
    AWS_ENDPOINT_URL: backup.s3.endpoint,
  };
  await runShellBlocks(commands, env);
  expect(await hbase.client(`scan ${table}_first all`, `scan ${table} all`)).toEqual([rows, rows]);
});
