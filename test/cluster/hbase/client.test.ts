import { once } from 'node:events';
import { createServer } from 'node:http';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { parseClusterUrl } from '../../../src/hbase/rpc/address.ts';
import { Admin, NO_TTL } from '../../../src/hbase/rpc/admin.ts';
import { Cluster } from '../../../src/hbase/rpc/cluster.ts';
import { findClusterRoot } from '../../../src/hbase/rpc/cluster-root.ts';
import { encodeCell, iterateCells } from '../../../src/hbase/rpc/key-values.ts';
import { LiveTable } from '../../../src/hbase/rpc/live-table.ts';
import { ensureNamespace } from '../../../src/hbase/rpc/namespaces.ts';
import { parseRoot } from '../../../src/store/registry.ts';
import { formatRootUrl } from '../../../src/store/root.ts';
import { findFreePort } from '../../support/processes.ts';
import { requireServers } from '../../support/servers.ts';
import { createUniqueName, useHBase } from '../../support/shared-hbase.ts';

await requireServers('hdfs', 'hbase');

const hbase = useHBase();
const createCluster = (url, overrides = {}) => new Cluster({ ...parseClusterUrl(url).cluster, ...overrides });
const loaded = createUniqueName();

beforeAll(() => hbase.client(`create ${loaded} 4`, `load ${loaded} 3000`));

function encodePut(row, qualifier, value, overrides = {}) {
  const [family, ...rest] = [Buffer.from('a'), ...[row, qualifier, value].map((each) => Buffer.from(each))];
  return encodeCell({ row: rest[0], family, qualifier: rest[1], timestamp: 5n, type: 4, value: rest[2], ...overrides });
}

async function collectKeys(chunks, afterChunk?) {
  const keys = [];
  for await (const chunk of chunks) {
    keys.push(...[...iterateCells(chunk)].map(({ row, family, qualifier }) => `${row}/${family}:${qualifier}`));
    await afterChunk?.();
  }
  return keys;
}

test('discovers a cluster and its root through the master, ZooKeeper or the site files', async () => {
  const unreachable = `127.0.0.1:${await findFreePort()}`;
  const clusters = [
    createCluster(hbase.url.replace('//', `//${unreachable},`)),
    createCluster(`hbase+zk://${hbase.zookeeper}`),
    createCluster('hbase://', { settings: { 'snapferry.conf.dir': hbase.conf } }),
  ];
  for (const cluster of clusters) {
    expect(await new Admin(cluster).listTables()).toContain(loaded);
    expect(await new LiveTable(cluster, loaded).listRegions()).toHaveLength(4);
    expect(formatRootUrl((await findClusterRoot(cluster)).root)).toBe(hbase.root);
  }
  await expect(findClusterRoot(createCluster(hbase.url, { root: parseRoot(`${hbase.root}-other`) }))).rejects.toThrow(
    /is not the root of/,
  );
});

test('a scan returns each cell once when the region of a wide row moves or splits', async () => {
  const name = createUniqueName();
  await hbase.client(`create ${name} 2`);
  const table = new LiveTable(createCluster(hbase.url), name);
  const columns = ['0', '9'].flatMap((row) => Array.from({ length: 300 }, (_, i) => [row, `q${1000 + i}`]));
  await table.mutate(Buffer.concat(columns.map(([row, qualifier]) => encodePut(row, qualifier, Buffer.alloc(1000)))));
  expect(await hbase.client(`scan ${name}`)).toMatchObject([{ rows: 2, cells: 600 }]);

  const faults = [`move ${name}`, `split ${name} 5`];
  const keys = await collectKeys(table.scan('', '', { maxResultSize: 50_000 }), () =>
    hbase.client(...faults.splice(0, 1)),
  );
  expect(keys).toEqual(columns.map(([row, qualifier]) => `${row}/a:${qualifier}`));

  // The region cache is now stale.
  await table.mutate(Buffer.concat([encodePut('0', '', '', { type: 14 }), encodePut('6', 'q', 'v')]));
  expect(await hbase.client(`scan ${name}`)).toMatchObject([{ rows: 2, cells: 301 }]);
});

test("a rejected write fails with the server's exception", async () => {
  const table = new LiveTable(createCluster(hbase.url), loaded);
  await expect(table.mutate(encodePut('r', 'q', 'v', { family: Buffer.from('nope') }))).rejects.toThrow(
    /NoSuchColumnFamily/,
  );
});

test('every admin mutation is idempotent, and a clone never restores over its source table', async () => {
  const admin = new Admin(createCluster(hbase.url));
  const [table, name, namespace] = [createUniqueName(), createUniqueName('s'), createUniqueName('ns')];
  const clone = `${namespace}:clone`;
  const [, , before] = await hbase.client(`create ${table}`, `load ${table} 10`, `scan ${table} all`);
  for (const once of ['first', 'forgotten']) {
    expect(await admin.takeSnapshot({ name, table, ttlSeconds: NO_TTL }, name + once)).toMatchObject({
      ttlSeconds: -1,
    });
    await ensureNamespace(admin, namespace);
  }
  const [, after] = await hbase.client(`load ${table} 20 2`, `scan ${table} all`, `disable ${table}`);
  for (const once of ['first', 'forgotten']) {
    await admin.cloneIfAbsent(name, clone, clone + once);
    await admin.setEnabled(table, once === 'forgotten');
  }
  expect(await hbase.client(`scan ${clone} all`, `scan ${table} all`)).toEqual([before, after]);

  for (const _ of [1, 2]) await Promise.all([admin.dropTable(clone), admin.deleteSnapshot(name)]);
  expect((await hbase.client('tables', 'snapshots')).flat().filter((each) => [clone, name].includes(each))).toEqual([]);
});

test('a wrong port, an unknown table and a disabled one each fail with their cause', async () => {
  const web = createServer().listen(await findFreePort(), '127.0.0.1');
  await once(web, 'listening');
  onTestFinished(() => void web.close());
  await expect(createCluster(`hbase://127.0.0.1:${web.address().port}`).getId()).rejects.toThrow(
    /does not use HBase's RPC/,
  );
  await expect(createCluster(`hbase://127.0.0.1:${await findFreePort()}`).getId()).rejects.toThrow(/ECONNREFUSED/);

  const table = new LiveTable(createCluster(hbase.url), createUniqueName());
  await expect(table.listRegions()).rejects.toMatchObject({ kind: 'not-found' });
  await hbase.client(`create ${table.name}`, `disable ${table.name}`);
  await expect(collectKeys(table.scan('', '', {}))).rejects.toThrow(/is disabled/);
});
