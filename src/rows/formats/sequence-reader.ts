import { DecodeError, SnapferryError } from '../../common/errors.ts';
import { BufferReader } from '../../hbase/hfile/buffer-reader.ts';
import { ByteReader } from '../../store/byte-reader.ts';
import { concatChunks, readBytes } from '../../store/reading.ts';
import type { Store } from '../../store/store.ts';
import {
  MAX_ENTRY_BYTES,
  parseHeader,
  type SequenceFormat,
  type SequenceHeader,
  type SequenceRecord,
  SYNC_BYTES,
  SYNC_ESCAPE,
} from './sequence-file.ts';

/** Receives a record's key and value as offsets and lengths, without copying. */
export type RecordVisitor = (
  keys: BufferReader,
  key: number,
  keyLength: number,
  values: BufferReader,
  value: number,
  valueLength: number,
) => void;

export const MAX_HEADER_BYTES = 2 ** 16;
const MARKER_BYTES = 4 + SYNC_BYTES;
const MAX_VLONG_BYTES = 9;

/** Reads the records after the header. Throws a `RangeError`, and `location` then identifies the record. */
export class RecordReader {
  private readonly input: ByteReader;
  private readonly header: SequenceHeader;
  private readonly start: number;
  private readonly stop: number;
  /** Offset of the current record or its block. */
  private recordOffset: number;
  private numberInBlock = 0;

  /** `input` is positioned at offset `start`. Reading ends at the first sync marker at or after `stop`. */
  constructor(input: ByteReader, header: SequenceHeader, start: number, stop = Infinity) {
    this.input = input;
    this.header = header;
    this.start = start;
    this.stop = stop;
    this.recordOffset = start;
  }

  get location(): string {
    const { recordOffset, numberInBlock } = this;
    if (this.header.compression !== 'block') return `the record at byte ${recordOffset}`;
    return `${numberInBlock > 0 ? `record ${numberInBlock} of ` : ''}the block at byte ${recordOffset}`;
  }

  private get offset(): number {
    return this.start + this.input.position;
  }

  /** Skips the partial record at the start of a span. */
  async skipToMarker(): Promise<void> {
    const { input } = this;
    for (;;) {
      const buffered = await input.peek(MARKER_BYTES);
      const found = buffered.indexOf(this.header.marker);
      const isAtEnd = buffered.length < MARKER_BYTES;
      input.take(found >= 0 ? found : buffered.length - (isAtEnd ? 0 : MARKER_BYTES - 1));
      if (found >= 0 || isAtEnd) return;
    }
  }

  /** Visits the buffered records. Returns false at the end. */
  async next(visit: RecordVisitor): Promise<boolean> {
    const buffered = await this.input.peek(4);
    if (buffered.length === 0) return false;
    this.recordOffset = this.offset;
    this.numberInBlock = 0;
    const isBlock = this.header.compression === 'block';
    if (buffered.length < 4) throw new RangeError('it is truncated');
    const length = buffered.readInt32BE();
    if (length === SYNC_ESCAPE) {
      if (!(await this.readBytes(MARKER_BYTES)).equals(this.header.marker))
        throw new RangeError('its sync marker is wrong');
      if (this.recordOffset >= this.stop) return false;
      if (isBlock && (await this.input.peek(1)).length > 0) await this.visitBlock(visit);
    } else if (isBlock) throw new RangeError('it lacks its sync marker');
    else if (length >= 0 && 8 + length <= buffered.length) this.input.take(this.visitRecords(buffered, visit));
    else this.visitRecords(await this.readBytes(length < 0 ? length : 8 + length), visit);
    return true;
  }

  /** Visits the complete records in `bytes` up to a sync marker, and returns their total length. */
  private visitRecords(bytes: Buffer, visit: RecordVisitor): number {
    const { compression, decompress } = this.header;
    const input = new BufferReader(bytes);
    const { view } = input;
    const first = this.recordOffset;
    let position = 0;
    while (position + 8 <= bytes.length) {
      const length = view.getInt32(position);
      const keyLength = view.getInt32(position + 4);
      const end = position + 8 + length;
      if (length < 0 || end > bytes.length) break;
      this.recordOffset = first + position;
      if (keyLength < 0 || keyLength > length) throw new RangeError('its key has an invalid length');
      if (compression === 'record') {
        const value = new BufferReader(decompress(bytes.subarray(position + 8 + keyLength, end)));
        visit(input, position + 8, keyLength, value, 0, value.length);
      } else visit(input, position + 8, keyLength, input, position + 8 + keyLength, length - keyLength);
      position = end;
    }
    return position;
  }

  private async visitBlock(visit: RecordVisitor): Promise<void> {
    const count = await this.readVLong();
    const readPart = async (): Promise<BufferReader> =>
      new BufferReader(this.header.decompress(await this.readBytes(await this.readVLong())));
    const [keyLengths, keys] = [await readPart(), await readPart()];
    const [valueLengths, values] = [await readPart(), await readPart()];
    for (let [key, value] = [0, 0]; keyLengths.remaining > 0;) {
      this.numberInBlock++;
      const keyLength = keyLengths.readVLong();
      const valueLength = valueLengths.readVLong();
      // A visitor may move the positions.
      keys.position = key;
      values.position = value;
      visit(keys, keys.skip(keyLength), keyLength, values, values.skip(valueLength), valueLength);
      key += keyLength;
      value += valueLength;
    }
    if (this.numberInBlock !== count) throw new RangeError('its block has a wrong count');
  }

  private async readVLong(): Promise<number> {
    const input = new BufferReader(await this.input.peek(MAX_VLONG_BYTES));
    const value = input.readVLong();
    this.input.take(input.position);
    return value;
  }

  private async readBytes(length: number): Promise<Buffer> {
    if (length < 0 || length > MAX_ENTRY_BYTES) throw new RangeError(`it declares ${length} bytes`);
    const bytes = await concatChunks(this.input.stream(length));
    if (bytes.length < length) throw new RangeError('it is truncated');
    return bytes;
  }
}

/** Reads a file with the given key and value classes, from its start or from a MapFile index `position`. */
export async function* readSequenceFile(
  store: Store,
  path: string,
  classes: Omit<SequenceFormat, 'compression'>,
  position?: number,
): AsyncGenerator<SequenceRecord> {
  const file = await store.stat(path);
  if (!file)
    throw new SnapferryError('damaged', `${path} is missing from ${store.url}.`, undefined, { url: store.url, path });
  let input: ByteReader | undefined;
  let reader: RecordReader | undefined;
  const records: SequenceRecord[] = [];
  const collectRecord: RecordVisitor = (keys, key, keyLength, values, value, valueLength) => {
    records.push({
      key: keys.bytes.subarray(key, key + keyLength),
      value: values.bytes.subarray(value, value + valueLength),
    });
  };
  try {
    const header = await parseHeader(await readBytes(store, path, { offset: 0, length: MAX_HEADER_BYTES }), classes);
    const offset = position ?? header.length;
    if (offset < header.length || offset > file.size) throw new RangeError(`no record starts at byte ${offset}`);
    if (offset === file.size) return;
    input = new ByteReader(store.read(path, { offset, length: file.size - offset }));
    reader = new RecordReader(input, header, offset);
    while (await reader.next(collectRecord)) for (const record of records.splice(0)) yield record;
  } catch (error) {
    throw translateReadError(error, `${path} in ${store.url}`, reader?.location);
  } finally {
    await input?.close();
  }
}

/** Adds the file and the record's location to a `RangeError` or a `DecodeError`. Other errors pass unchanged. */
export function translateReadError(error: unknown, file: string, location?: string): unknown {
  if (error instanceof RangeError) {
    const reason = error.message.startsWith('Offset is outside') ? 'it is truncated' : error.message;
    return new SnapferryError('damaged', `${file} is damaged${location ? ` in ${location}` : ''}: ${reason}.`);
  }
  if (!(error instanceof DecodeError)) return error;
  if (error.kind === 'undecodable') return new SnapferryError('undecodable', `${file} ${error.message}.`, error.hint);
  return new SnapferryError(error.kind, `In ${file}, ${location ?? 'the start'} ${error.message}.`, error.hint);
}
