import { PassThrough } from 'node:stream';
import { SnapferryError } from '../../../common/errors.ts';
import { type Body, getChunks, type WriteOptions } from '../../store.ts';
import type { FileStatus } from '../client.ts';
import { createChecksumMismatchError } from '../staging.ts';
import { type WebStaging, writeFile } from './staged-write.ts';

/** A single-request upload, which cannot be resumed. For erasure-coded files and Ozone, which do not support append. */
export class StreamUpload {
  readonly offset = 0;
  private readonly pipe = new PassThrough().on('error', () => {});
  private readonly written: Promise<FileStatus>;
  private expectedCrc?: number;
  private resumeAppend = () => {};

  constructor(staging: WebStaging, path: string, size: number, options: WriteOptions) {
    this.written = writeFile(staging, path, { length: size, chunks: this.pipe }, options, (crc32c) => {
      if (crc32c !== this.expectedCrc) throw createChecksumMismatchError(staging.hdfs.getUrl(path));
    });
    this.written.catch(() => {
      this.pipe.destroy();
      this.resumeAppend();
    });
  }

  async append(part: Body): Promise<string> {
    for await (const chunk of getChunks(part)) {
      await new Promise<void>((resolve) => {
        this.resumeAppend = resolve;
        this.pipe.write(chunk, () => resolve());
      });
      // The pipe is destroyed only after the write has failed, so report that error.
      if (this.pipe.destroyed) await this.written;
    }
    return '';
  }

  commit(crc32c: number): Promise<FileStatus> {
    this.expectedCrc = crc32c;
    this.pipe.end();
    return this.written;
  }

  async close(): Promise<void> {
    this.pipe.destroy(new SnapferryError('cancelled', 'The upload was closed.'));
    await this.written.catch(() => {});
  }
}
