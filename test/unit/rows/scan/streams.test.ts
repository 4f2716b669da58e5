import { hash } from 'node:crypto';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scanCells } from '../../../../src/rows/scan/iterate.ts';
import { ALL_ROWS } from '../../../../src/rows/scan/keys.ts';
import { createSnapshotSource } from '../../../../src/rows/scan/snapshot-source.ts';
import { encodeHFile } from '../../../support/hfile-writer.ts';
import { createTempDirectory } from '../../../support/roots.ts';
import { asOf, openRows, toArray } from '../../../support/rows.ts';
import { buildRegion, writeLocalFile, writeManifest } from '../../../support/synthetic.ts';

const [FILES, ROWS_PER_FILE] = [70, 12];
const buildRow = (index) => Buffer.from(String(index).padStart(6, '0'));
/** Some values span several chunks. */
const buildValue = (index) => Buffer.alloc(index % 13 === 0 ? 200_000 : 20_000, hash('md5', String(index)));

/** A store with more files than are streamed, with interleaved rows. Counts the reads. */
async function createDeepStore() {
  const root = createTempDirectory();
  const files = Array.from({ length: FILES }, (_, file) => {
    const cells = Array.from({ length: ROWS_PER_FILE }, (_, row) => row * FILES + file).map((index) => ({
      ...{ family: '66', qualifier: '71', timestamp: 1, type: 'Put' },
      row: buildRow(index).toString('hex'),
      value: buildValue(index).toString('hex'),
    }));
    const [name, bytes] = [file.toString(16).padStart(8, '0'), encodeHFile(cells, 1)];
    writeLocalFile(join(root, 'archive/data/default/t', buildRegion('t').encodedName, 'f', name), bytes);
    return { name, fileSize: bytes.length };
  });
  writeManifest(root, 's', files);
  const { store, table } = await openRows({ root, name: 's' });
  const reads = { made: 0, open: 0 };
  async function* read(...args) {
    reads.made++;
    reads.open++;
    try {
      yield* store.read(...args);
    } finally {
      reads.open--;
    }
  }
  return { reads, scan: () => scanCells(createSnapshotSource({ ...store, read }, table), ALL_ROWS, { asOf }) };
}

test('a deep store is merged in few requests, and a scan that stops early leaves none open', async () => {
  const { reads, scan } = await createDeepStore();
  const cells = await toArray(scan());
  expect(cells).toHaveLength(FILES * ROWS_PER_FILE);
  expect(
    cells.findIndex(({ row, value }, index) => !row.equals(buildRow(index)) || !value.equals(buildValue(index))),
  ).toBe(-1);
  expect(reads.made).toBeLessThan(3 * FILES);

  const stopped = scan();
  await stopped.next();
  expect(reads.open).toBeGreaterThan(FILES / 2);
  await stopped.return();
  await expect.poll(() => reads.open).toBe(0);
});
