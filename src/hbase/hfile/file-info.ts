import protobuf from 'protobufjs/minimal.js';
import { DecodeError } from '../../common/errors.ts';
import { hbase } from '../../generated/hbase.js';
import { type CellFormat, isEncoding } from './encodings.ts';

/** The file info entries that a scan needs. */
export interface HFileInfo {
  format: CellFormat;
  maxSequenceId?: number;
  bulkLoadTime?: number;
  /** True for a bulk-loaded file whose cells keep their own sequence ids. */
  keepsSequenceIds: boolean;
  /** Inclusive. Starts at 0 if the file has a family or column delete marker. */
  timeRange?: { from: bigint; to: bigint };
  /** Names of the input files of the compaction that wrote this file. */
  compactedFiles: string[];
}

export function parseFileInfo(payload: Buffer): HFileInfo {
  const { mapEntry } = hbase.FileInfoProto.decode(protobuf.Reader.create(stripMagic(payload)).bytes());
  const entries = new Map(mapEntry.map(({ first, second }) => [Buffer.from(first).toString(), Buffer.from(second)]));
  const getFlag = (key: string): boolean => Boolean(entries.get(key)?.[0]);
  const getLong = (key: string): number | undefined =>
    entries.has(key) ? Number(entries.get(key)?.readBigInt64BE()) : undefined;

  const encoding = entries.get('DATA_BLOCK_ENCODING')?.toString() ?? 'NONE';
  if (!isEncoding(encoding)) {
    throw new DecodeError(
      'undecodable',
      `its cells are encoded with ${encoding}, which is unsupported`,
      "Change the family's DATA_BLOCK_ENCODING, run a major compaction and take a new snapshot.",
    );
  }
  const compaction = entries.get('COMPACTION_EVENT_KEY');
  const replaced = compaction ? hbase.CompactionEventTracker.decode(stripMagic(compaction)).compactedStoreFile : [];
  return {
    format: {
      encoding,
      hasTags: entries.has('hfile.MAX_TAGS_LEN'),
      compressedTags: getFlag('hfile.TAGS_COMPRESSED'),
      hasSequenceIds: entries.get('KEY_VALUE_VERSION')?.readInt32BE() === 1,
    },
    maxSequenceId: getLong('MAX_SEQ_ID_KEY'),
    bulkLoadTime: getLong('BULKLOAD_TIMESTAMP'),
    keepsSequenceIds: getFlag('SKIP_RESET_SEQ_ID'),
    timeRange: parseTimeRange(entries.get('TIMERANGE')),
    compactedFiles: replaced.map((name) => Buffer.from(name).toString()),
  };
}

export function encodeFileInfo(entries: Record<string, Uint8Array | string | undefined>): Buffer {
  const mapEntry = Object.entries(entries).flatMap(([key, value]) =>
    value === undefined ? [] : { first: Buffer.from(key), second: Buffer.from(value) },
  );
  return Buffer.concat([Buffer.from('PBUF'), hbase.FileInfoProto.encodeDelimited({ mapEntry }).finish()]);
}

function parseTimeRange(bytes: Buffer | undefined): HFileInfo['timeRange'] {
  if (!bytes) return undefined;
  if (bytes.toString('latin1', 0, 4) !== 'PBUF') return { from: bytes.readBigInt64BE(0), to: bytes.readBigInt64BE(8) };
  const { from, to } = hbase.TimeRangeTracker.decode(stripMagic(bytes));
  return from == null || to == null ? undefined : { from: BigInt(from.toString()), to: BigInt(to.toString()) };
}

function stripMagic(bytes: Buffer): Buffer {
  if (bytes.toString('latin1', 0, 4) !== 'PBUF') throw new RangeError('PBUF is missing');
  return bytes.subarray(4);
}
