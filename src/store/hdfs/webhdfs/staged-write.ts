// Writes files under temporary names, verifies them against HDFS's checksum, and then renames them. Paths are absolute.
import { crc32c } from '../../../common/crc.ts';
import { concatChunks } from '../../reading.ts';
import type { Body, WriteOptions } from '../../store.ts';
import { FileChecksum } from '../checksum.ts';
import type { FileStatus } from '../client.ts';
import type { Staging } from '../staging.ts';
import type { WebHdfsClient } from './client.ts';
import type { Redirect } from './http.ts';

/** A body up to this size is buffered and sent in one write. */
const MAX_BUFFERED_BYTES = 256 * 1024;

export type WebStaging = Staging<WebHdfsClient>;

/** `verify` receives the CRC32C of the sent bytes, and may throw to prevent the commit. */
export async function writeFile(
  staging: WebStaging,
  path: string,
  body: Body,
  options: WriteOptions,
  verify?: (crc32c: number) => void,
): Promise<FileStatus> {
  const { hdfs } = staging;
  const { staged, makeParents } = await staging.prepareFile(options);
  const checksum = new FileChecksum(await hdfs.getBlockSize());
  const checksummed = await addChecksum(body, checksum);
  try {
    const file = { blockSize: checksum.blockSize, mode: staging.getMode(options), makeParents };
    const writer = await hdfs.create(staged, checksummed, file).catch((error) => {
      throw checksummed instanceof Uint8Array || error !== checksummed.failure
        ? staging.translateError(error, path)
        : error;
    });
    verify?.(checksum.crc32c);
    return await publishFile(staging, staged, checksum, path, options, writer);
  } catch (error) {
    await hdfs.remove(staged).catch(() => {});
    throw error;
  }
}

/** Fails with `unavailable` unless `staged` holds the bytes that `checksum` has seen. */
export async function publishFile(
  staging: WebStaging,
  staged: string,
  checksum: FileChecksum,
  path: string,
  options: WriteOptions,
  writer?: Redirect,
): Promise<FileStatus> {
  const { hdfs } = staging;
  try {
    const [status, reported] = await Promise.all([
      hdfs.getStatus(staged),
      hdfs.getChecksum(staged, checksum.length / checksum.blockSize, writer),
    ]);
    const isIntact =
      status.length === checksum.length &&
      (checksum.matches(reported ?? '') || (await readCrc32c(hdfs, staged)) === checksum.crc32c);
    if (!isIntact) throw await staging.discard(staged, path);

    const permission = await staging.applyOptions(staged, status, options);
    await staging.tree.move(staged, path, options.replace, options.storageClass);
    return { ...status, permission };
  } catch (error) {
    throw staging.translateError(error, path);
  }
}

/** For files whose HDFS checksum cannot be predicted: encrypted, erasure-coded, or with other CRC settings. */
async function readCrc32c(hdfs: WebHdfsClient, staged: string): Promise<number> {
  let crc = 0;
  for await (const chunk of hdfs.read(staged)) crc = crc32c(chunk, crc);
  return crc;
}

/** Returns the same bytes, and updates `checksum` as they are read. */
async function addChecksum(body: Body, checksum: FileChecksum): Promise<Uint8Array | ChecksummedStream> {
  if (body instanceof Uint8Array || body.length <= MAX_BUFFERED_BYTES) {
    const bytes = body instanceof Uint8Array ? body : await concatChunks(body.chunks);
    checksum.update(bytes);
    return bytes;
  }
  return new ChecksummedStream(body.length, body.chunks, checksum);
}

export class ChecksummedStream {
  readonly length: number;
  /** The source's error, which must be rethrown unchanged. */
  failure?: unknown;
  readonly chunks: AsyncGenerator<Uint8Array>;

  constructor(length: number, source: Iterable<Uint8Array> | AsyncIterable<Uint8Array>, checksum: FileChecksum) {
    this.length = length;
    this.chunks = this.updateChecksum(source, checksum);
  }

  private async *updateChecksum(source: Iterable<Uint8Array> | AsyncIterable<Uint8Array>, checksum: FileChecksum) {
    try {
      for await (const chunk of source) {
        checksum.update(chunk);
        yield chunk;
      }
    } catch (error) {
      this.failure = error;
      throw error;
    }
  }
}
