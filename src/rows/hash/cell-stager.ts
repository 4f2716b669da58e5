import { copyWords, LONG_VALUE_BYTES, PADDING_BYTES, toDataView } from '../../hbase/hfile/cell-block.ts';
import type { CellBatch } from '../scan/source.ts';

/** Serializes cells into the bytes that HashTable hashes. */
export class CellStager {
  readonly bytes: Buffer;
  length = 0;
  /** The sum of the staged cells' `getCellSize`. */
  size = 0;
  private readonly view: DataView;
  readonly capacity: number;
  readonly withTimestamps: boolean;

  constructor(capacity: number, withTimestamps: boolean) {
    this.bytes = Buffer.allocUnsafeSlow(capacity + PADDING_BYTES);
    this.view = toDataView(this.bytes);
    this.capacity = capacity;
    this.withTimestamps = withTimestamps;
  }

  get staged(): Buffer {
    return this.bytes.subarray(0, this.length);
  }

  clear(): void {
    this.length = 0;
    this.size = 0;
  }

  /** Stages the cells from `first` that share its block and row and fit the buffer. Returns the next index. */
  stage(cells: CellBatch, first: number): number {
    const block = cells.getBlock(first);
    const { view, withTimestamps, capacity } = this;
    const { keyView, valueView } = block;
    const valuesLimit = block.values.length - PADDING_BYTES;
    const row = block.getRowOffset(cells.getCell(first));
    const rowAndFamily = block.getRowLength(cells.getCell(first)) + block.getFamilyLength(cells.getCell(first));
    let offset = this.length;
    let index = first;
    do {
      const cell = cells.getCell(index);
      const qualifierLength = block.getQualifierLength(cell);
      const value = block.getValueOffset(cell);
      const length = block.getValueLength(cell);
      if (block.getRowOffset(cell) !== row || offset + rowAndFamily + qualifierLength + 8 + length > capacity) break;
      offset = copyWords(keyView, row, rowAndFamily, view, offset);
      offset = copyWords(keyView, block.getQualifierOffset(cell), qualifierLength, view, offset);
      if (withTimestamps) {
        view.setInt32(offset, block.getTimeLow(cell), true);
        view.setInt32(offset + 4, block.getTimeHigh(cell), true);
        offset += 8;
      }
      if (length < LONG_VALUE_BYTES && value + length <= valuesLimit) copyWords(valueView, value, length, view, offset);
      else this.bytes.set(block.getValue(cell), offset);
      offset += length;
    } while (++index < cells.length && cells.getBlock(index) === block && !cells.startsRow(index));
    this.size += offset - this.length + (withTimestamps ? 0 : 8 * (index - first));
    this.length = offset;
    return index;
  }
}
