import { loadCompressor } from '../../src/hbase/hfile/compressors.ts';
import { HFileWriter } from '../../src/hbase/hfile/hfile-writer.ts';
import { toPlainCells } from './hfile-writer.ts';

export const ENCODINGS = ['NONE', 'PREFIX', 'DIFF', 'FAST_DIFF', 'ROW_INDEX_V1'];
export const CODECS = ['NONE', 'GZ', 'LZO', 'SNAPPY', 'LZ4', 'ZSTD', 'BROTLI'];

export async function writeCells(cells, layout, batch = 50) {
  const writer = new HFileWriter(layout, await loadCompressor(layout.compression));
  for (let first = 0; first < cells.length; first += batch) {
    const plain = toPlainCells(cells.slice(first, first + batch));
    writer.append(plain.view, plain.cells);
    plain.bytes.fill(0);
  }
  writer.finish();
  return writer.output.detach();
}
