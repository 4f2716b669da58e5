import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { loadCodec } from '../../../../src/hbase/hfile/codecs.ts';
import { corpusHFiles } from '../../../support/hfiles.ts';

// The lab's HBase cannot write these three, so the samples are from libbz2, liblzma and a framed zstd block.
const text = Buffer.from('ferry '.repeat(40));

test('bzip2', async () => {
  const stream = '425a683931415926535917fae92400003b9180400003001020200030cd0052a31a2609f1304d09c2ee48a70a1202ff5d2480';
  expect((await loadCodec(5))(Buffer.from(stream, 'hex'), text.length)).toEqual(text);
});

test('LZMA', async () => {
  const chunk = Buffer.from('5d00008000ffffffffffffffff0033194abe05fd8b4bf5201dfffffbe62000', 'hex');
  const framed = Buffer.concat([Buffer.of(0, 0, 0, text.length, 0, 0, 0, chunk.length), chunk]);
  expect((await loadCodec(7))(framed, text.length)).toEqual(text);
});

test("zstd without Hadoop's framing", async () => {
  const file = readFileSync(corpusHFiles.find((path) => path.includes('codec-zstd')));
  const framed = file.subarray(33, file.readInt32BE(29));
  const size = file.readInt32BE(12);
  const zstd = await loadCodec(6);
  const plain = zstd(framed.subarray(8), size);
  expect(plain).toHaveLength(size);
  expect(plain).toEqual(zstd(framed, size));
});
