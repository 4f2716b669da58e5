// The CPU-bound part of a replay. All I/O goes through the host, so it can run in any thread.

import { pMapIterable } from 'p-map';
import { SnapferryError } from '../../common/errors.ts';
import { findFirstIndex } from '../../common/find-first-index.ts';
import { BufferReader } from '../../hbase/hfile/buffer-reader.ts';
import { CELL_STRIDE, CellBlock, compareBytes, toDataView } from '../../hbase/hfile/cell-block.ts';
import { type CellBuffer, CellSlices } from '../../hbase/hfile/cell-buffer.ts';
import { DataBlockReader } from '../../hbase/hfile/data-block-reader.ts';
import { HFile } from '../../hbase/hfile/hfile.ts';
import { getNextCellOffset, readCell } from '../../hbase/rpc/key-values.ts';
import type { LogFile } from '../../repository/wal/log-files.ts';
import type { LogRange } from '../../repository/wal/recovery-point.ts';
import { decodeSegment } from '../../repository/wal/segment.ts';
import type { FamilyFormat } from '../../rows/bulk/family-format.ts';
import { getScratchSpace, PartitionSorter } from '../../rows/bulk/partition-sorter.ts';
import type { SortedFile } from '../../rows/bulk/rolling-hfile-writer.ts';
import { CHUNK_BYTES } from '../../rows/formats/files.ts';
import { type HostFiles, openHostFile, type ReadingHost } from '../../rows/formats/host-files.ts';
import type { SequenceLimitReader, SequenceLimits } from './sequence-limits.ts';

/** The input is the backup root. Each written cell keeps its sequence id, so the files may be merged in any order. */
export interface ReplayTask extends HostFiles {
  kind: 'replay';
  files: LogFile[];
  base: string;
  log: LogRange;
  families: FamilyFormat[];
  /** The table's region boundaries, in hex. */
  boundaries: string[];
}

export interface ReplayHost extends ReadingHost {
  getSequenceLimits: SequenceLimitReader;
}

/** Whether a cell of an entry near one of the two backups is replayed. */
type CellSelector = (row: Buffer, family: string, sequenceId: number, writeTime: number) => Promise<boolean>;

const READ_AHEAD_FILES = 8;
const ROW_LENGTH_OFFSET = 12;

/** Sorts the edits of `task.files` that lie in the range into HFiles. */
export async function runReplayTask(
  task: ReplayTask,
  host: ReplayHost,
): Promise<{ readCount: number; keptCount: number; files: SortedFile[] }> {
  const sorter = await PartitionSorter.create(task.families, task.boundaries, getScratchSpace(host, task));
  const replayer = new Replayer(task, sorter, createCellSelector(task, host));
  const readSegment = async (file: LogFile): Promise<[LogFile, Uint8Array | undefined]> => [
    file,
    file.bulkSequenceId === undefined ? await host.read('input', file.path, 0, file.size) : undefined,
  ];
  for await (const [file, bytes] of pMapIterable(task.files, readSegment, { concurrency: READ_AHEAD_FILES })) {
    if (bytes)
      await replayer.addSegment(decodeSegment(task.urls.input, file.path, Buffer.from(bytes.buffer, 0, file.size)));
    else await replayer.addBulkFile(await HFile.open(openHostFile(host, task, 'input', file)), file);
  }
  return { readCount: replayer.cellCount, keptCount: replayer.cellCount, files: await sorter.finish() };
}

class Replayer {
  cellCount = 0;
  readonly #log: LogRange;
  readonly #sorter: PartitionSorter;
  readonly #families: { name: DataView; cells: CellBuffer }[];
  readonly #isSelected: CellSelector;

  constructor({ log }: ReplayTask, sorter: PartitionSorter, isSelected: CellSelector) {
    this.#log = log;
    this.#sorter = sorter;
    this.#families = [...sorter.pending].map(([name, cells]) => ({ name: toDataView(Buffer.from(name)), cells }));
    this.#isSelected = isSelected;
  }

  async addSegment(entries: Buffer): Promise<void> {
    const input = new BufferReader(entries);
    while (input.remaining > 0) {
      const [sequenceId, writeTime] = [input.readInt64(), input.readInt64()];
      const start = input.skip(input.readInt32());
      if (writeTime <= this.#log.after || writeTime > this.#log.until) continue;
      const isNearBackup = this.#isNearBackup(writeTime);
      for (let offset = start; offset < input.position; offset = getNextCellOffset(entries, offset)) {
        if (isNearBackup) {
          const { row, family } = readCell(entries, offset);
          if (!(await this.#isSelected(row, family.toString(), sequenceId, writeTime))) continue;
        }
        this.#addCell(input.view, offset, sequenceId);
      }
    }
    await this.#sorter.drain();
  }

  async addBulkFile(hfile: HFile, { bulkSequenceId = 0, firstWriteTime }: LogFile): Promise<void> {
    const reader = new DataBlockReader(hfile, 0, hfile.dataEnd, { chunkBytes: CHUNK_BYTES });
    const [block, slices] = [new CellBlock(), new CellSlices()];
    try {
      for (let isFirst = true; await reader.next(block); isFirst = false) {
        // The whole file is in one region and one family.
        if (
          isFirst &&
          this.#isNearBackup(firstWriteTime) &&
          !(await this.#isSelected(block.getRow(0), block.getFamily(0).toString(), bulkSequenceId, firstWriteTime))
        )
          return;
        const { name, cells } = this.#findFamily(block.keyView, block.getFamilyOffset(0), block.getFamilyLength(0));
        for (let cell = 0; cell < block.end; cell += CELL_STRIDE)
          cells.add(slices.setFromBlock(block, cell), name, bulkSequenceId);
        this.cellCount += block.end / CELL_STRIDE;
        await this.#sorter.drain();
      }
    } finally {
      await reader.close();
    }
  }

  #isNearBackup(writeTime: number): boolean {
    return writeTime <= this.#log.baseUntil || writeTime > (this.#log.endBackup?.from ?? Infinity);
  }

  /** An RPC cell is an HFile cell with a length before it, and without a sequence id or an empty list of tags. */
  #addCell(view: DataView, offset: number, sequenceId: number): void {
    const length = view.getInt32(offset);
    const familyOffset = offset + ROW_LENGTH_OFFSET + 2 + view.getUint16(offset + ROW_LENGTH_OFFSET);
    const { cells } = this.#findFamily(view, familyOffset + 1, view.getUint8(familyOffset));
    cells.cells.push(cells.length);
    cells.copy(view, offset + 4, length);
    if (length === 8 + view.getInt32(offset + 4) + view.getInt32(offset + 8)) cells.writeUint16(0);
    cells.writeVLong(sequenceId);
    this.cellCount++;
  }

  #findFamily(view: DataView, offset: number, length: number): { name: DataView; cells: CellBuffer } {
    for (const family of this.#families)
      if (compareBytes(view, offset, length, family.name, 0, family.name.byteLength) === 0) return family;
    const name = Buffer.from(view.buffer, view.byteOffset + offset, length).toString();
    throw new SnapferryError('damaged', `The log has a cell of family ${name}, which the base backup's table lacks.`);
  }
}

/** A snapshot has edits from after its creation time, so only its sequence ids tell which edits it has. */
function createCellSelector({ base, log }: ReplayTask, host: ReplayHost): CellSelector {
  const createLookup = (snapshot: string): ((row: string, family: string) => Promise<number | undefined>) => {
    const regions: SequenceLimits[] = [];
    return async (row, family) => {
      const index = findFirstIndex(0, regions.length, (i) => (regions[i] as SequenceLimits).startRow > row);
      let region = regions[index - 1];
      if (!region || (region.stopRow !== '' && row >= region.stopRow)) {
        region = await host.getSequenceLimits(snapshot, row);
        regions.splice(index, 0, region);
      }
      return region.ids.find(([name]) => name === family)?.[1];
    };
  };
  const { endBackup } = log;
  const [getBaseId, getEndId] = [createLookup(base), createLookup(endBackup?.name ?? '')];
  return async (row, family, sequenceId, writeTime) => {
    const key = row.toString('hex');
    if (writeTime <= log.baseUntil && sequenceId <= ((await getBaseId(key, family)) ?? -1)) return false;
    if (!endBackup || writeTime <= endBackup.from) return true;
    const endId = await getEndId(key, family);
    return endId === undefined ? writeTime < endBackup.creationTime : sequenceId <= endId;
  };
}
