import { BufferReader } from './buffer-reader.ts';
import { BufferWriter } from './buffer-writer.ts';

const MAX_MATCH_DISTANCE = 16384;
const MIN_MATCH_LENGTH = 4;
const HASH_BITS = 13;
const END_OF_STREAM = Buffer.of(17, 0, 0);

/** Decompresses one LZO1X stream to at most `limit` bytes. Implemented here because npm's decoders are (L)GPL. */
export function decompressLzo(compressed: Buffer, limit: number): Buffer {
  const input = new BufferReader(compressed);
  const output = Buffer.allocUnsafe(limit);
  let written = 0;

  function copy(source: Buffer, from: number, length: number): void {
    if (from < 0 || length > limit - written) throw new RangeError('LZO data is out of bounds');
    // Bytewise, because a match may overlap its output.
    for (let i = 0; i < length; i++) output[written + i] = source[from + i] as number;
    written += length;
  }

  /** A length field of zero continues in the following bytes. */
  function readLength(opcode: number, mask: number): number {
    if (opcode & mask) return opcode & mask;
    for (let length = mask; ; length += 255) {
      const next = input.readByte();
      if (next !== 0) return length + next;
    }
  }

  // An opcode below 16 depends on the literal count of the previous instruction.
  let literalCount = (compressed[0] ?? 0) > 17 ? input.readByte() - 17 : 0;
  for (;;) {
    copy(compressed, input.skip(literalCount), literalCount);
    const opcode = input.readByte();
    if (opcode < 16 && literalCount === 0) {
      literalCount = 3 + readLength(opcode, 15);
    } else if (opcode < 16) {
      const distance = 1 + (opcode >> 2) + (input.readByte() << 2);
      if (literalCount < 4) copy(output, written - distance, 2);
      else copy(output, written - distance - 2048, 3);
      literalCount = opcode & 3;
    } else if (opcode >= 64) {
      copy(output, written - (1 + ((opcode >> 2) & 7) + (input.readByte() << 3)), 1 + (opcode >> 5));
      literalCount = opcode & 3;
    } else {
      const length = 2 + readLength(opcode, opcode < 32 ? 7 : 31);
      const word = input.readByte() | (input.readByte() << 8);
      const distance = (word >> 2) + (opcode < 32 ? 16384 + ((opcode & 8) << 11) : 1);
      if (opcode < 32 && distance === 16384) return output.subarray(0, written);
      copy(output, written - distance, length);
      literalCount = word & 3;
    }
  }
}

/** Compresses non-empty input to an LZO1X stream, using literal runs and one match opcode. */
export function compressLzo(bytes: Buffer): Buffer {
  const output = new BufferWriter(bytes.length + 64);
  const hashTable = new Int32Array(2 ** HASH_BITS);
  let literalStart = 0;

  function writeInstruction(opcode: number, length: number, mask: number): void {
    output.writeByte(length <= mask ? opcode | length : opcode);
    for (let rest = length - mask; rest > 0; rest -= 255) output.writeByte(rest > 255 ? 0 : rest);
  }

  function writeLiterals(end: number): void {
    const count = end - literalStart;
    if (count > 3) writeInstruction(0, count - 3, 15);
    else if (literalStart === 0) output.writeByte(17 + count);
    // Up to 3 literals are encoded in the low bits of the preceding match.
    else output.bytes[output.length - 2] = output.bytes.readUInt8(output.length - 2) | count;
    output.append(bytes.subarray(literalStart, end));
  }

  for (let offset = 1; offset + MIN_MATCH_LENGTH <= bytes.length;) {
    const word = bytes.readInt32LE(offset);
    const slot = Math.imul(word, 0x9e3779b1) >>> (32 - HASH_BITS);
    const candidate = hashTable[slot] as number;
    hashTable[slot] = offset;
    if (offset - candidate > MAX_MATCH_DISTANCE || bytes.readInt32LE(candidate) !== word) {
      offset++;
      continue;
    }
    let length = MIN_MATCH_LENGTH;
    while (offset + length < bytes.length && bytes[candidate + length] === bytes[offset + length]) length++;
    writeLiterals(offset);
    writeInstruction(32, length - 2, 31);
    const distance = (offset - candidate - 1) << 2;
    output.writeByte(distance).writeByte(distance >> 8);
    offset += length;
    literalStart = offset;
  }
  writeLiterals(bytes.length);
  return output.append(END_OF_STREAM).written;
}
