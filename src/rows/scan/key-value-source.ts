import { CELL_STRIDE, CellBlock, compareRows, compareRowToKey, toDataView } from '../../hbase/hfile/cell-block.ts';
import { decodeKeyValues } from '../../hbase/rpc/key-values.ts';
import type { RowRange } from './keys.ts';
import { CellBatch, type RowSource, type ScanOptions } from './source.ts';

/** Keeps a block's offsets in the CPU cache. */
const BLOCK_BYTES = 2 ** 17;

/** Creates a `RowSource` over RPC cell blocks. */
export function createKeyValueSource(
  scan: (range: RowRange, options: ScanOptions) => AsyncIterable<Uint8Array>,
): RowSource {
  return {
    async *scan(range, options) {
      const block = new CellBlock();
      const cells = new CellBatch();
      let lastRow: DataView | undefined;
      for await (const chunk of scan(range, options)) {
        const bytes = Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length);
        for (let offset = 0; offset < bytes.length;) {
          offset = decodeKeyValues(bytes, offset, BLOCK_BYTES, block);
          fillBatch(cells, block, !lastRow || compareRowToKey(block, 0, lastRow) !== 0);
          lastRow = toDataView(Buffer.from(block.getRow(block.end - CELL_STRIDE)));
          yield cells;
        }
      }
    },
  };
}

function fillBatch(cells: CellBatch, block: CellBlock, startsRow: boolean): void {
  cells.length = 0;
  cells.push(block, 0, startsRow);
  for (let cell = CELL_STRIDE; cell < block.end; cell += CELL_STRIDE) {
    const last = cell - CELL_STRIDE;
    const isShared = block.getRowOffset(cell) === block.getRowOffset(last);
    cells.push(block, cell, !isShared && compareRows(block, cell, block, last) !== 0);
  }
}
