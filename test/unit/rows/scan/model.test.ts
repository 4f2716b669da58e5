import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { CellType } from '../../../../src/hbase/hfile/cell-block.ts';
import { hashRange } from '../../../../src/rows/hash/hash.ts';
import { ALL_ROWS } from '../../../../src/rows/scan/keys.ts';
import { createSnapshotSource } from '../../../../src/rows/scan/snapshot-source.ts';
import { openStore } from '../../../../src/store/open.ts';
import { parseRoot } from '../../../../src/store/registry.ts';
import { getCorpusCase } from '../../../support/corpus.ts';
import { encodeHFile, storeHFile } from '../../../support/hfile-writer.ts';
import { createTempDirectory } from '../../../support/roots.ts';
import { md5, openRows, scanHexLines, toScanArguments } from '../../../support/rows.ts';

const toHex = (text) => Buffer.from(text).toString('hex');
const compareText = (a, b) => Number(a > b) - Number(a < b);
const formatLine = (c) => `${[c.row, c.family, c.qualifier, c.timestamp, c.type, c.value].join('\t')}\n`;
const isSameColumn = (a, b) => a.row === b.row && a.family === b.family && a.qualifier === b.qualifier;
const isSameKey = (a, b) => isSameColumn(a, b) && a.timestamp === b.timestamp && a.type === b.type;
const compareCells = (a, b) =>
  compareText(a.row, b.row) ||
  compareText(a.family, b.family) ||
  compareText(a.qualifier, b.qualifier) ||
  b.timestamp - a.timestamp ||
  CellType[b.type] - CellType[a.type] ||
  b.sequenceId - a.sequenceId;

function doesMarkerMask(marker, put) {
  if (marker.type === 'Put' || marker.row !== put.row || marker.family !== put.family) return false;
  if (!marker.type.startsWith('DeleteFamily') && marker.qualifier !== put.qualifier) return false;
  const reachesBack = marker.type === 'DeleteFamily' || marker.type === 'DeleteColumn';
  return reachesBack ? put.timestamp <= marker.timestamp : put.timestamp === marker.timestamp;
}

/** NEW_VERSION_BEHAVIOR: the puts of a column that are left after all writes, in the order in which they were made. */
function replay(puts, markers, maxVersions) {
  let alive = [];
  for (const write of [...puts, ...markers].sort((a, b) => a.sequenceId - b.sequenceId)) {
    if (write.type !== 'Put') alive = alive.filter((put) => !doesMarkerMask(write, put));
    else alive = [write, ...alive.filter((put) => !isSameKey(put, write))].sort(compareCells).slice(0, maxVersions);
  }
  return alive;
}

/** A naive reference implementation of a scan. */
function scanModel(all, families, { startRow, stopRow }, options) {
  const { asOf, raw, versions = 1, startTime = 0, endTime = Infinity, columns = [] } = options;
  const cells = all
    .filter(({ row }) => row >= startRow && (stopRow === '' || row < stopRow))
    .filter(({ timestamp, ttl = Infinity }) => timestamp + ttl >= asOf && timestamp >= startTime)
    .sort(compareCells);
  const firsts = cells.filter((cell, i) => i === 0 || !isSameColumn(cell, cells[i - 1]));
  return firsts.flatMap((first) => {
    const family = families.find(({ name }) => toHex(name) === first.family);
    const names = [family.name, `${family.name}:${Buffer.from(first.qualifier, 'hex')}`];
    if (columns.length > 0 && !columns.some((column) => names.includes(column))) return [];
    let column = cells.filter((cell) => isSameColumn(cell, first));
    if (!raw) {
      const puts = column.filter(({ type }) => type === 'Put');
      const markers = cells.filter((c) => c.type !== 'Put' && (!family.keepsDeletedCells || c.timestamp < endTime));
      column = family.newVersionBehavior
        ? replay(puts, markers, family.maxVersions)
        : puts.filter((put) => !markers.some((marker) => doesMarkerMask(marker, put)));
    }
    column = column.filter((cell, i) => cell.timestamp < endTime && (i === 0 || !isSameKey(cell, column[i - 1])));
    if (raw) return column.filter((_, i) => column.slice(0, i + 1).filter((c) => c.type === 'Put').length <= versions);
    const oldest = asOf - 1000 * (family.ttlSeconds ?? Infinity);
    return column
      .slice(0, Math.min(versions, family.maxVersions))
      .filter(({ timestamp }, i) => timestamp >= oldest || i < family.minVersions);
  });
}

// Timestamps straddle 2^32, where both 32-bit words change.
const time = fc.integer({ min: -3, max: 4 }).map((step) => 2 ** 32 + 1000 * step);
const row = fc.constantFrom('00', '6161616161', '616161616100', '6161616162', 'ff');
const optional = (arbitrary, freq = 2) => fc.option(arbitrary, { nil: undefined, freq });
const mostlyUndefined = (arbitrary) =>
  fc.oneof({ weight: 3, arbitrary: fc.constant(undefined) }, { weight: 1, arbitrary });
const buildFamilyArbitrary = (name) =>
  fc.record({
    name: fc.constant(name),
    maxVersions: fc.integer({ min: 1, max: 3 }),
    minVersions: fc.nat(1),
    ttlSeconds: mostlyUndefined(fc.integer({ min: 1, max: 5 })),
    keepsDeletedCells: fc.boolean(),
    newVersionBehavior: mostlyUndefined(fc.constant(true)),
  });
const write = fc.record({
  row,
  family: fc.constantFrom('61', '62'),
  qualifier: fc.constantFrom('', '71', '7171', '72', '73'),
  timestamp: time,
  type: mostlyUndefined(fc.constantFrom(...Object.keys(CellType))).map((type) => type ?? 'Put'),
  ttl: mostlyUndefined(mostlyUndefined(fc.constantFrom(1000, 3000))),
  file: fc.nat(3),
});
const scan = fc.record({
  asOf: time,
  raw: mostlyUndefined(fc.constant(true)),
  versions: optional(fc.integer({ min: 1, max: 4 })),
  times: mostlyUndefined(fc.tuple(time, time)),
  rows: mostlyUndefined(fc.tuple(row, row)),
  columns: mostlyUndefined(fc.subarray(['a', 'b', 'a:q', 'a:r', 'b:qq'])),
});

/** Leaves out the two histories for which HBase, and so the scanner, departs from a replay. The corpus has its answers. */
function isReplayable(cell, index, cells) {
  if (cell.type === 'Put') return cells.slice(0, index).filter((other) => isSameKey(other, cell)).length < 2;
  return cell.type !== 'DeleteFamily' || !cells.some((c) => c.type === 'DeleteFamilyVersion' && c.row === cell.row);
}

test('the scanner follows the model, however cells are spread over files and blocks', async () => {
  const root = createTempDirectory();
  const store = await openStore(parseRoot(root));
  const writes = fc.array(write, { maxLength: 150, size: 'max' });
  const layout = fc.record({ files: fc.integer({ min: 1, max: 4 }), perBlock: fc.constantFrom(1, 2, 5, 100) });
  let returnedCount = 0;
  const property = fc.asyncProperty(
    fc.tuple(buildFamilyArbitrary('a'), buildFamilyArbitrary('b')),
    writes,
    layout,
    fc.array(scan, { minLength: 4, maxLength: 4 }),
    async (families, written, { files, perBlock }, scans) => {
      const cells = written
        .map((cell, i) => ({
          ...cell,
          qualifier: cell.type.startsWith('DeleteFamily') ? '' : cell.qualifier,
          // The suffix makes a NaN when read as a double.
          value: cell.type === 'Put' ? `${toHex(`${i}`.padStart(6))}f47f` : '',
          sequenceId: i + 1,
        }))
        .filter((cell, i, all) => !families[cell.family - 61].newVersionBehavior || isReplayable(cell, i, all));
      const stored = families.flatMap(({ name }) =>
        Array.from({ length: files }, (_, file) => {
          const fileCells = cells.filter((cell) => cell.family === toHex(name) && cell.file % files === file);
          return storeHFile(root, name, `${file}`, encodeHFile(fileCells.sort(compareCells), perBlock));
        }),
      );
      const source = createSnapshotSource(store, { name: 't', families, regions: [{ ...ALL_ROWS, files: stored }] });
      for (const { times, rows, ...rest } of scans) {
        const [startTime, endTime] = times?.toSorted((a, b) => a - b) ?? [];
        const [startRow, stopRow] = rows?.toSorted() ?? ['', ''];
        const scanArgs = [
          { startRow, stopRow },
          { ...rest, startTime, endTime },
        ];
        const expected = scanModel(cells, families, ...scanArgs);
        expect(String(await scanHexLines(source, ...scanArgs))).toBe(expected.map(formatLine).join(''));
        returnedCount += expected.length;

        const hashed = expected.map(({ row, family, qualifier, value }) => row + family + qualifier + value).join('');
        for await (const batches of hashRange(source, scanArgs[0], { ...scanArgs[1], ignoreTimestamps: true }))
          expect(batches).toEqual([{ key: startRow, digest: md5(Buffer.from(hashed, 'hex')) }]);
      }
    },
  );
  await fc.assert(property, { seed: 5, numRuns: 300 });
  expect(returnedCount).toBeGreaterThan(10_000);
});

test('cells under a family marker stay deleted, where HBase returns some', async () => {
  const corpusEntry = getCorpusCase('deletes-empty-qualifier');
  const { source, table } = await openRows(corpusEntry);
  const rawLines = gunzipSync(readFileSync(join(corpusEntry.directory, 'scan-2.tsv.gz'))).toString();
  const cells = rawLines
    .split('\n')
    .slice(0, -1)
    .map((text) => {
      const [row, family, qualifier, timestamp, type, value] = text.split('\t');
      return { row, family, qualifier, timestamp: Number(timestamp), type, value, sequenceId: 0 };
    });
  for (const { options } of corpusEntry.expected.scans) {
    const expected = scanModel(cells, table.families, ...toScanArguments(options));
    expect(String(await scanHexLines(source, ...toScanArguments(options)))).toBe(expected.map(formatLine).join(''));
  }
});
