import { cpSync, readFileSync, rmSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { locateFile } from '../../../../src/hbase/snapshot/locate.ts';
import { ALL_ROWS } from '../../../../src/rows/scan/keys.ts';
import { createSnapshotSource } from '../../../../src/rows/scan/snapshot-source.ts';
import { openStore } from '../../../../src/store/open.ts';
import { parseRoot } from '../../../../src/store/registry.ts';
import { getCorpusCase } from '../../../support/corpus.ts';
import { storeHFile } from '../../../support/hfile-writer.ts';
import { withChecksumType } from '../../../support/hfiles.ts';
import { createTempDirectory } from '../../../support/roots.ts';
import { asOf, openRows, scanHexLines, sha256 } from '../../../support/rows.ts';

afterEach(() => vi.unstubAllEnvs());

const rawScanOptions = { asOf, raw: true, versions: 1000 };
const scanAll = async (corpusEntry) => scanHexLines((await openRows(corpusEntry)).source, ALL_ROWS, rawScanOptions);
const encodings = ['none', 'prefix', 'diff', 'fast-diff', 'row-index-v1'].map((name) => `encoding-${name}`);
const codecs = ['gz', 'snappy', 'lz4', 'zstd', 'lzo', 'brotli'].map((name) => `codec-${name}`);

/** Returns the smallest file of a corpus case, and a function that scans replacement bytes. */
async function loadSmallestFile(name) {
  const corpusEntry = getCorpusCase(name);
  const { store, table } = await openRows(corpusEntry);
  const [file] = table.regions.flatMap(({ files }) => files).sort((a, b) => a.size - b.size);
  const root = createTempDirectory();
  const scratch = await openStore(parseRoot(root));
  const scan = (bytes, range = ALL_ROWS) => {
    const regions = [{ ...ALL_ROWS, files: [storeHFile(root, file.family, 'abc', bytes)] }];
    return scanHexLines(createSnapshotSource(scratch, { ...table, regions }), range, rawScanOptions).then(
      sha256,
      (error) => error,
    );
  };
  return { bytes: readFileSync(join(corpusEntry.root, (await locateFile(store, file.path)).path)), scan };
}

function expectDecodeError(error) {
  expect(error.message).toMatch(/\/abc in file:.* (is damaged|cannot be decoded): .*\.$/s);
  expect(['damaged', 'undecodable']).toContain(error.kind);
}

test.for([...encodings, ...codecs])(
  '%s: a truncation or a flipped bit causes an error or leaves the cells unchanged',
  async (name) => {
    const { bytes, scan } = await loadSmallestFile(name);
    const expected = await scan(bytes);
    const property = fc.asyncProperty(fc.noBias(fc.nat()), fc.nat(7), async (position, bit) => {
      expect(await scan(bytes.subarray(0, 1 + (position % (bytes.length - 1))))).toMatchObject({ kind: 'damaged' });
      const flipped = Buffer.from(bytes);
      flipped[position % (bytes.length - 4096)] ^= 1 << bit;
      const result = await scan(flipped);
      if (result !== expected)
        expect(result).toMatchObject({ kind: 'damaged', message: expect.stringMatching(/offset \d/) });
    });
    await fc.assert(property, { seed: 7, numRuns: 25 });
  },
);

test('no bit of the trailer, which has no checksum, changes a cell', async () => {
  const { bytes, scan } = await loadSmallestFile('multi-level-index');
  const range = { startRow: '20', stopRow: 'e0' };
  const expected = await scan(bytes, range);
  const start = bytes.length - 4096 + 8;
  for (let offset = start; offset <= start + bytes[start]; offset++) {
    for (const bit of /[a-z.]{3}/i.test(bytes.toString('latin1', offset - 1, offset + 2)) ? [] : [1, 2, 4, 128]) {
      const result = await scan(Buffer.from(bytes).fill(bytes[offset] ^ bit, offset, offset + 1), range);
      if (result !== expected) expectDecodeError(result);
    }
  }
});

test.for([...encodings, ...codecs])('%s: garbage in a file without checksums ends cleanly', async (name) => {
  const { bytes, scan } = await loadSmallestFile(name);
  const unchecked = withChecksumType(bytes, 0);
  expect(await scan(unchecked)).toBe(await scan(bytes));
  let errors = 0;
  const edits = fc.array(fc.tuple(fc.noBias(fc.nat()), fc.nat(255)), { minLength: 6, maxLength: 12 });
  const property = fc.asyncProperty(edits, async (changes) => {
    const garbled = Buffer.from(unchecked);
    for (const [position, value] of changes) garbled[position % Math.min(20_000, bytes.length - 4096)] = value;
    const result = await scan(garbled);
    if (typeof result === 'string') return;
    expectDecodeError(result);
    errors++;
  });
  await fc.assert(property, { seed: 8, numRuns: 40 });
  expect(errors).toBeGreaterThan(0);
});

test.for([
  [undefined, 'undecodable', /encrypted, and no master key is set/],
  ['00'.repeat(16), 'undecodable', /the master key does not match/],
  ['secret', 'usage', /SNAPFERRY_MASTER_KEY is not 32, 48 or 64 hex digits/],
])('an encrypted table with the master key %s', async ([key, kind, message]) => {
  vi.stubEnv('SNAPFERRY_MASTER_KEY', key);
  await expect(scanAll(getCorpusCase('encrypted'))).rejects.toMatchObject({
    kind,
    message: expect.stringMatching(message),
  });
});

test('an alternate master key is tried too', async () => {
  const corpusEntry = getCorpusCase('encrypted');
  vi.stubEnv('SNAPFERRY_MASTER_KEY', `${'00'.repeat(32)}, ${corpusEntry.expected.encryption.keyHex.toUpperCase()}\n`);
  expect(sha256(await scanAll(corpusEntry))).toBe(corpusEntry.expected.scans[2].sha256);
});

test('PREFIX_TREE is rejected with a specific error', async () => {
  await expect(scanAll(getCorpusCase('encoding-prefix-tree', '1.4.14'))).rejects.toMatchObject({
    kind: 'undecodable',
    message: expect.stringContaining('PREFIX_TREE'),
  });
});

test('a zstd dictionary is rejected with a specific error', async () => {
  const { bytes, scan } = await loadSmallestFile('codec-zstd');
  const marked = Buffer.from(bytes);
  marked[33 + 8 + 4] |= 3;
  expect(await scan(withChecksumType(marked, 2))).toMatchObject({
    kind: 'undecodable',
    message: expect.stringContaining('zstd dictionary'),
  });
});

test.for([
  ['missing', 'data', rmSync, /is missing/],
  ['short', 'data', (path) => truncateSync(path, 100), /has 100 bytes/],
  ['missing', 'mobdir', rmSync, /is missing/],
])('a %s file under %s is named in the error', async ([, area, corrupt, message]) => {
  const corpusEntry = getCorpusCase('mob');
  const { store } = await openRows(corpusEntry);
  const root = createTempDirectory();
  cpSync(join(corpusEntry.root, '.hbase-snapshot/mob'), join(root, '.hbase-snapshot/mob'), { recursive: true });
  const paths = [];
  for (const file of corpusEntry.expected.exportedFiles) {
    const { path } = await locateFile(store, file.path.replace(/^archive\//, ''));
    cpSync(join(corpusEntry.root, path), join(root, path));
    paths.push(path);
  }
  const targetPath = paths.find((path) => path.startsWith(area));
  corrupt(join(root, targetPath));
  const error = await scanAll({ root, name: 'mob' }).catch((thrown) => thrown);
  expect(error).toMatchObject({ kind: 'damaged', message: expect.stringMatching(message) });
  expect(error.message).toContain(targetPath.split('/').at(-1));
});
