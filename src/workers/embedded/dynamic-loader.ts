import { closeSync, openSync, readSync } from 'node:fs';

const ELF64_LITTLE_ENDIAN = Buffer.from('\x7fELF\x02\x01', 'latin1');
const PT_INTERP = 3;

/** Returns the dynamic loader that a 64-bit ELF program names in its first page. Undefined for any other file. */
export function findDynamicLoader(program: string): string | undefined {
  const page = Buffer.alloc(4096);
  const descriptor = openSync(program, 'r');
  try {
    readSync(descriptor, page);
  } finally {
    closeSync(descriptor);
  }
  if (page.indexOf(ELF64_LITTLE_ENDIAN) !== 0) return undefined;
  const readOffset = (position: number): number => Number(page.readBigUInt64LE(position));
  const [start, entryBytes] = [readOffset(0x20), page.readUInt16LE(0x36)];
  const end = Math.min(start + entryBytes * page.readUInt16LE(0x38), page.length - entryBytes);
  for (let entry = start; entry < end; entry += entryBytes) {
    if (page.readUInt32LE(entry) !== PT_INTERP) continue;
    const offset = readOffset(entry + 0x08);
    return /^([^\0]+)\0/.exec(page.toString('utf8', offset, offset + readOffset(entry + 0x20)))?.[1];
  }
  return undefined;
}
