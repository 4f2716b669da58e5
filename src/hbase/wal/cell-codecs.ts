// The three encodings of a WAL's cells. Each throws a RangeError at the end of its input, and another error for damage.

import { DecodeError } from '../../common/errors.ts';
import type { hbase } from '../../generated/hbase.js';
import { BufferReader } from '../hfile/buffer-reader.ts';
import { BufferWriter } from '../hfile/buffer-writer.ts';
import { KEY_TAIL_BYTES } from '../hfile/cell-block.ts';
import { type Decompress, loadCodec } from '../hfile/codecs.ts';
import { decryptAes, unwrapSecret } from '../hfile/encryption.ts';
import { Dictionary } from './dictionary.ts';

export interface CellCodec {
  /** The dictionaries, whose content depends on all earlier entries of the file. */
  dictionaries: Dictionary[];
  /** Replaces the dictionary fields of a key with their values. */
  expandKey?(key: hbase.WalKey.$Properties): void;
  /** Returns `count` cells in the RPC cell block format. They are valid until the next call. */
  readCells(input: BufferReader, count: number): Buffer;
}

/** The default `hbase.ipc.max.request.size`, which bounds the cells of one entry. */
export const MAX_ENTRY_BYTES = 2 ** 28;
/** The lengths of the row and the family, the timestamp and the type. */
const KEY_OVERHEAD_BYTES = 3 + KEY_TAIL_BYTES;
const LARGE_DICTIONARY = 32_767;
const SMALL_DICTIONARY = 127;
const KNOWN_CODECS = /^org\.apache\.hadoop\.hbase\.regionserver\.wal\.(Secure)?WALCellCodec$/;

export async function createCellCodec(header: hbase.WalHeader.$Properties): Promise<CellCodec> {
  const { cellCodecClass, encryptionKey, hasCompression, hasValueCompression, valueCompressionAlgorithm } = header;
  if (cellCodecClass && !KNOWN_CODECS.test(cellCodecClass))
    throw new DecodeError('undecodable', `its cells are encoded with ${cellCodecClass}, which is unsupported`);
  // HBase ignores the compression flags of an encrypted WAL.
  if (encryptionKey?.length) return createEncryptedCodec(unwrapSecret(encryptionKey, () => true).secret);
  if (!hasCompression) return { dictionaries: [], readCells: readPlainCells };
  const decompress = hasValueCompression ? await loadCodec(valueCompressionAlgorithm ?? 1) : undefined;
  if (hasValueCompression && !decompress)
    throw new DecodeError(
      'undecodable',
      `its values are compressed with the unknown codec ${valueCompressionAlgorithm}`,
    );
  return createCompressedCodec(header.hasTagCompression ?? false, decompress);
}

function readPlainCells(input: BufferReader, count: number): Buffer {
  const { view, position: start } = input;
  for (let i = 0; i < count; i++) {
    const length = input.readInt32();
    if (length < 8 + KEY_OVERHEAD_BYTES || length > MAX_ENTRY_BYTES) throw createLengthError();
    const cell = input.skip(length);
    const [keyLength, valueLength, rowLength] = [
      view.getInt32(cell),
      view.getInt32(cell + 4),
      view.getUint16(cell + 8),
    ];
    const tagBytes = length - 8 - keyLength - valueLength;
    if (valueLength < 0 || tagBytes < 0 || tagBytes === 1 || rowLength > keyLength - KEY_OVERHEAD_BYTES)
      throw createLengthError();
    if (view.getUint8(cell + 10 + rowLength) > keyLength - KEY_OVERHEAD_BYTES - rowLength) throw createLengthError();
    if (tagBytes > 0 && view.getUint16(cell + length - tagBytes) !== tagBytes - 2) throw createLengthError();
  }
  return input.bytes.subarray(start, input.position);
}

function createCompressedCodec(hasTagCompression: boolean, decompress: Decompress | undefined): CellCodec {
  const create = (capacity = LARGE_DICTIONARY): Dictionary => new Dictionary(capacity);
  const [regions, tables, rows, tags] = [create(), create(), create(), create()];
  const [families, qualifiers] = [create(SMALL_DICTIONARY), create(SMALL_DICTIONARY)];
  const expand = (dictionary: Dictionary, field: Uint8Array): Buffer =>
    decodeComplete(() => dictionary.readField(new BufferReader(field as Buffer)));
  const fields: FieldReaders = {
    row: (input) => rows.readField(input),
    family: (input) => families.readField(input),
    qualifier: (input) => qualifiers.readField(input),
    value(input, length) {
      if (!decompress) return input.readBytes(length);
      const segment = readDelimited(input);
      return length === 0 ? segment.subarray(0, 0) : decodeComplete(() => decompress(segment, length));
    },
    tags(input, length, output) {
      if (!hasTagCompression) output.append(input.readBytes(length));
      else
        for (const end = output.length + length; output.length < end;) {
          const tag = tags.readField(input);
          output.writeUint16(tag.length).append(tag);
        }
    },
  };
  const output = new BufferWriter();
  return {
    dictionaries: [regions, tables, rows, tags, families, qualifiers],
    expandKey(key) {
      key.region = expand(regions, key.region);
      key.table = expand(tables, key.table);
      for (const { family } of key.scopes ?? []) expand(families, family);
      for (const { value } of key.attributes ?? []) expand(tables, value);
    },
    readCells(input, count) {
      output.length = 0;
      for (let i = 0; i < count; i++) transcodeCell(input, fields, output);
      return output.written;
    },
  };
}

function createEncryptedCodec(secret: Buffer): CellCodec {
  const fields: FieldReaders = {
    row: readDelimited,
    family: readDelimited,
    qualifier: readDelimited,
    value: (input, length) => input.readBytes(length),
    tags: (input, length, output) => output.append(input.readBytes(length)),
  };
  const output = new BufferWriter();
  return {
    dictionaries: [],
    readCells(input, count) {
      output.length = 0;
      for (let i = 0; i < count; i++) {
        const [iv, ciphertext] = [readDelimited(input), readDelimited(input)];
        decodeComplete(() => transcodeCell(new BufferReader(decryptAes(secret, iv, ciphertext)), fields, output));
      }
      return output.written;
    },
  };
}

interface FieldReaders extends Record<'row' | 'family' | 'qualifier', (input: BufferReader) => Buffer> {
  value(input: BufferReader, length: number): Buffer;
  tags(input: BufferReader, length: number, output: BufferWriter): void;
}

/** Compressed and encrypted cells have the same fields, each in its own encoding. */
function transcodeCell(input: BufferReader, fields: FieldReaders, output: BufferWriter): void {
  const [keyLength, valueLength, tagsLength] = [input.readVarint(), input.readVarint(), input.readVarint()];
  const length = 8 + keyLength + valueLength + (tagsLength > 0 ? 2 + tagsLength : 0);
  const end = output.length + 4 + length;
  if (end > MAX_ENTRY_BYTES || tagsLength > 0xffff) throw createLengthError();
  const [row, family, qualifier] = [fields.row(input), fields.family(input), fields.qualifier(input)];
  if (row.length > 0xffff || family.length > 0xff) throw createLengthError();
  if (keyLength !== KEY_OVERHEAD_BYTES + row.length + family.length + qualifier.length) throw createLengthError();
  output.writeInt32(length).writeInt32(keyLength).writeInt32(valueLength);
  output.writeUint16(row.length).append(row).writeByte(family.length).append(family).append(qualifier);
  output.copy(input.view, input.skip(KEY_TAIL_BYTES), KEY_TAIL_BYTES).append(fields.value(input, valueLength));
  if (tagsLength > 0) fields.tags(input, tagsLength, output.writeUint16(tagsLength));
  if (output.length !== end) throw createLengthError();
}

export function readDelimited(input: BufferReader): Buffer {
  return input.readBytes(input.readVarint());
}

/** For input that is known to be complete, where a RangeError means damage and not that more bytes will follow. */
export function decodeComplete<Result>(decode: () => Result): Result {
  try {
    return decode();
  } catch (error) {
    throw error instanceof RangeError ? new SyntaxError(error.message) : error;
  }
}

function createLengthError(): SyntaxError {
  return new SyntaxError('a cell has inconsistent lengths');
}
