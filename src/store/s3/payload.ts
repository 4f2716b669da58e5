import { hash } from 'node:crypto';
import { Readable } from 'node:stream';
import { Semaphore } from 'async-mutex';
import { extendCrc32c } from '../../common/chunk-crcs.ts';
import { crc32c } from '../../common/crc.ts';
import { concatChunks } from '../reading.ts';
import { releaseBuffers } from '../release-buffers.ts';
import { type Body, getChunks, isDisposable } from '../store.ts';

export type ChecksumKind = 'crc32c' | 'md5';

/** The fields that a PutObject and an UploadPart share. */
export interface Payload {
  Body: Uint8Array | Readable;
  ContentLength: number;
  ContentMD5?: string;
  ChecksumCRC32C?: string;
}

const TRAILER = 'x-amz-checksum-crc32c';
const FRAME_BYTES = 2 ** 20;
const MAX_BUFFERED_BODY_BYTES = 256 * 2 ** 10;
const MAX_TOTAL_BUFFERED_BYTES = 128 * 2 ** 20;
/** The stream and the request each queue at most one chunk that exceeds their high-water marks, so older ones are sent. */
const MIN_RELEASED_BYTES = 256 * 2 ** 10;
const MAX_QUEUED_CHUNKS = 4;
const bufferSemaphore = new Semaphore(MAX_TOTAL_BUFFERED_BYTES);

export function encodeCrc(value: number): string {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes.toString('base64');
}

/**
 * Sends a body with a checksum for the server to verify, and returns the response and the CRC32C.
 * A CRC32C can be a trailer, so the body is streamed. An MD5 must be a header, so the body is buffered.
 */
export async function sendWithChecksum<Result>(
  body: Body,
  kind: ChecksumKind,
  send: (payload: Payload, bodyAbort?: AbortSignal) => Promise<Result>,
): Promise<{ response: Result; crc32c?: string }> {
  if (kind === 'crc32c' && body.length > MAX_BUFFERED_BODY_BYTES) return sendStreamed(body, send);
  const sendBuffered = async (): Promise<{ response: Result; crc32c?: string }> => {
    const bytes = body instanceof Uint8Array ? body : await concatChunks(body.chunks);
    const checksum =
      kind === 'md5' ? { ContentMD5: hash('md5', bytes, 'base64') } : { ChecksumCRC32C: encodeCrc(crc32c(bytes)) };
    return {
      response: await send({ Body: bytes, ContentLength: bytes.length, ...checksum }),
      crc32c: checksum.ChecksumCRC32C,
    };
  };
  return body.length > MAX_BUFFERED_BODY_BYTES
    ? bufferSemaphore.runExclusive(sendBuffered, Math.min(body.length, MAX_TOTAL_BUFFERED_BYTES))
    : sendBuffered();
}

/** A nonzero `crcSeed` sends a wrong checksum, for the capability probe. */
export async function sendStreamed<Result>(
  body: Body,
  send: (payload: Payload, bodyAbort?: AbortSignal) => Promise<Result>,
  crcSeed = 0,
): Promise<{ response: Result; crc32c: string }> {
  const bodyAbort = new AbortController();
  const getFrameLength = (length: number): number =>
    length === 0 ? 0 : `${length.toString(16)}\r\n\r\n`.length + length;
  const formatTrailer = (checksum: number): string => `0\r\n${TRAILER}:${encodeCrc(checksum)}\r\n\r\n`;
  let checksum = crcSeed;
  const sentChunks: Uint8Array[] = [];

  // aws-chunked framing. Frames have a fixed size so that the request's length is known in advance.
  async function* generateFrames(): AsyncGenerator<Uint8Array | string> {
    let sent = 0;
    for await (const chunk of getChunks(body)) {
      checksum = extendCrc32c(chunk, checksum);
      if (isDisposable(body) && chunk.length >= MIN_RELEASED_BYTES) sentChunks.push(chunk);
      releaseBuffers(sentChunks.splice(0, sentChunks.length - MAX_QUEUED_CHUNKS));
      for (let rest = chunk; rest.length > 0;) {
        if (sent % FRAME_BYTES === 0)
          yield `${sent > 0 ? '\r\n' : ''}${Math.min(FRAME_BYTES, body.length - sent).toString(16)}\r\n`;
        const piece = rest.subarray(0, FRAME_BYTES - (sent % FRAME_BYTES));
        yield piece;
        sent += piece.length;
        rest = rest.subarray(piece.length);
      }
    }
    yield `\r\n${formatTrailer(checksum)}`;
  }

  const stream = Readable.from(generateFrames(), { objectMode: false }).on('error', (error) => bodyAbort.abort(error));
  const headers = {
    'content-encoding': 'aws-chunked',
    'x-amz-content-sha256': 'STREAMING-UNSIGNED-PAYLOAD-TRAILER',
    'x-amz-decoded-content-length': String(body.length),
    'x-amz-trailer': TRAILER,
  };
  const frames =
    Math.floor(body.length / FRAME_BYTES) * getFrameLength(FRAME_BYTES) + getFrameLength(body.length % FRAME_BYTES);
  try {
    const response = await send(
      { Body: Object.assign(stream, { headers }), ContentLength: frames + formatTrailer(0).length },
      bodyAbort.signal,
    );
    if (stream.readableEnded) releaseBuffers(sentChunks);
    return { response, crc32c: encodeCrc(checksum) };
  } finally {
    stream.destroy();
  }
}
