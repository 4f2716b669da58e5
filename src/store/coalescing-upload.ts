import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { type Body, getChunks, type Upload } from './store.ts';

export type PartSink = Pick<Upload, 'append' | 'commit' | 'close'>;

/** The default HDFS block size, so a part needs no append. */
const LARGE_PART_BYTES = 128 * 2 ** 20;
/** Servers and proxies drop a request that is idle for long. */
const IDLE_TIMEOUT_MS = 5000;

/** Coalesces small parts into large ones. For file systems, where a part may end early and costs a write pipeline. */
export class CoalescingUpload implements PartSink {
  private readonly upload: Upload;
  private pipe?: PassThrough;
  private length = 0;
  private appended: Promise<unknown> = Promise.resolve();
  private idleTimer?: NodeJS.Timeout;

  constructor(upload: Upload) {
    this.upload = upload;
  }

  async append(part: Body): Promise<string> {
    clearTimeout(this.idleTimer);
    const pipe = this.pipe ?? (await this.startPart());
    for await (const chunk of getChunks(part)) {
      if (pipe.write(chunk)) continue;
      // The pipe is destroyed only after the part has failed, so report that error.
      await Promise.race([once(pipe, 'drain').catch(() => this.appended), this.appended]);
    }
    this.length += part.length;
    if (this.length >= LARGE_PART_BYTES) this.endPart();
    else this.idleTimer = setTimeout(() => this.endPart(), IDLE_TIMEOUT_MS);
    return '';
  }

  async commit(crc32c: number): ReturnType<Upload['commit']> {
    this.endPart();
    await this.appended;
    return this.upload.commit(crc32c);
  }

  async close(): Promise<void> {
    this.endPart();
    await this.appended.catch(() => {});
    await this.upload.close();
  }

  private async startPart(): Promise<PassThrough> {
    await this.appended;
    this.pipe = new PassThrough({ objectMode: true, highWaterMark: 1 }).on('error', () => {});
    this.length = 0;
    this.appended = this.upload.append({ length: LARGE_PART_BYTES, chunks: this.pipe });
    // The next call reports it.
    this.appended.catch(() => {});
    return this.pipe;
  }

  private endPart(): void {
    clearTimeout(this.idleTimer);
    this.pipe?.end();
    this.pipe = undefined;
  }
}
