import zlib from 'node:zlib';
import loadBinding from './crc-binding.cjs';

type Checksums = Record<'crc32' | 'crc32c', (bytes: Uint8Array, previous?: number) => number>;

/** Loading the native library takes 60 ms. Below this total, it cannot save a tenth of that. */
const MIN_NATIVE_BYTES = 16 * 2 ** 20;
// @types/node lacks zlib.crc32c.
const builtIn = zlib as typeof zlib & Checksums;

let loaded: Checksums | undefined;
let totalBytes = 0;

/** AWS's native library is five times as fast as node:zlib for CRC32C. It needs Linux with glibc. */
export function loadCrc(): Checksums {
  if (loaded) return loaded;
  try {
    const { checksums_crc32, checksums_crc32c } = loadBinding();
    loaded = { crc32: checksums_crc32, crc32c: checksums_crc32c };
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_DLOPEN_FAILED') throw error;
    loaded = builtIn;
  }
  return loaded;
}

function selectChecksums({ length }: Uint8Array): Checksums {
  totalBytes += length;
  return totalBytes < MIN_NATIVE_BYTES ? builtIn : loadCrc();
}

/** `previous` is the checksum of the preceding bytes. */
export function crc32c(bytes: Uint8Array, previous?: number): number {
  return selectChecksums(bytes).crc32c(bytes, previous);
}

export function crc32(bytes: Uint8Array, previous?: number): number {
  return selectChecksums(bytes).crc32(bytes, previous);
}
