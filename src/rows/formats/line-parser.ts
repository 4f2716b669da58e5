// Parses the output of `scan --format jsonl`. JSON.parse would round timestamps and allocate objects for each cell.

import { DecodeError } from '../../common/errors.ts';
import { quoteSensitive } from '../../common/redaction.ts';
import { CellType, toDataView } from '../../hbase/hfile/cell-block.ts';
import { CellSlices } from '../../hbase/hfile/cell-buffer.ts';
import { isClientTagList } from '../../hbase/hfile/tags.ts';
import { isFamilyMarker } from './cell-objects.ts';

const TAB = 0x09;
const RETURN = 0x0d;
const SPACE = 0x20;
const QUOTE = 0x22;
const COMMA = 0x2c;
const ZERO = 0x30;
const COLON = 0x3a;
const BACKSLASH = 0x5c;
const U = 0x75;
const X = 0x78;
const OPEN = 0x7b;
const CLOSE = 0x7d;
const BYTE_ORDER_MARK = Buffer.of(0xef, 0xbb, 0xbf);

const FIELD_NAMES = ['row', 'family', 'qualifier', 'timestamp', 'type', 'value', 'tags'];
const [ROW, FAMILY, QUALIFIER, TIMESTAMP, TYPE, VALUE, TAGS] = [0, 1, 2, 3, 4, 5, 6];
const FIELDS = FIELD_NAMES.map((name) => Buffer.from(name));
const TYPES = Object.keys(CellType).map((name) => Buffer.from(name));
const TYPE_CODES = Object.values(CellType);

const HEX_DIGITS = Int8Array.from({ length: 256 }, (_, code) =>
  '0123456789abcdef'.indexOf(String.fromCharCode(code).toLowerCase()),
);
const ESCAPES = new Map(
  Object.entries({ '"': '"', '\\': '\\', '/': '/', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t' }).map(
    ([name, char]) => [name.charCodeAt(0), char.charCodeAt(0)],
  ),
);

const EXAMPLE_HINT =
  'Each line is one cell, such as {"row":"r1","family":"a","qualifier":"q","timestamp":1700000000000,"value":"\\\\x00v"}.';

export function createLineError(reason: string, hint = EXAMPLE_HINT): DecodeError {
  return new DecodeError('damaged', reason, hint);
}

/** Parses one flat JSON object per line. Strings are unescaped in place, since they only shrink. */
export class LineParser {
  private readonly now: number;
  readonly slices = new CellSlices();
  private bytes: Buffer = Buffer.alloc(0);
  private position = 0;
  private end = 0;
  /** Offset of the last string read. */
  private textOffset = 0;
  private textLength = 0;

  constructor(now: number) {
    this.now = now;
  }

  setBuffer(bytes: Buffer): void {
    this.bytes = bytes;
    this.slices.keys = toDataView(bytes);
    this.slices.values = this.slices.keys;
  }

  /** Returns false for a blank line. */
  parse(start: number, end: number): boolean {
    const { slices, bytes } = this;
    // Concatenated files can have a byte order mark on any line.
    this.position =
      bytes[start] === 0xef && BYTE_ORDER_MARK.equals(bytes.subarray(start, start + 3)) ? start + 3 : start;
    this.end = end;
    if (this.peek() < 0) return false;
    slices.timeHigh = Math.floor(this.now / 2 ** 32);
    slices.timeLow = this.now | 0;
    slices.type = CellType.Put;
    slices.qualifierLength = 0;
    slices.valueLength = 0;
    slices.tagsLength = 0;

    let seenFields = 0;
    this.expect(OPEN);
    do {
      this.readString();
      const field = this.indexOfText(FIELDS);
      if (field < 0)
        throw createLineError(`has the unknown field ${this.quoteText()}`, `The fields are ${FIELD_NAMES.join(', ')}.`);
      if (seenFields & (1 << field)) throw createLineError(`has "${FIELD_NAMES[field]}" twice`);
      seenFields |= 1 << field;
      this.expect(COLON);
      if (field === TIMESTAMP) this.readTimestamp();
      else this.readField(field);
    } while (this.accept(COMMA));
    this.expect(CLOSE);
    if (this.peek() >= 0) throw createLineError('has trailing characters after its object');

    const { type } = slices;
    const required =
      (1 << ROW) |
      (1 << FAMILY) |
      (isFamilyMarker(type) ? 0 : 1 << QUALIFIER) |
      (type === CellType.Put ? 1 << VALUE : 0);
    if (required & ~seenFields)
      throw createLineError(`lacks "${FIELD_NAMES[31 - Math.clz32(required & ~seenFields)]}"`);
    return true;
  }

  private readField(field: number): void {
    const { slices } = this;
    if (this.peek() !== QUOTE)
      throw createLineError(
        `has a "${FIELD_NAMES[field]}" that is not a string`,
        'Put it in quotes, with \\\\xNN for bytes that are not text.',
      );
    if (this.readString()) this.unescapeBytes();
    const { textOffset, textLength } = this;
    if (field === ROW) {
      slices.row = textOffset;
      slices.rowLength = textLength;
    } else if (field === FAMILY) {
      slices.family = textOffset;
      slices.familyLength = textLength;
    } else if (field === QUALIFIER) {
      slices.qualifier = textOffset;
      slices.qualifierLength = textLength;
    } else if (field === TYPE) {
      const type = TYPE_CODES[this.indexOfText(TYPES)];
      if (!type)
        throw createLineError(`has the unknown type ${this.quoteText()}`, `The types are ${TYPES.join(', ')}.`);
      slices.type = type;
    } else if (field === TAGS) {
      if (!isClientTagList(slices.keys, textOffset, textLength))
        throw createLineError('has invalid "tags"', 'Keep that field as snapferry wrote it.');
      slices.tags = textOffset;
      slices.tagsLength = textLength;
    } else {
      slices.value = textOffset;
      slices.valueLength = textLength;
    }
  }

  /** Accepts a quoted or unquoted decimal integer. */
  private readTimestamp(): void {
    const { bytes, slices } = this;
    const isQuoted = this.accept(QUOTE);
    const start = this.position;
    let { position } = this;
    let high = 0;
    let low = 0;
    for (
      let digit = (bytes[position] as number) - ZERO;
      position < this.end && digit >= 0 && digit <= 9;
      digit = (bytes[++position] as number) - ZERO
    ) {
      const sum = 10 * low + digit;
      low = sum >>> 0;
      high = 10 * high + (sum - low) / 2 ** 32;
    }
    this.position = position;
    const isTerminated = isQuoted
      ? this.accept(QUOTE)
      : this.peek() === COMMA || this.peek() === CLOSE || this.peek() < 0;
    if (position === start || !isTerminated || high >= 2 ** 31) {
      const token = /^[^,}"]{0,40}/.exec(bytes.toString('utf8', start, Math.min(this.end, start + 40)));
      throw createLineError(
        `has the timestamp ${JSON.stringify(token?.[0])}`,
        'Use an integer of milliseconds since the epoch.',
      );
    }
    slices.timeHigh = high;
    slices.timeLow = low | 0;
  }

  /** Returns whether the string contains an escape. */
  private readString(): boolean {
    this.expect(QUOTE);
    const { bytes, end } = this;
    let { position } = this;
    this.textOffset = position;
    while (position < end && bytes[position] !== QUOTE && bytes[position] !== BACKSLASH) position++;
    const hasEscape = bytes[position] === BACKSLASH;
    let writeOffset = position;
    while (position < end && bytes[position] !== QUOTE) {
      const byte = bytes[position++] as number;
      if (byte !== BACKSLASH) bytes[writeOffset++] = byte;
      else if (bytes[position] === BACKSLASH) bytes[writeOffset++] = bytes[position++] as number;
      else if (bytes[position] === U) {
        // A character outside the BMP is a surrogate pair.
        const units =
          /^(?:\\u[dD][89abAB][\da-fA-F]{2}\\u[dD][c-fC-F][\da-fA-F]{2}|\\u(?![dD][89a-fA-F])[\da-fA-F]{4})/.exec(
            bytes.toString('latin1', position - 1, position + 11),
          )?.[0];
        if (!units) throw createLineError('has an invalid \\u escape');
        writeOffset += bytes.write(JSON.parse(`"${units}"`), writeOffset);
        position += units.length - 1;
      } else {
        const escaped = ESCAPES.get(bytes[position++] as number);
        if (escaped === undefined)
          throw createLineError('has an invalid JSON escape', 'Inside JSON, a byte is \\\\xNN, with two backslashes.');
        bytes[writeOffset++] = escaped;
      }
    }
    if (position >= end) throw createLineError('ends inside a string');
    this.position = position + 1;
    this.textLength = writeOffset - this.textOffset;
    return hasEscape;
  }

  /** Decodes the HBase shell's `\xNN` escapes in the last string read. */
  private unescapeBytes(): void {
    const { bytes, textOffset } = this;
    const end = textOffset + this.textLength;
    let writeOffset = textOffset;
    for (let position = textOffset; position < end; writeOffset++) {
      if (bytes[position] !== BACKSLASH || position + 1 === end || bytes[position + 1] !== X)
        bytes[writeOffset] = bytes[position++] as number;
      else {
        const byte =
          position + 4 > end
            ? -1
            : ((HEX_DIGITS[bytes[position + 2] as number] as number) << 4) |
              (HEX_DIGITS[bytes[position + 3] as number] as number);
        if (byte < 0) throw createLineError('has a \\x without its two hex digits', 'A backslash itself is \\\\x5C.');
        bytes[writeOffset] = byte;
        position += 4;
      }
    }
    this.textLength = writeOffset - textOffset;
  }

  private indexOfText(names: Buffer[]): number {
    const { bytes, textOffset, textLength } = this;
    for (let index = 0; index < names.length; index++) {
      const name = names[index] as Buffer;
      let matched = 0;
      while (name.length === textLength && matched < textLength && name[matched] === bytes[textOffset + matched])
        matched++;
      if (matched === name.length) return index;
    }
    return -1;
  }

  private quoteText(): string {
    return JSON.stringify(
      this.bytes.toString('utf8', this.textOffset, this.textOffset + Math.min(40, this.textLength)),
    );
  }

  /** Skips whitespace and returns the next byte, or -1 at the end of the line. */
  private peek(): number {
    for (; this.position < this.end; this.position++) {
      const byte = this.bytes[this.position] as number;
      if (byte !== SPACE && byte !== TAB && byte !== RETURN) return byte;
    }
    return -1;
  }

  private accept(byte: number): boolean {
    if (this.peek() !== byte) return false;
    this.position++;
    return true;
  }

  private expect(byte: number): void {
    if (this.accept(byte)) return;
    const found =
      this.position < this.end
        ? quoteSensitive(this.bytes.toString('utf8', this.position, Math.min(this.end, this.position + 12)))
        : 'the end of the line';
    throw createLineError(`is not a JSON object: expected ${String.fromCharCode(byte)} before ${found}`);
  }
}
