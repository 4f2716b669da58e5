import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { CellType } from '../../../../src/hbase/hfile/cell-block.ts';
import { compareKeys, encodeCell, iterateCells } from '../../../../src/hbase/rpc/key-values.ts';
import { compareRange } from '../../../../src/rows/compare/compare.ts';
import { createKeyValueSource } from '../../../../src/rows/scan/key-value-source.ts';
import { ALL_ROWS } from '../../../../src/rows/scan/keys.ts';
import { ALL_VERSIONS } from '../../../../src/rows/scan/source.ts';

const getColumnKey = ({ row, family, qualifier }) => `${row} ${family}:${qualifier}`;
const getCellKey = (cell) => `${getColumnKey(cell)} ${cell.timestamp}`;
const bytes = fc.constantFrom('a', 'b').map((text) => Buffer.from(text));
const cell = fc.record({
  row: bytes,
  family: bytes,
  qualifier: bytes,
  timestamp: fc.bigInt(1n, 4n),
  type: fc.constant(CellType.Put),
  value: bytes,
});
const table = fc
  .uniqueArray(cell, { selector: getCellKey, maxLength: 24, size: 'max' })
  .map((cells) => cells.toSorted(compareKeys));

/** One cell in each chunk, so that columns span chunks. */
function createSource(cells) {
  return createKeyValueSource(async function* (_, { versions }) {
    for (const column of Map.groupBy(cells, getColumnKey).values()) yield* column.slice(0, versions).map(encodeCell);
  });
}

test('a repair deletes no version of the source, and reports every write that displaces a cell', async () => {
  const property = fc.asyncProperty(
    table,
    table,
    fc.constantFrom(1, 2, ALL_VERSIONS),
    async (source, target, versions) => {
      const options = { asOf: 0, versions, repair: { puts: true, deletes: true } };
      await compareRange(createSource(source), createSource(target), ALL_ROWS, options, (_, repairs, counts) => {
        const writes = [...iterateCells(repairs ?? Buffer.alloc(0))];
        for (const marker of writes.filter(({ type }) => type === CellType.Delete))
          expect(source.map(getCellKey)).not.toContain(getCellKey(marker));
        const displacing = writes.filter((write) =>
          target.some((live) => getColumnKey(live) === getColumnKey(write) && live.timestamp <= write.timestamp),
        );
        expect(counts?.destructiveCount ?? 0).toBeGreaterThanOrEqual(displacing.length);
      });
    },
  );
  await fc.assert(property, { seed: 13, numRuns: 300 });
});
