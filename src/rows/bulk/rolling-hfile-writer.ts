import { BufferWriter } from '../../hbase/hfile/buffer-writer.ts';
import { toDataView } from '../../hbase/hfile/cell-block.ts';
import { compareKeys, getRow, KEY_OFFSET } from '../../hbase/hfile/cell-buffer.ts';
import type { Compressor } from '../../hbase/hfile/compressors.ts';
import { HFileWriter } from '../../hbase/hfile/hfile-writer.ts';
import { type FileHost, FileSink } from '../formats/files.ts';
import type { FamilyFormat } from './family-format.ts';

/** A written HFile, with rows and cells in hex. Stored in the working directory. */
export interface SortedFile {
  family: string;
  path: string;
  size: number;
  firstRow: string;
  lastRow: string;
  /** The first and last cell, unencoded and truncated after the key. */
  first: string;
  last: string;
}

/** The default `hbase.hregion.max.filesize`. */
const MAX_FILE_BYTES = 10 * 2 ** 30;

/** Whether every cell of `a` sorts before every cell of `b`. */
export function isFileBefore(a: SortedFile, b: SortedFile): boolean {
  return compareKeys(toDataView(Buffer.from(a.last, 'hex')), 0, toDataView(Buffer.from(b.first, 'hex')), 0) < 0;
}

/** Writes the cells of one family into a sequence of HFiles. */
export class RollingHFileWriter {
  private readonly family: FamilyFormat;
  private readonly compressor: Compressor;
  private readonly host: FileHost;
  private readonly nextPath: () => string;
  readonly files: SortedFile[] = [];
  private current?: { writer: HFileWriter; sink: FileSink; first: string; firstRow: string };

  constructor(family: FamilyFormat, compressor: Compressor, host: FileHost, nextPath: () => string) {
    this.family = family;
    this.compressor = compressor;
    this.host = host;
    this.nextPath = nextPath;
  }

  /** Whether the cell can be appended without rolling the file. */
  canAppend(view: DataView, cell: number): boolean {
    return !this.current || compareKeys(this.current.writer.lastCell, 0, view, cell) < 0;
  }

  /** The cells must be sorted, and there must be at least one. */
  async append(view: DataView, cells: number[], from = 0, to = cells.length): Promise<void> {
    if (!this.current) {
      const writer = new HFileWriter(this.family, this.compressor);
      const [first, firstRow] = toHexKeyAndRow(view, cells[from] as number);
      this.current = { writer, sink: new FileSink(this.host, this.nextPath(), writer.output), first, firstRow };
    }
    const { writer, sink } = this.current;
    writer.append(view, cells, from, to);
    if (writer.size >= MAX_FILE_BYTES) await this.roll();
    else if (sink.isFull) await sink.drain();
  }

  /** Finishes the open file. Returns false if none is open. */
  async roll(): Promise<boolean> {
    if (!this.current) return false;
    const { writer, sink, first, firstRow } = this.current;
    this.current = undefined;
    const now = new BufferWriter().writeInt64(Date.now()).written;
    writer.finish({ BULKLOAD_TIMESTAMP: now, 'hfile.CREATE_TIME_TS': now });
    await sink.commit();
    const [last, lastRow] = toHexKeyAndRow(writer.lastCell, 0);
    this.files.push({ family: this.family.name, path: sink.path, size: sink.size, firstRow, lastRow, first, last });
    return true;
  }
}

function toHexKeyAndRow(view: DataView, cell: number): [head: string, row: string] {
  const head = Buffer.from(view.buffer, view.byteOffset + cell, KEY_OFFSET + view.getInt32(cell));
  return [head.toString('hex'), getRow(view, cell).toString('hex')];
}
