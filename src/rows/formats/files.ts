// Thread-independent file access for the row formats.
import type { BufferWriter } from '../../hbase/hfile/buffer-writer.ts';

export interface SourceFile {
  /** Used in error messages. */
  name: string;
  size: number;
  read(offset: number, length: number): AsyncIterable<Uint8Array>;
}

/** Writes files of unknown length. A commit makes a file visible and replaces any existing one. */
export interface FileHost {
  /** Takes ownership of `buffer`. */
  append(path: string, buffer: ArrayBuffer, length: number): Promise<void>;
  commit(path: string): Promise<void>;
}

export const CHUNK_BYTES = 2 ** 20;

/** Drains `output` to a file, overlapping each write with the encoding of the next chunk. */
export class FileSink {
  private readonly host: FileHost;
  readonly path: string;
  private readonly output: BufferWriter;
  size = 0;
  private inFlight: Promise<void> = Promise.resolve();

  constructor(host: FileHost, path: string, output: BufferWriter) {
    this.host = host;
    this.path = path;
    this.output = output;
  }

  get isFull(): boolean {
    return this.output.length >= CHUNK_BYTES;
  }

  async drain(): Promise<void> {
    await this.inFlight;
    const { buffer, length } = this.output.detach();
    this.size += length;
    this.inFlight = this.host.append(this.path, buffer as ArrayBuffer, length);
    // The next `await` rethrows the error.
    this.inFlight.catch(() => {});
  }

  async commit(): Promise<void> {
    await this.drain();
    await this.inFlight;
    await this.host.commit(this.path);
  }
}
