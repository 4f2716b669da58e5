import { randomBytes } from 'node:crypto';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { CellBlock } from '../../../../src/hbase/hfile/cell-block.ts';
import { loadCodec } from '../../../../src/hbase/hfile/codecs.ts';
import { loadCompressor } from '../../../../src/hbase/hfile/compressors.ts';
import { DataBlockReader } from '../../../../src/hbase/hfile/data-block-reader.ts';
import { HFile } from '../../../../src/hbase/hfile/hfile.ts';
import { getFamilyFormat } from '../../../../src/rows/bulk/family-format.ts';
import { anyCell, createMemoryFile, getBlockCells, sortUniqueCells } from '../../../support/cells.ts';
import { CODECS, ENCODINGS, writeCells } from '../../../support/hfile-layouts.ts';

test('cells round-trip through the writer and reader in every encoding', async () => {
  const tagged = fc
    .tuple(anyCell, fc.option(fc.nat()))
    .map(([cell, ttl]) => (ttl === null || ttl % 3 ? cell : { ...cell, ttl }));
  const layouts = fc.record({ encoding: fc.constantFrom(...ENCODINGS), blockBytes: fc.integer({ min: 1, max: 2000 }) });
  const property = fc.asyncProperty(
    fc.array(tagged, { size: 'medium' }).map(sortUniqueCells),
    layouts,
    async (cells, layout) => {
      const bytes = await writeCells(
        cells,
        { ...layout, compression: 'NONE', indexBlockBytes: 100, bloom: { type: 'ROWCOL' } },
        7,
      );
      const hfile = await HFile.open(createMemoryFile(bytes));
      const [reader, block, read] = [
        new DataBlockReader(hfile, 0, hfile.dataEnd, { chunkBytes: 2 ** 16 }),
        new CellBlock(),
        [],
      ];
      while (await reader.next(block)) read.push(...getBlockCells(block));
      expect(read).toEqual(cells);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 150 });
});

test.for([...CODECS, 'HADOOP_ZSTD'])('%s round-trips runs and random bytes of any length', async (name) => {
  const { id, compress } = await loadCompressor(name);
  const decompress = await loadCodec(id);
  const segment = fc.oneof(
    fc.uint8Array({ minLength: 1, size: 'medium' }),
    fc.integer({ min: 1, max: 600 }).map((length) => Buffer.alloc(length)),
  );
  const samples = await fc.sample(fc.array(segment, { minLength: 1 }), { seed: 1, numRuns: name === 'LZO' ? 500 : 10 });
  for (const bytes of [...samples.map((segments) => Buffer.concat(segments)), randomBytes(300_000)])
    expect(decompress(Buffer.from(compress(bytes)), bytes.length).equals(bytes)).toBe(true);
});

test('an unsupported or ambiguous codec falls back to GZ, and encryption is rejected', () => {
  const resolveCompression = (settings, codec?) => {
    const warnings = [];
    return [
      getFamilyFormat({ name: 'a', settings }, codec, (text) => warnings.push(text)).compression,
      warnings.length,
    ];
  };
  expect(resolveCompression({ COMPRESSION: 'BZIP2' })).toEqual(['GZ', 1]);
  expect(resolveCompression({ COMPRESSION: 'ZSTD' })).toEqual(['GZ', 1]);
  expect(resolveCompression({ COMPRESSION: 'zstd' }, 'org.apache.hadoop.io.compress.ZStandardCodec')).toEqual([
    'HADOOP_ZSTD',
    0,
  ]);
  expect(() => resolveCompression({ ENCRYPTION: 'AES' })).toThrow(/in plaintext/);
});
