// Hadoop's SequenceFile: header, codecs and record encoding.
import { hash } from 'node:crypto';
import { deflateSync, gunzipSync, gzipSync, inflateSync, zstdDecompressSync } from 'node:zlib';
import { DecodeError } from '../../common/errors.ts';
import { BufferReader } from '../../hbase/hfile/buffer-reader.ts';
import { BufferWriter } from '../../hbase/hfile/buffer-writer.ts';
import { type Decompress, loadBzip2, loadCodec } from '../../hbase/hfile/codecs.ts';
import { type Compress, type Compression, loadCompressor } from '../../hbase/hfile/compressors.ts';

export const SEQUENCE_COMPRESSIONS = ['none', 'record', 'block'] as const;
export const SEQUENCE_CODECS = ['deflate', 'gzip', 'snappy', 'lz4', 'zstd'] as const;
export type SequenceCodec = (typeof SEQUENCE_CODECS)[number];

export interface SequenceFormat {
  keyClass: string;
  valueClass: string;
  compression: (typeof SEQUENCE_COMPRESSIONS)[number];
}

/** Key and value in their Writable serialization. */
export interface SequenceRecord {
  key: Buffer;
  value: Buffer;
}

export interface SequenceHeader extends SequenceFormat {
  /** Throws a `RangeError` for invalid input. */
  decompress(bytes: Buffer): Buffer;
  /** The sync marker, at which a reader can start. */
  marker: Buffer;
  length: number;
}

export const BYTES_CLASS = 'org.apache.hadoop.hbase.io.ImmutableBytesWritable';
export const SEQUENCE_MAGIC = Buffer.from('SEQ\x06');
export const SYNC_ESCAPE = -1;
export const SYNC_BYTES = 16;
export const MAX_ENTRY_BYTES = 2 ** 28;

const PACKAGE = 'org.apache.hadoop.io.compress';
const CLASSES: Record<SequenceCodec, string> = {
  deflate: `${PACKAGE}.DefaultCodec`,
  gzip: `${PACKAGE}.GzipCodec`,
  snappy: `${PACKAGE}.SnappyCodec`,
  lz4: `${PACKAGE}.Lz4Codec`,
  zstd: `${PACKAGE}.ZStandardCodec`,
};
const HFILE_COMPRESSIONS = { snappy: 'SNAPPY', lz4: 'LZ4', zstd: 'HADOOP_ZSTD' } satisfies Record<string, Compression>;

const inflate: Decompress = (bytes, maxOutputLength) => inflateSync(bytes, { maxOutputLength });
const DECOMPRESSORS = new Map<string, () => Promise<Decompress | undefined> | undefined>([
  [CLASSES.deflate, async () => inflate],
  [`${PACKAGE}.DeflateCodec`, async () => inflate],
  [CLASSES.gzip, async () => (bytes, maxOutputLength) => gunzipSync(bytes, { maxOutputLength })],
  [CLASSES.snappy, () => loadCodec(3)],
  [CLASSES.lz4, () => loadCodec(4)],
  [`${PACKAGE}.BZip2Codec`, loadBzip2],
  [CLASSES.zstd, async () => (bytes, limit) => zstdDecompressSync(bytes, { maxOutputLength: limit })],
]);

/** Hadoop's sync marker is random. A fixed one makes a retry write an identical file. */
const FIXED_SYNC = hash('md5', 'snapferry', 'buffer');
const RECORDS_PER_BLOCK = 10_000;

/** Accepts a short name or a Java class name. */
export function findCodec(name: string): SequenceCodec | undefined {
  const normalized = name.replace(/\.DeflateCodec$/, '.DefaultCodec');
  return SEQUENCE_CODECS.find((codec) => codec === normalized.toLowerCase() || CLASSES[codec] === normalized);
}

export class SequenceEncoder {
  private readonly format: SequenceFormat;
  private readonly sync: Buffer;
  private readonly codec: SequenceCodec;
  private readonly compress: Compress;
  private readonly blockParts = [
    new BufferWriter(),
    new BufferWriter(),
    new BufferWriter(),
    new BufferWriter(),
  ] as const;

  constructor(
    format: SequenceFormat,
    sync: Buffer = FIXED_SYNC,
    codec: SequenceCodec = 'deflate',
    compress: Compress = deflateSync,
  ) {
    this.format = format;
    this.sync = sync;
    this.codec = codec;
    this.compress = compress;
  }

  static async create(
    format: SequenceFormat,
    sync: Buffer,
    codec: SequenceCodec = 'deflate',
  ): Promise<SequenceEncoder> {
    if (codec === 'deflate' || codec === 'gzip')
      return new SequenceEncoder(format, sync, codec, withFittedWindow(codec === 'gzip' ? gzipSync : deflateSync));
    return new SequenceEncoder(format, sync, codec, (await loadCompressor(HFILE_COMPRESSIONS[codec])).compress);
  }

  writeHeader(output: BufferWriter): BufferWriter {
    const { keyClass, valueClass, compression } = this.format;
    output.append(SEQUENCE_MAGIC).writeDelimited(Buffer.from(keyClass)).writeDelimited(Buffer.from(valueClass));
    output.writeByte(Number(compression !== 'none')).writeByte(Number(compression === 'block'));
    if (compression !== 'none') output.writeDelimited(Buffer.from(CLASSES[this.codec]));
    return output.writeInt32(0).append(this.sync);
  }

  /** Not needed with block compression, where each block starts with a marker. */
  writeMarker(output: BufferWriter): BufferWriter {
    return output.writeInt32(SYNC_ESCAPE).append(this.sync);
  }

  /** Writes uncompressed `records` with the format's compression: as one block, or each separately. */
  writeRecords(output: BufferWriter, records: Buffer): BufferWriter {
    const { compression } = this.format;
    if (compression === 'none') return output.append(records);
    const [keyLengths, keys, valueLengths, values] = this.blockParts;
    let count = 0;
    for (const input = new BufferReader(records); input.remaining > 0; count++) {
      const length = input.readInt32();
      const keyLength = input.readInt32();
      const key = input.skip(keyLength);
      if (compression === 'record') {
        const value = this.compress(input.readBytes(length - keyLength));
        output.writeInt32(keyLength + value.length).writeInt32(keyLength);
        output.copy(input.view, key, keyLength).append(value);
      } else {
        keyLengths.writeVLong(keyLength);
        keys.copy(input.view, key, keyLength);
        valueLengths.writeVLong(length - keyLength);
        values.copy(input.view, input.skip(length - keyLength), length - keyLength);
      }
    }
    if (compression === 'record' || count === 0) return output;
    this.writeMarker(output).writeVLong(count);
    for (const part of this.blockParts) {
      output.writeDelimited(this.compress(part.written));
      part.length = 0;
    }
    return output;
  }
}

export function encodeHeader(format: SequenceFormat): Buffer {
  return new SequenceEncoder(format).writeHeader(new BufferWriter()).written;
}

/** Encodes a file's body. The results of several calls can be concatenated. */
export function encodeRecords(records: SequenceRecord[], compression: SequenceFormat['compression']): Buffer {
  const encoder = new SequenceEncoder({ keyClass: '', valueClass: '', compression });
  const output = new BufferWriter();
  for (let first = 0; first < records.length; first += RECORDS_PER_BLOCK) {
    const uncompressed = new BufferWriter();
    for (const { key, value } of records.slice(first, first + RECORDS_PER_BLOCK))
      uncompressed
        .writeInt32(key.length + value.length)
        .writeInt32(key.length)
        .append(key)
        .append(value);
    encoder.writeRecords(output, uncompressed.written);
  }
  return output.written;
}

/** Throws a `RangeError`, or a `SnapferryError` with a message fragment. */
export async function parseHeader(
  bytes: Buffer,
  classes: Omit<SequenceFormat, 'compression'>,
): Promise<SequenceHeader> {
  const input = new BufferReader(bytes);
  const readText = (): string => input.readBytes(input.readVLong()).toString();
  if (!input.readBytes(SEQUENCE_MAGIC.length).equals(SEQUENCE_MAGIC))
    throw new RangeError('it is not a SequenceFile of version 6');
  const [keyClass, valueClass] = [readText(), readText()];
  if (keyClass !== classes.keyClass || valueClass !== classes.valueClass)
    throw new RangeError(`it does not map ${classes.keyClass} to ${classes.valueClass}`);
  const compression = ({ '0,0': 'none', '1,0': 'record', '1,1': 'block' } as const)[input.readBytes(2).join() as '0,0'];
  if (!compression) throw new RangeError('its compression flags are invalid');
  const codecName = compression === 'none' ? CLASSES.deflate : readText();
  for (let textCount = 2 * input.readInt32(); textCount > 0; textCount--) readText();
  const marker = new BufferWriter().writeInt32(SYNC_ESCAPE).append(input.readBytes(SYNC_BYTES)).written;
  const codec = await DECOMPRESSORS.get(codecName)?.();
  if (!codec)
    throw new DecodeError('undecodable', `is compressed with ${JSON.stringify(codecName)}, which is unsupported`);
  const decompress = (compressed: Buffer): Buffer => {
    try {
      return codec(compressed, MAX_ENTRY_BYTES);
    } catch (error) {
      throw new RangeError(`it cannot be decompressed (${(error as Error).message})`);
    }
  };
  return { keyClass, valueClass, compression, decompress, marker, length: input.position };
}

/** For a short record, initializing zlib's default 256 KiB of state takes longer than compressing. */
function withFittedWindow(compress: typeof deflateSync): Compress {
  return (bytes) => {
    const windowBits = Math.max(9, Math.min(15, 32 - Math.clz32(bytes.length + 262)));
    return compress(bytes, { windowBits, memLevel: windowBits - 7, chunkSize: 2 ** (windowBits + 1) });
  };
}
