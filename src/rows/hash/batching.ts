import { SnapferryError } from '../../common/errors.ts';
import { type CellBlock, compareRowToKey, toDataView } from '../../hbase/hfile/cell-block.ts';
import type { ScanOptions } from '../scan/source.ts';

export const DEFAULT_BATCH_SIZE = 8000;

export interface HashOptions extends ScanOptions {
  /** A batch ends at the first row boundary after this many bytes. */
  batchSize?: number;
  ignoreTimestamps?: boolean;
}

/** Decides where HashTable's batches start. Keys are in hex. */
export interface BatchSplitter {
  /** Returns a batch key at or before the cell's row, given the open batch's `size`. Call until it returns undefined. */
  nextKey(block: CellBlock, cell: number, size: number): string | undefined;
  /** Returns the keys of the batches after the last row. */
  getRemainingKeys(): string[];
}

export function splitBySize({ batchSize = DEFAULT_BATCH_SIZE }: HashOptions): BatchSplitter {
  if (!(batchSize >= 1)) throw new SnapferryError('usage', `The batch size must be 1 or more, not ${batchSize}.`);
  return {
    nextKey: (block, cell, size) =>
      size >= batchSize ? block.keys.toString('hex', block.getRowOffset(cell), block.getFamilyOffset(cell)) : undefined,
    getRemainingKeys: () => [],
  };
}

/** Uses existing batch boundaries. `keys` excludes the key of the first batch. */
export function splitAtKeys(keys: string[]): BatchSplitter {
  const getKeyView = (index: number): DataView => toDataView(Buffer.from(keys[index] ?? '', 'hex'));
  let index = 0;
  let row = getKeyView(0);
  return {
    nextKey(block, cell) {
      if (index === keys.length || compareRowToKey(block, cell, row) < 0) return undefined;
      row = getKeyView(++index);
      return keys[index - 1];
    },
    getRemainingKeys: () => keys.slice(index),
  };
}

/** A cell's contribution to the batch size. The timestamp counts even if it is not hashed. */
export function getCellSize(block: CellBlock, cell: number): number {
  const keyBytes = block.getRowLength(cell) + block.getFamilyLength(cell) + block.getQualifierLength(cell);
  return keyBytes + 8 + block.getValueLength(cell);
}
