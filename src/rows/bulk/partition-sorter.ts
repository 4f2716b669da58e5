import type { CellBuffer } from '../../hbase/hfile/cell-buffer.ts';
import { loadCompressor } from '../../hbase/hfile/compressors.ts';
import type { FileHost, SourceFile } from '../formats/files.ts';
import { type HostFiles, openHostFile, type ReadingHost } from '../formats/host-files.ts';
import { ALL_ROWS } from '../scan/keys.ts';
import type { FamilyFormat } from './family-format.ts';
import { FamilySorter } from './family-sorter.ts';
import { type MergeContext, mergeFiles } from './merge-files.ts';
import { RollingHFileWriter, type SortedFile } from './rolling-hfile-writer.ts';

/** Where a task writes its sorted files, and how it reads them again. */
export interface ScratchSpace {
  host: FileHost;
  directory: string;
  openFile(file: Pick<SortedFile, 'path' | 'size'>): SourceFile;
}

const SORT_BYTES = 32 * 2 ** 20;
/** Every region's merge has to open each file that overlaps it. */
const MAX_FILES_PER_PARTITION = 48;

export function getScratchSpace(host: ReadingHost, task: HostFiles): ScratchSpace {
  return { host, directory: task.scratch, openFile: (file) => openHostFile(host, task, 'output', file) };
}

export async function createMergeContext(
  family: FamilyFormat,
  { host, directory, openFile }: ScratchSpace,
): Promise<MergeContext> {
  const compressor = await loadCompressor(family.compression);
  let count = 0;
  return {
    openFile,
    createWriter: () => new RollingHFileWriter(family, compressor, host, () => `${directory}/${count++}`),
  };
}

/** Sorts the cells of all families into HFiles, in bounded memory. */
export class PartitionSorter {
  /** By family. Call `drain` regularly while adding cells. */
  readonly pending: Map<string, CellBuffer>;
  readonly #families: { sorter: FamilySorter; context: MergeContext }[];

  private constructor(families: { name: string; sorter: FamilySorter; context: MergeContext }[]) {
    this.#families = families;
    this.pending = new Map(families.map(({ name, sorter }) => [name, sorter.pending]));
  }

  /** `boundaries` are the table's region boundaries, in hex. */
  static async create(families: FamilyFormat[], boundaries: string[], scratch: ScratchSpace): Promise<PartitionSorter> {
    const toSorter = async (family: FamilyFormat, index: number) => {
      const context = await createMergeContext(family, { ...scratch, directory: `${scratch.directory}/${index}` });
      return { name: family.name, context, sorter: new FamilySorter(context.createWriter(), boundaries) };
    };
    return new PartitionSorter(await Promise.all(families.map(toSorter)));
  }

  async drain(): Promise<void> {
    const isFull = this.#families.reduce((sum, { sorter }) => sum + sorter.pending.length, 0) >= SORT_BYTES;
    for (const { sorter } of this.#families) await (isFull ? sorter.sortAndWrite() : sorter.writeIfInOrder());
  }

  async finish(): Promise<SortedFile[]> {
    const files: SortedFile[] = [];
    for (const { sorter, context } of this.#families) {
      await sorter.sortAndWrite();
      await sorter.writer.roll();
      const written = sorter.writer.files;
      const isFragmented = written.length > MAX_FILES_PER_PARTITION;
      files.push(...(isFragmented ? await mergeFiles(written, ALL_ROWS, context.createWriter(), context) : written));
    }
    return files;
  }
}
