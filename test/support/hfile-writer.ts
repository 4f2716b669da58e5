import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { BufferWriter } from '../../src/hbase/hfile/buffer-writer.ts';
import { CellType, toDataView } from '../../src/hbase/hfile/cell-block.ts';
import { CellBuffer, CellSlices } from '../../src/hbase/hfile/cell-buffer.ts';
import { HFileWriter } from '../../src/hbase/hfile/hfile-writer.ts';

const TTL_TAG = 8;

/** Keys and values are in hex. */
export function toPlainCells(cells) {
  const plain = new CellBuffer();
  for (const cell of cells) {
    const [row, family, qualifier, value] = [cell.row, cell.family, cell.qualifier, cell.value].map((hex) =>
      Buffer.from(hex, 'hex'),
    );
    const tags =
      cell.ttl === undefined
        ? Buffer.alloc(0)
        : new BufferWriter().writeUint16(9).writeByte(TTL_TAG).writeInt64(cell.ttl).written;
    const parts = Object.assign(new CellSlices(), {
      keys: toDataView(Buffer.concat([row, qualifier, tags])),
      values: toDataView(value),
      rowLength: row.length,
      qualifier: row.length,
      qualifierLength: qualifier.length,
      timeHigh: Number(BigInt(cell.timestamp) >> 32n),
      timeLow: Number(BigInt.asIntN(32, BigInt(cell.timestamp))),
      type: CellType[cell.type],
      valueLength: value.length,
      tags: row.length + qualifier.length,
      tagsLength: tags.length,
    });
    plain.add(parts, toDataView(family), cell.sequenceId);
  }
  return plain;
}

/** An HFile without encoding, compression or a range of times, of cells that are already in order. */
export function encodeHFile(cells, cellsPerBlock) {
  const plain = toPlainCells(cells);
  const writer = new HFileWriter({ encoding: 'NONE', blockBytes: Infinity }, { id: 2, compress: (bytes) => bytes });
  for (let first = 0; first < cells.length; first += cellsPerBlock) {
    writer.append(plain.view, plain.cells, first, Math.min(cells.length, first + cellsPerBlock));
    writer.endBlock();
  }
  writer.finish({ TIMERANGE: undefined });
  return writer.output.detach();
}

/** Writes an HFile to a root, and returns its entry in a region's files. */
export function storeHFile(root, family, name, bytes) {
  const path = `data/default/t/0/${family}/${name}`;
  mkdirSync(dirname(join(root, 'archive', path)), { recursive: true });
  writeFileSync(join(root, 'archive', path), bytes);
  return { family, name, path, size: bytes.length };
}
