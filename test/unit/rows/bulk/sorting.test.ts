import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { CellBlock, toDataView } from '../../../../src/hbase/hfile/cell-block.ts';
import { CellSlices } from '../../../../src/hbase/hfile/cell-buffer.ts';
import { loadCompressor } from '../../../../src/hbase/hfile/compressors.ts';
import { DataBlockReader } from '../../../../src/hbase/hfile/data-block-reader.ts';
import { decodeCells } from '../../../../src/hbase/hfile/encodings.ts';
import { HFile } from '../../../../src/hbase/hfile/hfile.ts';
import { FamilySorter } from '../../../../src/rows/bulk/family-sorter.ts';
import { mergeFiles } from '../../../../src/rows/bulk/merge-files.ts';
import { RollingHFileWriter } from '../../../../src/rows/bulk/rolling-hfile-writer.ts';
import {
  anyCell,
  createMemoryFile,
  createMemoryHost,
  getBlockCells,
  sortUniqueCells,
  toHex,
} from '../../../support/cells.ts';
import { toPlainCells } from '../../../support/hfile-writer.ts';

const FAMILY = { name: 'a', encoding: 'FAST_DIFF', blockBytes: 300 };
const BOUNDARIES = ['22', '6161', '80'];

/** Sorts batches of [cells, whether the sort buffer is then full]. */
async function sortIntoFiles(batches) {
  const [host, compressor] = [createMemoryHost(), await loadCompressor('NONE')];
  let count = 0;
  const mergeContext = {
    openFile: ({ path }) => createMemoryFile(host.files.get(path)),
    createWriter: () => new RollingHFileWriter(FAMILY, compressor, host, () => String(count++)),
  };
  const sorter = new FamilySorter(mergeContext.createWriter(), BOUNDARIES);
  for (const [cells, isFull] of [...batches, [[], true]]) {
    const block = new CellBlock();
    decodeCells(toPlainCells(cells).written, { encoding: 'NONE', hasTags: true, hasSequenceIds: true }, block);
    for (let cell = 0; cell < block.end; cell += 16)
      sorter.pending.add(new CellSlices().setFromBlock(block, cell), toDataView(Buffer.from('a')));
    await (isFull ? sorter.sortAndWrite() : sorter.writeIfInOrder());
  }
  await sorter.writer.roll();
  return { files: sorter.writer.files, mergeContext };
}

async function readAllCells(files, { openFile }) {
  const cells = [];
  for (const file of files) {
    const hfile = await HFile.open(openFile(file));
    const [reader, block] = [new DataBlockReader(hfile, 0, hfile.dataEnd, { chunkBytes: 2 ** 16 }), new CellBlock()];
    while (await reader.next(block)) cells.push(...getBlockCells(block));
  }
  return cells;
}

async function mergeByRegion({ files, mergeContext }) {
  const cells = [];
  for (const [i, startRow] of ['', ...BOUNDARIES].entries())
    cells.push(
      ...(await readAllCells(
        await mergeFiles(files, { startRow, stopRow: BOUNDARIES[i] ?? '' }, mergeContext.createWriter(), mergeContext),
        mergeContext,
      )),
    );
  return cells;
}

test('unsorted cells are sorted by region, and the last duplicate key wins', async () => {
  const colliding = anyCell.map((cell) => ({
    ...cell,
    row: cell.row.slice(0, 2),
    qualifier: cell.qualifier && '71',
    timestamp: cell.timestamp % 2n,
  }));
  const cells = fc.array(fc.oneof(anyCell, colliding));
  const batch = fc.tuple(fc.oneof(cells, cells.map(sortUniqueCells)), fc.boolean());
  const property = fc.asyncProperty(fc.array(batch), async (batches) => {
    expect(await mergeByRegion(await sortIntoFiles(batches))).toEqual(
      sortUniqueCells(batches.flatMap(([each]) => each)),
    );
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});

test('sorted cells produce one file per region without a merge', async () => {
  const cells = sortUniqueCells(await fc.sample(anyCell, { seed: 1, numRuns: 300 }));
  const { files, mergeContext } = await sortIntoFiles(
    [0, 100, 200].map((first) => [cells.slice(first, first + 100), false]),
  );
  expect(files.map(({ lastRow }) => BOUNDARIES.filter((row) => row <= lastRow).length)).toEqual([0, 1, 2, 3]);
  expect(await readAllCells(files, mergeContext)).toEqual(cells);
});

test('more files than can be open at once are merged in rounds', async () => {
  const createCell = (i, row) => ({
    row,
    family: toHex('a'),
    qualifier: '71',
    timestamp: 1n,
    type: 'Put',
    value: toHex(`${i}`),
    ttl: 1,
  });
  const batches = Array.from({ length: 150 }, (_, i) => [[createCell(i, '61'), createCell(i, toHex(`z${i}`))], true]);
  const written = await sortIntoFiles(batches);
  expect(written.files.length).toBeGreaterThan(128);
  expect(await mergeByRegion(written)).toEqual(sortUniqueCells(batches.flatMap(([cells]) => cells)));
});
