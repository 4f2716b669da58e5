import { findFirstIndex } from '../../common/find-first-index.ts';
import { CellBuffer, compareKeys, getRow } from '../../hbase/hfile/cell-buffer.ts';
import type { RollingHFileWriter } from './rolling-hfile-writer.ts';

/** Without a limit, input that repeatedly cycles through the table would produce many tiny files per region. */
const MAX_ROLLS = 16;

/**
 * Sorts the cells of one family into HFiles. Cells that arrive in order are appended directly to the open file, which is
 * rolled at region boundaries. Other cells are buffered and sorted.
 */
export class FamilySorter {
  readonly writer: RollingHFileWriter;
  private readonly boundaries: string[];
  readonly pending = new CellBuffer();
  private isInOrder = true;
  private regionStopRow = '';
  private rollCount = 0;

  /** `boundaries` are the table's region boundaries, ascending and in hex. */
  constructor(writer: RollingHFileWriter, boundaries: string[]) {
    this.writer = writer;
    this.boundaries = boundaries;
  }

  async writeIfInOrder(): Promise<void> {
    const { view, cells } = this.pending;
    if (!this.isInOrder || cells.length === 0) return;
    this.isInOrder = this.writer.canAppend(view, cells[0] as number);
    for (let i = 1; i < cells.length && this.isInOrder; i++)
      this.isInOrder = compareKeys(view, cells[i - 1] as number, view, cells[i] as number) < 0;
    if (this.isInOrder) await this.write();
  }

  async sortAndWrite(): Promise<void> {
    const { pending, writer } = this;
    if (pending.cells.length === 0) return;
    pending.sort();
    if (!writer.canAppend(pending.view, pending.cells[0] as number)) await writer.roll();
    await this.write();
  }

  private async write(): Promise<void> {
    const { writer, boundaries } = this;
    const { view, cells } = this.pending;
    const getHexRow = (index: number): string => getRow(view, cells[index] as number).toString('hex');
    for (let from = 0, to = 0; from < cells.length; from = to) {
      const row = getHexRow(from);
      const stopRow =
        boundaries[findFirstIndex(0, boundaries.length, (index) => (boundaries[index] as string) > row)] ?? '';
      if (stopRow !== this.regionStopRow && this.rollCount < MAX_ROLLS && (await writer.roll())) this.rollCount++;
      this.regionStopRow = stopRow;
      const canRoll = stopRow !== '' && this.rollCount < MAX_ROLLS;
      to = canRoll ? findFirstIndex(from, cells.length, (index) => getHexRow(index) >= stopRow) : cells.length;
      await writer.append(view, cells, from, to);
    }
    this.pending.clear();
    this.isInOrder = true;
  }
}
