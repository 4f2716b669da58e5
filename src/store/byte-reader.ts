const EMPTY: Buffer = Buffer.alloc(0);

/** Reads exact byte counts from a stream of chunks. */
export class ByteReader {
  /** The number of bytes consumed. */
  position = 0;
  private buffered = EMPTY;
  private readonly chunks: AsyncIterator<Uint8Array>;

  constructor(chunks: AsyncIterable<Uint8Array>) {
    this.chunks = chunks[Symbol.asyncIterator]();
  }

  /** Returns the buffered bytes without consuming them: at least `length`, unless the stream ends first. */
  async peek(length: number): Promise<Buffer> {
    if (this.buffered.length >= length) return this.buffered;
    const pieces: Uint8Array[] = this.buffered.length > 0 ? [this.buffered] : [];
    for (let total = this.buffered.length; total < length;) {
      const next = await this.chunks.next();
      if (next.done) break;
      pieces.push(next.value);
      total += next.value.length;
    }
    const singlePiece = pieces.length === 1 ? pieces[0] : undefined;
    this.buffered = singlePiece
      ? Buffer.from(singlePiece.buffer, singlePiece.byteOffset, singlePiece.length)
      : Buffer.concat(pieces);
    return this.buffered;
  }

  /** Consumes bytes that `peek` has returned. */
  take(length: number): Buffer {
    const taken = this.buffered.subarray(0, length);
    this.buffered = this.buffered.subarray(taken.length);
    this.position += taken.length;
    return taken;
  }

  /** Yields the next `length` bytes as they arrive, or fewer if the stream ends first. */
  async *stream(length: number): AsyncGenerator<Buffer> {
    const end = this.position + length;
    while (this.position < end && (await this.peek(1)).length > 0) yield this.take(end - this.position);
  }

  async close(): Promise<void> {
    await this.chunks.return?.();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
