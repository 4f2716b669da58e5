import { crc32c } from '../common/crc.ts';
import { SnapferryError } from '../common/errors.ts';
import { CoalescingUpload, type PartSink } from './coalescing-upload.ts';
import { getPartSize, type Store } from './store.ts';

/** S3's 10,000 parts at the default part size. An upload may end before its declared size. */
const MAX_FILE_BYTES = 10_000 * 16 * 2 ** 20;
const COALESCED_PART_BYTES = 2 * 2 ** 20;

/** Writes a file of unknown length. It buffers two parts: one being filled and one being sent. */
export class StreamedFile {
  private readonly store: Store;
  private readonly path: string;
  private readonly throttle: (chunks: Uint8Array[]) => AsyncIterable<Uint8Array>;
  private size = 0;
  private checksum = 0;
  private chunks: Uint8Array[] = [];
  private upload?: PartSink;
  private readonly partBytes: number;
  private sending: Promise<unknown> = Promise.resolve();

  /** `throttle` yields a part's chunks at the permitted rate. */
  constructor(store: Store, path: string, throttle: (chunks: Uint8Array[]) => AsyncIterable<Uint8Array>) {
    this.store = store;
    this.path = path;
    this.throttle = throttle;
    this.partBytes = store.fileSystem ? COALESCED_PART_BYTES : getPartSize(MAX_FILE_BYTES);
  }

  /** Takes ownership of `bytes`. Calls must not overlap. */
  async write(bytes: Uint8Array): Promise<void> {
    if (this.size + bytes.length > MAX_FILE_BYTES)
      throw new SnapferryError('refused', `${this.path} in ${this.store.url} would be larger than 156 GiB.`);
    this.checksum = crc32c(bytes, this.checksum);
    for (let rest = bytes; rest.length > 0;) {
      const chunk = rest.subarray(0, this.partBytes - (this.size % this.partBytes));
      rest = rest.subarray(chunk.length);
      this.chunks.push(chunk);
      this.size += chunk.length;
      if (this.size % this.partBytes === 0) await this.sendPart(this.partBytes);
    }
  }

  /** Makes the file visible, replacing any existing one. */
  async commit(): Promise<void> {
    const length = this.size % this.partBytes;
    if (!this.upload) {
      await this.store.write(this.path, { length, chunks: this.throttle(this.chunks) }, { replace: true });
      return;
    }
    if (length > 0) await this.sendPart(length);
    await this.sending;
    await this.upload.commit(this.checksum);
  }

  get isMultipart(): boolean {
    return this.upload !== undefined;
  }

  /** Call it after a failure too. */
  async close(): Promise<void> {
    await this.sending.catch(() => {});
    await this.upload?.close();
  }

  private async sendPart(length: number): Promise<void> {
    if (!this.upload) {
      const upload = await this.store.upload(this.path, MAX_FILE_BYTES, { replace: true });
      this.upload = this.store.fileSystem ? new CoalescingUpload(upload) : upload;
    }
    await this.sending;
    this.sending = this.upload.append({ length, chunks: this.throttle(this.chunks) });
    // The next call reports it.
    this.sending.catch(() => {});
    this.chunks = [];
  }
}
