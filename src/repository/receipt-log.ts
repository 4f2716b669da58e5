import { getPartSize, type Store } from '../store/store.ts';

/** A crash loses the receipts of this interval. Those files are then compared rather than copied. */
const FLUSH_DELAY_MS = 1000;

/** Batches the receipts of small files into few writes. */
export class ReceiptLog<Receipt extends { size: number }> {
  private readonly store: Store;
  private readonly write: (store: Store, receipts: Receipt[]) => Promise<void>;
  private unwritten: Receipt[] = [];
  private timer?: NodeJS.Timeout;
  private writing: Promise<void> = Promise.resolve();

  constructor(store: Store, write: (store: Store, receipts: Receipt[]) => Promise<void>) {
    this.store = store;
    this.write = write;
  }

  async add(receipt: Receipt): Promise<void> {
    this.unwritten.push(receipt);
    if (receipt.size > getPartSize(receipt.size)) await this.flush();
    // A failed write keeps its receipts for the next flush, and the final flush reports the error.
    else this.timer ??= setTimeout(() => this.flush().catch(() => {}), FLUSH_DELAY_MS);
  }

  flush(store = this.store): Promise<void> {
    clearTimeout(this.timer);
    this.timer = undefined;
    const write = async (): Promise<void> => {
      const receipts = [...this.unwritten];
      if (receipts.length > 0) await this.write(store, receipts);
      this.unwritten = this.unwritten.slice(receipts.length);
    };
    this.writing = this.writing.then(write, write);
    return this.writing;
  }
}
