import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { CELL_STRIDE, CellBlock } from '../../../../src/hbase/hfile/cell-block.ts';
import { decodeCells } from '../../../../src/hbase/hfile/encodings.ts';
import { compileRowPattern } from '../../../../src/rows/formats/row-pattern.ts';
import { parseHeader, SEQUENCE_CODECS } from '../../../../src/rows/formats/sequence-file.ts';
import { writeRows } from '../../../../src/rows/formats/write-rows.ts';
import { ALL_ROWS } from '../../../../src/rows/scan/keys.ts';
import { CellBatch } from '../../../../src/rows/scan/source.ts';
import {
  anyCell,
  createMemoryFile,
  createMemoryHost,
  readImportedCells,
  sortUniqueCells,
  toHex,
  toJsonLines,
  toLines,
} from '../../../support/cells.ts';
import { corpusCases, getCorpusCase } from '../../../support/corpus.ts';
import { toPlainCells } from '../../../support/hfile-writer.ts';
import { sha256 } from '../../../support/rows.ts';

const put = (row, overrides = {}) => ({
  row: toHex(row),
  family: toHex('a'),
  qualifier: toHex('q'),
  timestamp: 5n,
  type: 'Put',
  value: toHex('v'),
  ...overrides,
});
const readPartFile = (dir) => readFileSync(join(getCorpusCase('plain').directory, dir, 'part-m-00000'));

/** The file that an export of these cells writes. */
async function exportCells(cells, format, batchCells = 5) {
  async function* scan() {
    for (let first = 0; first < cells.length; first += batchCells) {
      const [block, batch] = [new CellBlock(), new CellBatch()];
      decodeCells(
        toPlainCells(cells.slice(first, first + batchCells)).written,
        { encoding: 'NONE', hasTags: true, hasSequenceIds: true },
        block,
      );
      for (let i = 0; i * CELL_STRIDE < block.end; i++)
        batch.push(block, i * CELL_STRIDE, cells[first + i].row !== cells[first + i - 1]?.row);
      yield batch;
    }
  }
  const host = createMemoryHost();
  const counts = await writeRows(
    { scan },
    [ALL_ROWS],
    {},
    { format: 'sequence', compression: 'none', ...format, path: 'p' },
    host,
  );
  expect(counts.bytes).toBe(host.files.get('p').length);
  return host.files.get('p');
}

const corpusExports = corpusCases.flatMap((found) =>
  (found.expected.rowExports ?? []).map((variant) => ({ ...found, ...variant })),
);

test('the corpus has exports', () => expect(corpusExports).toHaveLength(8));

test.for(corpusExports)("$name $dir has the cells of HBase's scan", async ({ directory, dir, expected }) => {
  const cells = [];
  for (const name of readdirSync(join(directory, dir))
    .filter((each) => each.startsWith('part'))
    .sort()) {
    const file = createMemoryFile(readFileSync(join(directory, dir, name)), 700);
    cells.push(...(await readImportedCells(file, { cuts: [1, 100, file.size >> 1] })));
  }
  expect(sha256(toLines(cells))).toBe(expected.scans[dir.includes('raw') ? 2 : 0].sha256);
});

const FORMATS = [
  { format: 'jsonl' },
  { compression: 'none' },
  { compression: 'none', batch: 2 },
  ...SEQUENCE_CODECS.flatMap((codec) => ['record', 'block'].map((compression) => ({ compression, codec }))),
];

test('cells round-trip through every format, at any split offsets', async () => {
  const splitFractions = fc.array(fc.double({ min: 0, max: 1, noNaN: true }), { maxLength: 4 });
  const property = fc.asyncProperty(
    fc.array(anyCell).map(sortUniqueCells),
    fc.constantFrom(...FORMATS),
    splitFractions,
    fc.integer({ min: 1, max: 300 }),
    async (cells, format, cuts, chunk) => {
      const file = createMemoryFile(await exportCells(cells, format), chunk);
      expect(await readImportedCells(file, { cuts: cuts.map((fraction) => Math.floor(fraction * file.size)) })).toEqual(
        cells,
      );
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test.for(['none', 'record', 'block'])(
  'splits at and around the sync markers of a %s file neither lose nor duplicate cells',
  async (compression) => {
    const cells = Array.from({ length: 9 }, (_, i) =>
      put(`r${i}`, { value: toHex(String(i).repeat(300_000)), ttl: i }),
    );
    const bytes = await exportCells(cells, { compression });
    const marker = Buffer.from('ffffffff', 'hex');
    const [first, last] = [bytes.indexOf(marker), bytes.lastIndexOf(marker)];
    expect(last).toBeGreaterThan(first);
    for (const shift of [-1, 0, 1, 20])
      expect(
        await readImportedCells(createMemoryFile(bytes, 2 ** 16), { cuts: [first + shift, last + shift] }),
      ).toEqual(cells);
  },
);

test('every split of JSON Lines assigns each line to one span', async () => {
  const cells = [put('a'), put('b'), put('c')];
  const file = createMemoryFile(toJsonLines(cells).replace('\n', '\r\n\n').trimEnd(), 13);
  for (let cut = 0; cut < file.size; cut++) expect(await readImportedCells(file, { cuts: [cut] })).toEqual(cells);
});

test.for([
  // Output of libbz2, and a zstd frame without a content size: two runs of 128 KiB.
  [
    'BZip2',
    '425a683931415926535917fae92400003b9180400003001020200030cd0052a31a2609f1304d09c2ee48a70a1202ff5d2480',
    'ferry '.repeat(40),
  ],
  ['ZStandard', '28b52ffd00500200107803001078', 'x'.repeat(2 ** 18)],
])("Hadoop's %s streams are read without knowing their lengths", async ([codec, stream, text]) => {
  const name = `org.apache.hadoop.io.compress.${codec}Codec`;
  const header = Buffer.from(`SEQ\x06\x01k\x01v\x01\x01${String.fromCharCode(name.length)}${name}${'\0'.repeat(20)}`);
  const { decompress } = await parseHeader(header, { keyClass: 'k', valueClass: 'v' });
  expect(decompress(Buffer.from(stream, 'hex')).toString() === text).toBe(true);
  expect(() => decompress(Buffer.from(stream.slice(0, -16), 'hex'))).toThrow(/cannot be decompressed/);
});

test('a corrupt SequenceFile is reported with the offset', async () => {
  const [plain, block] = [readPartFile('export-uncompressed'), readPartFile('export-block')];
  const withByte = (bytes, offset, value) => createMemoryFile(Buffer.from(bytes).fill(value, offset, offset + 1));
  await expect(readImportedCells(createMemoryFile(plain.subarray(0, 130)))).rejects.toThrow(
    'the file is damaged in the record at byte 114: it is truncated.',
  );
  await expect(readImportedCells(withByte(plain, 118, 0x7f))).rejects.toThrow(
    /record at byte 114: its key has an invalid length/,
  );
  await expect(readImportedCells(withByte(block, block.length - 9, 0))).rejects.toThrow(
    /block at byte 157: it cannot be decompressed/,
  );
  const hashes = readFileSync(join(getCorpusCase('plain').directory, 'hashtable-default/partitions'));
  await expect(readImportedCells(createMemoryFile(hashes))).rejects.toThrow(/does not map .* to .*Result/);
  for (let offset = 0; offset < 600; offset++) {
    const outcome = await readImportedCells(withByte(plain, offset, plain[offset] ^ 0x81)).catch((error) => error);
    if (!Array.isArray(outcome))
      expect(outcome).toMatchObject({ name: 'SnapferryError', message: expect.stringContaining('the file') });
  }
});

describe('hand-written JSON Lines', () => {
  const read = (text) => readImportedCells(createMemoryFile(text));
  const buildLine = (overrides) => `{"row":"r","family":"a","qualifier":"q",${overrides}}`;

  test.for([
    [`\ufeff { "value" : "v", "timestamp" : "5",\t"qualifier":"q", "family":"a", "row":"r" } \r\n\r\n`, put('r')],
    [buildLine('"value":"v"'), put('r', { timestamp: 7n })],
    [
      buildLine('"timestamp":5,"value":"é\\u00e9\\ud83d\\ude00\\n\\/\\\\xfF\\\\t"'),
      put('r', { value: `${toHex('éé😀\n/')}ff${toHex('\\t')}` }),
    ],
    [
      '{"row":"r","family":"a","timestamp":5,"type":"DeleteFamily"}',
      put('r', { type: 'DeleteFamily', qualifier: '', value: '' }),
    ],
  ])('%s', async ([text, cell]) => expect(await read(text)).toEqual([cell]));

  test.for([
    [buildLine('"value":5'), /line 2 has a "value" that is not a string/],
    [buildLine('"value":"v","timestmap":5'), /line 2 has the unknown field "timestmap"/],
    [buildLine('"value":"v","value":"w"'), /has "value" twice/],
    [buildLine('"timestamp":5'), /lacks "value"/],
    ...['1.7e12', '-5', '"2026-01-31"', 'null', '9223372036854775808'].map((time) => [
      buildLine(`"value":"v","timestamp":${time}`),
      /has the timestamp/,
    ]),
    [buildLine('"value":"v","timestamp":9223372036854775807'), /reserved timestamp/],
    [buildLine('"value":"\\x00"'), /invalid JSON escape/],
    [buildLine('"value":"\\\\xZ"'), /without its two hex digits/],
    [buildLine('"value":"\\ud83d"'), /invalid \\u escape/],
    [buildLine('"type":"Remove"'), /unknown type "Remove"/],
    [buildLine('"type":"DeleteFamily"'), /DeleteFamily and a qualifier/],
    [`${buildLine('"value":"v"')},`, /trailing characters/],
    [buildLine('"value":"v"').slice(0, -2), /ends inside a string/],
    [buildLine('"value":"v"').replace('"r"', '""'), /empty row key/],
    [buildLine('"value":"v"').replace('"a"', '"z"'), /line 2 has a cell of the family "z", which table t lacks/],
    ['row,family', /is not a JSON object/],
  ])('%s is rejected', async ([text, message]) => {
    await expect(read(`${buildLine('"value":"v"')}\n${text}\n`)).rejects.toThrow(message);
  });

  test('other character encodings are rejected with a specific error', async () => {
    await expect(read(Buffer.from(buildLine('"value":"é"'), 'latin1'))).rejects.toThrow(/line 1 is not UTF-8/);
    await expect(read(Buffer.from(`\ufeff${buildLine('"value":"v"')}`, 'utf16le'))).rejects.toThrow(/is in UTF-16/);
  });
});

describe('filters', () => {
  const createDeleteMarker = (type) => put('r2', { type, qualifier: '', value: '', timestamp: 6n });
  const cells = [
    put('r1'),
    createDeleteMarker('DeleteFamily'),
    createDeleteMarker('DeleteFamilyVersion'),
    put('r2', { qualifier: toHex('p') }),
    put('r3', { family: toHex('z') }),
  ];
  const read = (rules, filter?) => readImportedCells(createMemoryFile(toJsonLines(cells)), { rules, filter });

  test('ranges of rows and times are half open', async () => {
    expect(await read({ startRow: toHex('r2'), stopRow: toHex('r3') })).toEqual(cells.slice(1, 4));
    expect(await read({ startTime: 6 })).toEqual(cells.slice(1, 3));
    expect(await read({ endTime: '6', stopRow: toHex('r3') })).toEqual([cells[0], cells[3]]);
  });

  test('a family delete marker is narrowed to the selected columns', async () => {
    const narrowed = ['DeleteColumn', 'Delete'].map((type) => ({ ...createDeleteMarker(type), qualifier: toHex('q') }));
    expect(await read({ columns: ['a:q'] })).toEqual([cells[0], ...narrowed]);
    expect(await read({ columns: ['a:q', 'a'] })).toEqual(cells.slice(0, 4));
  });

  test('renames apply after selection and are not transitive', async () => {
    const families = (await read({ renames: { z: 'a', a: 'b' }, columns: ['a:p', 'z'], endTime: 6 })).map(
      ({ family }) => family,
    );
    expect(families).toEqual([toHex('b'), toHex('a')]);
  });

  test('a function keeps, drops or replaces, and its failure names the line', async () => {
    const filter = (cell) =>
      String(cell.row) === 'r3' ? { ...cell, family: Buffer.from('c') } : String(cell.row) === 'r1';
    expect(await read({}, filter)).toEqual([cells[0], put('r3', { family: toHex('c') })]);
    await expect(read({}, async () => true)).rejects.toThrow(/line 1 makes the filter fail/);
  });

  test('a regular expression matches anywhere in a row key, and Java-only syntax is rejected', async () => {
    const file = createMemoryFile(
      await exportCells([put('A-1'), put('b\n2'), put('ca-3')], { rowRegex: '(?i)a\\-|b.2$' }),
    );
    expect(await readImportedCells(file)).toHaveLength(3);
    expect(
      await readImportedCells(createMemoryFile(await exportCells([put('ab'), put('ba')], { rowRegex: '^b' }))),
    ).toEqual([put('ba')]);
    for (const regex of ['a++', '\\p{Alpha}', '[a-z&&b]', '\\Qa\\E', '('])
      expect(() => compileRowPattern(regex)).toThrow(/cannot be used/);
  });
});
