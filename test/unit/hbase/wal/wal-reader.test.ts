import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { TYPE_NAMES } from '../../../../src/hbase/hfile/cell-block.ts';
import { splitTags } from '../../../../src/hbase/hfile/tags.ts';
import { getNextCellOffset, readCell } from '../../../../src/hbase/rpc/key-values.ts';
import { parseMarker } from '../../../../src/hbase/wal/markers.ts';
import { WalReader } from '../../../../src/hbase/wal/wal-reader.ts';
import { formatKey } from '../../../../src/rows/scan/keys.ts';

vi.stubEnv('SNAPFERRY_MASTER_KEY', '00'.repeat(16));

const SAMPLES = [
  'plain',
  'dictionary',
  'value-gzip',
  'value-snappy',
  'value-zstd',
  'asyncfs-no-trailer',
  'split-merge',
  'restore-in-place',
];
const readSample = (name) => readFileSync(new URL(`../../../fixtures/wal/${name}`, import.meta.url));

/** The entries that HBase's WALPrettyPrinter printed, in the shape of `describeEntry`. */
function readDump(name) {
  const text = gunzipSync(readSample(`${name}.txt.gz`)).toString();
  return [...text.matchAll(/^[[,](\{.*\})edit heap size.*\nposition: (\d+)/gm)].map(([, json, position]) => {
    const { sequence, region, table, actions } = JSON.parse(json);
    const cells = actions.map(({ row, family, qualifier, timestamp, type, value, tag = [] }) => ({
      row,
      family,
      qualifier,
      timestamp,
      type,
      value,
      tag,
    }));
    return { end: Number(position), sequenceId: Number(sequence), region, table: table.nameAsString, cells };
  });
}

function describeEntry({ sequenceId, region, table, cells }, end) {
  const described = [];
  for (let offset = 0; offset < cells.length; offset = getNextCellOffset(cells, offset)) {
    const { row, family, qualifier, timestamp, type, value } = readCell(cells, offset);
    const tags = cells.subarray(
      value.byteOffset - cells.byteOffset + value.length + 2,
      getNextCellOffset(cells, offset),
    );
    described.push({
      ...Object.fromEntries(
        Object.entries({ row, family, qualifier, value }).map(([key, bytes]) => [key, formatKey(bytes)]),
      ),
      timestamp: String(timestamp),
      type: TYPE_NAMES.get(type),
      tag: splitTags(tags).map((tag) => `${tag[2]}:${formatKey(tag.subarray(3))}`),
    });
  }
  return { end, sequenceId, region, table, cells: described };
}

async function readEntries(
  bytes,
  { reader = new WalReader('sample'), chunkBytes = 2 ** 20, describe = describeEntry } = {},
) {
  const entries = [];
  async function* readChunks(start) {
    for (let offset = start; offset < bytes.length; offset += chunkBytes)
      yield bytes.subarray(offset, offset + chunkBytes);
  }
  await reader.read(readChunks, (entry) => void entries.push(describe(entry, reader.offset)));
  return entries;
}

test.for(SAMPLES)("%s equals HBase's dump, in chunks of any size", async (name) => {
  const [reader, expected] = [new WalReader(name), readDump(name)];
  expect(expected.length).toBeGreaterThan(5);
  expect(await readEntries(readSample(`${name}.wal`), { reader })).toEqual(expected);
  expect(reader.hasTrailer).toBe(name !== 'asyncfs-no-trailer');
  expect(await readEntries(readSample(`${name}.wal`), { chunkBytes: 7 })).toEqual(expected);
});

test('an encrypted WAL has the entries of its original, and needs the master key', async () => {
  const omitOffsets = (entries) => entries.map(({ end: _, ...entry }) => entry);
  expect(omitOffsets(await readEntries(readSample('encrypted.wal')))).toEqual(omitOffsets(readDump('dictionary')));
  vi.stubEnv('SNAPFERRY_MASTER_KEY', '11'.repeat(16));
  await expect(
    readEntries(readSample('encrypted.wal')).finally(() => vi.stubEnv('SNAPFERRY_MASTER_KEY', '00'.repeat(16))),
  ).rejects.toMatchObject({ kind: 'undecodable' });
});

test.for(['plain', 'dictionary', 'encrypted'])(
  '%s yields each entry once while it grows by single bytes',
  async (name) => {
    const [bytes, reader, entries] = [readSample(`${name}.wal`), new WalReader(name), []];
    for (let length = 0; length <= bytes.length; length++) {
      const added = await readEntries(bytes.subarray(0, length), { reader });
      if (added.length > 0) expect(added.map(({ end }) => end)).toEqual([length]);
      entries.push(...added);
    }
    expect([entries, reader.hasTrailer]).toEqual([await readEntries(bytes), true]);
  },
);

test.for(['plain', 'dictionary'])('a new reader resumes %s after any entry', async (name) => {
  const expected = readDump(name);
  for (const [index, { end }] of expected.entries())
    expect(await readEntries(readSample(`${name}.wal`), { reader: new WalReader(name, end) })).toEqual(
      expected.slice(index + 1),
    );
});

test('an unknown cell codec is refused by name', async () => {
  const bytes = Buffer.from(
    readSample('plain.wal').toString('latin1').replace('WALCellCodec', 'XYZCellCodec'),
    'latin1',
  );
  await expect(readEntries(bytes)).rejects.toMatchObject({
    kind: 'undecodable',
    message: expect.stringMatching(/XYZCellCodec/),
  });
});

test('markers name their files and the sequence ids that have no entry', async () => {
  const describe = (entry) => ({ id: entry.sequenceId, ...parseMarker(entry) });
  const entries = await readEntries(readSample('plain.wal'), { describe });
  const used = new Set(entries.flatMap(({ id, reservedId }) => [id, reservedId]));
  const ids = Array.from({ length: entries.at(-1).id - entries[0].id }, (_, index) => entries[0].id + index);
  // The README of the samples: a SKIP_WAL put and an empty flush.
  expect(ids.filter((id) => !used.has(id))).toEqual([18, 25]);
  const bulkLoads = entries.filter(({ type }) => type === 'bulk-load');
  expect(bulkLoads).toHaveLength(2);
  for (const { files, reservedId } of bulkLoads)
    expect(Object.values(files).flat()[0]).toMatch(`_SeqId_${reservedId}_`);
});

test('damage gives well-formed entries or an error that names the file', async () => {
  const samples = ['plain', 'dictionary', 'value-gzip', 'value-snappy', 'value-zstd', 'encrypted'].map((name) =>
    readSample(`${name}.wal`),
  );
  const edit = fc.tuple(fc.nat(), fc.oneof(fc.constantFrom(0, 0x7f, 0x80, 0xff), fc.nat(255)));
  const describe = (entry) => {
    let end = 0;
    for (; end < entry.cells.length; end = getNextCellOffset(entry.cells, end)) readCell(entry.cells, end);
    expect(end).toBe(entry.cells.length);
    return parseMarker(entry);
  };
  let errorCount = 0;
  await fc.assert(
    fc.asyncProperty(
      fc.constantFrom(...samples),
      fc.array(edit, { minLength: 1, maxLength: 4 }),
      async (sample, edits) => {
        const bytes = Buffer.from(sample);
        for (const [offset, value] of edits) bytes[offset % bytes.length] = value;
        await readEntries(bytes, { describe }).catch((error) => {
          errorCount++;
          expect(error).toMatchObject({
            kind: expect.stringMatching(/^(damaged|undecodable)$/),
            message: expect.stringMatching(/^WAL /),
          });
        });
      },
    ),
    { seed: 17, numRuns: 1000 },
  );
  expect(errorCount).toBeGreaterThan(200);
});
