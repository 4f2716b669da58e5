import { brotliCompressSync, constants, gzipSync, zstdCompressSync } from 'node:zlib';
import { BufferWriter } from './buffer-writer.ts';

export type Compress = (bytes: Buffer) => Uint8Array;

export interface Compressor {
  /** HBase's codec id. */
  id: number;
  compress: Compress;
}

/** Hadoop's readers buffer 256 KiB per chunk, compressed and uncompressed; 64 KiB for LZO. */
const CHUNK_BYTES = 128 * 2 ** 10;
const LZO_CHUNK_BYTES = 48 * 2 ** 10;
const BROTLI_LEVEL = 6;
const ZSTD_LEVEL = 3;

/** Libraries are loaded lazily. */
const COMPRESSORS = {
  NONE: [2, async () => (bytes) => bytes],
  GZ: [1, async () => (bytes) => gzipSync(bytes)],
  LZO: [0, async () => withBlockFraming((await import('./lzo.ts')).compressLzo, LZO_CHUNK_BYTES)],
  SNAPPY: [3, async () => withBlockFraming((await import('snappy')).compressSync)],
  LZ4: [4, loadLz4],
  // HBase's own zstd codecs use Hadoop's framing, and Hadoop's does not.
  ZSTD: [6, async () => withBlockFraming(await loadZstd())],
  HADOOP_ZSTD: [6, loadZstd],
  BROTLI: [8, loadBrotli],
} satisfies Record<string, [id: number, load: () => Promise<Compress>]>;

export type Compression = keyof typeof COMPRESSORS;

export function isCompression(name: string): name is Compression {
  return Object.hasOwn(COMPRESSORS, name);
}

export async function loadCompressor(name: Compression): Promise<Compressor> {
  const [id, load] = COMPRESSORS[name];
  return { id, compress: await load() };
}

/** Hadoop's block framing with one chunk per group. The result is valid until the next call. */
function withBlockFraming(compress: Compress, chunkBytes = CHUNK_BYTES): Compress {
  const output = new BufferWriter();
  return (bytes) => {
    output.length = 0;
    if (bytes.length === 0) output.writeInt32(0);
    for (let offset = 0; offset < bytes.length; offset += chunkBytes) {
      const chunk = bytes.subarray(offset, offset + chunkBytes);
      const compressed = compress(chunk);
      output.writeInt32(chunk.length).writeInt32(compressed.length).append(compressed);
    }
    return output.written;
  };
}

async function loadLz4(): Promise<Compress> {
  const { compressSync } = await import('lz4-napi');
  // Strip the library's length prefix.
  return withBlockFraming((chunk) => compressSync(chunk).subarray(4));
}

async function loadBrotli(): Promise<Compress> {
  return withBlockFraming((chunk) =>
    brotliCompressSync(chunk, { params: { [constants.BROTLI_PARAM_QUALITY]: BROTLI_LEVEL } }),
  );
}

async function loadZstd(): Promise<Compress> {
  return (bytes) =>
    zstdCompressSync(bytes, {
      pledgedSrcSize: bytes.length,
      params: { [constants.ZSTD_c_compressionLevel]: ZSTD_LEVEL },
    });
}
