import { compareBytes, copyBytes, toDataView } from '../../hbase/hfile/cell-block.ts';

/** A reusable copy of a row or qualifier that outlives its block. */
export class KeyBuffer {
  private view = toDataView(new Uint8Array(64));
  private capacity = 64;
  private length = 0;

  set(src: DataView, offset: number, length: number): void {
    if (length > this.capacity) {
      this.capacity = 2 * length;
      this.view = toDataView(new Uint8Array(this.capacity));
    }
    copyBytes(src, offset, length, this.view, 0);
    this.length = length;
  }

  /** Positive if the given bytes sort after the stored ones. */
  compare(other: DataView, offset: number, length: number): number {
    return compareBytes(other, offset, length, this.view, 0, this.length);
  }
}
