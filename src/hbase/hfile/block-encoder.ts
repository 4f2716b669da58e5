import { BufferWriter, putBytes, putVarint } from './buffer-writer.ts';
import { compareBytes, KEY_TAIL_BYTES } from './cell-block.ts';
import { getTagsOffset, KEY_OFFSET, ROW_OFFSET } from './cell-buffer.ts';
import { ENCODING_IDS, type Encoding } from './encodings.ts';

/** Maximum overhead per cell: a flag, three varint lengths, and a longer tags length. */
const MAX_OVERHEAD_BYTES = 20;

/** An unencoded cell and its predecessor. */
export interface CellPair {
  view: DataView;
  cell: number;
  end: number;
  /** Length of the common key prefix. It extends into the timestamp only within one column. */
  commonPrefixLength: number;
  previousView: DataView;
  previous: number;
}

/** Encodes the cells of one family into data block payloads. */
export class BlockEncoder {
  private readonly encoding: Encoding;
  unencodedBytes = 0;
  private readonly output = new BufferWriter();
  private readonly rowOffsets = new BufferWriter();
  private readonly hasDiffs: boolean;
  private readonly isFast: boolean;
  private readonly hasPrefixes: boolean;

  constructor(encoding: Encoding) {
    this.encoding = encoding;
    this.isFast = encoding === 'FAST_DIFF';
    this.hasDiffs = this.isFast || encoding === 'DIFF';
    this.hasPrefixes = encoding === 'PREFIX';
  }

  add(pair: CellPair): void {
    const { output } = this;
    const { view, cell, end } = pair;
    const isFirst = this.unencodedBytes === 0;
    if (isFirst) this.startBlock(view, cell);
    output.reserve(end - cell + MAX_OVERHEAD_BYTES);
    if (this.hasDiffs && !(isFirst && this.isFast)) this.addDiff(pair, isFirst);
    else if (this.hasDiffs || this.hasPrefixes) this.addPrefixed(pair, isFirst ? 0 : pair.commonPrefixLength);
    else {
      if (isFirst || pair.commonPrefixLength < 2 + view.getUint16(cell + KEY_OFFSET))
        this.rowOffsets.writeInt32(this.unencodedBytes);
      output.copy(view, cell, end - cell);
    }
    this.unencodedBytes += end - cell;
  }

  /** Returns the payload, which is valid until the next `add`. */
  finish(): Buffer {
    const { output, rowOffsets, unencodedBytes } = this;
    if (this.hasDiffs || this.hasPrefixes) output.view.setInt32(2, unencodedBytes);
    if (this.encoding === 'ROW_INDEX_V1')
      output
        .writeInt32(rowOffsets.length / 4)
        .append(rowOffsets.written)
        .writeInt32(unencodedBytes);
    this.unencodedBytes = 0;
    return output.written;
  }

  private startBlock(view: DataView, cell: number): void {
    const { output, encoding } = this;
    output.length = 0;
    this.rowOffsets.length = 0;
    if (encoding !== 'NONE') output.writeUint16(ENCODING_IDS[encoding]);
    if (this.hasDiffs || this.hasPrefixes) output.writeInt32(0);
    const family = cell + ROW_OFFSET + view.getUint16(cell + KEY_OFFSET);
    if (encoding === 'DIFF') output.copy(view, family, 1 + view.getUint8(family));
    // FAST_DIFF writes its first cell as PREFIX does, after an empty flag.
    if (this.isFast) output.writeByte(0);
  }

  private addPrefixed(pair: CellPair, common: number): void {
    const { view, cell } = pair;
    const { view: dst, length } = this.output;
    const suffixLength = view.getInt32(cell) - common;
    const valueLength = view.getInt32(cell + 4);
    const offset = putVarint(common, dst, putVarint(valueLength, dst, putVarint(suffixLength, dst, length)));
    this.writeTail(pair, putBytes(view, cell + KEY_OFFSET + common, suffixLength + valueLength, dst, offset));
  }

  private addDiff(pair: CellPair, isFirst: boolean): void {
    const { view, cell, previousView, previous } = pair;
    const { view: dst, length: flagOffset } = this.output;
    const { isFast } = this;
    const keyLength = view.getInt32(cell);
    const valueLength = view.getInt32(cell + 4);
    const value = cell + KEY_OFFSET + keyLength;
    const tail = value - KEY_TAIL_BYTES;
    const previousKeyLength = isFirst ? -1 : previousView.getInt32(previous);
    const previousValue = previous + KEY_OFFSET + previousKeyLength;
    const isSameValueLength = !isFirst && valueLength === previousView.getInt32(previous + 4);
    const common = isFirst ? 0 : Math.min(pair.commonPrefixLength, keyLength - KEY_TAIL_BYTES);
    let flag = 0;
    let offset = flagOffset + 1;

    if (keyLength === previousKeyLength) flag |= isFast ? 0x08 : 0x01;
    else offset = putVarint(keyLength, dst, offset);
    if (isSameValueLength) flag |= isFast ? 0x10 : 0x02;
    else offset = putVarint(valueLength, dst, offset);
    offset = putVarint(common, dst, offset);

    let from = cell + KEY_OFFSET + common;
    const family = cell + ROW_OFFSET + view.getUint16(cell + KEY_OFFSET);
    if (from < family) {
      offset = putBytes(view, from, family - from, dst, offset);
      from = family + 1 + view.getUint8(family);
    }
    offset = putBytes(view, from, tail - from, dst, offset);

    const high = view.getInt32(tail);
    const low = view.getInt32(tail + 4);
    const previousHigh = isFirst ? 0 : previousView.getInt32(previousValue - KEY_TAIL_BYTES);
    const previousLow = isFirst ? 0 : previousView.getInt32(previousValue - KEY_TAIL_BYTES + 4);
    if (isFast) {
      const sharedBytes = 8 - countSignificantBytes(high ^ previousHigh, low ^ previousLow);
      flag |= sharedBytes;
      offset = putBytes(view, tail + sharedBytes, 8 - sharedBytes, dst, offset);
    } else {
      const timeFlag = putDiffTime(high, low, previousHigh, previousLow, dst, offset);
      flag |= timeFlag;
      offset += 1 + ((timeFlag >> 4) & 7);
    }

    const type = view.getUint8(value - 1);
    if (!isFirst && type === previousView.getUint8(previousValue - 1)) flag |= isFast ? 0x20 : 0x04;
    else dst.setUint8(offset++, type);
    if (
      isFast &&
      isSameValueLength &&
      compareBytes(view, value, valueLength, previousView, previousValue, valueLength) === 0
    )
      flag |= 0x40;
    else offset = putBytes(view, value, valueLength, dst, offset);
    dst.setUint8(flagOffset, flag);
    this.writeTail(pair, offset);
  }

  /** Writes the tags and the sequence id. */
  private writeTail({ view, cell, end }: CellPair, offset: number): void {
    const { output } = this;
    const tags = getTagsOffset(view, cell);
    const tagsOffset = putVarint(view.getUint16(tags), output.view, offset);
    output.length = putBytes(view, tags + 2, end - tags - 2, output.view, tagsOffset);
  }
}

/** Significant bytes of a 64-bit integer; at least 1. */
function countSignificantBytes(high: number, low: number): number {
  return high === 0 ? 4 - (Math.clz32(low | 1) >> 3) : 8 - (Math.clz32(high) >> 3);
}

/** Writes the shorter of the timestamp and its delta, and returns DIFF's flag bits. Timestamps are non-negative. */
function putDiffTime(
  high: number,
  low: number,
  previousHigh: number,
  previousLow: number,
  dst: DataView,
  offset: number,
): number {
  const sign = (previousHigh - high || (previousLow >>> 0) - (low >>> 0)) < 0 ? -1 : 1;
  const lowDelta = sign * ((previousLow >>> 0) - (low >>> 0));
  const highDelta = sign * (previousHigh - high) - (lowDelta < 0 ? 1 : 0);
  const isDelta = countSignificantBytes(highDelta, lowDelta) < countSignificantBytes(high, low);
  dst.setInt32(offset, isDelta ? lowDelta : low, true);
  dst.setInt32(offset + 4, isDelta ? highDelta : high, true);
  if (!isDelta) return (countSignificantBytes(high, low) - 1) << 4;
  return ((countSignificantBytes(highDelta, lowDelta) - 1) << 4) | 0x08 | (sign < 0 ? 0x80 : 0);
}
