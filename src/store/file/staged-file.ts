import { constants } from 'node:fs';
import { type FileHandle, open, rm } from 'node:fs/promises';
import { crc32c } from '../../common/crc.ts';
import { ignoreErrnos } from '../../common/file-errors.ts';
import { type Body, getChunks } from '../store.ts';

const BUFFER_BYTES = 2 ** 21;

/**
 * A file that is being written under a temporary name.
 * A large one bypasses the page cache: filling it costs more CPU than all checks, and the read-back must reach the
 * disk.
 */
export class StagedFile {
  readonly path: string;
  private readonly cached: FileHandle;
  private readonly direct: FileHandle | undefined;
  private readonly buffer: Uint8Array;
  private length: number;
  private isSyncing = false;
  private syncing: Promise<void> = Promise.resolve();

  private constructor(
    path: string,
    cached: FileHandle,
    direct: FileHandle | undefined,
    buffer: Uint8Array,
    length: number,
  ) {
    this.path = path;
    this.cached = cached;
    this.direct = direct;
    this.buffer = buffer;
    this.length = length;
  }

  /** Writes resume at `offset`. The file is not truncated: an older attempt that is still running writes the same bytes. */
  static async open(path: string, size: number, offset = 0): Promise<StagedFile> {
    const { O_RDWR, O_CREAT, O_DIRECT } = constants;
    const cached = await open(path, O_RDWR | O_CREAT, 0o600);
    if (size < BUFFER_BYTES) return new StagedFile(path, cached, undefined, Buffer.allocUnsafe(size + 1), offset);
    // V8 allocates whole pages for a resizable buffer, which gives the alignment that O_DIRECT needs.
    const pages = new Uint8Array(new ArrayBuffer(BUFFER_BYTES, { maxByteLength: BUFFER_BYTES }), 0, BUFFER_BYTES);
    const direct = await open(path, O_RDWR | O_DIRECT).catch(() => undefined);
    return new StagedFile(path, cached, direct, pages, offset);
  }

  async append(body: Body, signal: AbortSignal | undefined, onChunk?: (chunk: Uint8Array) => void): Promise<void> {
    const { buffer } = this;
    let filled = 0;
    for await (const chunk of getChunks(body)) {
      signal?.throwIfAborted();
      onChunk?.(chunk);
      for (let offset = 0; offset < chunk.length;) {
        const piece = chunk.subarray(offset, offset + buffer.length - filled);
        buffer.set(piece, filled);
        offset += piece.length;
        filled = (filled + piece.length) % buffer.length;
        if (filled === 0) await this.write(buffer.length);
      }
    }
    await this.write(filled);
  }

  /** Syncs while the next part is copied. `hasChecksum` reports a failure. */
  syncInBackground(): void {
    if (this.isSyncing) return;
    this.isSyncing = true;
    this.syncing = this.cached.datasync().then(() => {
      this.isSyncing = false;
    });
    this.syncing.catch(() => {});
  }

  /** Syncs the file and returns whether its content has the CRC32C `expected`. */
  async hasChecksum(expected: number, signal: AbortSignal | undefined): Promise<boolean> {
    await this.syncing;
    this.syncInBackground();
    const { buffer } = this;
    let actual = 0;
    for (let position = 0; ;) {
      signal?.throwIfAborted();
      const { bytesRead } = await this.callWithHandle((handle) => handle.read(buffer, 0, buffer.length, position));
      actual = crc32c(buffer.subarray(0, bytesRead), actual);
      position += bytesRead;
      if (bytesRead === 0 || (bytesRead < buffer.length && position === this.length)) break;
    }
    await this.syncing;
    return actual === expected;
  }

  async close(): Promise<void> {
    await Promise.all([this.cached.close(), this.direct?.close()]);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  discard(): Promise<void> {
    return rm(this.path, { force: true });
  }

  private async write(length: number): Promise<void> {
    for (let writtenBytes = 0; writtenBytes < length;) {
      const { bytesWritten } = await this.callWithHandle((handle) =>
        handle.write(this.buffer, writtenBytes, length - writtenBytes, this.length),
      );
      writtenBytes += bytesWritten;
      this.length += bytesWritten;
    }
  }

  /** Some file systems lack O_DIRECT, and most reject it for the unaligned end of a file. */
  private async callWithHandle<T>(call: (handle: FileHandle) => Promise<T>): Promise<T> {
    return (this.direct && (await call(this.direct).catch(ignoreErrnos('EINVAL')))) ?? call(this.cached);
  }
}
