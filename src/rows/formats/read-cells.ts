import { DecodeError } from '../../common/errors.ts';
import type { CellSlices } from '../../hbase/hfile/cell-buffer.ts';
import { ByteReader } from '../../store/byte-reader.ts';
import { readAhead } from '../../store/read-ahead.ts';
import { concatChunks } from '../../store/reading.ts';
import type { SourceFile } from './files.ts';
import { LineReader } from './line-reader.ts';
import { EXPORT_CLASSES } from './result-format.ts';
import { createResultVisitor } from './result-visitor.ts';
import { parseHeader, SEQUENCE_MAGIC } from './sequence-file.ts';
import { MAX_HEADER_BYTES, RecordReader, translateReadError } from './sequence-reader.ts';

/** An arbitrary byte range of a file. Each record belongs to exactly one of the spans that cover the file. */
export interface Span {
  start: number;
  end: number;
}

const READ_AHEAD_BYTES = 8 * 2 ** 20;
const UNSUPPORTED_SIGNATURES: [hex: RegExp, what: string, hint: string][] = [
  [/^(fffe|feff|7b00|007b)/, 'is in UTF-16', 'Save it as UTF-8.'],
  [/^(1f8b|28b52ffd|504b0304|425a68)/, 'is a compressed archive', 'Decompress it first.'],
  [/^44415441424c4b/, 'is an HFile', 'Specify the files that Export or "rows export" wrote.'],
];

/**
 * Passes each cell in a span of a SequenceFile or JSON Lines file to `visitCell`, and yields after each chunk. All errors
 * are completed with the file and the record. `now` is the default timestamp.
 */
export async function* readCells(
  file: SourceFile,
  { start, end }: Span,
  now: number,
  visitCell: (slices: CellSlices) => void,
): AsyncGenerator<void> {
  const openAtOffset = (offset: number): ByteReader =>
    new ByteReader(readAhead(file.read, offset, file.size, READ_AHEAD_BYTES));
  const head = await concatChunks(file.read(0, Math.min(file.size, MAX_HEADER_BYTES)));
  let reader: RecordReader | LineReader | undefined;
  try {
    if (head.subarray(0, 3).equals(SEQUENCE_MAGIC.subarray(0, 3))) {
      const header = await parseHeader(head, EXPORT_CLASSES);
      const offset = Math.max(start, header.length);
      reader = new RecordReader(openAtOffset(offset), header, offset, end);
      if (start > 0) await reader.skipToMarker();
      for (const visit = createResultVisitor(visitCell); await reader.next(visit);) yield;
    } else {
      const [, reason, hint] = UNSUPPORTED_SIGNATURES.find(([hex]) => hex.test(head.toString('hex', 0, 8))) ?? [];
      if (reason) throw new DecodeError('undecodable', reason, hint);
      // Start one byte early to detect a line that starts exactly at `start`.
      const offset = Math.max(0, start - 1);
      reader = new LineReader(openAtOffset(offset), offset, end, now);
      if (start > 0) await reader.skipLine();
      while (await reader.next(visitCell)) yield;
    }
  } catch (error) {
    throw translateReadError(error, file.name, reader?.location);
  }
}
