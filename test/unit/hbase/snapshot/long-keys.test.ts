import { hash } from 'node:crypto';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { hbase } from '../../../../src/generated/hbase.js';
import { RegionCoverage } from '../../../../src/hbase/snapshot/region-coverage.ts';
import { openSnapshot } from '../../../../src/hbase/snapshot/snapshot.ts';
import { Catalog, iterateSections } from '../../../../src/rows/scan/catalog.ts';
import { ALL_ROWS } from '../../../../src/rows/scan/keys.ts';
import { MAX_LONG_KEY_BYTES } from '../../../../src/rows/scan/outline.ts';
import { openTestStore } from '../../../support/backups.ts';
import { createTempDirectory } from '../../../support/roots.ts';
import { buildRegion, writeLocalFile, writeManifest } from '../../../support/synthetic.ts';

function hasGap(ranges, toKey) {
  const coverage = new RegionCoverage();
  for (const [start, end] of ranges) coverage.add({ role: 'rows', startKey: toKey(start), endKey: toKey(end) });
  return coverage.findUncoveredKey() !== undefined;
}

const END = 6;
const buildKey = (prefix, suffix) => (position) =>
  Buffer.from(position % END === 0 ? '' : `${prefix}${position}${suffix}`);

test('a gap is found exactly when some position is in no region', async () => {
  const range = fc.uniqueArray(fc.nat(END), { minLength: 2, maxLength: 2 }).map((ends) => ends.toSorted());
  const property = fc.property(fc.array(range), fc.constantFrom('', 'x'.repeat(300)), (ranges, suffix) => {
    const positions = Array.from({ length: END }, (_, position) => position);
    const isCovered = positions.every((position) => ranges.some(([start, end]) => start <= position && position < end));
    expect(hasGap(ranges, buildKey('', suffix))).toBe(!isCovered);
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

test('a gap is found between keys that differ only after a long common prefix', () => {
  const ranges = Array.from({ length: END }, (_, start) => [start, start + 1]);
  const toKey = buildKey('x'.repeat(300), '');
  expect(hasGap(ranges, toKey)).toBe(false);
  for (const index of ranges.keys()) expect(hasGap(ranges.toSpliced(index, 1), toKey)).toBe(true);
});

test('a catalog holds a bounded part of long region keys, and its sections cover every region once', async () => {
  const [root, regionCount] = [createTempDirectory(), 700];
  const getKey = (index) => (index % regionCount === 0 ? '' : String(index).padStart(32_000, '0'));
  const regionManifests = Array.from({ length: regionCount }, (_, index) => ({
    ...buildRegion('t', getKey(index), getKey(index + 1)),
    familyFiles: [{ familyName: Buffer.from('f'), storeFiles: [{ name: hash('md5', `${index}`), fileSize: 1 }] }],
  }));
  const tableSchema = {
    tableName: regionManifests[0].regionInfo.tableName,
    columnFamilies: [{ name: Buffer.from('f') }],
  };
  writeManifest(root, 's', []);
  const manifest = { tableSchema, regionManifests: regionManifests.toReversed() };
  writeLocalFile(join(root, '.hbase-snapshot/s/data.manifest'), hbase.SnapshotDataManifest.encode(manifest).finish());

  const catalog = await Catalog.open(await openSnapshot(await openTestStore(root), 's'));
  const countKeyBytes = (ranges) => ranges.reduce((sum, { startRow }) => sum + startRow.length / 2 - 256, 0);
  expect(countKeyBytes(catalog.regions)).toBeLessThanOrEqual(MAX_LONG_KEY_BYTES);
  expect(catalog.regions.reduce((sum, { files }) => sum + files, 0)).toBe(regionCount);
  const fileNames = [];
  for await (const { table } of iterateSections(catalog.loadSection, ALL_ROWS)) {
    expect(countKeyBytes(table.regions)).toBeLessThanOrEqual(MAX_LONG_KEY_BYTES);
    fileNames.push(...table.regions.map(({ files }) => files[0].name));
  }
  expect(fileNames).toEqual(regionManifests.map(({ familyFiles }) => familyFiles[0].storeFiles[0].name));
});
