import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createMemoryFile, readImportedCells, toHex, toLines } from '../../support/cells.ts';
import { createHome, runCli } from '../../support/cli.ts';
import { getCorpusCase } from '../../support/corpus.ts';
import { useFleet } from '../../support/fleet.ts';
import { expectSuccess } from '../../support/live.ts';
import { waitUntil } from '../../support/processes.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { createUniqueName, useHBase } from '../../support/shared-hbase.ts';

await requireServers('temporal', 'hdfs', 'hbase');

const hbase = useHBase();
useFleet();
const plain = getCorpusCase('plain');
const listParts = (directory) =>
  readdirSync(directory)
    .filter((name) => name.startsWith('part'))
    .sort();

async function readCellLines(directory) {
  const files = listParts(directory).map((name) => createMemoryFile(readFileSync(join(directory, name))));
  return toLines((await Promise.all(files.map((file) => readImportedCells(file)))).flat());
}

test("Export's arguments and properties produce the same cells as Export", async () => {
  const table = createUniqueName();
  await hbase.client(
    `create ${table} 2`,
    ...[1, 2, 3].map((seed) => `load ${table} 200 ${seed}`),
    `delete ${table} 0000-0 1700000000002`,
  );
  const [actualDirectory, expectedDirectory] = [join(createTempDirectory(), 'out'), join(createTempDirectory(), 'out')];
  const settings = [
    '-Dhbase.mapreduce.include.deleted.rows=true',
    '-Dhbase.mapreduce.scan.column.family=b',
    '-Dhbase.mapreduce.scan.row.stop=c',
    '-Dmapreduce.output.fileoutputformat.compress=true',
    '-Dmapreduce.output.fileoutputformat.compress.type=BLOCK',
    '-Dmapreduce.output.fileoutputformat.compress.codec=org.apache.hadoop.io.compress.SnappyCodec',
  ];
  const positionalArguments = ['2', '1700000000001', '1700000000003', '^0-|7$'];
  expect(
    await hbase.client(
      ['tool mapreduce.Export', ...settings, table, `file://${expectedDirectory}`, ...positionalArguments].join(' '),
    ),
  ).toEqual([0]);
  const { cells } = await expectSuccess(
    runCli([
      'rows',
      'export',
      ...settings,
      '--cluster',
      hbase.url,
      table,
      `file://${actualDirectory}`,
      ...positionalArguments,
      '--json',
    ]),
  );
  const lines = await readCellLines(expectedDirectory);
  expect(lines).toContain('DeleteFamily');
  expect(await readCellLines(actualDirectory)).toBe(lines);
  expect(lines.split('\n')).toHaveLength(cells + 1);
  const readHeader = (directory) => readFileSync(join(directory, 'part-m-00000')).subarray(0, 130);
  expect(readHeader(actualDirectory)).toEqual(readHeader(expectedDirectory));

  const filter = ['-Dimport.filter.class=org.apache.hadoop.hbase.filter.PrefixFilter', '-Dimport.filter.args=1'];
  const bulk = [`-Dimport.bulk.output=${getServer('hdfs').url}/${randomUUID()}`, '--load'];
  await hbase.client(`drop ${table}`, `create ${table} 2`);
  const imported = await runCli([
    'rows',
    'import',
    '-DHBASE_IMPORTER_RENAME_CFS=b:a',
    ...filter,
    ...bulk,
    `${hbase.url}/${table}`,
    expectedDirectory,
  ]);
  const expected = lines.match(/^31.*\n/gm).map((line) => line.replace(`\t${toHex('b')}\t`, `\t${toHex('a')}\t`));
  expect(imported.stdout).toContain(
    `Imported ${expected.length} cells of the ${cells} that were read into table ${table}`,
  );
  expect(
    (await runCli(['scan', `${hbase.url}/${table}`, '--raw', '--versions', 'all', '--format', 'hex'])).stdout,
  ).toBe(expected.join(''));
  await hbase.client(`drop ${table}`);
});

test('an export respects its rate limit, and after kill -9 the same command finishes it', {
  timeout: 120_000,
}, async () => {
  const home = createHome();
  const output = join(createTempDirectory(), 'out');
  const args = ['rows', 'export', `${plain.root}#plain`, `file://${output}`];
  const first = home.start([...args, '--max-rate', '2KiB']);
  await waitUntil('the scan to start', () => expect(first.stderr).toContain('Write the rows'));
  first.kill();
  await first.ended;
  expect(readdirSync(output)).toEqual([expect.stringMatching(/^_snapferry-/)]);

  const { code, stderr, json } = await home.run([...args, '--json']);
  expect([code, stderr]).toEqual([0, expect.stringContaining('Resuming')]);
  expect(readdirSync(output)).toEqual(['_SUCCESS', 'part-m-00000']);
  expect(json.bytes).toBe(statSync(join(output, 'part-m-00000')).size);
  expect(await readCellLines(output)).toBe(await readCellLines(join(plain.directory, 'export-uncompressed')));
});

test.for([
  [['export', '/r#s', '/o', '2', '--versions', '3'], /versions is given twice/],
  [['export', '/r#s', '/o', '--format', 'jsonl', '--codec', 'gzip'], /not to JSON Lines/],
  [['export', '/r#s', '/o', '-Dhbase.export.visibility.labels=x'], /not a supported setting/],
  [['export', '/r#s', '/o', '--prefix', '\\xFF', '--stop-row', 'z'], /No row with that prefix/],
  [['import', 't', '/i', '--load'], /--load requires --bulk-output/],
  [['import', 't', '/i', '-Dimport.filter.class=my.Filter'], /only PrefixFilter/],
  [['import', 't', '/i', '--rename', 'a:b,a:c'], /two new names/],
])('%s is a usage error', async ([args, message]) => {
  expect(await runCli(['rows', ...args])).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
});
