import { existsSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatScan } from '../../../../src/rows/formats/text-formats.ts';
import { countRange } from '../../../../src/rows/scan/count.ts';
import { scanCells, scanRows } from '../../../../src/rows/scan/iterate.ts';
import { ALL_ROWS, formatKey, parseKey, parseRowRanges } from '../../../../src/rows/scan/keys.ts';
import { sampleTable } from '../../../../src/rows/scan/sample.ts';
import { createSnapshotSource, findMobFiles } from '../../../../src/rows/scan/snapshot-source.ts';
import { splitTable } from '../../../../src/rows/scan/splits.ts';
import { openStore } from '../../../../src/store/open.ts';
import { concatChunks } from '../../../../src/store/reading.ts';
import { parseRoot } from '../../../../src/store/registry.ts';
import { getCorpusCase } from '../../../support/corpus.ts';
import { encodeHFile, storeHFile } from '../../../support/hfile-writer.ts';
import { createTempDirectory } from '../../../support/roots.ts';
import { asOf, openRows, scanHexLines, sha256, toArray } from '../../../support/rows.ts';

const usage = expect.objectContaining({ kind: 'usage' });

test.for(['multi-level-index', 'merged-clone', 'wide-row', 'mob', 'empty'])(
  'the splits of %s together return the full scan',
  async (name) => {
    const corpusEntry = getCorpusCase(name);
    const { store, table } = await openRows(corpusEntry);
    const splits = JSON.parse(JSON.stringify(await splitTable(store, table, { perRegion: 7 })));
    const texts = await Promise.all(
      splits.map((split) => scanHexLines(createSnapshotSource(store, split.table), split, { asOf })),
    );
    expect(sha256(Buffer.concat(texts))).toBe(corpusEntry.expected.scans[0].sha256);
    expect(splits.filter((split) => split.startsRegion)).toHaveLength(corpusEntry.expected.regions);
    if (name === 'multi-level-index') expect(splits).toHaveLength(7 * corpusEntry.expected.regions);
  },
);

test('a sample covers a small table completely, and one of 96 regions with tiny files', async () => {
  const { store, table } = await openRows(getCorpusCase('plain'));
  expect(await sampleTable(store, table, 'seed')).toEqual({ splits: await splitTable(store, table), isWhole: true });

  const getRegionKey = (i) => (i % 96 === 0 ? '' : i.toString(16).padStart(2, '0'));
  const files = Array.from({ length: 100 }, () => ({ path: 'data/never/read', size: 38_000 }));
  const regions = Array.from({ length: 96 }, (_, i) => ({
    startRow: getRegionKey(i),
    stopRow: getRegionKey(i + 1),
    files,
  }));
  const samples = await Promise.all(['a', 'b', 'c'].map((seed) => sampleTable(store, { ...table, regions }, seed)));
  expect(samples).toMatchObject(Array(3).fill({ splits: [{ bytes: 3_800_000 }], isWhole: false }));
  expect(new Set(samples.map(({ splits }) => splits[0].startRow)).size).toBeGreaterThan(1);
});

test('a large region is sampled at several points, and split evenly', async () => {
  const root = createTempDirectory();
  const store = await openStore(parseRoot(root));
  const cell = { family: '61', qualifier: '', timestamp: 1, type: 'Put', value: '00'.repeat(10_000) };
  const cells = Array.from({ length: 2000 }, (_, i) => ({ ...cell, row: i.toString(16).padStart(4, '0') }));
  const files = [storeHFile(root, 'a', '1', encodeHFile(cells, 2))];
  const table = { name: 't', families: [{ name: 'a', maxVersions: 1 }], regions: [{ ...ALL_ROWS, files }] };
  const countRows = (splits) =>
    Promise.all(
      splits.map(async (split) => (await countRange(createSnapshotSource(store, table), split, { asOf })).rows),
    );
  expect(await countRows((await sampleTable(store, table, 'seed')).splits)).toEqual(
    Array(4).fill(expect.closeTo(53, -1.5)),
  );
  expect(await countRows(await splitTable(store, table, { perRegion: 4 }))).toEqual(
    Array(4).fill(expect.closeTo(500, -2.2)),
  );
  expect(await countRows([ALL_ROWS])).toEqual([2000]);
});

test("finds the MOB files that a clone's manifest does not list", async () => {
  const listMobFiles = async (name) => {
    const { store, table } = await openRows(getCorpusCase(name));
    return (await findMobFiles(store, table, ALL_ROWS, asOf)).map(({ path }) => `archive/${path}`);
  };
  const listExportedPaths = (name) => getCorpusCase(name).expected.exportedFiles.map(({ path }) => path);
  expect(await listMobFiles('mob')).toEqual(
    listExportedPaths('mob')
      .filter((path) => /\/[0-9a-f]{72}/.test(path))
      .sort(),
  );
  const unlisted = (await listMobFiles('mob-clone')).filter((path) => !listExportedPaths('mob-clone').includes(path));
  expect(unlisted).not.toEqual([]);
  expect(unlisted.filter((path) => !existsSync(join(getCorpusCase('mob').root, path)))).toEqual([]);
  expect(await listMobFiles('plain')).toEqual([]);
});

test('rows, cells, counts and the three formats are consistent', async () => {
  const corpusEntry = getCorpusCase('deletes');
  const { source } = await openRows(corpusEntry);
  const options = { asOf, raw: true, versions: 1000 };
  const cells = await toArray(scanCells(source, ALL_ROWS, options));
  const rows = await toArray(scanRows(source, ALL_ROWS, options));
  expect(rows.flatMap((row) => row.cells)).toEqual(cells);
  const countType = (type) => cells.filter((cell) => cell.type === type).length;
  expect(await countRange(source, ALL_ROWS, { asOf, versions: 1000, countDeleteMarkers: true })).toEqual({
    rows: rows.length,
    cells: corpusEntry.expected.scans[2].cells,
    DELETE: countType('Delete'),
    DELETE_COLUMN: countType('DeleteColumn'),
    DELETE_FAMILY: countType('DeleteFamily'),
    DELETE_FAMILY_VERSION: countType('DeleteFamilyVersion'),
    ROWS_WITH_DELETE_MARKER: rows.filter((row) => row.cells.some(({ type }) => type !== 'Put')).length,
  });

  const scanLines = async (format) =>
    String(await concatChunks(formatScan(source, ALL_ROWS, options, format))).split('\n');
  const formatted = cells.map(({ row, family, qualifier, timestamp, type, value }) => ({
    row: formatKey(row),
    family: formatKey(family),
    qualifier: formatKey(qualifier),
    timestamp: Number(timestamp),
    type,
    value: formatKey(value),
  }));
  expect(await scanLines('jsonl')).toEqual([...formatted.map((cell) => JSON.stringify(cell)), '']);
  const formatType = ({ type }) => (type === 'Put' ? '' : `, type=${type}`);
  expect(await scanLines('table')).toEqual([
    ...formatted.map(
      (c) => `${c.row}  column=${c.family}:${c.qualifier}, timestamp=${c.timestamp}${formatType(c)}, value=${c.value}`,
    ),
    '',
  ]);
});

test.for([{ columns: ['nope'] }, { versions: 0 }, { startTime: 5, endTime: 4 }, { startTime: '1e3' }, { endTime: -1 }])(
  'a scan with %j is a usage error',
  async (options) => {
    const { source } = await openRows(getCorpusCase('plain'));
    await expect(countRange(source, ALL_ROWS, { asOf, ...options })).rejects.toEqual(usage);
  },
);

test('keys round-trip through formatKey and parseKey', async () => {
  const property = fc.property(fc.uint8Array(), (bytes) => {
    expect(parseKey(formatKey(Buffer.from(bytes)))).toEqual(Buffer.from(bytes));
  });
  await fc.assert(property, { seed: 9 });
  expect(formatKey(Buffer.from('a\\ ~\x00\xfe', 'latin1'))).toBe('a\\x5C ~\\x00\\xFE');
  expect(parseKey('é\\xff').toString('hex')).toBe('c3a9ff');
  expect(() => parseKey('a\\x1')).toThrow(usage);
});

test('ranges are sorted and merged', () => {
  expect(parseRowRanges('x,;b,d;,\\x00;c,e')).toEqual([
    { startRow: '', stopRow: '00' },
    { startRow: '62', stopRow: '65' },
    { startRow: '78', stopRow: '' },
  ]);
  for (const text of ['a', 'a,b,c', 'b,a']) expect(() => parseRowRanges(text)).toThrow(usage);
});
