import { brotliDecompressSync, gunzipSync, zstdDecompressSync } from 'node:zlib';
import { DecodeError } from '../../common/errors.ts';
import { BufferReader } from './buffer-reader.ts';
import { BufferWriter } from './buffer-writer.ts';

/** Returns at most `limit` bytes, or throws. */
export type Decompress = (compressed: Buffer, limit: number) => Buffer;

const ZSTD_MAGIC = 0x28b52ffd;

/** Indexed by HBase's codec id. Libraries are loaded lazily. */
const CODECS = [loadLzo, loadGzip, loadIdentity, loadSnappy, loadLz4, loadBzip2, loadZstd, loadLzma, loadBrotli];
const loadedCodecs = new Map<number, Promise<Decompress> | undefined>();

export function loadCodec(id: number): Promise<Decompress> | undefined {
  if (!loadedCodecs.has(id)) loadedCodecs.set(id, CODECS[id]?.());
  return loadedCodecs.get(id);
}

/** Hadoop's block framing: groups of known length, each made of independently compressed chunks. */
function withBlockFraming(decompress: Decompress): Decompress {
  return (compressed, limit) => {
    const input = new BufferReader(compressed);
    const chunks: Buffer[] = [];
    for (let total = 0; total < limit && input.remaining > 0;) {
      const end = total + input.readInt32();
      if (end < total || end > limit) throw new RangeError('a frame has an invalid length');
      while (total < end) {
        const chunk = decompress(input.readBytes(input.readInt32()), end - total);
        chunks.push(chunk);
        total += chunk.length;
      }
    }
    return chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks);
  };
}

function checkDeclaredLength(length: number, limit: number): void {
  if (length > limit) throw new RangeError(`a chunk declares ${length} bytes`);
}

async function loadIdentity(): Promise<Decompress> {
  return (bytes) => bytes;
}

async function loadGzip(): Promise<Decompress> {
  return (bytes, limit) => gunzipSync(bytes, getZlibOptions(limit));
}

async function loadBrotli(): Promise<Decompress> {
  return withBlockFraming((chunk, limit) => brotliDecompressSync(chunk, getZlibOptions(limit)));
}

/** One output chunk fits a typical block, which avoids concatenation. */
function getZlibOptions(limit: number): { maxOutputLength: number; chunkSize: number } {
  return { maxOutputLength: limit, chunkSize: Math.min(limit + 64, 2 ** 20) };
}

async function loadLzo(): Promise<Decompress> {
  return withBlockFraming((await import('./lzo.ts')).decompressLzo);
}

async function loadSnappy(): Promise<Decompress> {
  const { uncompressSync } = await import('snappy');
  return withBlockFraming((chunk, limit) => {
    checkDeclaredLength(new BufferReader(chunk).readVarint(), limit);
    // The library's own buffers are freed long after they are unreachable, which costs a scan about 100 MB.
    return uncompressSync(chunk, { copyOutputData: true }) as Buffer;
  });
}

async function loadLz4(): Promise<Decompress> {
  const { uncompressSync } = await import('lz4-napi');
  return withBlockFraming((chunk, limit) => {
    // The library requires the maximum length as a prefix.
    const prefixed = Buffer.allocUnsafe(4 + chunk.length);
    prefixed.writeUInt32LE(limit);
    prefixed.set(chunk, 4);
    return uncompressSync(prefixed);
  });
}

export async function loadBzip2(): Promise<Decompress> {
  const { decode } = (await import('seek-bzip')).default;
  return (bytes, limit) => {
    const output = new BufferWriter();
    decode(bytes, {
      writeByte(byte) {
        if (output.length >= limit) throw new RangeError(`the output exceeds ${limit} bytes`);
        output.writeByte(byte);
      },
    });
    return output.written;
  };
}

async function loadLzma(): Promise<Decompress> {
  const { decompressSync } = await import('@napi-rs/lzma/lzma');
  return withBlockFraming((chunk, limit) => {
    checkDeclaredLength(Number(chunk.readBigInt64LE(5)), limit);
    return decompressSync(chunk);
  });
}

async function loadZstd(): Promise<Decompress> {
  const decompressRaw: Decompress = (frame, limit) => {
    if (frame.readUInt32BE(0) !== ZSTD_MAGIC) throw new RangeError('it is not zstd');
    if (frame.readUInt8(4) & 0x03)
      throw new DecodeError('undecodable', 'it is compressed with a zstd dictionary, which is unsupported');
    return zstdDecompressSync(frame, getZlibOptions(limit));
  };
  const decompressFramed = withBlockFraming(decompressRaw);
  // HBase's own zstd codecs use Hadoop's framing, and Hadoop's does not.
  return (bytes, limit) => (bytes.readUInt32BE(0) === ZSTD_MAGIC ? decompressRaw : decompressFramed)(bytes, limit);
}
