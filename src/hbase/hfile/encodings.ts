import { BufferReader } from './buffer-reader.ts';
import { CellBlock, copyBytes, KEY_TAIL_BYTES, toDataView } from './cell-block.ts';
import { TagDictionary } from './tag-dictionary.ts';

/** The id at the start of each encoded block. */
export const ENCODING_IDS = { NONE: 0, PREFIX: 2, DIFF: 3, FAST_DIFF: 4, ROW_INDEX_V1: 7 } as const;
export type Encoding = keyof typeof ENCODING_IDS;

export interface CellFormat {
  encoding: Encoding;
  hasTags: boolean;
  compressedTags: boolean;
  hasSequenceIds: boolean;
}

/** Bytes of a key besides row, family and qualifier. */
const KEY_FRAME_BYTES = 2 + 1 + KEY_TAIL_BYTES;

export function isEncoding(name: string): name is Encoding {
  return Object.hasOwn(ENCODING_IDS, name);
}

/** Decodes a data block's payload into `block`. Throws a `RangeError` if it is malformed. */
export function decodeCells(payload: Buffer, format: CellFormat, block: CellBlock): void {
  const { encoding } = format;
  block.reset(payload);
  const input = new BufferReader(payload);
  if (encoding !== 'NONE' && input.readUint16() !== ENCODING_IDS[encoding])
    throw new RangeError(`it is not ${encoding}`);
  if (encoding === 'NONE') decodePlain(input, input.length, format, block);
  else if (encoding === 'ROW_INDEX_V1') decodePlain(input, 2 + input.view.getInt32(input.length - 4), format, block);
  else {
    input.readInt32();
    const tailReader = new TailReader(input, format, block);
    if (encoding === 'PREFIX') decodePrefix(input, tailReader, block);
    else decodeDiffs(input, encoding === 'FAST_DIFF', tailReader, block);
  }
}

function decodePlain(
  input: BufferReader,
  end: number,
  { hasTags, hasSequenceIds }: CellFormat,
  block: CellBlock,
): void {
  while (input.position < end) {
    const keyLength = input.readInt32();
    const valueLength = input.readInt32();
    const cell = block.addKey(input.view, input.skip(keyLength), keyLength);
    block.setValue(cell, input.skip(valueLength), valueLength);
    const tagsLength = hasTags ? input.readUint16() : 0;
    if (tagsLength > 0) {
      block.append(input.view, input.skip(tagsLength), tagsLength);
      block.setTags(cell, tagsLength);
    }
    block.setSequenceId(cell, hasSequenceIds ? input.readVLong() : 0);
  }
  if (input.position !== end) throw new RangeError('its last cell does not end at the end of the payload');
}

function decodePrefix(input: BufferReader, tailReader: TailReader, block: CellBlock): void {
  // The payload contains each byte of a key at least once, so it bounds the key length.
  const key = toDataView(Buffer.allocUnsafeSlow(input.length));
  let keyLength = 0;
  while (input.remaining > 0) {
    const suffixLength = input.readVarint();
    const valueLength = input.readVarint();
    const common = input.readVarint();
    if (common > keyLength) throw new RangeError('a common prefix is longer than the previous key');
    copyBytes(input.view, input.skip(suffixLength), suffixLength, key, common);
    keyLength = common + suffixLength;
    const cell = block.addKey(key, 0, keyLength);
    block.setValue(cell, input.skip(valueLength), valueLength);
    tailReader.read(cell);
  }
}

/** Decodes DIFF and FAST_DIFF, which differ in flags and timestamps. This is the hottest loop, so it uses only locals. */
function decodeDiffs(input: BufferReader, isFast: boolean, tailReader: TailReader, block: CellBlock): void {
  const { view, length: end } = input;
  const sameKeyLength = isFast ? 0x08 : 0x01;
  const sameValueLength = isFast ? 0x10 : 0x02;
  const sameType = isFast ? 0x20 : 0x04;
  const sameValue = isFast ? 0x40 : 0;
  // Fields of the previous cell.
  let keyLength = 0;
  let row = 0;
  let rowLength = 0;
  let familyLength = 0;
  let qualifier = 0;
  let qualifierLength = 0;
  let timeHigh = 0;
  let timeLow = 0;
  let type = 0;
  let value = 0;
  let valueLength = 0;

  if (isFast) {
    input.readByte();
    keyLength = input.readVarint();
    valueLength = input.readVarint();
    input.readVarint();
    block.addKey(view, input.skip(keyLength), keyLength);
    value = input.skip(valueLength);
    block.setValue(0, value, valueLength);
    tailReader.read(0);
    rowLength = block.getRowLength(0);
    familyLength = block.getFamilyLength(0);
    qualifier = block.getQualifierOffset(0);
    qualifierLength = block.getQualifierLength(0);
    timeHigh = block.getTimeHigh(0);
    timeLow = block.getTimeLow(0);
    type = block.getType(0);
  } else {
    familyLength = input.readByte();
    block.append(view, input.skip(familyLength), familyLength);
  }

  while (input.position < end) {
    const flag = view.getUint8(input.position++);
    if (!(flag & sameKeyLength)) keyLength = input.readVarint();
    if (!(flag & sameValueLength)) valueLength = input.readVarint();
    const common = input.readVarint();
    let offset = input.position;

    const isNewRow = common < 2 + rowLength;
    const shared = isNewRow ? 0 : common - (3 + rowLength + familyLength);
    if (isNewRow) {
      const family = row + rowLength;
      const sharedRow = Math.max(0, common - 2);
      if (common === 0) rowLength = view.getUint8(offset++) << 8;
      if (common < 2) rowLength = (rowLength & 0xff00) | view.getUint8(offset++);
      row = block.appendWithPrefix(row, sharedRow, view, offset, rowLength);
      offset += rowLength - sharedRow;
      block.append(block.keyView, family, familyLength);
    }
    if (shared > qualifierLength) throw new RangeError('a common prefix is longer than the previous key');
    const length = keyLength - KEY_FRAME_BYTES - rowLength - familyLength;
    const isNewColumn = shared !== length || length !== qualifierLength;
    if (isNewColumn) qualifier = block.appendWithPrefix(qualifier, shared, view, offset, length);
    qualifierLength = length;
    offset += length - shared;

    if (isFast) {
      for (let i = flag & 0x07; i < 8; i++) {
        const shift = 24 - 8 * (i & 3);
        if (i < 4) timeHigh = (timeHigh & ~(0xff << shift)) | (view.getUint8(offset++) << shift);
        else timeLow = (timeLow & ~(0xff << shift)) | (view.getUint8(offset++) << shift);
      }
    } else {
      let high = 0;
      let low = 0;
      for (let i = 0; i <= ((flag >> 4) & 7); i++) {
        if (i < 4) low |= view.getUint8(offset++) << (8 * i);
        else high |= view.getUint8(offset++) << (8 * (i - 4));
      }
      // Either the absolute timestamp or a delta from the previous one.
      const isDelta = (flag & 0x08) !== 0;
      const sign = ((flag & 0x80) !== 0) === isDelta ? 1 : -1;
      const lowSum = (isDelta ? timeLow >>> 0 : 0) + sign * (low >>> 0);
      timeHigh = ((isDelta ? timeHigh : 0) + sign * high + Math.floor(lowSum / 2 ** 32)) | 0;
      timeLow = lowSum | 0;
    }

    if (!(flag & sameType)) type = view.getUint8(offset++);
    if (!(flag & sameValue)) {
      value = offset;
      offset += valueLength;
    }
    if (value + valueLength > end) throw new RangeError('a value is out of bounds');
    input.position = offset;
    const cell = block.add(
      row,
      rowLength,
      familyLength,
      qualifier,
      length,
      timeHigh,
      timeLow,
      type,
      isNewColumn && !isNewRow,
    );
    block.setValue(cell, value, valueLength);
    tailReader.read(cell);
  }
}

/** Reads the tags and sequence id that follow each value in the delta encodings. */
class TailReader {
  private readonly input: BufferReader;
  private readonly format: CellFormat;
  private readonly block: CellBlock;
  /** See `BufferReader.retainedInstance`. */
  static readonly specimen = new TailReader(BufferReader.retainedInstance, {} as CellFormat, new CellBlock());

  private readonly dictionary: TagDictionary | undefined;

  constructor(input: BufferReader, format: CellFormat, block: CellBlock) {
    this.input = input;
    this.format = format;
    this.block = block;
    this.dictionary = format.compressedTags ? new TagDictionary() : undefined;
  }

  read(cell: number): void {
    const { input, format } = this;
    if (format.hasTags) this.readTags(cell);
    this.block.setSequenceId(cell, format.hasSequenceIds ? input.readVLong() : 0);
  }

  private readTags(cell: number): void {
    const { input, block, dictionary } = this;
    const length = input.readVarint();
    if (length === 0) return;
    if (length > 0xffff) throw new RangeError('tags are too long');
    if (dictionary) dictionary.expand(input, length, block);
    else block.append(input.view, input.skip(length), length);
    block.setTags(cell, length);
  }
}
