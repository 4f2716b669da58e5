import protobuf from 'protobufjs/minimal.js';
import { DecodeError } from '../../common/errors.ts';
import { hbase } from '../../generated/hbase.js';

const TRAILER_MAGIC = Buffer.from('TRABLK"$');
export const MIN_TRAILER_BYTES = 212;
export const MAX_TRAILER_BYTES = 4096;
const VERSION_BYTES = 4;

const NEWEST_MINOR_VERSION = 3;
const NO_COMPRESSION = 2;

/** The legacy class name of the default comparator, which every HBase since 0.96 accepts. */
export const COMPARATOR = 'org.apache.hadoop.hbase.KeyValue$KVComparator';

export interface Version {
  major: number;
  minor: number;
}

export interface Trailer {
  /** Offset of the trailer, which is the end of the blocks. */
  offset: number;
  rootIndexOffset: number;
  rootIndexEntryCount: number;
  indexLevels: number;
  fileInfoOffset: number;
  cellCount: number;
  /** The data offsets are meaningless if the file has no cells. */
  firstDataOffset: number;
  lastDataOffset: number;
  codec: number;
  wrappedKey?: Uint8Array;
}

export function createTrailerError(offset: number, reason: string): DecodeError {
  return new DecodeError('damaged', `the trailer at offset ${offset} ${reason}`);
}

export function hasTrailerMagic(bytes: Buffer): boolean {
  return TRAILER_MAGIC.equals(bytes.subarray(0, TRAILER_MAGIC.length));
}

/** `tail` is any suffix of the file. */
export function parseVersion(tail: Buffer): Version {
  const word = tail.length < VERSION_BYTES ? 0 : tail.readUInt32BE(tail.length - VERSION_BYTES);
  return { major: word & 0xffffff, minor: word >>> 24 };
}

/** True for files from before HBase 0.96, whose trailer has fixed-width fields. */
export function isLegacyVersion({ major, minor }: Version): boolean {
  return major === 2 && minor < 2;
}

/** `tail` is a suffix of the file that includes the entire trailer. */
export function parseTrailer(tail: Buffer, fileSize: number): Trailer {
  const { major, minor } = parseVersion(tail);
  const size = major === 2 ? MIN_TRAILER_BYTES : MAX_TRAILER_BYTES;
  if ((major !== 2 && major !== 3) || minor > NEWEST_MINOR_VERSION || tail.length < size)
    throw new DecodeError('damaged', `no HFile trailer ends at offset ${fileSize}`);
  const offset = fileSize - size;
  const bytes = tail.subarray(-size, -VERSION_BYTES);
  if (!hasTrailerMagic(bytes)) throw createTrailerError(offset, 'has an invalid magic number');

  const reader = protobuf.Reader.create(bytes.subarray(TRAILER_MAGIC.length));
  let message: hbase.FileTrailerProto.$Properties;
  try {
    message = hbase.FileTrailerProto.decode(reader.bytes());
  } catch {
    throw createTrailerError(offset, 'cannot be decoded');
  }
  const padding = bytes.subarray(TRAILER_MAGIC.length + reader.pos);
  if (!padding.equals(Buffer.alloc(padding.length))) throw createTrailerError(offset, 'has non-zero padding');
  return {
    offset,
    rootIndexOffset: Number(message.loadOnOpenDataOffset ?? 0),
    rootIndexEntryCount: message.dataIndexCount ?? 0,
    indexLevels: message.numDataIndexLevels ?? 0,
    fileInfoOffset: Number(message.fileInfoOffset ?? 0),
    cellCount: Number(message.entryCount ?? 0),
    firstDataOffset: Number(message.firstDataBlockOffset ?? 0),
    lastDataOffset: Number(message.lastDataBlockOffset ?? 0),
    codec: message.compressionCodec ?? NO_COMPRESSION,
    wrappedKey: message.encryptionKey ?? undefined,
  };
}

/** Encodes a version 3 trailer. */
export function encodeTrailer(message: hbase.FileTrailerProto.$Properties): Buffer {
  const bytes = Buffer.alloc(MAX_TRAILER_BYTES);
  const encoded = hbase.FileTrailerProto.encodeDelimited({ ...message, comparatorClassName: COMPARATOR });
  bytes.set(encoded.finish(), TRAILER_MAGIC.copy(bytes));
  bytes.writeUInt32BE((NEWEST_MINOR_VERSION << 24) | 3, MAX_TRAILER_BYTES - VERSION_BYTES);
  return bytes;
}
