import { Semaphore } from 'async-mutex';
import { getPartSize } from '../store/store.ts';
import { Throttle } from './throttle.ts';

/** Small files are latency-bound and large ones bandwidth-bound, so by default 32 small or 8 large files are in flight. */
const DEFAULT_SLOTS = 32;
const SLOTS_PER_LARGE_FILE = 4;
export const BATCH_FILE_CONCURRENCY = 64;

/** One process's share of a run's rate and files in flight. All of the run's batches in the process use it. */
export class TransferLimiter {
  readonly throttle = new Throttle();
  private readonly slots = new Semaphore(DEFAULT_SLOTS);
  private files?: number;

  /** False while the run has a rate limit or a file limit, or is paused. */
  isUnlimited = true;

  setShare({ rate = Infinity, files }: { rate?: number; files?: number }): void {
    this.throttle.setRate(rate);
    this.isUnlimited = rate === Infinity && files === undefined;
    const change = (files ?? DEFAULT_SLOTS) - (this.files ?? DEFAULT_SLOTS);
    this.files = files;
    if (change !== 0) this.slots.setValue(this.slots.getValue() + change);
  }

  /** Runs `operation` on a file of `size` bytes when a slot is free. */
  async runWithSlot<T>(size: number, signal: AbortSignal | undefined, operation: () => Promise<T>): Promise<T> {
    const weight = this.files === undefined && size > getPartSize(size) ? SLOTS_PER_LARGE_FILE : 1;
    // The remaining weight is subtracted without waiting, so that a file never needs more slots than a later share has.
    const [, release] = await this.slots.acquire(1);
    this.slots.setValue(this.slots.getValue() - (weight - 1));
    try {
      signal?.throwIfAborted();
      return await operation();
    } finally {
      this.slots.setValue(this.slots.getValue() + (weight - 1));
      release();
    }
  }
}
