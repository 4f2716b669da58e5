// Reads and checks files that carry no checksums of their own.
import { extendCrc32c, isVerified } from '../../common/chunk-crcs.ts';
import { crc32c } from '../../common/crc.ts';
import { hasKind, SnapferryError } from '../../common/errors.ts';
import type { Extent, FileInfo, NativeChecksum, Store } from '../../store/store.ts';
import type { FileContent, StreamCheck } from '../../transfer/copy-file.ts';
import type { CheckState } from '../../transfer/file-check.ts';

export async function openContent(source: Store, file: FileInfo): Promise<FileContent> {
  const native = file.size > 0 && !source.verifiesReads ? await source.getChecksum?.(file.path) : undefined;
  return {
    read: (range) => readExactly(source, file, range),
    createCheck: (state) => new PlainCheck(source, file, native, state),
  };
}

export function getFullExtent({ size }: FileInfo): Extent {
  return { offset: 0, length: size };
}

export async function* readExactly(store: Store, { path }: FileInfo, range: Extent): AsyncGenerator<Uint8Array> {
  let remainingBytes = range.length;
  try {
    for await (const chunk of remainingBytes > 0 ? store.read(path, range) : []) {
      remainingBytes -= chunk.length;
      yield chunk;
    }
  } catch (error) {
    if (!hasKind(error, 'not-found')) throw error;
    throw new SnapferryError(
      'refused',
      `The snapshot ${store.url} was deleted during the run.`,
      'Run the command again.',
    );
  }
  if (remainingBytes > 0)
    throw new SnapferryError('unavailable', `${path} in ${store.url} ends ${remainingBytes} bytes early.`);
}

/** Verifies bytes that the source has not verified itself against its native checksum or, failing that, a second read. */
class PlainCheck implements StreamCheck {
  private readonly source: Store;
  private readonly file: FileInfo;
  offset: number;
  crc32c: number;
  private isVerified: boolean;
  private readonly calculator?: ReturnType<NativeChecksum['createCalculator']>;

  constructor(source: Store, file: FileInfo, native: NativeChecksum | undefined, state?: CheckState) {
    this.source = source;
    this.file = file;
    this.offset = state?.offset ?? 0;
    this.crc32c = state?.crc32c ?? 0;
    this.isVerified = !state || Boolean(state.isVerified);
    this.calculator = !state || state.native ? native?.createCalculator(state?.native) : undefined;
  }

  update(chunk: Uint8Array): void {
    this.offset += chunk.length;
    this.crc32c = extendCrc32c(chunk, this.crc32c);
    this.isVerified &&= isVerified(chunk);
    this.calculator?.update(chunk);
  }

  /** Corruption is detectable only at the end of the file. */
  throwIfDamaged(): void {}

  async confirm(): Promise<void> {
    if (this.isVerified || this.calculator?.matches()) return;
    let secondCrc = 0;
    for await (const chunk of readExactly(this.source, this.file, getFullExtent(this.file)))
      secondCrc = crc32c(chunk, secondCrc);
    if (secondCrc === this.crc32c) return;
    throw new SnapferryError(
      'damaged',
      `${this.file.path} in ${this.source.url} returned different bytes on two reads.`,
      'Check the proxies and the network between the worker and the source.',
    );
  }

  getState(): CheckState {
    return { offset: this.offset, crc32c: this.crc32c, native: this.calculator?.save(), isVerified: this.isVerified };
  }
}
