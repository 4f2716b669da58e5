import { BufferWriter } from './buffer-writer.ts';
import { CellType, KEY_TAIL_BYTES } from './cell-block.ts';
import { KEY_OFFSET } from './cell-buffer.ts';

/** Tracks the minimum timestamp, or the maximum if `sign` is -1. */
class TimestampBound {
  private readonly sign: 1 | -1;
  private high: number;
  private low: number;

  constructor(sign: 1 | -1) {
    this.sign = sign;
    this.high = sign > 0 ? 2 ** 31 - 1 : 0;
    this.low = sign > 0 ? -1 : 0;
  }

  add(high: number, low: number): void {
    if (this.sign * (high - this.high || (low >>> 0) - (this.low >>> 0)) >= 0) return;
    this.high = high;
    this.low = low;
  }

  appendTo(output: BufferWriter): BufferWriter {
    return output.writeInt32(this.high).writeInt32(this.low);
  }
}

/** Cell statistics for an HFile's file info. HBase uses them to skip files. */
export class CellSummary {
  count = 0;
  private keyBytes = 0;
  private valueBytes = 0;
  private maxTagsLength = 0;
  private familyMarkerCount = 0;
  private hasSequenceIds = false;
  private readonly earliest = new TimestampBound(1);
  private readonly earliestPut = new TimestampBound(1);
  private readonly latest = new TimestampBound(-1);

  add(view: DataView, cell: number): void {
    const keyLength = view.getInt32(cell);
    const valueLength = view.getInt32(cell + 4);
    const value = cell + KEY_OFFSET + keyLength;
    const tagsLength = view.getUint16(value + valueLength);
    this.count++;
    this.keyBytes += keyLength;
    this.valueBytes += valueLength;
    this.maxTagsLength = Math.max(this.maxTagsLength, tagsLength);
    if (view.getUint8(value + valueLength + 2 + tagsLength) !== 0) this.hasSequenceIds = true;

    const high = view.getInt32(value - KEY_TAIL_BYTES);
    const low = view.getInt32(value - KEY_TAIL_BYTES + 4);
    const type = view.getUint8(value - 1);
    this.earliest.add(high, low);
    this.latest.add(high, low);
    if (type === CellType.Put) this.earliestPut.add(high, low);
    else {
      if (type === CellType.DeleteFamily || type === CellType.DeleteFamilyVersion) this.familyMarkerCount++;
      if (type === CellType.DeleteFamily || type === CellType.DeleteColumn) this.earliest.add(0, 0);
    }
  }

  getFileInfo(): Record<string, Uint8Array> {
    const encodeInt32 = (value: number): Buffer => new BufferWriter().writeInt32(value).written;
    const encodeInt64 = (value: number): Buffer => new BufferWriter().writeInt64(value).written;
    return {
      'hfile.AVG_KEY_LEN': encodeInt32(this.keyBytes / this.count),
      'hfile.AVG_VALUE_LEN': encodeInt32(this.valueBytes / this.count),
      'hfile.MAX_TAGS_LEN': encodeInt32(this.maxTagsLength),
      'hfile.TAGS_COMPRESSED': Buffer.of(0),
      KEY_VALUE_VERSION: encodeInt32(1),
      // Readers only test whether it is 0.
      MAX_MEMSTORE_TS_KEY: encodeInt64(Number(this.hasSequenceIds)),
      DELETE_FAMILY_COUNT: encodeInt64(this.familyMarkerCount),
      EARLIEST_PUT_TS: this.earliestPut.appendTo(new BufferWriter()).written,
      TIMERANGE: this.latest.appendTo(this.earliest.appendTo(new BufferWriter())).written,
    };
  }
}
