import { globSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import pLimit from 'p-limit';
import { expect, test } from 'vitest';
import { toTableRef } from '../../../src/client/clusters.ts';
import { ConditionalWriter } from '../../../src/hbase/rpc/conditional-writer.ts';
import { ColumnRestorer } from '../../../src/operations/undelete/column-restorer.ts';
import { createEmptyUndeleteStats } from '../../../src/operations/undelete/types.ts';
import { LiveCatalog } from '../../../src/rows/scan/live-catalog.ts';
import { runCli } from '../../support/cli.ts';
import { useFleet } from '../../support/fleet.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { requireServers } from '../../support/servers.ts';
import { createUniqueName, useHBase } from '../../support/shared-hbase.ts';
import { corruptFile } from '../../support/synthetic.ts';

await requireServers('temporal', 'hdfs', 'hbase');

const hbase = useHBase();
const fleet = useFleet();
const HOUR_MS = 3_600_000;

/** Commands are those of LabClient without the table. */
async function createTable(familySettings = '') {
  const name = createUniqueName();
  const [url, root] = [`${hbase.url}/${name}`, createTempDirectory()];
  const run = (...commands) => hbase.client(...commands.map((command) => command.replace(/^\S+/, `$& ${name}`)));
  await run(`create 2 ${familySettings}`);
  return {
    name,
    url,
    root,
    run,
    listCells: async () => (await run('cells'))[0],
    backUp: async () =>
      (await (await fleet.ferry.backup(name, { cluster: hbase.url, to: root, compare: 'off' })).result()).backups[0],
    undelete: async (options?) =>
      (await fleet.ferry.undelete({ root, table: name }, url, { apply: true, ...options })).result(),
  };
}

test('previews, then puts back the listed rows from the backup before the deletion', async () => {
  const table = await createTable();
  await table.run('put kept a:q 1 old', 'put r1 a:q 1 v1', 'put r1 b:q 2 w1', 'put r2 a:q 1 v2', 'put \\x00 a:q 1 v3');
  await table.backUp();
  const before = new Date().toISOString();
  await table.run('delete r1 10', 'delete r2 10', 'delete \\x00 20', 'put kept a:q 5 new', 'mark kept a:q 1 Delete');
  await table.backUp();
  const keyFile = join(createTempDirectory(), 'keys.txt');
  writeFileSync(keyFile, '\uFEFFr1\r\n\r\nkept\r\n\\x00\r\nmistyped\r\nr1');
  const args = ['undelete', table.root, table.url, '--before', before, '--rows', keyFile];

  const preview = await runCli(args);
  expect(preview.stdout).toContain('  r1  column=b:q, timestamp=2 -> 11\n');
  expect(preview.stdout).toContain(`Would put back 3 cells in 2 rows of ${table.name}.`);
  expect(preview.stderr).toContain('no selected cell for 1 of the listed keys: mistyped');
  expect([preview.code, await table.listCells()]).toEqual([0, ['kept a:q 5 new']]);

  const { code, json } = await runCli([...args, '--apply', '--json']);
  expect(json).toMatchObject({ applied: true, rows: 2, cells: 3, cellsWithNewTimestamp: 3, keysNotInBackup: 1 });
  expect([code, await table.listCells()]).toEqual([
    0,
    ['\0 a:q 21 v3', 'kept a:q 5 new', 'r1 a:q 11 v1', 'r1 b:q 11 w1'],
  ]);
});

test('gives each cell the lowest timestamp that shows, which a compaction keeps', async () => {
  const table = await createTable();
  const rows = ['column', 'compacted', 'family', 'family-version', 'versions'];
  await table.run(...rows.flatMap((row) => [`put ${row} a:q 5 new`, `put ${row} a:q 3 old`]), 'put family a: 1 empty');
  await table.backUp();
  await table.run('delete compacted 9', 'flush', 'compact');
  await table.run(
    ...['mark column a:q 7 DeleteColumn', 'mark column a:q 8 Delete', 'mark column a: 50 DeleteColumn'],
    ...['mark family a: 6 DeleteFamily', 'mark family b: 50 DeleteFamily'],
    ...['mark family-version a: 5 DeleteFamilyVersion', 'mark family-version a:q 3 DeleteColumn'],
    ...['mark versions a:q 5 Delete', 'mark versions a:q 3 Delete'],
  );
  expect(await table.listCells()).toEqual([]);

  expect(await table.undelete()).toMatchObject({
    rows: 5,
    cells: 9,
    cellsWithNewTimestamp: 7,
    olderVersionsOmitted: 2,
  });
  const expected = [
    'column a:q 9 new',
    ...['compacted a:q 5 new', 'compacted a:q 3 old'],
    ...['family a: 7 empty', 'family a:q 7 new'],
    ...['family-version a:q 6 new', 'family-version a:q 4 old'],
    ...['versions a:q 6 new', 'versions a:q 4 old'],
  ];
  expect(await table.listCells()).toEqual(expected);
  expect(await table.undelete()).toMatchObject({ rows: 0, cells: 0 });
  await table.run('flush', 'compact');
  expect(await table.listCells()).toEqual(expected);
});

test.for([
  ['KEEP_DELETED_CELLS=TRUE VERSIONS=1', 9],
  ['NEW_VERSION_BEHAVIOR=true', 5],
  ['IS_MOB=true MOB_THRESHOLD=2', 6],
])('puts a cell back in a family with %s', async ([settings, timestamp]) => {
  const table = await createTable(settings);
  await table.run('put r a:q 5 value');
  await table.backUp();
  await table.run('put r a:q 8 newer', 'mark r a:q 8 Delete', 'mark r a:q 5 Delete');
  expect(await table.undelete()).toMatchObject({ cells: 1, columnsNotVisible: 0 });
  await table.run('flush');
  expect(await table.listCells()).toEqual([`r a:q ${timestamp} value`]);
});

test('leaves expired cells expired, and does not extend the life of the others', async () => {
  const [source, target] = [await createTable(), await createTable('TTL=36000')];
  const now = Date.now();
  await source.run(
    `put expired a:q ${now - 11 * HOUR_MS} v`,
    `put family-ttl a:q ${now - 9 * HOUR_MS} v`,
    `put-expiring cell-ttl ${now - HOUR_MS} v ${3 * HOUR_MS}`,
  );
  const { snapshot } = await source.backUp();
  await target.run(...['expired', 'family-ttl', 'cell-ttl'].map((row) => `delete ${row} ${now}`));
  const run = await fleet.ferry.undelete({ root: source.root, snapshot }, target.url, { apply: true });
  expect(await run.result()).toMatchObject({
    cells: 2,
    cellsExpired: 1,
    warnings: [`${snapshot} is a backup of table ${source.name}, not of ${target.name}.`],
  });
  expect(await target.listCells()).toEqual([`cell-ttl a:q ${now + 1} v`, `family-ttl a:q ${now + 1} v`]);

  const restored = { root: target.root, snapshot: (await target.backUp()).snapshot };
  const listRowsAt = async (asOf) =>
    (await Array.fromAsync(fleet.scanRows(restored, { asOf }))).map(({ key }) => `${key}`);
  expect(await listRowsAt(now + HOUR_MS)).toEqual(['cell-ttl', 'family-ttl']);
  expect(await listRowsAt(now + HOUR_MS + 1)).toEqual(['cell-ttl']);
  expect(await listRowsAt(now + 2 * HOUR_MS + 1)).toEqual([]);
});

test('lets a concurrent write win, and reports a write that does not show', async () => {
  const table = await createTable();
  const live = await LiveCatalog.open(toTableRef(table.url));
  const writer = new ConditionalWriter(live.openTable());
  const concurrentWrites = {
    deleted: ['delete deleted 7'],
    lost: [],
    older: ['put older a:q 1 concurrent'],
    'same-time': ['put same-time a:q 5 concurrent'],
    split: ['split split'],
  };
  const { counts } = createEmptyUndeleteStats();
  const restorer = new ColumnRestorer({
    apply: true,
    counts,
    limitWrites: pLimit(1),
    getFamilies: () => ({ backupFamily: live.families[0], liveFamily: live.families[0] }),
    target: {
      scan: (range, options) => live.scan(range, options),
      async putIfAbsent(versions) {
        await table.run(...concurrentWrites[versions[0].row]);
        if (`${versions[0].row}` !== 'lost') await writer.putIfAbsent(versions);
      },
    },
  });
  const [family, qualifier, value] = ['a', 'q', 'backup'].map((text) => Buffer.from(text));
  await restorer.restore(
    Object.keys(concurrentWrites).map((row, rowIndex) => ({
      rowIndex,
      versions: [{ row: Buffer.from(row), family, qualifier, timestamp: 5n, type: 4, value }],
    })),
  );
  expect(await table.listCells()).toEqual([
    'older a:q 1 concurrent',
    'same-time a:q 5 concurrent',
    'split a:q 5 backup',
  ]);
  expect(counts).toMatchObject({ cells: 1, columnsChangedConcurrently: 3, columnsNotVisible: 1 });
});

test('reads only the blocks of the listed keys, and only the selected families and prefix', async () => {
  const table = await createTable();
  await table.run('load 3000 1 500', 'put 0000-x a:q 1 v', 'put 0000-x b:q 1 v', 'put 0000-y a:q 1 v');
  await table.backUp();
  await table.run('delete 0000-x 1', 'delete 0000-y 1');
  for (const path of globSync(`${table.root}/archive/data/*/*/*/*/*`))
    if (statSync(path).size > 2 ** 19) corruptFile(path, 2 ** 18);
  expect(await table.undelete({ rows: ['0000-x'], families: ['b'] })).toMatchObject({ cells: 1 });
  expect(await table.undelete({ prefix: '0000-x' })).toMatchObject({ cells: 1, columns: [{ family: 'a' }] });
  const run = await fleet.ferry.undelete({ root: table.root, table: table.name }, table.url);
  await expect(run.result()).rejects.toMatchObject({ kind: 'damaged' });
});

test('for any history, changes no visible column and shows the newest value of each missing one', async () => {
  const timestamp = fc.integer({ min: 1, max: 8 });
  const column = fc.constantFrom('a:', 'a:q', 'b:q');
  const markerType = fc.constantFrom('Delete', 'DeleteColumn', 'DeleteFamily', 'DeleteFamilyVersion');
  const put = fc.tuple(column, timestamp).map(([name, time]) => `put ROW ${name} ${time} ${name}-${time}`);
  const mark = fc.tuple(column, timestamp, markerType).map((fields) => `mark ROW ${fields.join(' ')}`);
  const history = fc.record({
    earlier: fc.array(fc.oneof({ weight: 4, arbitrary: put }, { weight: 1, arbitrary: mark }), {
      minLength: 2,
      maxLength: 5,
    }),
    later: fc.array(fc.oneof({ weight: 1, arbitrary: put }, { weight: 4, arbitrary: mark }), {
      minLength: 2,
      maxLength: 6,
    }),
  });
  const histories = await fc.sample(history, { numRuns: 100, seed: 15 });
  const table = await createTable();
  const runPhase = async (phase) => {
    await table.run(...histories.flatMap((each, row) => each[phase].map((text) => text.replace('ROW', `${row}`))));
    return listColumns();
  };
  const listColumns = async () => Map.groupBy(await table.listCells(), (cell) => cell.split(' ', 2).join(' '));
  const getNewestValue = (cells) => cells?.[0].split(' ')[3];
  const backedUp = await runPhase('earlier');
  await table.backUp();
  const visible = await runPhase('later');
  const missing = [...backedUp.keys()].filter((key) => !visible.has(key));
  expect(missing.length).toBeGreaterThan(30);

  const result = await table.undelete();
  const restored = await listColumns();
  expect(new Map([...restored].filter(([key]) => !missing.includes(key)))).toEqual(visible);
  expect(missing.map((key) => getNewestValue(restored.get(key)))).toEqual(
    missing.map((key) => getNewestValue(backedUp.get(key))),
  );
  expect(result.cells).toBe(missing.flatMap((key) => restored.get(key)).length);
});
