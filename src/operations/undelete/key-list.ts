// A list of row keys travels in the workflow's input, so that no worker needs access to the user's file.

import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { SnapferryError } from '../../common/errors.ts';
import type { KeyChunk } from './types.ts';

const KEYS_PER_CHUNK = 2000;
/** Temporal rejects a payload of 2 MiB. */
const MAX_PACKED_BYTES = 1.5 * 2 ** 20;

/** `keys` are in hex. */
export function packKeys(keys: string[]): KeyChunk[] {
  const sorted = [...new Set(keys)].sort();
  const chunks: KeyChunk[] = [];
  for (let start = 0, packedBytes = 0; start < sorted.length; start += KEYS_PER_CHUNK) {
    const chunk = deflateRawSync(sorted.slice(start, start + KEYS_PER_CHUNK).join()).toString('base64');
    packedBytes += chunk.length;
    if (packedBytes > MAX_PACKED_BYTES)
      throw new SnapferryError(
        'refused',
        `The list has ${sorted.length} row keys, and about ${start} of them fit into one run (1.5 MiB compressed).`,
        'Split the list, or select a range of rows.',
      );
    chunks.push(chunk);
  }
  return chunks;
}

export function unpackKeys(chunk: KeyChunk): string[] {
  return inflateRawSync(Buffer.from(chunk, 'base64')).toString().split(',');
}
