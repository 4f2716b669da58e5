import { randomUUID } from 'node:crypto';
import { join } from 'node:path/posix';
import { extendCrc32c } from '../../../common/chunk-crcs.ts';
import { SnapferryError } from '../../../common/errors.ts';
import { parseJson } from '../../../common/parse-json.ts';
import { type Body, getChunks, isDisposable, type ResumePoint, type WriteOptions } from '../../store.ts';
import type { FileStatus } from '../client.ts';
import type { HdfsUpload } from '../hdfs-store.ts';
import { getAttemptDirectory } from '../staging.ts';
import { isEncoded, type WritableFile } from './client.ts';
import { type NativeStaging, publishFile } from './staged-write.ts';

const TOKEN_VERSION = 2;
/** The name of an attempt's file, which is also that of the first block of an upload over WebHDFS. */
const FILE_NAME = '0';

/** The first bytes of a file. */
interface Prefix {
  length: number;
  crc32c: number;
}

interface Token extends Prefix {
  version: number;
  id: string;
}

/** An upload into one staged file, whose pipeline stays open from part to part. */
export class NativeUpload implements HdfsUpload {
  offset = 0;
  private readonly staging: NativeStaging;
  /** The directory of all attempts at this path. */
  private readonly attemptsDirectory: string;
  private readonly path: string;
  private readonly options: WriteOptions;
  /** Identifies the upload across attempts. */
  private id: string = randomUUID();
  private directory = '';
  private file?: WritableFile;
  private appended: Prefix = { length: 0, crc32c: 0 };
  /** What the file held when it was resumed, which may be more than the resume point. Those bytes are not sent again. */
  private resumed: Prefix = { length: 0, crc32c: 0 };
  /** True while the writer is open and idle, and has not failed. */
  private isWriterIdle = true;

  constructor(staging: NativeStaging, attemptsDirectory: string, path: string, options: WriteOptions) {
    this.staging = staging;
    this.attemptsDirectory = attemptsDirectory;
    this.path = path;
    this.options = options;
  }

  /** Returns false, and leaves a resumable attempt in place, where the file would be erasure-coded or encrypted. */
  async start(resume?: ResumePoint): Promise<boolean> {
    const { staging, attemptsDirectory } = this;
    const { hdfs } = staging;
    const token = resume && parseJson<Token>(resume.token);
    const directory = await staging.takeOverAttempt(attemptsDirectory, token?.id);
    if (resume && token && directory) {
      const files = await hdfs.listAll(directory);
      if (files.some(isEncoded)) return false;
      if (files.some(({ pathSuffix }) => pathSuffix === FILE_NAME) && (await this.resume(directory, token, resume)))
        return true;
      await hdfs.remove(directory, true);
    }
    this.directory = getAttemptDirectory(attemptsDirectory, this.id);
    const makeParents = !(await staging.prepareDirectory(this.directory, this.options.storageClass));
    // A later attempt needs write permission to continue the file.
    const options = { blockSize: await hdfs.getBlockSize(), mode: staging.getMode(this.options) | 0o600, makeParents };
    this.file = await hdfs.create(join(this.directory, FILE_NAME), options, this.path);
    return this.file !== undefined;
  }

  async append(part: Body): Promise<string> {
    const { writer } = this.file as WritableFile;
    for await (const chunk of getChunks(part)) {
      const skippedBytes = Math.max(0, this.resumed.length - this.appended.length);
      if (skippedBytes > 0) await this.skipStoredBytes(chunk.subarray(0, skippedBytes));
      const bytes = chunk.subarray(skippedBytes);
      this.appended = extendPrefix(this.appended, bytes);
      await this.useWriter(() => writer.write(bytes, isDisposable(part)));
    }
    await this.useWriter(() => writer.flush());
    return JSON.stringify({ version: TOKEN_VERSION, id: this.id, ...this.appended } satisfies Token);
  }

  async commit(crc32c: number): Promise<FileStatus> {
    const { staging, directory, path, options, appended } = this;
    if (crc32c !== appended.crc32c || appended.length < this.resumed.length) throw await this.discard();
    this.isWriterIdle = false;
    const published = publishFile(staging, join(directory, FILE_NAME), this.file as WritableFile, path, options);
    const status = await staging.translateErrors(published, path);
    await staging.hdfs.remove(this.attemptsDirectory, true).catch(() => {});
    return status;
  }

  /** Closing the file spares the next attempt a lease recovery. */
  async close(): Promise<void> {
    const { file, isWriterIdle } = this;
    this.isWriterIdle = false;
    if (isWriterIdle) await file?.writer.close().catch(() => {});
    file?.writer.dispose();
  }

  private async useWriter(operation: () => Promise<void>): Promise<void> {
    if (!this.isWriterIdle)
      throw new SnapferryError('unavailable', `The upload of ${this.staging.hdfs.getUrl(this.path)} has ended.`);
    this.isWriterIdle = false;
    await this.staging.translateErrors(operation(), this.path);
    this.isWriterIdle = true;
  }

  private async skipStoredBytes(bytes: Uint8Array): Promise<void> {
    this.appended = extendPrefix(this.appended, bytes);
    const { length, crc32c } = this.resumed;
    if (this.appended.length === length && this.appended.crc32c !== crc32c) throw await this.discard();
  }

  private discard(): Promise<SnapferryError> {
    this.isWriterIdle = false;
    this.file?.writer.dispose();
    return this.staging.discard(this.directory, this.path);
  }

  /** Returns false unless the file in `directory` can be closed, and has all bytes up to the resume point. */
  private async resume(directory: string, token: Token, resume: ResumePoint): Promise<boolean> {
    const { hdfs } = this.staging;
    const staged = join(directory, FILE_NAME);
    const recorded =
      token.version === TOKEN_VERSION
        ? (await hdfs.recoverLease(staged)) && { length: token.length, crc32c: token.crc32c }
        : await (await import('./join-block-files.ts')).joinBlockFiles(hdfs, directory, resume);
    if (!recorded || recorded.length !== resume.offset) return false;
    const { length } = await hdfs.getStatus(staged);
    if (length < recorded.length) return false;
    let resumed = recorded;
    for await (const chunk of hdfs.read(staged, { offset: recorded.length })) resumed = extendPrefix(resumed, chunk);
    this.file = await hdfs.openForAppend(staged, this.path);
    [this.id, this.directory, this.offset] = [token.id, directory, recorded.length];
    [this.appended, this.resumed] = [recorded, resumed];
    return true;
  }
}

function extendPrefix({ length, crc32c }: Prefix, bytes: Uint8Array): Prefix {
  return { length: length + bytes.length, crc32c: extendCrc32c(bytes, crc32c) };
}
