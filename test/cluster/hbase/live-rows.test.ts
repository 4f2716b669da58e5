import { hash } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { parseClusterUrl } from '../../../src/hbase/rpc/address.ts';
import { Cluster } from '../../../src/hbase/rpc/cluster.ts';
import { encodeCell } from '../../../src/hbase/rpc/key-values.ts';
import { LiveTable } from '../../../src/hbase/rpc/live-table.ts';
import { hashRange } from '../../../src/rows/hash/hash.ts';
import { openHashes, readHashes } from '../../../src/rows/hash/hash-reader.ts';
import { countRange } from '../../../src/rows/scan/count.ts';
import { createKeyValueSource } from '../../../src/rows/scan/key-value-source.ts';
import { splitLiveRegion } from '../../../src/rows/scan/live-splits.ts';
import { createTestRoot, hashFiles, openTestStore } from '../../support/backups.ts';
import { runCli } from '../../support/cli.ts';
import { CORPUS_ROOT, getCorpusCase } from '../../support/corpus.ts';
import { useFleet } from '../../support/fleet.ts';
import { waitUntilTime } from '../../support/processes.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { requireServers } from '../../support/servers.ts';
import { createUniqueName, useHBase } from '../../support/shared-hbase.ts';

await requireServers('temporal', 'hdfs', 'hbase');

const hbase = useHBase();
const fleet = useFleet();
const getTableUrl = (table) => `${hbase.url}/${table}`;
const runToEnd = async (method, ...args) => (await fleet.ferry[method](...args)).result();

/** Two tables with the same rows. */
async function createIdenticalTables(rows, settings = '') {
  const [source, target] = [createUniqueName(), createUniqueName()];
  await hbase.client(
    `create ${source} 3 ${settings}`,
    `create ${target} 2 ${settings}`,
    `load ${source} ${rows}`,
    `load ${target} ${rows}`,
  );
  return [source, target];
}

test("a live table is scanned, counted and hashed as its snapshot is, and as HBase's client reads it", async () => {
  const table = createUniqueName();
  await hbase.client(
    `create ${table} 3`,
    `load ${table} 5000 1 900`,
    `load ${table} 2000 2`,
    `delete ${table} 0000-0 1800000000000`,
  );
  await runToEnd('createSnapshot', getTableUrl(table), { name: table });
  const snapshot = `${hbase.root}#${table}`;
  const hashScan = async (source, options) => hash('sha256', await buffer(fleet.scanText(source, 'hex', options)));

  const [latest, all, raw] = await hbase.client(`scan ${table}`, `scan ${table} all`, `scan ${table} raw`);
  expect(await hashScan(getTableUrl(table), {})).toBe(latest.sha256);
  expect(await hashScan(getTableUrl(table), { versions: 'all' })).toBe(all.sha256);
  expect(await hashScan(getTableUrl(table), { versions: 'all', raw: true })).toBe(raw.sha256);
  const slice = { startRow: '3', stopRow: 'c', families: ['b:q'], startTime: 1, endTime: '1700000000002' };
  expect(await hashScan(getTableUrl(table), slice)).toBe(await hashScan(snapshot, slice));
  expect(await runToEnd('count', getTableUrl(table), { versions: 'all' })).toMatchObject({
    rows: all.rows,
    cells: all.cells,
  });

  const [tableHashes, snapshotHashes] = [createTestRoot('disk'), createTestRoot('disk')];
  await runToEnd('hash', getTableUrl(table), tableHashes, { numHashFiles: 2 });
  await runToEnd('hash', snapshot, snapshotHashes, { numHashFiles: 2 });
  expect(await hashFiles(tableHashes, 'hashes')).toEqual(await hashFiles(snapshotHashes, 'hashes'));
  expect(await runToEnd('compare', undefined, getTableUrl(table), { hashes: snapshotHashes })).toMatchObject({
    equal: true,
  });
  await expect(runToEnd('compare', getTableUrl(table), `hbase+zk://${hbase.zookeeper}/${table}`)).rejects.toThrow(
    /Source and target are the same table/,
  );
  await expect(runToEnd('count', getTableUrl(table), { asOf: 5 })).rejects.toMatchObject({ kind: 'usage' });
});

test('sync reports, then repairs without deleting, then deletes when told', async () => {
  const [source, target] = await createIdenticalTables(300);
  await hbase.client(
    `put ${source} lost a:q 5 v`,
    `put ${source} both a:q 5 right`,
    `put ${target} both a:q 5 wrong`,
    ...[1, 2, 3].map((time) => `put ${target} extra a:q ${time} v`),
  );
  const sync = (...flags) => runCli(['sync', getTableUrl(source), getTableUrl(target), ...flags]);
  const [expected, before] = await hbase.client(`scan ${source} all`, `scan ${target} all`);

  const report = await sync('--doDeletes=true');
  expect(report).toMatchObject({ code: 3, stderr: expect.stringMatching(/differ in 3 rows.*Add --apply/s) });
  expect(await hbase.client(`scan ${target} all`)).toEqual([before]);

  const kept = await sync('--apply');
  expect(kept.stdout).toMatch(
    /^3 rows differed. Wrote 2 cells and deleted 0.\n.*Safety snapshot .*\nDifferences:\n {2}extra: missing in source\nCounters/,
  );
  expect(kept).toMatchObject({ code: 3, stderr: expect.stringMatching(/were kept. --doDeletes=true/) });

  expect(await sync('--apply', '--doDeletes=true', '--json')).toMatchObject({
    code: 0,
    json: { equal: true, sync: { deletes: 3 } },
  });
  expect(await hbase.client(`scan ${target} all`)).toEqual([expected]);
});

test('a repair hidden by a newer delete marker exits 3 with the row and a hint that works', async () => {
  const [source, target] = await createIdenticalTables(50);
  const hashes = createTestRoot('disk');
  await hbase.client(`delete ${target} 0000-0 1700000000009`);
  await runToEnd('hash', getTableUrl(source), hashes);
  const { code, stdout, stderr } = await runCli([
    'sync',
    getTableUrl(source),
    getTableUrl(target),
    '--hashes',
    hashes.url,
    '--apply',
  ]);
  expect([code, stdout, stderr]).toEqual([
    3,
    expect.stringMatching(/0000-0: missing in target/),
    expect.stringMatching(/flush and major_compact/),
  ]);
  expect(stderr).not.toContain('--ignore-timestamps');
  await hbase.client(`flush ${target}`, `compact ${target}`);
  expect(await runToEnd('sync', getTableUrl(source), getTableUrl(target), { apply: true })).toMatchObject({
    equal: true,
    sync: { puts: 2 },
  });
});

test('a cell that expires during a comparison is no difference, and a table that has expired proves nothing', async () => {
  const table = createUniqueName();
  const [ttl, to] = [3600, createTestRoot('disk')];
  await hbase.client(`create ${table} 1 TTL=${ttl}`);
  const expiryTime = Date.now() + 10_000;
  const [family, qualifier, value] = ['a', 'q', 'v'].map((text) => Buffer.from(text));
  const createCell = (row, timestamp, tags?) =>
    encodeCell({ row: Buffer.from(row), family, qualifier, timestamp: BigInt(timestamp), type: 4, value, tags });
  const ownTtl = Buffer.from('00090800000000000f4240', 'hex');
  await new LiveTable(new Cluster(parseClusterUrl(hbase.url).cluster), table).mutate(
    Buffer.concat([
      createCell('by-family', expiryTime - ttl * 1000),
      createCell('by-tag', expiryTime - 1_000_000, ownTtl),
    ]),
  );
  await runToEnd('createSnapshot', getTableUrl(table), { name: table });
  const snapshot = `${hbase.root}#${table}`;

  // The run begins before the cells expire, and reads them after.
  const paused = await fleet.ferry.compare(snapshot, getTableUrl(table), { maxRate: 1, report: to });
  const { startedAt } = await paused.status();
  expect(await runToEnd('count', snapshot, { asOf: new Date(startedAt) })).toMatchObject({ cells: 2 });
  await paused.pause();
  await waitUntilTime(expiryTime);
  expect(await hbase.client(`scan ${table}`)).toMatchObject([{ cells: 0 }]);
  await paused.throttle(null);
  await paused.resume();
  expect(await paused.result()).toMatchObject({
    equal: true,
    provesNothing: true,
    warnings: [expect.stringMatching(/proves nothing/)],
  });

  await hbase.client(`put ${table} young a:q ${Date.now()} v`);
  expect(await runToEnd('compare', snapshot, getTableUrl(table), { report: to })).toMatchObject({
    differences: [{ row: 'young' }],
  });
});

test('a clone with unlisted MOB files serves every value', async () => {
  const table = createUniqueName();
  const { comparison } = await runToEnd('restore', `${CORPUS_ROOT}#mob-clone`, {
    as: getTableUrl(table),
    target: table,
  });
  const [scanned] = await hbase.client(`scan ${table} all`);
  expect(getCorpusCase('mob-clone').expected.scans).toContainEqual(expect.objectContaining(scanned));
  expect(comparison).toMatchObject({ whole: true, cells: scanned.cells });
});

test('a single large region is split over cores, live and in a snapshot, with the same results', async () => {
  const table = createUniqueName();
  const [, , expected] = await hbase.client(`create ${table}`, `load ${table} 7000 1 1000`, `scan ${table}`);
  await runToEnd('createSnapshot', getTableUrl(table), { name: table });
  const liveTable = new LiveTable(new Cluster(parseClusterUrl(hbase.url).cluster), table);
  const parts = await splitLiveRegion(liveTable, { startRow: '', stopRow: '', bytes: 0 }, 8);
  const liveSource = createKeyValueSource(({ startRow, stopRow }) => liveTable.scan(startRow, stopRow, {}));
  const rowCounts = await Promise.all(parts.map(async (part) => (await countRange(liveSource, part, {})).rows));
  expect(rowCounts).toHaveLength(8);
  expect(Math.max(...rowCounts)).toBeLessThan(expected.rows / 2);

  const { rows, cells } = expected;
  const directory = createTempDirectory();
  expect(await runToEnd('exportRows', getTableUrl(table), directory)).toMatchObject({ rows, cells });
  expect(readdirSync(directory).filter((name) => name.startsWith('part-')).length).toBeGreaterThan(1);

  const onePass = (await Array.fromAsync(hashRange(liveSource, { startRow: '', stopRow: '' }, {}))).flat();
  for (const source of [getTableUrl(table), `${hbase.root}#${table}`]) {
    const output = createTestRoot('disk');
    await runToEnd('hash', source, output);
    const store = await openTestStore(output);
    expect((await readHashes(store, (await openHashes(store, '')).splits[0])).batches).toEqual(onePass);
  }
});
