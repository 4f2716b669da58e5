/** Streams that a task reads by id, from any thread. */
export class StreamRegistry {
  private readonly streams = new Map<number, AsyncGenerator<Uint8Array>>();
  private lastId = 0;

  /** With `ownsBuffers`, nothing else uses the rest of a chunk's buffer. */
  add(chunks: AsyncIterable<Uint8Array>, onRead: (bytes: number) => void, ownsBuffers = false): number {
    this.streams.set(++this.lastId, toTransferable(chunks, onRead, ownsBuffers));
    return this.lastId;
  }

  async next(id: number): Promise<Uint8Array | undefined> {
    return (await this.streams.get(id)?.next())?.value;
  }

  /** Does not await the close, because a read-ahead may be blocked by the rate limit. */
  close(id: number): void {
    this.streams
      .get(id)
      ?.return(undefined)
      .catch(() => {});
    this.streams.delete(id);
  }

  closeAll(): void {
    for (const id of this.streams.keys()) this.close(id);
  }
}

/** A chunk's buffer is transferred to the worker thread, so copy any chunk that shares one. */
async function* toTransferable(
  chunks: AsyncIterable<Uint8Array>,
  onRead: (bytes: number) => void,
  ownsBuffers: boolean,
): AsyncGenerator<Uint8Array> {
  for await (const chunk of chunks) {
    onRead(chunk.length);
    yield ownsBuffers || chunk.length === chunk.buffer.byteLength ? chunk : new Uint8Array(chunk);
  }
}
