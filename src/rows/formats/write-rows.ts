import { randomBytes } from 'node:crypto';
import { BufferWriter } from '../../hbase/hfile/buffer-writer.ts';
import type { RowRange } from '../scan/keys.ts';
import { CellBatch, type RowSource, type ScanOptions } from '../scan/source.ts';
import { CHUNK_BYTES, type FileHost, FileSink } from './files.ts';
import { ResultEncoder } from './result-encoder.ts';
import { EXPORT_CLASSES } from './result-format.ts';
import { compileRowPattern } from './row-pattern.ts';
import { type SequenceCodec, SequenceEncoder, type SequenceFormat, SYNC_BYTES } from './sequence-file.ts';
import { formatScan } from './text-formats.ts';

export const ROW_FORMATS = ['sequence', 'jsonl'] as const;

export interface RowFileFormat {
  format: (typeof ROW_FORMATS)[number];
  compression: SequenceFormat['compression'];
  codec?: SequenceCodec;
  /** Maximum cells per record. */
  batch?: number;
  /** Exports only the rows whose key matches. */
  rowRegex?: string;
}

/** Writes the cells of `ranges` into one file, and returns their counts. */
export async function writeRows(
  source: RowSource,
  ranges: RowRange[],
  options: ScanOptions,
  { path, ...format }: RowFileFormat & { path: string },
  host: FileHost,
): Promise<{ rows: number; cells: number; bytes: number }> {
  const counts = { rows: 0, cells: 0 };
  const counted = withCounts(
    format.rowRegex === undefined ? source : filterRows(source, compileRowPattern(format.rowRegex)),
    counts,
  );
  const write = format.format === 'jsonl' ? writeLines : writeRecords;
  const sink = await write(counted, ranges, options, (output) => new FileSink(host, path, output), format);
  await sink.commit();
  return { ...counts, bytes: sink.size };
}

async function writeLines(
  source: RowSource,
  ranges: RowRange[],
  options: ScanOptions,
  openSink: (output: BufferWriter) => FileSink,
): Promise<FileSink> {
  const output = new BufferWriter();
  const sink = openSink(output);
  for (const range of ranges) {
    for await (const lines of formatScan(source, range, options, 'jsonl')) {
      output.append(lines);
      if (sink.isFull) await sink.drain();
    }
  }
  return sink;
}

async function writeRecords(
  source: RowSource,
  ranges: RowRange[],
  options: ScanOptions,
  openSink: (output: BufferWriter) => FileSink,
  { compression, codec, batch }: RowFileFormat,
): Promise<FileSink> {
  // The sync marker is random because a value may contain another export's markers.
  const encoder = await SequenceEncoder.create({ ...EXPORT_CLASSES, compression }, randomBytes(SYNC_BYTES), codec);
  const results = new ResultEncoder(batch);
  const output = compression === 'none' ? results.output : new BufferWriter();
  const sink = openSink(encoder.writeHeader(output));

  function compressPending(): void {
    if (output === results.output) return;
    encoder.writeRecords(output, results.output.written);
    results.output.length = 0;
  }

  for (const range of ranges) {
    for await (const cells of source.scan(range, options)) {
      for (
        let next = results.write(cells, 0, CHUNK_BYTES);
        next < cells.length;
        next = results.write(cells, next, CHUNK_BYTES)
      ) {
        compressPending();
        if (sink.isFull) await sink.drain();
        if (compression !== 'block') encoder.writeMarker(output);
      }
    }
  }
  results.endRecord();
  compressPending();
  return sink;
}

function withCounts(source: RowSource, counts: { rows: number; cells: number }): RowSource {
  return {
    async *scan(range, options) {
      for await (const cells of source.scan(range, options)) {
        counts.cells += cells.length;
        for (let i = 0; i < cells.length; i++) if (cells.startsRow(i)) counts.rows++;
        yield cells;
      }
    },
  };
}

function filterRows(source: RowSource, pattern: RegExp): RowSource {
  return {
    async *scan(range, options) {
      const matched = new CellBatch();
      let matches = false;
      for await (const cells of source.scan(range, options)) {
        for (let i = 0; i < cells.length; i++) {
          const block = cells.getBlock(i);
          const cell = cells.getCell(i);
          if (cells.startsRow(i))
            matches = pattern.test(block.keys.toString('utf8', block.getRowOffset(cell), block.getFamilyOffset(cell)));
          if (matches) matched.push(block, cell, cells.startsRow(i));
        }
        if (matched.length > 0) yield matched;
        matched.length = 0;
      }
    },
  };
}
