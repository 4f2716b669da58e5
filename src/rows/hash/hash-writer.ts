import { crc32c } from '../../common/crc.ts';
import { SnapferryError } from '../../common/errors.ts';
import { BufferReader } from '../../hbase/hfile/buffer-reader.ts';
import { readBytes } from '../../store/reading.ts';
import { joinPath, type Store } from '../../store/store.ts';
import { encodeHeader, encodeRecords, type SequenceFormat, type SequenceRecord } from '../formats/sequence-file.ts';
import type { Split } from '../scan/splits.ts';
import type { BatchHash } from './hash.ts';
import {
  DATA_FORMAT,
  getPartPath,
  INDEX_FORMAT,
  INDEX_INTERVAL,
  MANIFEST,
  PARTITIONS,
  PARTITIONS_FORMAT,
  SUCCESS,
  toWritable,
} from './hash-layout.ts';
import { formatHashManifest, type HashManifest } from './hash-manifest.ts';

/** A temporary file with consecutive MapFile records, kept until all ranges are hashed. */
export interface HashSegment {
  path: string;
  size: number;
  crc32c: number;
}

const SEGMENT_BYTES = 8 * 2 ** 20;
const REGIONS_PER_FILE = 100;
const REPLACE = { replace: true };

/** Writes one range's batch hashes to files whose names start with `prefix`. A retry writes the same files. */
export class HashSegmentWriter {
  private readonly store: Store;
  private readonly prefix: string;
  private readonly result = { segments: [] as HashSegment[], batches: 0 };
  private pending: Buffer[] = [];
  private size = 0;

  constructor(store: Store, prefix: string) {
    this.store = store;
    this.prefix = prefix;
  }

  /** Calls must not overlap. */
  async add(batches: BatchHash[]): Promise<void> {
    const records = batches.map(({ key, digest }) => ({ key: toWritable(key), value: toWritable(digest) }));
    const bytes = encodeRecords(records, DATA_FORMAT.compression);
    this.pending.push(bytes);
    this.size += bytes.length;
    this.result.batches += batches.length;
    if (this.size >= SEGMENT_BYTES) await this.flush();
  }

  async finish(): Promise<{ segments: HashSegment[]; batches: number }> {
    if (this.size > 0) await this.flush();
    return this.result;
  }

  private async flush(): Promise<void> {
    const { segments } = this.result;
    const bytes = Buffer.concat(this.pending);
    const path = `${this.prefix}.${segments.length}`;
    await this.store.write(path, bytes, REPLACE);
    segments.push({ path, size: bytes.length, crc32c: crc32c(bytes) });
    this.pending = [];
    this.size = 0;
  }
}

export async function writeHashSegments(
  store: Store,
  prefix: string,
  hashes: AsyncIterable<BatchHash[]>,
): ReturnType<HashSegmentWriter['finish']> {
  const writer = new HashSegmentWriter(store, prefix);
  for await (const batches of hashes) await writer.add(batches);
  return writer.finish();
}

/** Returns the start rows of the second and later hash files, chosen as HashTable does. */
export function choosePartitions(splits: Pick<Split, 'startRow' | 'startsRegion'>[], numHashFiles = 0): string[] {
  const starts = splits.filter((split) => split.startsRegion).map((split) => split.startRow);
  const fileCount = Math.max(1, Math.min(starts.length, numHashFiles || Math.floor(starts.length / REGIONS_PER_FILE)));
  return Array.from(
    { length: fileCount - 1 },
    (_, i) => starts[Math.floor((starts.length * (i + 1)) / fileCount)] as string,
  );
}

/** Writes HashTable's output from the segments of `ranges`, in order. The manifest is written last. */
export async function writeHashFiles(
  store: Store,
  directory: string,
  manifest: Omit<HashManifest, 'numHashFiles'>,
  partitions: string[],
  ranges: { startRow: string; segments: HashSegment[] }[],
): Promise<void> {
  const parts = Array.from({ length: partitions.length + 1 }, (): HashSegment[] => []);
  for (const { startRow, segments } of ranges)
    parts[partitions.findLastIndex((key) => key <= startRow) + 1]?.push(...segments);
  for (const [part, segments] of parts.entries()) await writeMapFile(store, directory, part, segments);

  const keys = partitions.map((key) => ({ key: toWritable(key), value: Buffer.alloc(0) }));
  const text = formatHashManifest({ ...manifest, numHashFiles: parts.length });
  await store.write(joinPath(directory, PARTITIONS), encodeFile(PARTITIONS_FORMAT, keys), REPLACE);
  await store.write(joinPath(directory, SUCCESS), Buffer.alloc(0), REPLACE);
  await store.write(joinPath(directory, MANIFEST), Buffer.from(text), REPLACE);
}

async function writeMapFile(store: Store, directory: string, part: number, segments: HashSegment[]): Promise<void> {
  const header = encodeHeader(DATA_FORMAT);
  const index: SequenceRecord[] = [];

  async function* generateChunks(): AsyncGenerator<Buffer> {
    yield header;
    let start = header.length;
    let recordCount = 0;
    for (const segment of segments) {
      const input = new BufferReader(await readBytes(store, segment.path));
      if (crc32c(input.bytes) !== segment.crc32c)
        throw new SnapferryError('damaged', `${segment.path} in ${store.url} has changed since it was written.`);
      while (input.remaining > 0) {
        const position = start + input.position;
        const length = input.readInt32();
        const keyLength = input.readInt32();
        const key = input.skip(length);
        if (recordCount++ % INDEX_INTERVAL !== 0) continue;
        const value = Buffer.allocUnsafe(8);
        value.writeBigInt64BE(BigInt(position));
        index.push({ key: Buffer.from(input.bytes.subarray(key, key + keyLength)), value });
      }
      start += segment.size;
      yield input.bytes;
    }
  }

  const length = segments.reduce((sum, { size }) => sum + size, header.length);
  await store.write(getPartPath(directory, part, 'data'), { length, chunks: generateChunks() }, REPLACE);
  await store.write(getPartPath(directory, part, 'index'), encodeFile(INDEX_FORMAT, index), REPLACE);
}

function encodeFile(format: SequenceFormat, records: SequenceRecord[]): Buffer {
  return Buffer.concat([encodeHeader(format), encodeRecords(records, format.compression)]);
}
