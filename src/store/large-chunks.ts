import { finished, type Readable } from 'node:stream';
import { releaseBuffers } from './release-buffers.ts';

export const CHUNK_BYTES = 2 ** 20;

/**
 * Reads a response in large chunks. A socket delivers 64 KiB at a time, and each chunk has a fixed cost in the checks,
 * the throttle and the next store. `onBytes` is called whenever data arrives.
 */
export async function* readLargeChunks(
  stream: Readable,
  chunkBytes = CHUNK_BYTES,
  onBytes?: () => void,
): AsyncGenerator<Buffer> {
  let pieces: Buffer[] = [];
  let length = 0;
  let completion: { error?: Error | null } | undefined;
  let notify = (): void => {};
  finished(stream, (error) => {
    completion = { error };
    notify();
  });
  stream.on('data', (piece: Buffer) => {
    onBytes?.();
    pieces.push(piece);
    length += piece.length;
    if (length < chunkBytes) return;
    stream.pause();
    notify();
  });

  try {
    while (!completion || length > 0) {
      if (!completion && length < chunkBytes) {
        await new Promise<void>((resolve) => {
          notify = resolve;
        });
      }
      // A checksum error comes at the end of the stream, so a small corrupt file yields no data.
      if (completion?.error) break;
      const chunk = pieces.length === 1 ? (pieces[0] as Buffer) : Buffer.concat(pieces, length);
      if (pieces.length > 1) releaseBuffers(pieces);
      [pieces, length] = [[], 0];
      stream.resume();
      if (chunk.length > 0) yield chunk;
    }
    if (completion?.error) throw completion.error;
  } finally {
    if (!completion) stream.destroy();
  }
}
