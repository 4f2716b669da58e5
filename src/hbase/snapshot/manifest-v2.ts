import protobuf from 'protobufjs/minimal.js';
import { SnapferryError } from '../../common/errors.ts';
import { hbase } from '../../generated/hbase.js';
import { ByteReader } from '../../store/byte-reader.ts';
import { readEntireFile } from '../../store/reading.ts';
import type { FileInfo } from '../../store/store.ts';
import { decodeMessage } from './decode.ts';
import { parseTableName, type TableName } from './layout.ts';
import type { ManifestEntry } from './manifest-entry.ts';
import { getMobRegionName, type Region, toRegion } from './region.ts';
import { toSchema } from './schema.ts';
import type { Snapshot } from './snapshot.ts';
import { resolveStoreFilePath, type StoreFile, toReference } from './store-file.ts';

const LENGTH_DELIMITED = 2;
const MAX_FIELD_HEADER_BYTES = 15;
const MAX_LEAF_BYTES = 16 * 2 ** 20;
const FILES_PER_ENTRY = 1000;
const FILE_TAG = (2 << 3) | LENGTH_DELIMITED;
/** Two field headers and a one-character name. */
export const MIN_FILE_ENTRY_BYTES = 5;

interface Field {
  number: number;
  /** End offset of the field's content. */
  end: number;
}

const fieldHeader = {
  decode(bytes: Uint8Array): { number: number; headerLength: number; length: number } {
    const reader = protobuf.Reader.create(bytes);
    const tag = reader.uint32();
    if (tag >>> 3 === 0) throw new Error('field number 0');
    if ((tag & 7) === LENGTH_DELIMITED) return { number: tag >>> 3, length: reader.uint32(), headerLength: reader.pos };
    reader.skipType(tag & 7);
    // No scalar is needed at these levels, so report it as an empty field with an unused number.
    return { number: 0, length: 0, headerLength: reader.pos };
  },
};

export async function* readDataManifest(snapshot: Snapshot, file: FileInfo): AsyncGenerator<ManifestEntry> {
  await using input = new ByteReader(readEntireFile(snapshot.store, file));
  const table = parseTableName(snapshot.description.table);
  for await (const field of iterateFields(input, file.size)) {
    if (field.number === 1)
      yield { schema: toSchema(decodeMessage(hbase.TableSchema, await readContent(input, field))) };
    if (field.number === 2) yield* readRegionEntries(input, field.end, table);
  }
}

export async function* readRegionManifest(snapshot: Snapshot, file: FileInfo): AsyncGenerator<ManifestEntry> {
  await using input = new ByteReader(readEntireFile(snapshot.store, file));
  yield* readRegionEntries(input, file.size, parseTableName(snapshot.description.table));
}

/** Counts the files in a `data.manifest` without decoding them. */
export async function countFiles({ store }: Snapshot, file: FileInfo): Promise<number> {
  await using input = new ByteReader(readEntireFile(store, file));
  let count = 0;
  for await (const region of iterateFields(input, file.size))
    for await (const family of region.number === 2 ? iterateFields(input, region.end) : [])
      if (family.number === 3) count += await countFamilyFiles(input, family.end);
  return count;
}

/** Skips all entries of a chunk synchronously: a promise per entry would be 100 times slower. */
async function countFamilyFiles(input: ByteReader, end: number): Promise<number> {
  let count = 0;
  const entries = {
    decode(bytes: Uint8Array): number {
      const reader = protobuf.Reader.create(bytes);
      const stop = Math.min(end - input.position, bytes.length - MAX_FIELD_HEADER_BYTES);
      do {
        if (reader.uint32() === FILE_TAG) count++;
        const length = reader.uint32();
        reader.pos += length;
      } while (reader.pos < stop);
      return reader.pos;
    },
  };
  while (input.position < end)
    for await (const _ of input.stream(decodeMessage(entries, await input.peek(MAX_FIELD_HEADER_BYTES))));
  return count;
}

/** HBase writes fields in numeric order, so the region and the family precede their files. */
async function* readRegionEntries(input: ByteReader, end: number, table: TableName): AsyncGenerator<ManifestEntry> {
  let region: Region | undefined;
  let files: StoreFile[] = [];
  for await (const field of iterateFields(input, end)) {
    if (field.number === 2) region = toRegion(decodeMessage(hbase.RegionInfo, await readContent(input, field)));
    if (field.number !== 3) continue;
    let family: string | undefined;
    for await (const inner of iterateFields(input, field.end)) {
      if (inner.number === 1) family = (await readContent(input, inner)).toString();
      if (inner.number !== 2) continue;
      if (!region || family === undefined) throw new SnapferryError('damaged', 'a file has no region or no family');
      const { name, fileSize, reference, mobOrigin } = decodeMessage(hbase.StoreFile, await readContent(input, inner));
      const file = {
        family,
        name,
        path: resolveStoreFilePath(table, region.encodedName, family, name),
        size: fileSize == null ? undefined : Number(fileSize),
        reference: reference ? toReference(reference) : undefined,
      };
      if (mobOrigin) files.push(...expandMobPaths(file, mobOrigin));
      else files.push(file);
      if (files.length >= FILES_PER_ENTRY) {
        yield { region, files };
        files = [];
      }
    }
  }
  if (!region) throw new SnapferryError('damaged', 'a region has no RegionInfo');
  yield { region, files };
}

function expandMobPaths(file: StoreFile, origin: string): StoreFile[] {
  const path = resolveStoreFilePath(parseTableName(origin), getMobRegionName(origin), file.family, file.name);
  return [
    { ...file, twin: { path, isOriginal: false } },
    { ...file, path, twin: { path: file.path, isOriginal: true } },
  ];
}

/** Iterates over the fields of the message that ends at `end`, skipping content that the caller does not read. */
async function* iterateFields(input: ByteReader, end: number): AsyncGenerator<Field> {
  while (input.position < end) {
    const { number, headerLength, length } = decodeMessage(fieldHeader, await input.peek(MAX_FIELD_HEADER_BYTES));
    input.take(headerLength);
    const field = { number, end: input.position + length };
    if (field.end > end)
      throw new SnapferryError('damaged', `it is truncated at byte ${end}, inside an entry that ends at ${field.end}`);
    yield field;
    if (input.position < field.end) for await (const _ of input.stream(field.end - input.position));
  }
}

async function readContent(input: ByteReader, field: Field): Promise<Buffer> {
  const length = field.end - input.position;
  if (length > MAX_LEAF_BYTES)
    throw new SnapferryError('damaged', `an entry at byte ${input.position} declares ${length} bytes`);
  if ((await input.peek(length)).length < length)
    throw new SnapferryError('damaged', `it is truncated after byte ${input.position}`);
  return input.take(length);
}
