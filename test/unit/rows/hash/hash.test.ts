import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { hashSlices } from '../../../../src/operations/row-scan/hash-slices.ts';
import { compareHashes, compareRange, createEmptyCounters } from '../../../../src/rows/compare/compare.ts';
import { hashRange } from '../../../../src/rows/hash/hash.ts';
import { openHashes, readHashes } from '../../../../src/rows/hash/hash-reader.ts';
import { canHashInSlices, hashSlice } from '../../../../src/rows/hash/hash-slice.ts';
import { choosePartitions, writeHashFiles, writeHashSegments } from '../../../../src/rows/hash/hash-writer.ts';
import { addCounts } from '../../../../src/rows/scan/count.ts';
import { scanCells } from '../../../../src/rows/scan/iterate.ts';
import { ALL_ROWS, formatKey } from '../../../../src/rows/scan/keys.ts';
import { createSnapshotSource } from '../../../../src/rows/scan/snapshot-source.ts';
import { splitTable } from '../../../../src/rows/scan/splits.ts';
import { sliceTable } from '../../../../src/rows/scan/table.ts';
import { openStore } from '../../../../src/store/open.ts';
import { parseRoot } from '../../../../src/store/registry.ts';
import { corpusCases, getCorpusCase } from '../../../support/corpus.ts';
import { createTempDirectory } from '../../../support/roots.ts';
import { asOf, openRows, toArray } from '../../../support/rows.ts';

const variants = corpusCases.flatMap((corpusEntry) =>
  (corpusEntry.expected.hashtables ?? []).map((run) => ({ ...corpusEntry, ...run })),
);

function parseFlags(args) {
  const flags = Object.fromEntries(args.map((arg) => arg.slice(2).split('=')));
  const getNumberFlag = (name) => flags[name] && Number(flags[name]);
  const options = {
    asOf,
    batchSize: getNumberFlag('batchsize'),
    versions: getNumberFlag('versions'),
    startTime: getNumberFlag('starttime'),
    endTime: getNumberFlag('endtime'),
    columns: flags.families?.split(','),
    raw: flags.rawScan === 'true',
    ignoreTimestamps: flags.ignoreTimestamps === 'true',
  };
  const range = { startRow: flags.startrow ?? '', stopRow: flags.stoprow ?? '' };
  return { options, range, numHashFiles: getNumberFlag('numhashfiles') };
}

async function readHashDirectory(directory, batchesPerSplit) {
  const store = await openStore(parseRoot(directory));
  const { manifest, partitions, splits } = await openHashes(store, '', batchesPerSplit);
  const stored = await Promise.all(splits.map((split) => readHashes(store, split)));
  return { manifest, partitions, splits, stored };
}

test.for(variants)('$version $name $dir equals what HashTable wrote', async (variant) => {
  const { options, range, numHashFiles } = parseFlags(variant.args);
  const { store, table } = await openRows(variant);
  const root = createTempDirectory();
  const output = await openStore(parseRoot(root));
  const splits = await splitTable(store, table, { ranges: [range] });
  const ranges = [];
  for (const [i, split] of splits.entries()) {
    const hashes = hashRange(createSnapshotSource(store, split.table), split, options);
    ranges.push({ startRow: split.startRow, ...(await writeHashSegments(output, `segments/${i}`, hashes)) });
  }
  const manifest = { table: table.name, ...range, options };
  await writeHashFiles(output, 'out', manifest, choosePartitions(splits, numHashFiles), ranges);

  const [ours, theirs] = [join(root, 'out'), join(variant.directory, variant.dir)];
  expect(await readHashDirectory(ours, 1)).toEqual(await readHashDirectory(theirs, 1));
  const readSettings = (directory) =>
    readFileSync(join(directory, 'manifest'), 'utf8')
      .match(/^[^#\n].*/gm)
      .sort();
  const sinceHBase2 = variant.version === '1.4.14' ? ['rawScan=false'] : [];
  expect(readSettings(ours)).toEqual([...readSettings(theirs), ...sinceHBase2].sort());
  // Except for the random sync marker at the end of the 126-byte header.
  const readData = (directory) => readFileSync(join(directory, 'hashes/part-r-00000/data')).fill(0, 110, 126);
  expect(readData(ours)).toEqual(readData(theirs));
});

test.for(variants.filter(({ args }) => canHashInSlices(parseFlags(args).options)))(
  '$version $name $dir equals what HashTable wrote, however its regions are sliced',
  async (variant) => {
    const { options, range } = parseFlags(variant.args);
    const { store, table } = await openRows(variant);
    const source = createSnapshotSource(store, table);
    const splits = await splitTable(store, table, { ranges: [range] });
    const { stored } = await readHashDirectory(join(variant.directory, variant.dir));
    const expected = stored.flatMap(({ batches }) => batches);
    // A batch's key and the keys just after it: inside the batch, and slices without a row.
    const cutKeys = expected.flatMap(({ key }) => [key, `${key}00`, `${key}0000`, `${key.slice(0, -2)}ff`]);
    const cases = fc.tuple(fc.subarray(cutKeys, { maxLength: 4 }), fc.constantFrom(1, 300, 20_000, 2 ** 20));
    for (const [cuts, backlogBytes] of await fc.sample(cases, { seed: 1, numRuns: 2 })) {
      const actual = [];
      for (const { startRow, stopRow } of splits) {
        const inner = cuts.filter((key) => key > startRow && (stopRow === '' || key < stopRow));
        const starts = [startRow, ...new Set(inner.sort())];
        const slices = starts.map((row, index) => ({ startRow: row, stopRow: starts[index + 1] ?? stopRow }));
        await hashSlices(slices, { add: (batches) => actual.push(...batches) }, async (slice, host) => {
          for await (const batches of hashSlice(source, slice, options, host, backlogBytes))
            await host.addHashes(batches);
        });
      }
      expect(actual).toEqual(expected);
    }
  },
);

test('the failure of a slice ends the slices that wait for it', async () => {
  const slices = ['', '01', '02'].map((startRow) => ({ startRow }));
  const runSlice = ({ startRow }, host) =>
    startRow === '' ? Promise.reject(new Error('injected')) : host.receiveOpenBatch();
  await expect(hashSlices(slices, {}, runSlice)).rejects.toThrow('injected');
});

const comparisons = ['drift-a', 'drift-b'].flatMap((name) =>
  ['synctable', 'synctableIgnoreTimestamps'].map((run) => ({ name, run, ...getCorpusCase(name).expected[run] })),
);

describe.for(comparisons)('$name $run', ({ name, hashDir, target: targetName, counters: nonZero }) => {
  const corpusEntry = getCorpusCase(name);
  const { options } = parseFlags(corpusEntry.expected.hashtables.find(({ dir }) => dir === hashDir).args);
  const expected = { ...createEmptyCounters(), ...nonZero };

  test('a direct comparison gives the counters of SyncTable, and names the cells', async () => {
    const [source, target] = await Promise.all([openRows(corpusEntry), openRows(getCorpusCase(targetName))]);
    let counters = createEmptyCounters();
    let rows = 0;
    const differences = [];
    for (const split of await splitTable(source.store, source.table)) {
      const other = createSnapshotSource(target.store, sliceTable(target.table, split));
      const result = await compareRange(source.source, other, split, options, (batch) => differences.push(...batch));
      counters = addCounts(counters, result.counters);
      rows += result.rows;
    }
    expect(counters).toEqual(expected);
    expect(rows).toBe(corpusEntry.expected.scans[0].rows);
    expect(new Set(differences.map(({ row }) => row)).size).toBe(expected.ROWSWITHDIFFS);

    const readValues = async ({ source }) => {
      const cells = await toArray(scanCells(source, ALL_ROWS, options));
      return new Map(cells.map((c) => [[c.row, c.family, c.qualifier].map(formatKey).join(), c.value]));
    };
    const [a, b] = [await readValues(source), await readValues(target)];
    const changed = differences.filter(({ reason }) => reason === 'different-value');
    expect(changed.map(({ row, family, qualifier }) => [row, family, qualifier].join())).toEqual(
      [...a.keys()].filter((key) => b.has(key) && !a.get(key).equals(b.get(key))),
    );
  });

  test("a comparison with HashTable's hashes reports the same counters", async () => {
    const [{ source }, target] = await Promise.all([openRows(corpusEntry), openRows(getCorpusCase(targetName))]);
    let counters = createEmptyCounters();
    const rows = new Set();
    const report = (differences) => {
      for (const { row } of differences) rows.add(row);
    };
    for (const stored of (await readHashDirectory(join(corpusEntry.directory, hashDir))).stored) {
      const result = await compareHashes(stored, target.source, options, { source, report });
      expect(result.differing).toHaveLength(result.counters.HASHES_NOT_MATCHED);
      expect((await compareHashes(stored, source, options)).differing).toEqual([]);
      counters = addCounts(counters, result.counters);
    }
    expect(counters).toEqual(expected);
    expect(rows.size).toBe(expected.ROWSWITHDIFFS);
  });
});

test('an empty target lacks every row', async () => {
  const { source } = await openRows(getCorpusCase('drift-a'));
  const empty = await openRows(getCorpusCase('empty'));
  const { counters } = await compareRange(source, empty.source, ALL_ROWS, { asOf }, () => {});
  expect(counters).toMatchObject({ TARGETMISSINGROWS: 583, TARGETMISSINGCELLS: 1150, EMPTY_BATCHES: counters.BATCHES });
});

test('truncated and mutated hash files fail clearly, or still cover every row', async () => {
  const directory = createTempDirectory();
  cpSync(join(getCorpusCase('drift-a').directory, 'hashtable-row-range'), directory, { recursive: true });
  const original = await readHashDirectory(directory);
  const files = fc.constantFrom('partitions', 'hashes/part-r-00000/data', 'hashes/part-r-00001/index');
  let failures = 0;
  const property = fc.asyncProperty(files, fc.nat(), fc.nat(255), async (file, position, flip) => {
    const path = join(directory, file);
    const bytes = readFileSync(path);
    const offset = position % bytes.length;
    writeFileSync(
      path,
      flip < 50 ? bytes.subarray(0, offset) : Buffer.from(bytes).fill(bytes[offset] ^ flip, offset, offset + 1),
    );
    const result = await readHashDirectory(directory).catch((error) => error);
    writeFileSync(path, bytes);
    if (result instanceof Error) {
      failures++;
      expect(result).toMatchObject({ kind: expect.stringMatching(/damaged|undecodable/) });
      expect(result.message).toContain(directory);
    } else {
      // No checksum covers these files. A changed hash only makes its batch differ.
      expect(result.splits).toEqual(original.splits);
    }
  });
  await fc.assert(property, { seed: 6, numRuns: 200 });
  expect(failures).toBeGreaterThan(100);
});
