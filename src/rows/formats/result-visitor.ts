import type { BufferReader } from '../../hbase/hfile/buffer-reader.ts';
import { CellSlices } from '../../hbase/hfile/cell-buffer.ts';
import { CELL, FAMILY, QUALIFIER, ROW, TAGS, TIMESTAMP, TYPE, VALUE } from './result-format.ts';
import type { RecordVisitor } from './sequence-reader.ts';

/** Returns a visitor that passes each cell of a record to `visitCell`. */
export function createResultVisitor(visitCell: (slices: CellSlices) => void): RecordVisitor {
  const slices = new CellSlices();
  return (_keys, _key, _keyLength, input, value, valueLength) => {
    const end = value + valueLength;
    input.position = value;
    if (input.readVarint() !== end - input.position)
      throw new RangeError('it is not a Result in the format of HBase 0.96 or later');
    slices.keys = input.view;
    slices.values = input.view;
    while (input.position < end) {
      const tag = input.readVarint();
      if (tag === CELL) {
        readCell(input, input.readVarint(), end, slices);
        visitCell(slices);
      } else skipField(input, tag);
    }
    if (input.position !== end) throw new RangeError('its last field ends outside the record');
  };
}

function readCell(input: BufferReader, length: number, limit: number, slices: CellSlices): void {
  const end = input.position + length;
  slices.rowLength = 0;
  slices.familyLength = 0;
  slices.qualifierLength = 0;
  slices.valueLength = 0;
  slices.tagsLength = 0;
  slices.timeHigh = 0;
  slices.timeLow = 0;
  slices.type = 0;
  while (input.position < end) {
    const tag = input.readVarint();
    if (tag === TIMESTAMP) readTime(input, slices);
    else if (tag === TYPE) slices.type = input.readVarint();
    else {
      const size = input.readVarint();
      const offset = input.skip(size);
      if (tag === ROW) {
        slices.row = offset;
        slices.rowLength = size;
      } else if (tag === FAMILY) {
        slices.family = offset;
        slices.familyLength = size;
      } else if (tag === QUALIFIER) {
        slices.qualifier = offset;
        slices.qualifierLength = size;
      } else if (tag === VALUE) {
        slices.value = offset;
        slices.valueLength = size;
      } else if (tag === TAGS) {
        slices.tags = offset;
        slices.tagsLength = size;
      } else throw new RangeError(`a cell has the unknown field ${tag >> 3}`);
    }
  }
  if (input.position !== end || end > limit) throw new RangeError('a cell has an invalid length');
}

function readTime(input: BufferReader, slices: CellSlices): void {
  let high = 0;
  let low = 0;
  for (let shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
    if (shift > 63) throw new RangeError('a timestamp is too long');
    byte = input.readByte();
    if (shift < 32) low |= (byte & 0x7f) << shift;
    if (shift >= 28) high |= shift === 28 ? (byte & 0x7f) >> 4 : (byte & 0x7f) << (shift - 32);
  }
  slices.timeHigh = high;
  slices.timeLow = low;
}

/** Skips a Result's flags and statistics. */
function skipField(input: BufferReader, tag: number): void {
  if (tag < 8 || ((tag & 7) !== 0 && (tag & 7) !== 2)) throw new RangeError('it has an invalid field tag');
  const number = input.readVarint();
  if ((tag & 7) === 2) input.skip(number);
}
