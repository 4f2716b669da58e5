import { CHUNK_BYTES } from '../store/large-chunks.ts';
import type { Extent, Range, Store } from '../store/store.ts';

/** Unused rate accumulates for at most this long, which compensates for commits and gaps between batches. */
const BURST_SECONDS = 0.5;
const SLICES_PER_SECOND = 50;
const MIN_SLICE_BYTES = 1024;

interface Waiter {
  bytes: number;
  proceed(): void;
}

/** A token bucket that any number of streams share, first come first served. */
export class Throttle {
  private rate: number;
  private tokens = 0;
  private filledAt = performance.now();
  private waiters: Waiter[] = [];
  private timer?: NodeJS.Timeout;

  /** `rate` is in bytes per second. Infinity is unlimited, and 0 blocks every stream. */
  constructor(rate = Infinity) {
    this.rate = rate;
  }

  /** The maximum chunks per request. Sockets buffer several MiB of a response regardless of the rate limit. */
  get chunksPerRequest(): number {
    return Math.max(1, Math.floor((this.rate * BURST_SECONDS) / CHUNK_BYTES));
  }

  setRate(rate: number): void {
    this.releaseWaiters();
    this.rate = rate;
    this.releaseWaiters();
  }

  /** Acquires tokens for `length` bytes, and yields them in slices so that streams progress evenly. */
  async *acquireSlices(length: number, signal?: AbortSignal): AsyncGenerator<number> {
    for (let remaining = length; remaining > 0;) {
      const bytes = Math.min(remaining, Math.max(MIN_SLICE_BYTES, Math.floor(this.rate / SLICES_PER_SECOND)));
      if (this.rate !== Infinity) await this.acquire(bytes, signal);
      remaining -= bytes;
      yield bytes;
    }
  }

  private acquire(bytes: number, signal?: AbortSignal): Promise<void> {
    signal?.throwIfAborted();
    return new Promise((resolve, reject) => {
      const abort = (): void => {
        this.waiters = this.waiters.filter((other) => other !== waiter);
        this.releaseWaiters();
        reject(signal?.reason);
      };
      const proceed = (): void => {
        signal?.removeEventListener('abort', abort);
        resolve();
      };
      const waiter = { bytes, proceed };
      signal?.addEventListener('abort', abort, { once: true });
      this.waiters.push(waiter);
      this.releaseWaiters();
    });
  }

  private releaseWaiters(): void {
    clearTimeout(this.timer);
    const now = performance.now();
    const elapsed = (now - this.filledAt) / 1000;
    this.filledAt = now;
    if (this.rate === Infinity) {
      this.tokens = 0;
      for (const waiter of this.waiters.splice(0)) waiter.proceed();
      return;
    }
    // The balance may go negative, so that a slice sized for a higher rate cannot block the queue permanently.
    this.tokens = Math.max(-this.rate, Math.min(this.tokens + elapsed * this.rate, this.rate * BURST_SECONDS));
    for (let next = this.waiters[0]; next && this.tokens > 0; next = this.waiters[0]) {
      this.tokens -= next.bytes;
      this.waiters.shift()?.proceed();
    }
    if (this.waiters.length > 0 && this.rate > 0)
      this.timer = setTimeout(() => this.releaseWaiters(), (-this.tokens / this.rate) * 1000 + 1);
  }
}

/** Throttles a store's reads. Writes stream from reads, so they are throttled too. */
export function createThrottledStore(store: Store, throttle: Throttle, signal?: AbortSignal): Store {
  const read = (path: string, range?: Range): AsyncIterable<Uint8Array> =>
    throttleSlices(store.read(path, range), throttle, signal);
  return Object.assign(Object.create(store), { read });
}

/** Reads a range in one request, or under a rate limit in several, so that little data is buffered in sockets. */
export async function* readInRequests(
  store: Store,
  path: string,
  range: Extent,
  throttle: Throttle,
): AsyncGenerator<Uint8Array> {
  const end = range.offset + range.length;
  for (let { offset } = range; offset < end;) {
    const requestEnd = Math.min(end, offset + (range.chunkBytes ?? CHUNK_BYTES) * throttle.chunksPerRequest);
    for await (const chunk of store.read(path, { ...range, offset, length: requestEnd - offset })) {
      offset += chunk.length;
      yield chunk;
    }
    if (offset < requestEnd) return;
  }
}

/** Throttles chunks, and slices them for an even rate. */
export async function* throttleSlices(
  chunks: Iterable<Uint8Array> | AsyncIterable<Uint8Array>,
  throttle: Throttle,
  signal?: AbortSignal,
): AsyncGenerator<Uint8Array> {
  for await (const chunk of chunks) {
    let offset = 0;
    for await (const length of throttle.acquireSlices(chunk.length, signal)) {
      yield chunk.subarray(offset, offset + length);
      offset += length;
    }
  }
}

/** Throttles chunks without slicing them. */
export async function* throttleChunks(
  chunks: AsyncIterable<Buffer>,
  throttle: Throttle,
  signal?: AbortSignal,
): AsyncGenerator<Buffer> {
  for await (const chunk of chunks) {
    for await (const _ of throttle.acquireSlices(chunk.length, signal));
    yield chunk;
  }
}
