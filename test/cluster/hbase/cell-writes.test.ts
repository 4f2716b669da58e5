import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { runCli } from '../../support/cli.ts';
import { useFleet } from '../../support/fleet.ts';
import { createHdfsDirectory } from '../../support/live.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { requireServers } from '../../support/servers.ts';
import { createUniqueName, useHBase } from '../../support/shared-hbase.ts';

await requireServers('temporal', 'hdfs', 'hbase');

const hbase = useHBase();
const fleet = useFleet();
const getUrl = (table) => `${hbase.url}/${table}`;
const runToEnd = async (method, ...args) => (await fleet.ferry[method](...args)).result();
const listCells = async (table) => (await hbase.client(`cells ${table}`))[0];
const listSnapshots = async (table) => (await hbase.client('snapshots'))[0].filter((name) => name.startsWith(table));

/** `cells` are in the format of `listCells`. */
async function createTable(cells, familySettings = '') {
  const table = createUniqueName();
  await hbase.client(`create ${table} 2 ${familySettings}`, ...cells.map((cell) => `put ${table} ${cell}`));
  return table;
}

async function listSnapshotCells(snapshot) {
  const table = createUniqueName();
  await hbase.client(`clone ${snapshot} ${table}`);
  return listCells(table);
}

describe('sync', () => {
  const VERSIONS = ['r a:q 3 new', 'r a:q 2 mid', 'r a:q 1 old'];
  const sync = (source, target, options) =>
    runToEnd('sync', getUrl(source), getUrl(target), { apply: true, ...options });

  test('repairs all versions by default, and says what it compared', async () => {
    const [source, target] = [await createTable(VERSIONS), await createTable(['r a:q 2 mid'])];
    const { code, stdout } = await runCli(['sync', getUrl(source), getUrl(target), '--apply', '--do-deletes']);
    expect(await listCells(target)).toEqual(VERSIONS);
    expect(stdout).toContain('The two are equal. Compared all versions of all columns in all rows.');
    expect(stdout).toContain(`Safety snapshot ${(await listSnapshots(target))[0]} `);
    expect(code).toBe(0);
  });

  test('with a version limit, deletes no version that the source holds', async () => {
    const source = await createTable([...VERSIONS, 's a:q 1 old']);
    const target = await createTable([...VERSIONS.slice(1), 's a:q 1 old', 's a:q 2 extra']);
    expect(await sync(source, target, { versions: 1, doDeletes: true })).toMatchObject({
      equal: true,
      compared: { versions: 1 },
      sync: { deletes: 1 },
    });
    expect(await listCells(target)).toEqual(await listCells(source));
  });

  test('expects no more versions than the target keeps, and takes no snapshot when it only adds cells', async () => {
    const [source, target] = [await createTable(VERSIONS), await createTable(['r a:other 1 kept'], 'VERSIONS=1')];
    const result = await sync(source, target, { families: ['a:q'] });
    expect(result).toMatchObject({ equal: true, compared: { versionLimits: { a: 1 } }, sync: { puts: 1 } });
    expect(await listCells(target)).toEqual(['r a:other 1 kept', 'r a:q 3 new']);
    expect(await listSnapshots(target)).toEqual([]);
  });

  test.for([
    ['reverts a newer write', ['r a:q 9 newer'], { ignoreTimestamps: true }],
    ['overwrites a version', ['r a:q 5 other'], {}],
    ['deletes a cell', ['r a:q 5 v', 'x a:q 1 extra'], { doDeletes: true }],
    ['hides a version outside its time range', ['r a:q 1 older'], { startTime: '4' }],
  ])('names a safety snapshot that has the old cells when it %s', async ([, cells, options]) => {
    const [source, target] = [await createTable(['r a:q 5 v']), await createTable(cells, 'VERSIONS=1')];
    const result = await sync(source, target, options);
    expect(await listCells(target)).toEqual([expect.stringMatching(/^r a:q \d+ v$/)]);
    expect(await listSnapshotCells(result.sync.safetySnapshot)).toEqual(cells);
  });
});

describe('rows import', () => {
  const buildPut = (row, timestamp, value = 'v') => ({ row, family: 'a', qualifier: 'q', timestamp, value });
  const buildMarker = (row, timestamp) => ({ row, family: 'a', timestamp, type: 'DeleteFamily' });
  function writeInput(cells) {
    const directory = createTempDirectory();
    writeFileSync(join(directory, 'cells.jsonl'), cells.map((cell) => JSON.stringify(cell)).join('\n'));
    return directory;
  }

  test.for(['mutations', 'a bulk load'])(
    'through %s counts the cells that markers hide, and its hint works',
    async (route) => {
      const table = await createTable([]);
      await hbase.client(`delete ${table} 1 5`, `delete ${table} z 5`);
      const input = writeInput([buildPut('1', 5), buildPut('1', 6), buildPut('z', 4), buildPut('zz', 4)]);
      const options =
        route === 'mutations'
          ? {}
          : { bulkOutput: (await createHdfsDirectory('hbase', 'hadoop', '777')).url, load: true };
      await expect(runToEnd('importRows', getUrl(table), input, options)).rejects.toMatchObject({
        kind: 'damaged',
        message: `2 imported cells are hidden by delete markers in table ${table}. The other 2 cells were written.`,
        hint: expect.stringContaining('major_compact'),
      });
      expect(await listCells(table)).toEqual(['1 a:q 6 v', 'zz a:q 4 v']);

      await hbase.client(`flush ${table}`, `compact ${table}`);
      await runToEnd('importRows', getUrl(table), input, options);
      expect(await listCells(table)).toHaveLength(4);
      expect(await listSnapshots(table)).toEqual([]);
    },
  );

  test("does not count what the input's own markers hide, and takes a snapshot only if live cells are displaced", async () => {
    const cells = ['deleted a:q 1 live', 'replaced a:q 1 live'];
    const table = await createTable(cells);
    const input = writeInput([buildPut('deleted', 2), buildMarker('deleted', 5), buildPut('replaced', 1)]);
    const { safetySnapshot } = await runToEnd('importRows', getUrl(table), input);
    expect(await listCells(table)).toEqual(['replaced a:q 1 v']);
    expect(await listSnapshotCells(safetySnapshot)).toEqual(cells);

    await runToEnd('importRows', getUrl(table), input);
    expect(await listSnapshots(table)).toEqual([safetySnapshot]);
  });

  test('writes nothing if a SequenceFile of an export is corrupt or missing', async () => {
    const [source, target, directory] = [
      await createTable(['r a:q 1 original']),
      await createTable([]),
      createTempDirectory(),
    ];
    await runToEnd('exportRows', getUrl(source), directory);
    const path = join(directory, 'part-m-00000');
    const expectDamaged = (input, message) =>
      expect(runToEnd('importRows', getUrl(target), input)).rejects.toMatchObject({
        kind: 'damaged',
        message: expect.stringMatching(message),
      });

    writeFileSync(path, readFileSync(path, 'latin1').replace('original', 'modified'), 'latin1');
    await expectDamaged(directory, /^part-m-00000 .* does not match its checksum/);
    await expectDamaged(path, /does not match its checksum/);
    rmSync(path);
    await expectDamaged(directory, /lacks 1 files .* part-m-00000/);
    expect(await listCells(target)).toEqual([]);
  });

  test('accepts a marker that hides nothing under NEW_VERSION_BEHAVIOR', async () => {
    const table = await createTable([], 'NEW_VERSION_BEHAVIOR=true');
    await hbase.client(`delete ${table} r 5`);
    await runToEnd('importRows', getUrl(table), writeInput([buildPut('r', 1)]));
    expect(await listCells(table)).toEqual(['r a:q 1 v']);
  });
});
