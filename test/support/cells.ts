// Cells as plain objects, with keys and values in hex.
import * as fc from 'fast-check';
import { CELL_STRIDE, CellBlock, CellType, TYPE_NAMES } from '../../src/hbase/hfile/cell-block.ts';
import { CellBuffer } from '../../src/hbase/hfile/cell-buffer.ts';
import { decodeCells } from '../../src/hbase/hfile/encodings.ts';
import { CellTransformer } from '../../src/rows/bulk/cell-transformer.ts';
import { readCells } from '../../src/rows/formats/read-cells.ts';
import { ALL_ROWS, formatKey } from '../../src/rows/scan/keys.ts';

export const toHex = (quoteKey) => Buffer.from(quoteKey).toString('hex');
const compareValues = (a, b) => (a < b ? -1 : Number(a > b));

export function compareCells(a, b) {
  const byColumn =
    compareValues(a.row, b.row) || compareValues(a.family, b.family) || compareValues(a.qualifier, b.qualifier);
  return byColumn || compareValues(b.timestamp, a.timestamp) || CellType[b.type] - CellType[a.type];
}

/** Sorts cells, and keeps the last of those with equal keys. */
export function sortUniqueCells(cells) {
  return cells
    .toSorted(compareCells)
    .filter((cell, i, all) => i + 1 === all.length || compareCells(cell, all[i + 1]) !== 0);
}

/** As in test/corpus/README.md. */
export function toLines(cells) {
  return cells
    .map(
      ({ row, family, qualifier, timestamp, type, value }) =>
        `${[row, family, qualifier, timestamp, type, value].join('\t')}\n`,
    )
    .join('');
}

export function toJsonLines(cells) {
  const quoteKey = (bytes) => JSON.stringify(formatKey(Buffer.from(bytes, 'hex')));
  const formatLine = ({ row, family, qualifier, timestamp, type, value }) =>
    `{"row":${quoteKey(row)},"family":${quoteKey(family)},"qualifier":${quoteKey(qualifier)},"timestamp":${timestamp},"type":"${type}","value":${quoteKey(value)}}\n`;
  return cells.map(formatLine).join('');
}

const createHexArbitrary = (alphabet, constraints) => fc.array(fc.constantFrom(...alphabet), constraints).map(toHex);
const ALPHABET = [0, 0x22, 0x5c, 0x61, 0x62, 0x78, 0x80, 0xff];

/** Of the family `a`. Keys come from few bytes, so that they share prefixes and collide. */
export const anyCell = fc
  .record({
    row: fc.oneof(
      { weight: 9, arbitrary: createHexArbitrary(ALPHABET, { minLength: 1, maxLength: 3 }) },
      createHexArbitrary([0x61], { minLength: 254, maxLength: 258 }),
    ),
    qualifier: createHexArbitrary(ALPHABET, { minLength: 1, maxLength: 2 }),
    timestamp: fc.oneof(fc.bigInt(0n, 3n), fc.bigInt(2n ** 32n - 2n, 2n ** 32n + 2n), fc.bigInt(0n, 2n ** 63n - 2n)),
    type: fc.oneof({ weight: 15, arbitrary: fc.constant('Put') }, fc.constantFrom(...Object.keys(CellType))),
    value: fc.oneof(
      { weight: 9, arbitrary: createHexArbitrary(ALPHABET, { maxLength: 2 }) },
      createHexArbitrary(ALPHABET, { minLength: 120, maxLength: 300 }),
    ),
  })
  .map((cell) => ({
    ...cell,
    family: toHex('a'),
    qualifier: cell.type.includes('Family') ? '' : cell.qualifier,
    value: cell.type === 'Put' ? cell.value : '',
  }));

/** An in-memory file that is read in chunks of `chunkBytes`. */
export function createMemoryFile(content, chunkBytes = Infinity) {
  const all = Buffer.from(content);
  return {
    name: 'the file',
    size: all.length,
    async *read(offset, length) {
      for (let at = offset; at < offset + length; at += chunkBytes)
        yield Buffer.from(all.subarray(at, Math.min(offset + length, at + chunkBytes)));
    },
  };
}

/** Keeps the files that a task writes, by path. */
export function createMemoryHost() {
  const [chunks, files] = [new Map(), new Map()];
  return {
    files,
    append: async (path, buffer, length) =>
      void chunks.set(path, [...(chunks.get(path) ?? []), Buffer.from(buffer, 0, length)]),
    commit: async (path) => void files.set(path, Buffer.concat(chunks.get(path))),
  };
}

export function getBlockCells(block) {
  return Array.from({ length: block.end / CELL_STRIDE }, (_, index) => index * CELL_STRIDE).map((cell) => ({
    row: toHex(block.getRow(cell)),
    family: toHex(block.getFamily(cell)),
    qualifier: toHex(block.getQualifier(cell)),
    timestamp: block.getTimestamp(cell),
    type: TYPE_NAMES.get(block.getType(cell)),
    value: toHex(block.getValue(cell)),
    ...(block.getTagsLength(cell) > 0 && { ttl: Number(block.findTag(cell, 8).readBigInt64BE()) }),
  }));
}

/** What an import into a table with the families a, b and c takes from a file, read in spans that end at `cuts`. */
export async function readImportedCells(file, { cuts = [], rules = {}, filter, now = 7 } = {}) {
  const plain = new CellBuffer();
  const families = new Map(['a', 'b', 'c'].map((name) => [name, plain]));
  const intake = new CellTransformer({ ...ALL_ROWS, ...rules }, { table: 't', families }, filter);
  const ends = [...new Set([0, ...cuts, file.size])].sort((a, b) => a - b);
  for (let i = 1; i < ends.length; i++)
    for await (const _ of readCells(file, { start: ends[i - 1], end: ends[i] }, now, intake.addCell));
  const block = new CellBlock();
  decodeCells(plain.written, { encoding: 'NONE', hasTags: true, hasSequenceIds: true }, block);
  return getBlockCells(block);
}
