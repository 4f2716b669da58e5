import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { openSnapshot } from '../../../src/hbase/snapshot/snapshot.ts';
import { openHashes, readHashes } from '../../../src/rows/hash/hash-reader.ts';
import { Catalog, createCatalogSource } from '../../../src/rows/scan/catalog.ts';
import { ALL_ROWS, parseKey } from '../../../src/rows/scan/keys.ts';
import { concatChunks } from '../../../src/store/reading.ts';
import { createTestRoot, listPaths, openTestStore } from '../../support/backups.ts';
import { runCli } from '../../support/cli.ts';
import { CORPUS_ROOT, getCorpusCase } from '../../support/corpus.ts';
import { useFleet } from '../../support/fleet.ts';
import { waitUntil } from '../../support/processes.ts';
import { exportAll } from '../../support/pruning.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { asOf, scanHexLines, sha256, toArray } from '../../support/rows.ts';
import { startS3Proxy } from '../../support/s3-proxy.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { corruptFile, MiB, writeRegions, writeSnapshot } from '../../support/synthetic.ts';

await requireServers('temporal', 'minio', 'seaweed', 'hdfs');

const fleet = useFleet();
const getSnapshotUrl = (name) => `${CORPUS_ROOT}#${name}`;
const getResult = async (pendingRun) => (await pendingRun).result();
const omitZeros = (counters) => Object.fromEntries(Object.entries(counters).filter(([, count]) => count > 0));

function toSelection({ startRow = '', stopRow = '', ...options }) {
  return { ...options, startRow: Buffer.from(startRow, 'hex'), stopRow: Buffer.from(stopRow, 'hex') };
}

test.for([
  ['minio', 'deletes'],
  ['minio', 'multi-level-index'],
  ['seaweed', 'mob'],
  ['hdfs', 'split-clone'],
  ['hdfs', 'codec-zstd'],
])('from %s, %s scans and counts as in HBase', async ([kind, snapshot]) => {
  const source = { root: createTestRoot(kind), snapshot };
  await fleet.export({ snapshot, from: CORPUS_ROOT, to: source.root, compare: 'off' });
  const { scans } = getCorpusCase(snapshot).expected;
  for (const scan of scans)
    expect(sha256(await concatChunks(fleet.scanText(source, 'hex', toSelection(scan.options))))).toBe(scan.sha256);
  const { options, rows, cells } = scans.at(-1);
  expect(await getResult(fleet.ferry.count(source, toSelection(options)))).toMatchObject({ rows, cells });
});

test('splits of several snapshots survive a JSON round trip and return each row once', async () => {
  const names = ['plain', 'multi-level-index'];
  const splits = JSON.parse(JSON.stringify(await fleet.splitSnapshots(names.map(getSnapshotUrl), { perRegion: 3 })));
  for (const name of names) {
    const { regions, scans } = getCorpusCase(name).expected;
    const snapshotSplits = splits.filter(({ snapshot }) => snapshot === name);
    expect(snapshotSplits.length).toBeGreaterThanOrEqual(name === 'plain' ? regions : 3 * regions);
    const rows = (await Promise.all(snapshotSplits.map((split) => toArray(fleet.scanRows(split))))).flat();
    expect(rows).toHaveLength(scans[0].rows);
    expect(rows.flatMap(({ cells }) => cells)).toEqual(await toArray(fleet.scanCells(getSnapshotUrl(name))));
  }
});

test('a manifest that is read in sections returns the same rows', async () => {
  const store = await openTestStore(CORPUS_ROOT);
  const catalog = await Catalog.open(await openSnapshot(store, 'plain'), {}, 12);
  expect(catalog.sections).toHaveLength(3);
  const lines = await scanHexLines(createCatalogSource(store, catalog.loadSection), ALL_ROWS, { asOf });
  expect(sha256(lines)).toBe(getCorpusCase('plain').expected.scans[0].sha256);
});

async function readAllHashes(root) {
  const store = await openTestStore(root);
  const { manifest, partitions, splits } = await openHashes(store, '');
  return { manifest, partitions, stored: await Promise.all(splits.map((split) => readHashes(store, split))) };
}

const drift = getCorpusCase('drift-a');

test.for(drift.expected.hashtables)(
  'hash accepts the flags of $dir and writes the same output as HashTable',
  async ({ dir, args }) => {
    const output = join(createTempDirectory(), 'out');
    const { code, stderr } = await runCli(['hash', ...args, getSnapshotUrl('drift-a'), output], { env: fleet.env });
    expect(code, stderr).toBe(0);
    expect(await readAllHashes(output)).toEqual(await readAllHashes(join(drift.directory, dir)));
    expect(readdirSync(output).sort()).toEqual(['hashes', 'manifest', 'partitions']);
  },
);

test('hash rejects an existing output and leaves it unchanged', async () => {
  const output = createTestRoot('minio');
  await getResult(fleet.ferry.hash(getSnapshotUrl('drift-a'), output));
  const before = await listPaths(output);
  await expect(getResult(fleet.ferry.hash(getSnapshotUrl('plain'), output))).rejects.toMatchObject({ kind: 'exists' });
  expect(await listPaths(output)).toEqual(before);
  expect(await getResult(fleet.ferry.compare(undefined, getSnapshotUrl('drift-a'), { hashes: output }))).toMatchObject({
    equal: true,
  });
});

test("the drift pair gives SyncTable's counters and names its rows, and watch exits as compare does", async () => {
  const { counters, hashDir } = drift.expected.synctable;
  const args = [
    'compare',
    getSnapshotUrl('drift-a'),
    getSnapshotUrl('drift-b'),
    '--json',
    '--report',
    createTempDirectory(),
  ];
  const [direct, hashed] = await Promise.all([
    runCli([...args, '--batchsize=300'], { env: fleet.env }),
    runCli([...args, '--hashes', join(drift.directory, hashDir)], { env: fleet.env }),
  ]);
  const readRows = async (name) => {
    const rows = await toArray(fleet.scanRows(getSnapshotUrl(name)));
    return new Map(
      rows.map(({ key, cells }) => [
        key.toString('hex'),
        JSON.stringify(cells, (_, v) => (typeof v === 'bigint' ? `${v}` : v)),
      ]),
    );
  };
  const [a, b] = [await readRows('drift-a'), await readRows('drift-b')];
  const differing = [...new Set([...a.keys(), ...b.keys()])].filter((row) => a.get(row) !== b.get(row)).sort();

  for (const { code, json } of [direct, hashed]) {
    expect({ code, equal: json.equal, counters: omitZeros(json.counters) }).toEqual({
      code: 3,
      equal: false,
      counters,
    });
    const all = readFileSync(fileURLToPath(json.differencesFile), 'utf8').trim().split('\n').map(JSON.parse);
    expect(all).toHaveLength(json.differenceCount);
    expect(json.differences).toEqual(all.slice(0, 100));
    expect([...new Set(all.map(({ row }) => parseKey(row).toString('hex')))]).toEqual(differing);
  }
  const watched = await runCli(['watch', direct.json.workflowId], { env: fleet.env });
  expect(watched).toMatchObject({ code: 3, stdout: expect.stringContaining('ROWSWITHDIFFS=101') });
});

test('prune retains a backup while it is scanned or counted, and readers remove their pins', async () => {
  const [from, to] = [createTempDirectory(), createTempDirectory()];
  // At the rate limit below, the count of s1 cannot finish until it is unthrottled.
  writeSnapshot(from, 's1', [200_000], { description: { creationTime: 1e12 } });
  writeSnapshot(from, 's2', [100], { first: 1, description: { creationTime: 1e12 + 1 } });
  await exportAll(from, to, ['s1', 's2']);
  const countPrunable = async () => (await fleet.planPrune(to, { keep: { last: 1 } })).snapshotsRemoved;

  const rows = fleet.scanRows(`${to}#s1`);
  await rows.next();
  expect(await countPrunable()).toBe(0);
  await rows.return();
  expect(await countPrunable()).toBe(1);

  const run = await fleet.ferry.count(`${to}#s1`, { maxRate: 1 });
  await waitUntil('the pin', async () => (await countPrunable()) === 0);
  await run.throttle(null);
  await run.result();
  await expect(getResult(fleet.ferry.compare(`${to}#s2`, `${to}#s1`, { families: ['no'] }))).rejects.toThrow(/family/);
  expect(await listPaths(to, '.snapferry/readers')).toEqual([]);
});

test('hashes alone name the ranges that differ', async () => {
  const { counters, hashDir } = drift.expected.synctable;
  const options = { hashes: join(drift.directory, hashDir), report: createTempDirectory() };
  const result = await getResult(fleet.ferry.compare(undefined, getSnapshotUrl('drift-b'), options));
  expect(result).toMatchObject({ equal: false, differenceCount: counters.HASHES_NOT_MATCHED });
  expect(result.differences[0].reason).toBe('different-hash');
});

test("count accepts RowCounter's flags", async () => {
  const { scans } = getCorpusCase('deletes').expected;
  const count = (...args) => runCli(['count', getSnapshotUrl('deletes'), '--json', ...args], { env: fleet.env });
  const { options, rows } = scans[6];
  const [start, stop] = [options.startRow, options.stopRow].map((hex) => hex.replace(/../g, '\\x$&'));
  const [ranged, markers] = await Promise.all([
    count(`--range=${start},${stop}`, `--expectedCount=${rows}`, 'a'),
    count('--countDeleteMarkers', '--expectedCount=1'),
  ]);
  expect(ranged).toMatchObject({ code: 0, json: { rows } });
  expect(markers).toMatchObject({ code: 3, json: { rows: scans[2].rows } });
  expect(markers.json.counters.DELETE_COLUMN).toBeGreaterThan(0);
});

test.for([
  [['compare', getSnapshotUrl('plain'), `file://${CORPUS_ROOT}/#plain`], /two different sources/],
  [['compare', getSnapshotUrl('plain')], /two sources/],
  [['compare', getSnapshotUrl('plain'), '--hashes', 'h', '--raw'], /cannot be set/],
  [['count', getSnapshotUrl('plain'), 'nope'], /no family nope/],
  [['hash', getSnapshotUrl('plain'), 'out', '--startrow=xyz'], /not in hex/],
  [['scan', getSnapshotUrl('plain'), '--starttime', '2026-01-31T12:00'], /with its zone/],
])('%j is a usage error', async ([args, message]) => {
  expect(await runCli(args, { env: fleet.env })).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
});

test("reading a snapshot in a cluster's root writes nothing there", async () => {
  const root = createTempDirectory();
  for (const name of ['a', 'b']) writeSnapshot(root, name, [1000]);
  writeFileSync(join(root, 'hbase.version'), '8');
  const before = readdirSync(root, { recursive: true });
  expect(await toArray(fleet.scanRows(`${root}#a`))).toHaveLength(1);
  expect(await getResult(fleet.ferry.count(`${root}#a`))).toMatchObject({ rows: 1 });
  expect(await getResult(fleet.ferry.compare(`${root}#a`, `${root}#b`))).toMatchObject({ equal: true });
  expect(readdirSync(root, { recursive: true })).toEqual(before);
});

test('TTLs are evaluated at asOf', async () => {
  const [then, now] = await Promise.all(
    [1, undefined].map((time) => getResult(fleet.ferry.count(getSnapshotUrl('family-ttl'), { asOf: time }))),
  );
  expect(now.cells).toBe(getCorpusCase('family-ttl').expected.scans[0].cells);
  expect(then.cells).toBeGreaterThan(now.cells);
});

test('a threaded run obeys its rate limit, stops when cancelled, and reports corruption', async () => {
  const from = createTempDirectory();
  const files = writeSnapshot(from, 's', [12 * MiB]);
  const root = createTestRoot('minio');
  await fleet.export({ snapshot: 's', from, to: root, compare: 'off' });
  const proxy = await startS3Proxy(getServer('minio').endpoint);
  const output = join(createTempDirectory(), 'out');
  const run = await fleet.ferry.hash({ root: proxy.before(root), snapshot: 's' }, output, { maxRate: 100_000 });
  await waitUntil('progress', async () => (await run.status()).done?.bytes > 150_000);
  expect(await run.status()).toMatchObject({ done: { files: 0 }, total: { files: 1, unit: 'ranges' } });
  await run.cancel();
  expect(proxy.bytes()).toBeLessThan(4 * MiB);
  expect(existsSync(output) ? readdirSync(output) : []).toEqual([]);

  expect(await getResult(fleet.ferry.count(`${from}#s`))).toMatchObject({ rows: Math.ceil((12 * MiB) / 60_000) });
  const path = files[0].path.replace('archive/', '');
  corruptFile(join(from, path), 9 * MiB);
  await expect(getResult(fleet.ferry.count(`${from}#s`))).rejects.toMatchObject({
    kind: 'damaged',
    message: expect.stringContaining(path),
  });
});

test('partition results merge in order across threads and continue-as-new', async () => {
  const [whole, half] = [createTempDirectory(), createTempDirectory()];
  const regions = writeRegions(whole, 's', 10, 2 * MiB);
  writeRegions(half, 's', 5, 2 * MiB);
  const rowsPerRegion = Math.ceil((2 * MiB) / 60_000);
  const options = { historyEvents: 50, mappers: 3 };
  const hashes = join(createTempDirectory(), 'out');
  const hashed = await getResult(fleet.ferry.hash(`${whole}#s`, hashes, { ...options, numHashFiles: 3 }));
  expect(hashed).toMatchObject({ batches: regions.length * rowsPerRegion, hashFiles: 3 });

  const readKeys = async (root) => (await toArray(fleet.scanRows(`${root}#s`))).map(({ key }) => key.toString());
  const kept = await readKeys(half);
  const missing = (await readKeys(whole))
    .filter((row) => !kept.includes(row))
    .map((row) => ({ reason: 'missing-in-target', row }));
  expect(missing).toHaveLength(5 * rowsPerRegion);
  for (const stored of [undefined, hashes]) {
    const report = createTempDirectory();
    const result = await getResult(
      fleet.ferry.compare(`${whole}#s`, `${half}#s`, { ...options, hashes: stored, report }),
    );
    expect(result.differences).toEqual(missing.slice(0, 100));
    expect(readFileSync(fileURLToPath(result.differencesFile), 'utf8').trim().split('\n').map(JSON.parse)).toEqual(
      missing,
    );
    expect(readdirSync(report)).toHaveLength(1);
  }
});

test('a truncated or mutated manifest fails clearly, or returns only cells of the table', async () => {
  const root = createTempDirectory();
  for (const path of ['.hbase-snapshot/plain', 'data/default/plain'])
    cpSync(join(CORPUS_ROOT, path), join(root, path), { recursive: true });
  const path = join(root, '.hbase-snapshot/plain/data.manifest');
  const bytes = readFileSync(path);
  const readLines = async (options) =>
    (await concatChunks(fleet.scanText(`${root}#plain`, 'hex', options))).toString().split('\n');
  const stored = new Set(await readLines({ raw: true, versions: 'all' }));
  let failures = 0;
  const property = fc.asyncProperty(
    fc.noBias(fc.nat(bytes.length - 1)),
    fc.noBias(fc.nat(255)),
    async (offset, flip) => {
      const isTruncated = flip < 50;
      writeFileSync(
        path,
        isTruncated ? bytes.subarray(0, offset) : Buffer.from(bytes).fill(bytes[offset] ^ flip, offset, offset + 1),
      );
      const outcome = await readLines({}).catch((error) => error);
      if (outcome instanceof Error || isTruncated) {
        failures++;
        expect(outcome).toMatchObject({
          kind: expect.stringMatching(/^(damaged|refused)$/),
          message: expect.stringMatching(/plain/),
        });
      } else expect(outcome.filter((line) => !stored.has(line))).toEqual([]);
    },
  );
  await fc.assert(property, { seed: 5, numRuns: 150 });
  expect(failures).toBeGreaterThan(75);
});
