import {
  type CellBlock,
  CellType,
  compareFamilies,
  compareQualifiers,
  compareRows,
} from '../../hbase/hfile/cell-block.ts';
import { CLIENT_TAGS, selectTags } from '../../hbase/hfile/tags.ts';
import type { KeyValue } from '../../hbase/rpc/key-values.ts';
import { ScanCursor } from '../../rows/compare/row-diff.ts';
import type { CellBatch } from '../../rows/scan/source.ts';

export interface MissingColumn {
  /** The index of its row among the scanned rows of the backup. */
  rowIndex: number;
  /** Newest first. */
  versions: KeyValue[];
}

/** Yields the columns that only `backupScan` has, in order. Counts the backup's rows in `backupRows`. */
export async function* findMissingColumns(
  backupScan: AsyncIterable<CellBatch>,
  liveScan: AsyncIterable<CellBatch>,
  backupRows: { count: number },
): AsyncGenerator<MissingColumn> {
  const live = new ScanCursor(liveScan[Symbol.asyncIterator]());
  let column: MissingColumn | undefined;
  try {
    for await (const cells of backupScan) {
      for (let i = 0; i < cells.length; i++) {
        const block = cells.getBlock(i);
        const cell = cells.getCell(i);
        if (cells.startsRow(i)) backupRows.count++;
        const rowIndex = backupRows.count - 1;
        let order = -1;
        while (!live.isDone) {
          if (live.isDrained) await live.refill();
          else {
            order = compareColumns(block, cell, live.block, live.cell);
            if (order <= 0) break;
            live.advance();
          }
        }
        if (order === 0) continue;
        const version = copyCell(block, cell);
        const newest = column?.rowIndex === rowIndex ? column.versions[0] : undefined;
        if (newest?.family.equals(version.family) && newest.qualifier.equals(version.qualifier))
          column?.versions.push(version);
        else {
          if (column) yield column;
          column = { rowIndex, versions: [version] };
        }
      }
    }
    if (column) yield column;
  } finally {
    await live.close();
  }
}

function compareColumns(a: CellBlock, x: number, b: CellBlock, y: number): number {
  return compareRows(a, x, b, y) || compareFamilies(a, x, b, y) || compareQualifiers(a, x, b, y);
}

function copyCell(block: CellBlock, cell: number): KeyValue {
  return {
    row: Buffer.from(block.getRow(cell)),
    family: Buffer.from(block.getFamily(cell)),
    qualifier: Buffer.from(block.getQualifier(cell)),
    timestamp: block.getTimestamp(cell),
    type: CellType.Put,
    value: Buffer.from(block.getValue(cell)),
    tags: selectTags(block, cell, CLIENT_TAGS),
  };
}
