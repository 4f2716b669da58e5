const FIRST_WINDOW_BYTES = 2 ** 20;

/** Prefetches the next window while one is consumed. Windows start small, for readers that stop early. */
export async function* readAhead(
  read: (offset: number, length: number) => AsyncIterable<Uint8Array>,
  start: number,
  end: number,
  windowBytes: number,
): AsyncGenerator<Uint8Array> {
  let offset = start;
  let length = Math.min(FIRST_WINDOW_BYTES, windowBytes);

  async function readNextWindow(): Promise<Uint8Array[]> {
    const chunks: Uint8Array[] = [];
    const from = offset;
    offset = Math.min(end, offset + length);
    length = Math.min(2 * length, windowBytes);
    if (from < end) for await (const chunk of read(from, offset - from)) chunks.push(chunk);
    return chunks;
  }

  for (let chunks = await readNextWindow(); chunks.length > 0;) {
    const next = readNextWindow();
    // An abandoned reader never awaits this window.
    next.catch(() => {});
    for (let chunk = chunks.shift(); chunk; chunk = chunks.shift()) yield chunk;
    chunks = await next;
  }
}
