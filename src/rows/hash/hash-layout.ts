import { joinPath } from '../../store/store.ts';
import { BYTES_CLASS as BYTES, type SequenceFormat } from '../formats/sequence-file.ts';

// The files in HashTable's output directory.
export const MANIFEST = 'manifest';
export const PARTITIONS = 'partitions';
export const SUCCESS = 'hashes/_SUCCESS';

export const PARTITIONS_FORMAT: SequenceFormat = {
  keyClass: BYTES,
  valueClass: 'org.apache.hadoop.io.NullWritable',
  compression: 'record',
};
export const DATA_FORMAT: SequenceFormat = { keyClass: BYTES, valueClass: BYTES, compression: 'none' };
export const INDEX_FORMAT: SequenceFormat = {
  keyClass: BYTES,
  valueClass: 'org.apache.hadoop.io.LongWritable',
  compression: 'block',
};

/** Keys per MapFile index entry. */
export const INDEX_INTERVAL = 128;

export function getPartPath(directory: string, part: number, file: 'data' | 'index'): string {
  return joinPath(directory, `hashes/part-r-${String(part).padStart(5, '0')}`, file);
}

/** Serializes an ImmutableBytesWritable. */
export function toWritable(hex: string): Buffer {
  const bytes = Buffer.allocUnsafe(4 + hex.length / 2);
  bytes.write(hex, bytes.writeInt32BE(hex.length / 2), 'hex');
  return bytes;
}

/** Returns hex, or undefined if the length prefix is wrong. */
export function fromWritable(bytes: Buffer): string | undefined {
  return bytes.length >= 4 && bytes.readInt32BE() === bytes.length - 4 ? bytes.toString('hex', 4) : undefined;
}
