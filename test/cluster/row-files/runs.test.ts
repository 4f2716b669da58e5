import { randomBytes, randomUUID } from 'node:crypto';
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import * as fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { parseClusterUrl } from '../../../src/hbase/rpc/address.ts';
import { prepareStaging } from '../../../src/hbase/rpc/bulk-loader.ts';
import { Cluster } from '../../../src/hbase/rpc/cluster.ts';
import { LiveTable } from '../../../src/hbase/rpc/live-table.ts';
import { openBulkOutput } from '../../../src/operations/row-import/context.ts';
import { listInput } from '../../../src/operations/row-import/input.ts';
import { loadGroup } from '../../../src/operations/row-import/load.ts';
import { importPartition } from '../../../src/operations/row-import/partition.ts';
import { planImport } from '../../../src/operations/row-import/plan.ts';
import { planRegions, writeRegionHFiles } from '../../../src/operations/row-import/region-hfiles.ts';
import { putStepStateIfAbsent } from '../../../src/operations/row-import/step-state.ts';
import { ALL_ROWS } from '../../../src/rows/scan/keys.ts';
import { openStore } from '../../../src/store/open.ts';
import { listFilesRecursively, readBytes } from '../../../src/store/reading.ts';
import { parseRoot } from '../../../src/store/registry.ts';
import { StreamedFile } from '../../../src/store/streamed-file.ts';
import { Throttle } from '../../../src/transfer/throttle.ts';
import {
  anyCell,
  createMemoryFile,
  readImportedCells,
  sortUniqueCells,
  toHex,
  toJsonLines,
  toLines,
} from '../../support/cells.ts';
import { getCorpusCase } from '../../support/corpus.ts';
import { useFleet } from '../../support/fleet.ts';
import { createTempDirectory, createUnusedRoot } from '../../support/roots.ts';
import { asOf, sha256 } from '../../support/rows.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { createUniqueName, useHBase } from '../../support/shared-hbase.ts';

await requireServers('temporal', 'minio', 'seaweed', 'hdfs', 'hbase');

const hbase = useHBase();
const cellFilters = { reversed: (cell) => ({ ...cell, row: Buffer.from(cell.row).reverse() }) };
const fleet = useFleet({ plugins: { cellFilters } });
const deletes = getCorpusCase('deletes');
const RAW = { raw: true, versions: 'all' };

const createHdfsUrl = () => `${getServer('hdfs').url}/${randomUUID()}`;
const createLocalPath = () => join(createTempDirectory(), 'out');
const exportRows = async (...args) => (await fleet.ferry.exportRows(...args)).result();
const importRows = async (table, ...args) => (await fleet.ferry.importRows(`${hbase.url}/${table}`, ...args)).result();
const hashRawScan = async (table) => (await hbase.client(`scan ${table} raw`))[0].sha256;
const listFiles = async (url) => listFilesRecursively(await openStore(parseRoot(url)), '');

async function createTable(settings = '1 VERSIONS=1000', command = 'create') {
  const name = createUniqueName();
  await hbase.client(`${command} ${name} ${settings}`);
  onTestFinished(() => hbase.client(`drop ${name}`));
  return name;
}

function writeJsonLines(cells) {
  const path = join(createTempDirectory(), 'cells.jsonl');
  writeFileSync(path, toJsonLines(cells));
  return path;
}

const generateCells = async (seed) =>
  (await fc.sample(anyCell, { seed, numRuns: 600 })).map((cell, i) => ({ ...cell, family: toHex(i % 3 ? 'a' : 'b') }));

test('real Import reads our files, in every compression', { timeout: 200_000 }, async () => {
  const formats = [
    { batch: 3 },
    { compression: 'record' },
    { compression: 'block' },
    { compression: 'record', codec: 'gzip' },
    { codec: 'snappy' },
  ];
  const plain = getCorpusCase('plain');
  const bounds = ['', '\\x30', '\\x60', '\\x90', '\\xC0', ''];
  const all = createTempDirectory();
  const results = await Promise.all(
    formats.map(async (format, i) => {
      const output = createLocalPath();
      const rows = { startRow: bounds[i], stopRow: bounds[i + 1] };
      const result = await exportRows(`${plain.root}#plain`, output, { ...RAW, ...rows, ...format, asOf });
      expect(readdirSync(output)).toEqual(['_SUCCESS', 'part-m-00000']);
      copyFileSync(join(output, 'part-m-00000'), join(all, `part-${i}`));
      return result;
    }),
  );
  expect(results.every(({ rows }) => rows > 0)).toBe(true);
  expect(results.reduce((sum, { cells }) => sum + cells, 0)).toBe(plain.expected.scans[2].cells);
  const table = await createTable();
  expect(await hbase.client(`tool mapreduce.Import ${table} file://${all}`)).toEqual([0]);
  expect(await hashRawScan(table)).toBe(plain.expected.scans[2].sha256);
});

test("imports real Export's files with delete markers through the servers, and exports the table as JSON Lines", async () => {
  const [table, copy] = [await createTable('a b c', 'families'), await createTable('a b c', 'families')];
  await hbase.client(`split ${table} a`);
  const { cells, sha256: expected } = deletes.expected.scans[2];
  expect(await importRows(table, join(deletes.directory, 'export-raw-versions'))).toMatchObject({
    cells,
    loaded: true,
  });
  expect(await hashRawScan(table)).toBe(expected);

  const { endpoint } = createUnusedRoot('minio').s3;
  const output = { url: `s3://backup/${randomUUID()}`, s3: { endpoint } };
  expect(await exportRows(`${hbase.url}/${table}`, output, { ...RAW, format: 'jsonl' })).toMatchObject({ cells });
  await importRows(copy, output, { bulkOutput: createHdfsUrl(), load: true });
  expect(await hashRawScan(copy)).toBe(expected);
});

test('imports and exports several partitions in worker threads', async () => {
  const [table, copy] = [await createTable('3'), await createTable('2')];
  const createCell = (i) => ({
    row: toHex(((i * 40_503) % 2 ** 16).toString(16)),
    family: toHex('a'),
    qualifier: '',
    timestamp: 1n,
    type: 'Put',
    value: toHex(`${i}`.padEnd(50_000)),
  });
  const cells = Array.from({ length: 400 }, (_, i) => createCell(i));
  await importRows(table, writeJsonLines(cells), { bulkOutput: createHdfsUrl(), load: true });
  await hbase.client(`snapshot ${table} ${table}`);
  onTestFinished(() => hbase.client(`delete-snapshot ${table}`));
  const output = createHdfsUrl();
  expect((await exportRows(`${hbase.root}#${table}`, output)).files).toBeGreaterThan(1);
  await importRows(copy, output);
  expect(await hashRawScan(copy)).toBe(sha256(toLines(sortUniqueCells(cells))));
});

test("a live table's MOB values are exported as values, without their pointers' tags", async () => {
  const table = await createTable('1 IS_MOB=true MOB_THRESHOLD=10');
  const [, { sha256: expected }] = await hbase.client(`load ${table} 20`, `scan ${table}`);
  const output = createLocalPath();
  await exportRows(`${hbase.url}/${table}`, output);
  const cells = await readImportedCells(createMemoryFile(readFileSync(join(output, 'part-m-00000'))));
  expect([sha256(toLines(cells)), cells.filter((cell) => 'ttl' in cell)]).toEqual([expected, []]);
});

test("HBase's bulk loader accepts our HFiles, one per region and family", async () => {
  const table = await createTable('4 VERSIONS=1000 DATA_BLOCK_ENCODING=FAST_DIFF COMPRESSION=SNAPPY');
  const cells = await generateCells(1);
  const output = createHdfsUrl();
  const options = { bulkOutput: output, renames: { a: 'b', b: 'a' }, filter: 'reversed' };
  const result = await importRows(table, writeJsonLines(cells), options);
  const expected = sortUniqueCells(
    cells.map((cell) => ({
      ...cell,
      row: toHex(Buffer.from(cell.row, 'hex').reverse()),
      family: cell.family === '61' ? '62' : '61',
    })),
  );
  const regions = new Set(
    expected.map(({ row, family }) => family + ['4000', '8000', 'c000'].filter((key) => toHex(key) <= row).length),
  );
  expect(result).toMatchObject({ hfiles: regions.size, loaded: false, output });
  const paths = (await listFiles(output)).map(({ path }) => path).sort();
  expect(paths).toEqual(['_SUCCESS', ...Array(regions.size).fill(expect.stringMatching(/^[ab]\/[\da-f]{32}$/))]);

  const [seen, code] = await hbase.client(
    `inspect ${output}/${paths[1]}`,
    `tool tool.BulkLoadHFilesTool ${output} ${table}`,
  );
  expect([seen, code]).toMatchObject([{ codec: 'SNAPPY', encoding: 'FAST_DIFF' }, 0]);
  expect(await hashRawScan(table)).toBe(sha256(toLines(expected)));
});

test.for(['DEFAULT', 'FILE'])(
  'with the %s tracker, a split, an interrupted load and retries neither lose nor duplicate a file',
  async (tracker) => {
    const name = await createTable(`1 VERSIONS=1000 hbase.store.file-tracker.impl=${tracker}`);
    const cells = await generateCells(2);
    const table = new LiveTable(new Cluster(parseClusterUrl(hbase.url).cluster), name);
    const job = {
      input: parseRoot(writeJsonLines(cells)),
      rules: ALL_ROWS,
      output: parseRoot(createHdfsUrl()),
      load: true,
    };
    const { signal } = new AbortController();
    const plan = await planImport(job, table, await listInput(job.input, signal), 1);
    expect(plan.loadsByCopy).toBe(tracker === 'FILE');
    const run = { id: randomUUID(), startedAt: new Date().toISOString() };
    const context = { job, run, plan, table, throttle: new Throttle(), signal };
    for (const step of [importPartition, planRegions, writeRegionHFiles]) {
      await step(context, 0);
      await step(context, 0);
    }

    await hbase.client(`split ${name} a`);
    if (tracker === 'DEFAULT') {
      // The state that a server leaves if it crashes during a load.
      const store = await openBulkOutput(context);
      const { staging } = await putStepStateIfAbsent(store, run, 'staging-0', { staging: await prepareStaging(table) });
      const [{ path }] = await listFilesRecursively(store, 'b');
      await putStepStateIfAbsent(store, run, `offered-${basename(path)}`, {});
      const { fileSystem } = await openStore({ ...job.output, path: '/' });
      await fileSystem.rename(`${job.output.path}/${path}`, `${parseRoot(staging).path}/b/${basename(path)}`);
    }
    const call = table.cluster.call.bind(table.cluster);
    let loads = 0;
    table.cluster.call = async (server, method, ...rest) => {
      const reply = await call(server, method, ...rest);
      if (method.name === 'BulkLoadHFile' && ++loads === 2 && tracker === 'DEFAULT')
        throw new Error('The reply is lost.');
      return reply;
    };
    if (tracker === 'DEFAULT') await expect(loadGroup(context, 0)).rejects.toThrow('The reply is lost.');
    await loadGroup(context, 0);
    await loadGroup(context, 0);

    expect(await hashRawScan(name)).toBe(sha256(toLines(sortUniqueCells(cells))));
    const stored = (await listFiles(`${hbase.root}/data/default/${name}`)).filter(({ path }) =>
      path.includes('_SeqId_'),
    );
    expect([loads, stored.length]).toEqual([4, 4]);
  },
);

test('a failed run reports its cause and leaves no output', async () => {
  const table = await createTable();
  const [input, output] = [createTempDirectory(), createHdfsUrl()];
  writeFileSync(join(input, '1.jsonl'), toJsonLines(await generateCells(3)));
  writeFileSync(join(input, '2.jsonl'), '\n{"row":1}\n');
  await expect(importRows(table, input, { bulkOutput: output, load: true })).rejects.toMatchObject({
    kind: 'damaged',
    message: `In 2.jsonl in file://${input}, line 2 has a "row" that is not a string.`,
  });
  expect(await listFiles(output)).toEqual([]);
  expect(await hashRawScan(table)).toBe(sha256(''));

  const elsewhere = createLocalPath();
  await Promise.all([
    expect(importRows(table, input, { bulkOutput: elsewhere, load: true })).rejects.toThrow(
      /only from its own file system/,
    ),
    expect(importRows(table, input, { bulkOutput: input })).rejects.toThrow(/already contains files/),
    expect(importRows(table, input, { renames: { a: 'z' } })).rejects.toThrow(/has no family z/),
    expect(importRows(table, input, { filter: 'toString' })).rejects.toThrow(/has no cell filter/),
    expect(importRows(table, createLocalPath())).rejects.toThrow(/no files to import/),
    expect(importRows('absent', input)).rejects.toThrow(/has no table absent/),
    expect(exportRows(`${deletes.root}#deletes`, input)).rejects.toThrow(/already contains files/),
  ]);
  expect([existsSync(elsewhere), readdirSync(input)]).toEqual([false, ['1.jsonl', '2.jsonl']]);
  mkdirSync(join(input, '_temporary'));
  await expect(importRows(table, input)).rejects.toThrow(/is not finished/);
});

test.for(['disk', 'hdfs', 'minio', 'seaweed'])('a file of unknown length is written to %s in parts', async (kind) => {
  const store = await openStore(createUnusedRoot(kind));
  const bytes = randomBytes(17 * 2 ** 20);
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'], shouldAdvanceTime: true });
  onTestFinished(() => vi.useRealTimers());
  const file = new StreamedFile(store, 'file', async function* (chunks) {
    yield* chunks;
  });
  for (let offset = 0; offset < bytes.length; offset += 3_000_000) {
    await file.write(bytes.subarray(offset, offset + 3_000_000));
    // A scan that is idle for this long ends the request, and the next part is an append.
    if (kind === 'hdfs' && offset === 0) await vi.advanceTimersByTimeAsync(6000);
  }
  expect(await store.stat('file')).toBeUndefined();
  await file.commit();
  await file.close();
  expect((await readBytes(store, 'file')).equals(bytes)).toBe(true);
});
