import { SnapferryError } from '../../common/errors.ts';
import { quoteSensitive } from '../../common/redaction.ts';
import {
  CELL_STRIDE,
  CellBlock,
  compareQualifiers,
  compareRows,
  compareVersions,
  toDataView,
} from '../../hbase/hfile/cell-block.ts';
import { DataBlockReader } from '../../hbase/hfile/data-block-reader.ts';
import type { HFile } from '../../hbase/hfile/hfile.ts';
import { CLIENT_TAGS, selectTags } from '../../hbase/hfile/tags.ts';
import { parseTableName } from '../../hbase/snapshot/layout.ts';
import { getMobRegionName } from '../../hbase/snapshot/region.ts';
import { resolveStoreFilePath } from '../../hbase/snapshot/store-file.ts';
import type { FileOpener } from './file-opener.ts';
import { formatKey } from './keys.ts';
import { CellBatch } from './source.ts';
import type { TableFiles } from './table.ts';

const POINTER_TAG = 5;
const TABLE_TAG = 6;
const LENGTH_BYTES = 4;
const BATCH_BYTES = 2 ** 20;
const READ_CHUNK_BYTES = 2 ** 19;
const MAX_OPEN_FILES = 64;

/** Resolves a table's MOB reference cells to file paths. */
export class MobPointers {
  private readonly table: TableFiles;
  private readonly families: Set<string>;
  private readonly paths = new Map<string, string>();

  constructor(table: TableFiles) {
    this.table = table;
    this.families = new Set(table.families.filter(({ isMob }) => isMob).map(({ name }) => name));
  }

  /** Returns a `StoreFile.path` under the table that wrote the cell, or undefined for an inline value. */
  getMobPath(block: CellBlock, cell: number): string | undefined {
    if (block.getTagsLength(cell) === 0 || !block.findTag(cell, POINTER_TAG)) return undefined;
    const family = block.getFamily(cell).toString();
    if (!this.families.has(family)) return undefined;
    const owner = block.findTag(cell, TABLE_TAG)?.toString() ?? this.table.name;
    const name = block.getValue(cell).toString('utf8', LENGTH_BYTES);
    const key = `${owner}/${family}/${name}`;
    try {
      if (!this.paths.has(key))
        this.paths.set(key, resolveStoreFilePath(parseTableName(owner), getMobRegionName(owner), family, name));
    } catch {
      throw new SnapferryError('damaged', `In ${this.table.name}, ${describeCell(block, cell)} points to no MOB file.`);
    }
    return this.paths.get(key);
  }
}

/** Replaces MOB references with their values. */
export async function* withMobValues(
  batches: AsyncIterable<CellBatch>,
  table: TableFiles,
  opener: FileOpener,
): AsyncGenerator<CellBatch> {
  const pointers = new MobPointers(table);
  // LRU cache.
  const files = new Map<string, MobFile>();
  const resolved = new CellBatch();
  const values = new CellBlock();
  let used = 0;

  async function getFile(path: string): Promise<MobFile> {
    const file = files.get(path) ?? new MobFile(await opener.open(path));
    files.delete(path);
    files.set(path, file);
    if (files.size > MAX_OPEN_FILES) files.delete(files.keys().next().value as string);
    return file;
  }

  function* flush(minCapacity = 0): Generator<CellBatch> {
    if (resolved.length > 0) yield resolved;
    resolved.length = 0;
    used = 0;
    values.reset(
      minCapacity > values.values.length ? Buffer.allocUnsafe(Math.max(minCapacity, BATCH_BYTES)) : values.values,
    );
  }

  for await (const cells of batches) {
    for (let i = 0; i < cells.length; i++) {
      const block = cells.getBlock(i);
      const cell = cells.getCell(i);
      const path = pointers.getMobPath(block, cell);
      if (path === undefined) {
        resolved.push(block, cell, cells.startsRow(i));
        continue;
      }
      const value = await (await getFile(path)).readValue(block, cell);
      if (used + value.length > values.values.length) yield* flush(value.length);
      const copy = values.copyKey(block, cell);
      values.setValue(copy, used, value.length);
      const tags = selectTags(block, cell, CLIENT_TAGS);
      if (tags) {
        values.append(toDataView(tags), 0, tags.length);
        values.setTags(copy, tags.length);
      }
      used += value.copy(values.values, used);
      resolved.push(values, copy, cells.startsRow(i));
    }
    yield* flush();
  }
}

/** A forward-only reader, since a scan requests keys in ascending order. */
class MobFile {
  private readonly hfile: HFile;
  private readonly block = new CellBlock();
  private cell = 0;
  private reader: DataBlockReader | undefined;

  constructor(hfile: HFile) {
    this.hfile = hfile;
  }

  async readValue(pointers: CellBlock, pointer: number): Promise<Buffer> {
    const { block } = this;
    let order = -1;
    do {
      for (; this.cell < block.end; this.cell += CELL_STRIDE) {
        order =
          compareRows(block, this.cell, pointers, pointer) ||
          compareQualifiers(block, this.cell, pointers, pointer) ||
          compareVersions(block, this.cell, pointers, pointer);
        if (order >= 0) break;
      }
    } while (order < 0 && (await this.advanceTo(pointers.getRow(pointer))));
    const length = pointers.valueView.getInt32(pointers.getValueOffset(pointer));
    if (order === 0 && block.getValueLength(this.cell) === length) return block.getValue(this.cell);
    throw new SnapferryError(
      'damaged',
      `${this.hfile.file.name} lacks the value of ${describeCell(pointers, pointer)}.`,
      undefined,
      this.hfile.file.location,
    );
  }

  private async advanceTo(row: Buffer): Promise<boolean> {
    const { hfile } = this;
    const offset = (await hfile.findBlockBefore(row))?.offset ?? 0;
    if (!this.reader || offset > this.reader.position + 2 * READ_CHUNK_BYTES)
      this.reader = new DataBlockReader(hfile, offset, hfile.dataEnd, { chunkBytes: READ_CHUNK_BYTES });
    this.cell = 0;
    return this.reader.next(this.block, offset);
  }
}

function describeCell(block: CellBlock, cell: number): string {
  const column = `${formatKey(block.getFamily(cell))}:${formatKey(block.getQualifier(cell))}`;
  return `column ${quoteSensitive(column)} of row ${quoteSensitive(formatKey(block.getRow(cell)))}`;
}
