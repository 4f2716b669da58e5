import { randomUUID } from 'node:crypto';
import { join } from 'node:path/posix';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasKind, SnapferryError } from '../../../common/errors.ts';
import { ByteReader } from '../../byte-reader.ts';
import { type Body, getChunks, type ResumePoint, type WriteOptions } from '../../store.ts';
import { BLOCK_FILES_VERSION, type BlockFilesToken, listBlockFiles, readBlockFilesToken } from '../block-files.ts';
import { FileChecksum } from '../checksum.ts';
import type { CreateOptions, FileStatus } from '../client.ts';
import { hasReason } from '../errors.ts';
import { getAttemptDirectory } from '../staging.ts';
import type { WebHdfsClient } from './client.ts';
import { ChecksummedStream, publishFile, type WebStaging } from './staged-write.ts';

/** Keeps a request's URL below the 8 KiB that proxies allow. */
const MAX_CONCAT_URL_BYTES = 6000;
/** A DataNode closes the file of a dead writer after a short delay. */
const LEASE_WAITS_MS = [100, 300, 600];
const EMPTY_BODY = new Uint8Array();

/**
 * An upload in parts, appended to one file per block. CONCAT joins those at the end without moving data.
 *
 * WebHDFS cannot break the lease of a writer that stalled with its socket open, and a leased file can only be read.
 * With a file per block, a later attempt copies at most one block to bypass such a writer.
 */
export class BlockUpload {
  private readonly staging: WebStaging;
  /** The directory of all attempts at this path. */
  private readonly attemptsDirectory: string;
  private readonly path: string;
  private readonly options: WriteOptions;
  /** CONCAT is rejected in an encryption zone, and cannot take a path with a comma. */
  private readonly mayConcat: boolean;
  offset = 0;
  private readonly hdfs: WebHdfsClient;
  /** Identifies the upload across attempts. Each attempt renames the directory, which fences the previous one. */
  private id: string = randomUUID();
  private directory = '';
  private checksum: FileChecksum;
  /** Where each file in the directory starts, which is also its name. */
  private starts: number[] = [];
  /** Bytes in the directory. After a resume they may be more than the checksum has seen. */
  private storedBytes = 0;

  constructor(
    staging: WebStaging,
    attemptsDirectory: string,
    path: string,
    options: WriteOptions,
    blockSize: number,
    mayConcat: boolean,
  ) {
    this.staging = staging;
    this.attemptsDirectory = attemptsDirectory;
    this.path = path;
    this.options = options;
    this.mayConcat = mayConcat;
    this.hdfs = staging.hdfs;
    this.checksum = new FileChecksum(blockSize);
  }

  async start(resume?: ResumePoint): Promise<void> {
    const state = resume && readBlockFilesToken(resume);
    const resumedDirectory = await this.staging.takeOverAttempt(this.attemptsDirectory, state?.id);
    if (state && resumedDirectory) {
      this.directory = resumedDirectory;
      if (await this.takeOver(state.checksum)) {
        [this.id, this.checksum, this.offset] = [state.id, state.checksum, state.checksum.length];
        return;
      }
      await this.hdfs.remove(this.directory, true);
      [this.starts, this.storedBytes] = [[], 0];
    }
    this.directory = getAttemptDirectory(this.attemptsDirectory, this.id);
    await this.staging.tree.makeDirectory(this.directory, this.options.storageClass);
  }

  async append(part: Body): Promise<string> {
    const skippedBytes = this.storedBytes - this.checksum.length;
    const checksummed = new ChecksummedStream(part.length, getChunks(part), this.checksum);
    const reader = new ByteReader(checksummed.chunks);
    try {
      // Bytes that HDFS already has are not sent again. The final checksum covers them.
      for await (const _ of reader.stream(skippedBytes));
      while ((await reader.peek(1)).length > 0) await this.fillBlock(reader, part.length - reader.position);
    } catch (error) {
      throw error === checksummed.failure ? error : this.staging.translateError(error, this.path);
    } finally {
      await reader.close();
    }
    return JSON.stringify({
      version: BLOCK_FILES_VERSION,
      id: this.id,
      checksum: this.checksum.save(),
    } satisfies BlockFilesToken);
  }

  async commit(crc32c: number): Promise<FileStatus> {
    if (crc32c !== this.checksum.crc32c) throw await this.staging.discard(this.directory, this.path);
    try {
      if (this.starts.length === 0)
        await this.hdfs.create(this.getBlockPath(0), EMPTY_BODY, this.getCreateOptions(this.checksum));
      await this.concatenate();
    } catch (error) {
      // An HDFS snapshot that was taken during the upload permanently blocks CONCAT of its files.
      if (!hasReason(error, 'SnapshotException')) throw this.staging.translateError(error, this.path);
      await this.hdfs.remove(this.directory, true);
      throw new SnapferryError('unavailable', error.message);
    }
    const status = await publishFile(this.staging, this.getBlockPath(0), this.checksum, this.path, this.options);
    await this.hdfs.remove(this.attemptsDirectory, true).catch(() => {});
    return status;
  }

  /** No request is open between parts. */
  async close(): Promise<void> {}

  private async fillBlock(reader: ByteReader, available: number): Promise<void> {
    const fileBytes = this.mayConcat ? this.checksum.blockSize : Number.POSITIVE_INFINITY;
    const remainingBytes = fileBytes - (this.storedBytes % fileBytes);
    const body = { length: Math.min(remainingBytes, available), chunks: reader.stream(remainingBytes) };
    const before = reader.position;
    if (this.storedBytes % fileBytes === 0 && this.starts.at(-1) !== this.storedBytes) {
      await this.hdfs.create(this.getBlockPath(this.storedBytes), body, this.getCreateOptions(this.checksum));
      this.starts.push(this.storedBytes);
    } else await this.hdfs.append(this.getBlockPath(this.starts.at(-1) ?? 0), body);
    this.storedBytes += reader.position - before;
  }

  private async concatenate(): Promise<void> {
    const sources = this.starts.slice(1).map((start) => this.getBlockPath(start));
    const sourcesPerRequest = Math.ceil(MAX_CONCAT_URL_BYTES / encodeURIComponent(`${sources.at(-1)},`).length);
    while (sources.length > 0) await this.hdfs.concat(this.getBlockPath(0), sources.splice(0, sourcesPerRequest));
  }

  /** Ensures that the directory has closed files with at least `checksum.length` bytes. Returns false if it cannot. */
  private async takeOver(checksum: FileChecksum): Promise<boolean> {
    this.starts = await listBlockFiles(this.hdfs, this.directory);
    for (let start = this.starts.at(-1); start !== undefined; start = this.starts.at(-1)) {
      const last = this.getBlockPath(start);
      const length = (await this.isUnleased(last)) ? (await this.hdfs.getStatus(last)).length : undefined;
      if (length) {
        this.storedBytes = start + length;
        return this.storedBytes >= checksum.length;
      }
      if (length === undefined && start < checksum.length) return this.copyLeased(start, checksum);
      await this.hdfs.remove(last);
      this.starts.pop();
    }
    return false;
  }

  /** An empty append fails while another writer holds the lease, and starts recovery once the lease has expired. */
  private async isUnleased(file: string): Promise<boolean> {
    for (const waitMs of [0, ...LEASE_WAITS_MS]) {
      await sleep(waitMs);
      try {
        await this.hdfs.append(file, EMPTY_BODY);
        return true;
      } catch (error) {
        if (!hasReason(error, 'Leased')) throw error;
      }
    }
    return false;
  }

  private async copyLeased(start: number, checksum: FileChecksum): Promise<boolean> {
    const [copy, length] = [join(this.directory, `copy-${randomUUID()}`), checksum.length - start];
    try {
      const chunks = this.hdfs.read(this.getBlockPath(start), { offset: 0, length });
      await this.hdfs.create(copy, { length, chunks }, this.getCreateOptions(checksum));
    } catch (error) {
      await this.hdfs.remove(copy);
      // After all its DataNodes restart, a block is unreadable until the lease expires, which takes a minute. Waiting
      // is worthwhile only if it saves entire blocks.
      if (hasKind(error, 'unavailable') && checksum.length <= checksum.blockSize) return false;
      throw error;
    }
    await this.hdfs.rename(copy, this.getBlockPath(start), true);
    this.storedBytes = start + (await this.hdfs.getStatus(this.getBlockPath(start))).length;
    return this.storedBytes === checksum.length;
  }

  private getCreateOptions({ blockSize }: FileChecksum): CreateOptions {
    // Append needs write permission, and a fenced attempt must not recreate its directory.
    return { blockSize, mode: this.staging.getMode(this.options) | 0o600, makeParents: false };
  }

  private getBlockPath(start: number): string {
    return join(this.directory, String(start));
  }
}
