// A cell's tags are a sequence of: uint16 length of type and data, type byte, data.
import type { CellBlock } from './cell-block.ts';

const ACL_TAG = 1;
/** Label ordinals, their serialization format, and the expression as text. */
export const VISIBILITY_TAGS = [2, 4, 7];
export const ACCESS_TAGS = [ACL_TAG, ...VISIBILITY_TAGS];
export const TTL_TAG = 8;
/** The tags that a client sets. All others describe how one table stores the cell, such as a MOB reference. */
export const CLIENT_TAGS = [...ACCESS_TAGS, TTL_TAG];

const HEADER_BYTES = 3;

export function containsTag(view: DataView, offset: number, length: number, types: number[]): boolean {
  for (let i = offset; i + HEADER_BYTES <= offset + length; i += 2 + view.getUint16(i))
    if (types.includes(view.getUint8(i + 2))) return true;
  return false;
}

export function hasTag(block: CellBlock, cell: number, types: number[]): boolean {
  return containsTag(block.keyView, block.getTagsOffset(cell), block.getTagsLength(cell), types);
}

/** Each tag with its header, as a view of `tags`. */
export function splitTags(tags: Buffer = Buffer.alloc(0)): Buffer[] {
  const list: Buffer[] = [];
  for (let i = 0; i + HEADER_BYTES <= tags.length; i += 2 + tags.readUInt16BE(i))
    list.push(tags.subarray(i, i + 2 + tags.readUInt16BE(i)));
  return list;
}

/** A copy of the cell's tags of the given types. Undefined if it has none. */
export function selectTags(block: CellBlock, cell: number, types: number[]): Buffer | undefined {
  if (!hasTag(block, cell, types)) return undefined;
  const offset = block.getTagsOffset(cell);
  const tags = splitTags(block.keys.subarray(offset, offset + block.getTagsLength(cell)));
  return Buffer.concat(tags.filter((tag) => types.includes(tag.readUInt8(2))));
}

/** Whether the bytes are complete tags, all of them in `CLIENT_TAGS`. */
export function isClientTagList(view: DataView, offset: number, length: number): boolean {
  const end = offset + length;
  let i = offset;
  while (i + HEADER_BYTES <= end && view.getUint16(i) > 0 && CLIENT_TAGS.includes(view.getUint8(i + 2)))
    i += 2 + view.getUint16(i);
  return i === end;
}
