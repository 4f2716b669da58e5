// Converts cells to and from objects, for user filters and for markers that an import synthesizes.
import { CellType, type CellTypeName, TYPE_NAMES, toDataView } from '../../hbase/hfile/cell-block.ts';
import { CellSlices } from '../../hbase/hfile/cell-buffer.ts';
import type { Cell } from '../scan/iterate.ts';

export type Int64Parts = Pick<CellSlices, 'timeHigh' | 'timeLow'>;

export function toInt64Parts(time: bigint): Int64Parts {
  return { timeHigh: Number(BigInt.asIntN(32, time >> 32n)), timeLow: Number(BigInt.asIntN(32, time)) };
}

export function isFamilyMarker(type: number): boolean {
  return type === CellType.DeleteFamily || type === CellType.DeleteFamilyVersion;
}

export function copyToBuffer(view: DataView, offset: number, length: number): Buffer {
  return length === 0 ? Buffer.alloc(0) : Buffer.from(new Uint8Array(view.buffer, view.byteOffset + offset, length));
}

export function toCell(slices: CellSlices): Cell {
  const { keys } = slices;
  return {
    row: copyToBuffer(keys, slices.row, slices.rowLength),
    family: copyToBuffer(keys, slices.family, slices.familyLength),
    qualifier: copyToBuffer(keys, slices.qualifier, slices.qualifierLength),
    timestamp: (BigInt(slices.timeHigh) << 32n) | BigInt(slices.timeLow >>> 0),
    type: TYPE_NAMES.get(slices.type) as CellTypeName,
    value: copyToBuffer(slices.values, slices.value, slices.valueLength),
  };
}

/** Keeps the tags of `replaced`. */
export function toSlices({ row, family, qualifier, timestamp, type, value }: Cell, replaced: CellSlices): CellSlices {
  const { tagsLength } = replaced;
  return Object.assign(new CellSlices(), toInt64Parts(timestamp), {
    keys: toDataView(Buffer.concat([row, family, qualifier, copyToBuffer(replaced.keys, replaced.tags, tagsLength)])),
    values: toDataView(value),
    rowLength: row.length,
    family: row.length,
    familyLength: family.length,
    qualifier: row.length + family.length,
    qualifierLength: qualifier.length,
    type: CellType[type],
    valueLength: value.length,
    tags: row.length + family.length + qualifier.length,
    tagsLength,
  });
}
