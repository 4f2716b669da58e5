import { toDataView } from '../../hbase/hfile/cell-block.ts';
import { CellBuffer, CellSlices } from '../../hbase/hfile/cell-buffer.ts';
import { HFile } from '../../hbase/hfile/hfile.ts';
import { CHUNK_BYTES, type SourceFile } from '../formats/files.ts';
import type { RowRange } from '../scan/keys.ts';
import { scanRegion } from '../scan/region-scan.ts';
import { ALL_VERSIONS } from '../scan/source.ts';
import type { RollingHFileWriter, SortedFile } from './rolling-hfile-writer.ts';

export interface MergeContext {
  openFile(file: Pick<SortedFile, 'path' | 'size'>): SourceFile;
  /** Creates a writer for intermediate files. */
  createWriter(): RollingHFileWriter;
}

/** Each open file buffers a block, its index and two chunks. */
const MAX_OPEN_FILES = 64;

/** Merges the cells in `range` from files of one family. Of duplicate keys, the highest sequence id wins, then the last file. */
export async function mergeFiles(
  files: SortedFile[],
  range: RowRange,
  writer: RollingHFileWriter,
  context: MergeContext,
): Promise<SortedFile[]> {
  let inputs = files;
  while (inputs.length > MAX_OPEN_FILES) {
    const merged: SortedFile[] = [];
    for (let first = 0; first < inputs.length; first += MAX_OPEN_FILES)
      merged.push(
        ...(await mergeOnce(inputs.slice(first, first + MAX_OPEN_FILES), range, context.createWriter(), context)),
      );
    // Files that already have the maximum size cannot be merged into fewer.
    if (merged.length >= inputs.length) break;
    inputs = merged;
  }
  return mergeOnce(inputs, range, writer, context);
}

async function mergeOnce(
  files: SortedFile[],
  range: RowRange,
  writer: RollingHFileWriter,
  { openFile }: MergeContext,
): Promise<SortedFile[]> {
  const name = files[0]?.family ?? '';
  const family = {
    name,
    maxVersions: ALL_VERSIONS,
    minVersions: 0,
    keepsDeletedCells: false,
    newVersionBehavior: false,
    isMob: false,
  };
  const ranked = files.map((file, rank) => ({ ...file, name: `_SeqId_${rank}_`, keepsSequenceIds: true }));
  const opener = { open: (path: string, size = 0) => HFile.open(openFile({ path, size })) };
  // With `asOf: 0`, no cell has expired.
  const scanOptions = { asOf: 0, raw: true, versions: ALL_VERSIONS };
  const [buffer, slices, familyBytes] = [new CellBuffer(), new CellSlices(), toDataView(Buffer.from(name))];

  async function flush(): Promise<void> {
    if (buffer.length > 0) await writer.append(buffer.view, buffer.cells);
    buffer.clear();
  }

  for await (const cells of scanRegion(opener, ranked, range, [{ family }], scanOptions)) {
    for (let i = 0; i < cells.length; i++) {
      const block = cells.getBlock(i);
      const cell = cells.getCell(i);
      buffer.add(slices.setFromBlock(block, cell), familyBytes, block.getSequenceId(cell));
    }
    if (buffer.length >= CHUNK_BYTES) await flush();
  }
  await flush();
  await writer.roll();
  return writer.files;
}
