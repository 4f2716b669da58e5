import type { CellBlock } from '../../hbase/hfile/cell-block.ts';
import { KeyBuffer } from '../scan/key-buffer.ts';

/** Counts the versions of a scan's current column. */
export class ColumnCounter {
  readonly #row = new KeyBuffer();
  readonly #family = new KeyBuffer();
  readonly #qualifier = new KeyBuffer();
  #versionCount = 0;

  add(block: CellBlock, cell: number): void {
    this.#versionCount = this.getVersionCount(block, cell) + 1;
    if (this.#versionCount > 1) return;
    this.#row.set(block.keyView, block.getRowOffset(cell), block.getRowLength(cell));
    this.#family.set(block.keyView, block.getFamilyOffset(cell), block.getFamilyLength(cell));
    this.#qualifier.set(block.keyView, block.getQualifierOffset(cell), block.getQualifierLength(cell));
  }

  /** 0 unless `cell` is in the column of the cell that was added last. */
  getVersionCount(block: CellBlock, cell: number): number {
    const isSameColumn =
      this.#qualifier.compare(block.keyView, block.getQualifierOffset(cell), block.getQualifierLength(cell)) === 0 &&
      this.#family.compare(block.keyView, block.getFamilyOffset(cell), block.getFamilyLength(cell)) === 0 &&
      this.#row.compare(block.keyView, block.getRowOffset(cell), block.getRowLength(cell)) === 0;
    return isSameColumn ? this.#versionCount : 0;
  }
}
