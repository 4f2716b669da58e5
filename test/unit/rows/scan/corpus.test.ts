import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { countRange } from '../../../../src/rows/scan/count.ts';
import { CORPUS, corpusCases } from '../../../support/corpus.ts';
import { openRows, scanHexLines, sha256, toScanArguments } from '../../../support/rows.ts';

afterEach(() => vi.unstubAllEnvs());

const seedCases = ['random-15', 'random-25'].map((name) => ({
  version: '2.6.4-seed-7',
  name,
  root: join(CORPUS, '2.6.4-seed-7/root'),
  expected: JSON.parse(readFileSync(join(CORPUS, '2.6.4-seed-7/expected', name, 'expected.json'), 'utf8')),
}));

// model.test.ts has the right answers for the case where HBase returns deleted cells.
const scans = [...corpusCases, ...seedCases]
  .filter(({ name }) => name !== 'encoding-prefix-tree')
  .flatMap((found) => found.expected.scans.map((scan, index) => ({ ...found, scan, index })))
  .filter(({ name, scan }) => name !== 'deletes-empty-qualifier' || scan.options.raw);

test.for(scans)('$version $name matches HBase for scan $index', async ({ root, name, expected, scan }) => {
  vi.stubEnv('SNAPFERRY_MASTER_KEY', expected.encryption?.keyHex);
  const { source } = await openRows({ root, name });
  expect(sha256(await scanHexLines(source, ...toScanArguments(scan.options)))).toBe(scan.sha256);
  expect(await countRange(source, ...toScanArguments(scan.options))).toMatchObject({
    rows: scan.rows,
    cells: scan.cells,
  });
});
