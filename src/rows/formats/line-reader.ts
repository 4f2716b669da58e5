import { isUtf8 } from 'node:buffer';
import type { CellSlices } from '../../hbase/hfile/cell-buffer.ts';
import type { ByteReader } from '../../store/byte-reader.ts';
import { concatChunks } from '../../store/reading.ts';
import { createLineError, LineParser } from './line-parser.ts';

const LINE_FEED = 0x0a;
const MAX_LINE_BYTES = 2 ** 28;

/** Reads the lines that start before `stop`. Errors are message fragments, and `location` identifies the line. */
export class LineReader {
  private readonly input: ByteReader;
  private readonly start: number;
  private readonly stop: number;
  private lineCount = 0;
  private lineOffset: number;
  private readonly parser: LineParser;

  /** `input` is positioned at offset `start`. `now` is the default timestamp. */
  constructor(input: ByteReader, start: number, stop: number, now: number) {
    this.input = input;
    this.start = start;
    this.stop = stop;
    this.lineOffset = start;
    this.parser = new LineParser(now);
  }

  get location(): string {
    return this.start === 0 ? `line ${this.lineCount}` : `the line at byte ${this.lineOffset}`;
  }

  /** Visits the cells of the buffered lines. Returns false at the end. */
  async next(visitCell: (slices: CellSlices) => void): Promise<boolean> {
    const { input, parser } = this;
    const offset = this.start + input.position;
    const buffered = await input.peek(1);
    if (buffered.length === 0 || offset >= this.stop) return false;
    const completeBytes = buffered.lastIndexOf(LINE_FEED) + 1;
    const bytes = completeBytes > 0 ? input.take(completeBytes) : await concatChunks(this.readRestOfLine());
    const isValidUtf8 = isUtf8(bytes);
    parser.setBuffer(bytes);
    for (let position = 0; position < bytes.length && offset + position < this.stop;) {
      const found = bytes.indexOf(LINE_FEED, position);
      const end = found < 0 ? bytes.length : found;
      this.lineCount++;
      this.lineOffset = offset + position;
      if (!isValidUtf8 && !isUtf8(bytes.subarray(position, end)))
        throw createLineError('is not UTF-8', 'Save the file as UTF-8, and write other bytes as \\\\xNN.');
      if (parser.parse(position, end)) visitCell(parser.slices);
      position = end + 1;
    }
    return true;
  }

  /** Skips the partial line at the start of a span. */
  async skipLine(): Promise<void> {
    for await (const _ of this.readRestOfLine());
  }

  private async *readRestOfLine(): AsyncGenerator<Buffer> {
    for (let length = 0, isComplete = false; !isComplete;) {
      const buffered = await this.input.peek(1);
      const found = buffered.indexOf(LINE_FEED);
      isComplete = found >= 0 || buffered.length === 0;
      length += buffered.length;
      if (length > MAX_LINE_BYTES) throw createLineError('is followed by 256 MiB without a line feed');
      yield this.input.take(found < 0 ? buffered.length : found + 1);
    }
  }
}
