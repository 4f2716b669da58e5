// The CRC32C of each 512 bytes, which HDFS stores beside its data. A read passes them to a write, and both derive the
// CRC32C of a file from them, so a copy computes none of its own.
import { crc32c } from './crc.ts';

export const CRC_CHUNK_BYTES = 512;
export const CRC_BYTES = 4;
const POLYNOMIAL = 0x82f63b78 | 0;
/** In the CRC's reflected bit order. */
const ONE = 1 << 31;

/** What a reader has verified about the bytes at the start of an ArrayBuffer. */
export interface VerifiedCrcs {
  length: number;
  /** The CRC32C of all `length` bytes, and big-endian of each chunk. Absent if HDFS has another checksum type or size. */
  crc32c?: { total: number; chunks: Buffer };
}

const verifiedBuffers = new WeakMap<ArrayBufferLike, VerifiedCrcs>();

/** x^(8 * 2^index) modulo the polynomial. */
const BYTE_SHIFTS = [ONE >>> 8];
while (BYTE_SHIFTS.length < 53) BYTE_SHIFTS.push(multiply(BYTE_SHIFTS.at(-1) as number, BYTE_SHIFTS.at(-1) as number));

/** `shiftCrc` over one chunk is linear, so it can be looked up byte by byte. */
const SHIFT_TABLE = Int32Array.from({ length: 1024 }, (_, index) =>
  shiftCrc((index & 255) << (8 * (index >> 8)), CRC_CHUNK_BYTES),
);

/** The contribution of `crc` after `length` more bytes: crc(a + b) = shiftCrc(crc(a), b.length) ^ crc(b). */
export function shiftCrc(crc: number, length: number): number {
  let shifted = crc | 0;
  for (let index = 0, rest = length; rest > 0 && shifted !== 0; index++, rest = Math.floor(rest / 2))
    if (rest % 2 === 1) shifted = multiply(shifted, BYTE_SHIFTS[index] as number);
  return shifted;
}

export function shiftCrcOverChunk(crc: number): number {
  const low = (SHIFT_TABLE[crc & 255] as number) ^ (SHIFT_TABLE[256 + ((crc >>> 8) & 255)] as number);
  return low ^ (SHIFT_TABLE[512 + ((crc >>> 16) & 255)] as number) ^ (SHIFT_TABLE[768 + (crc >>> 24)] as number);
}

/** The CRC32C of `length` bytes whose chunks have the CRCs `chunkCrcs`. Only the last chunk may be short. */
export function composeCrcs(chunkCrcs: Buffer, length: number): number {
  const view = new DataView(chunkCrcs.buffer, chunkCrcs.byteOffset, chunkCrcs.length);
  const end = Math.floor(length / CRC_CHUNK_BYTES) * CRC_BYTES;
  let crc = 0;
  for (let offset = 0; offset < end; offset += CRC_BYTES) crc = shiftCrcOverChunk(crc) ^ view.getInt32(offset);
  const rest = length % CRC_CHUNK_BYTES;
  return (rest > 0 ? shiftCrc(crc, rest) ^ view.getInt32(end) : crc) >>> 0;
}

/** `buffer` must not change afterwards. */
export function markVerified(buffer: ArrayBufferLike, crcs: VerifiedCrcs): void {
  verifiedBuffers.set(buffer, crcs);
}

/** Whether a reader has checked `bytes` against the checksums that are stored with them. */
export function isVerified(bytes: Uint8Array): boolean {
  return verifiedBuffers.has(bytes.buffer);
}

/** Returns the big-endian CRC32C of each chunk of `bytes`, and computes them only if no reader has supplied them. */
export function getChunkCrcs({ buffer, byteOffset, length }: Uint8Array): Buffer {
  const [known, end] = [verifiedBuffers.get(buffer), byteOffset + length];
  const crcBytes = Math.ceil(length / CRC_CHUNK_BYTES) * CRC_BYTES;
  if (known?.crc32c && byteOffset % CRC_CHUNK_BYTES === 0 && (end % CRC_CHUNK_BYTES === 0 || end === known.length)) {
    const start = (byteOffset / CRC_CHUNK_BYTES) * CRC_BYTES;
    return known.crc32c.chunks.subarray(start, start + crcBytes);
  }
  const crcs = Buffer.allocUnsafe(crcBytes);
  for (let offset = byteOffset, slot = 0; offset < end; offset += CRC_CHUNK_BYTES, slot += CRC_BYTES)
    crcs.writeUInt32BE(crc32c(new Uint8Array(buffer, offset, Math.min(CRC_CHUNK_BYTES, end - offset))), slot);
  return crcs;
}

/** Equals `crc32c(bytes, previous)`, without a pass over bytes whose CRC32C a reader has supplied. */
export function extendCrc32c(bytes: Uint8Array, previous: number): number {
  const known = verifiedBuffers.get(bytes.buffer);
  if (!known?.crc32c || bytes.byteOffset !== 0 || bytes.length !== known.length) return crc32c(bytes, previous);
  return (shiftCrc(previous, bytes.length) ^ known.crc32c.total) >>> 0;
}

/** Multiplies two polynomials modulo that of CRC32C. */
function multiply(left: number, right: number): number {
  let product = 0;
  for (let bits = left | 0, term = right | 0; bits !== 0; bits <<= 1) {
    if (bits < 0) product ^= term;
    term = (term >>> 1) ^ (POLYNOMIAL & -(term & 1));
  }
  return product;
}
