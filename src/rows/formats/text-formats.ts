import { type CellBlock, CellType, copyBytes, TYPE_NAMES, toDataView } from '../../hbase/hfile/cell-block.ts';
import { CLIENT_TAGS, selectTags } from '../../hbase/hfile/tags.ts';
import { formatKey, type RowRange } from '../scan/keys.ts';
import type { CellBatch, RowSource, ScanOptions } from '../scan/source.ts';

export const SCAN_FORMATS = ['table', 'jsonl', 'hex'] as const;
export type ScanFormat = (typeof SCAN_FORMATS)[number];

/** The delimiters of a format with one line per cell. */
interface Layout {
  /** Escapes one byte as at most `MAX_ESCAPE_LENGTH` ASCII characters. */
  escape(byte: Buffer): string;
  beforeRow: string;
  beforeFamily: string;
  beforeQualifier: string;
  beforeTimestamp: string;
  beforeValue(type: string): string;
  /** Absent if the format omits tags. */
  beforeTags?: string;
  end: string;
}

const LAYOUTS: Record<ScanFormat, Layout> = {
  // The HBase shell's scan output.
  table: {
    escape: formatKey,
    beforeRow: '',
    beforeFamily: '  column=',
    beforeQualifier: ':',
    beforeTimestamp: ', timestamp=',
    beforeValue: (type) => `${type === 'Put' ? '' : `, type=${type}`}, value=`,
    end: '\n',
  },
  jsonl: {
    escape: (byte) => JSON.stringify(formatKey(byte)).slice(1, -1),
    beforeRow: '{"row":"',
    beforeFamily: '","family":"',
    beforeQualifier: '","qualifier":"',
    beforeTimestamp: '","timestamp":',
    beforeValue: (type) => `,"type":"${type}","value":"`,
    beforeTags: '","tags":"',
    end: '"}\n',
  },
  hex: {
    escape: (byte) => byte.toString('hex'),
    beforeRow: '',
    beforeFamily: '\t',
    beforeQualifier: '\t',
    beforeTimestamp: '\t',
    beforeValue: (type) => `\t${type}\t`,
    end: '\n',
  },
};

const MAX_ESCAPE_LENGTH = 5;
const MAX_OVERHEAD_BYTES = 160;
const CHUNK_BYTES = 2 ** 18;

/** Formats a scan as chunks of complete lines, which the caller may retain. */
export async function* formatScan(
  source: RowSource,
  range: RowRange,
  options: ScanOptions,
  format: ScanFormat,
): AsyncGenerator<Buffer> {
  const writer = new LineWriter(LAYOUTS[format]);
  for await (const cells of source.scan(range, options)) {
    for (let next = 0; next < cells.length;) {
      next = writer.write(cells, next);
      yield writer.take();
    }
  }
}

interface Text {
  view: DataView;
  length: number;
}

function encodeText(text: string): Text {
  return { view: toDataView(Buffer.from(text)), length: text.length };
}

class LineWriter {
  private bytes = Buffer.allocUnsafe(CHUNK_BYTES);
  private view = toDataView(this.bytes);
  private position = 0;
  /** Two words per byte value: the first 4 characters of its escape, then the fifth character | length << 8. */
  private readonly escapes = new Int32Array(2 * 256);
  private readonly delimiters: Record<Exclude<keyof Layout, 'escape' | 'beforeValue' | 'beforeTags'>, Text>;
  private readonly beforeTags: Text | undefined;
  private readonly beforeValue: Text[] = [];
  /** Cached digits, because adjacent cells often share a timestamp. */
  private readonly time = { high: 0, low: 0, view: toDataView(Buffer.alloc(20, '0')), length: 1 };

  constructor(layout: Layout) {
    for (let byte = 0; byte < 256; byte++) {
      const escaped = Buffer.alloc(MAX_ESCAPE_LENGTH);
      const length = escaped.write(layout.escape(Buffer.of(byte)));
      this.escapes.set([escaped.readInt32LE(), escaped.readUInt8(4) | (length << 8)], 2 * byte);
    }
    this.beforeTags = layout.beforeTags === undefined ? undefined : encodeText(layout.beforeTags);
    this.delimiters = {
      beforeRow: encodeText(layout.beforeRow),
      beforeFamily: encodeText(layout.beforeFamily),
      beforeQualifier: encodeText(layout.beforeQualifier),
      beforeTimestamp: encodeText(layout.beforeTimestamp),
      end: encodeText(layout.end),
    };
    for (let type = 0; type <= CellType.DeleteFamily; type++)
      this.beforeValue.push(encodeText(layout.beforeValue(TYPE_NAMES.get(type) ?? '')));
  }

  /** Writes one or more cells, and returns the index of the first that did not fit. */
  write(cells: CellBatch, first: number): number {
    const { delimiters } = this;
    let prefix = 0;
    let prefixLength = 0;
    for (let i = first; i < cells.length; i++) {
      const block = cells.getBlock(i);
      const cell = cells.getCell(i);
      const size =
        block.getRowLength(cell) +
        block.getFamilyLength(cell) +
        block.getQualifierLength(cell) +
        block.getValueLength(cell);
      const maxLength = MAX_OVERHEAD_BYTES + MAX_ESCAPE_LENGTH * (size + block.getTagsLength(cell));
      if (this.position + maxLength > this.bytes.length) {
        if (i > first) return i;
        this.bytes = Buffer.allocUnsafe(maxLength);
        this.view = toDataView(this.bytes);
      }
      if (
        i > first &&
        block === cells.getBlock(i - 1) &&
        block.getRowOffset(cell) === block.getRowOffset(cells.getCell(i - 1))
      ) {
        copyBytes(this.view, prefix, prefixLength, this.view, this.position);
        this.position += prefixLength;
      } else {
        prefix = this.position;
        this.writeText(delimiters.beforeRow);
        this.writeEscaped(block.keys, block.getRowOffset(cell), block.getRowLength(cell));
        this.writeText(delimiters.beforeFamily);
        this.writeEscaped(block.keys, block.getFamilyOffset(cell), block.getFamilyLength(cell));
        this.writeText(delimiters.beforeQualifier);
        prefixLength = this.position - prefix;
      }
      this.writeEscaped(block.keys, block.getQualifierOffset(cell), block.getQualifierLength(cell));
      this.writeText(delimiters.beforeTimestamp);
      this.writeTimestamp(block, cell);
      this.writeText(this.beforeValue[block.getType(cell)] as Text);
      this.writeEscaped(block.values, block.getValueOffset(cell), block.getValueLength(cell));
      if (block.getTagsLength(cell) > 0) this.writeTags(block, cell);
      this.writeText(delimiters.end);
    }
    return cells.length;
  }

  take(): Buffer {
    const chunk = Buffer.from(this.bytes.subarray(0, this.position));
    this.position = 0;
    return chunk;
  }

  private writeTags(block: CellBlock, cell: number): void {
    const tags = selectTags(block, cell, CLIENT_TAGS);
    if (!tags || !this.beforeTags) return;
    this.writeText(this.beforeTags);
    this.writeEscaped(tags, 0, tags.length);
  }

  private writeText({ view, length }: Text): void {
    copyBytes(view, 0, length, this.view, this.position);
    this.position += length;
  }

  private writeEscaped(source: Buffer, from: number, length: number): void {
    const { bytes, view, escapes } = this;
    let { position } = this;
    for (let i = from; i < from + length; i++) {
      const entry = 2 * (source[i] as number);
      const rest = escapes[entry + 1] as number;
      view.setInt32(position, escapes[entry] as number, true);
      bytes[position + 4] = rest;
      position += rest >> 8;
    }
    this.position = position;
  }

  private writeTimestamp(block: CellBlock, cell: number): void {
    const { time } = this;
    if (block.getTimeHigh(cell) !== time.high || block.getTimeLow(cell) !== time.low) {
      time.high = block.getTimeHigh(cell);
      time.low = block.getTimeLow(cell);
      const digits = block.getTimestamp(cell).toString();
      time.length = digits.length;
      for (let i = 0; i < digits.length; i++) time.view.setUint8(i, digits.charCodeAt(i));
    }
    copyBytes(time.view, 0, time.length, this.view, this.position);
    this.position += time.length;
  }
}
