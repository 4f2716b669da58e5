import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { crc32, crc32c } from 'node:zlib';
import { CORPUS } from './corpus.ts';

/** Paths of all the HFiles in the corpus, without links and references. */
export const corpusHFiles = readdirSync(CORPUS, { recursive: true })
  .filter((path) => /\/root\/(archive\/|mobdir\/)?data\/([^/]+\/){4}[0-9a-f]+(_\w+)?$/.test(path))
  .sort()
  .map((path) => join(CORPUS, path));

/** A copy of an HFile whose blocks have fresh checksums of a type: 0 for none, 1 for CRC32, 2 for CRC32C. */
export function withChecksumType(file, type) {
  const bytes = Buffer.from(file);
  for (let at = 0; bytes.toString('latin1', at, at + 6) !== 'TRABLK'; at += 33 + bytes.readInt32BE(at + 8)) {
    bytes[at + 24] = type;
    const step = bytes.readInt32BE(at + 25);
    const end = at + bytes.readInt32BE(at + 29);
    for (let from = at, to = end; from < end; from += step, to += 4) {
      const chunk = bytes.subarray(from, Math.min(from + step, end));
      bytes.writeUInt32BE([() => 0, crc32, crc32c][type](chunk), to);
    }
  }
  return bytes;
}
