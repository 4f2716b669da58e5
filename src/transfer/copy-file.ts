import { hasKind } from '../common/errors.ts';
import { ByteReader } from '../store/byte-reader.ts';
import { withRetries } from '../store/retrying.ts';
import {
  type Body,
  type Copier,
  type Extent,
  type FileInfo,
  getPartSize,
  type Store,
  type Upload,
  type WriteOptions,
} from '../store/store.ts';
import { Checkpoint } from './checkpoint.ts';
import type { CheckState } from './file-check.ts';
import type { Throttle } from './throttle.ts';

export interface FileCopy {
  destination: Store;
  /** The export target whose staging directory is used. */
  target: string;
  from: FileInfo;
  /** Identifies the bytes of `from`. Parts that were staged with another origin are not reused. */
  origin: string;
  to: string;
  options: WriteOptions;
  signal?: AbortSignal;
  /** Receives the offset that the copy has reached. */
  onProgress(offset: number): void;
}

/** How one kind of file is read and checked. */
export interface FileContent {
  /** Yields exactly the range, or fails. */
  read(range: Extent): AsyncIterable<Uint8Array>;
  createCheck(state?: CheckState): StreamCheck;
}

export interface StreamCheck {
  readonly offset: number;
  readonly crc32c: number;
  readonly damage?: string;
  update(chunk: Uint8Array): void;
  throwIfDamaged(): void;
  /** Called after the last byte and before the file becomes visible. A failure prevents the commit. */
  confirm?(): Promise<void>;
  getState(): CheckState;
}

export interface CopyResult {
  written: FileInfo;
  crc32c: number;
  damage?: string;
}

/**
 * Streams a file through its check into the destination, resuming after the last part that any attempt finished.
 * A damaged file fails with `damaged` and is not committed, unless `allowDamaged` is set.
 */
export async function copyFile(copy: FileCopy, content: FileContent, allowDamaged: boolean): Promise<CopyResult> {
  const tryCopy = (acceptsDamage: boolean): Promise<CopyResult> =>
    withRetries(() => streamFile(copy, content, acceptsDamage), copy.signal);
  try {
    return await tryCopy(false);
  } catch (error) {
    if (!hasKind(error, 'damaged')) throw error;
    // Retry once: the bytes may have been corrupted in transit rather than at rest.
    return tryCopy(allowDamaged);
  }
}

/** Copies a file on the server. `crc32c` comes from its receipt. The bytes still count towards the rate limit. */
export function copyServerSide(
  copy: FileCopy,
  copier: Copier,
  crc32c: number,
  throttle: Throttle,
): Promise<CopyResult> {
  const { from, to, options, signal } = copy;
  const acquireBytes = async (offset: number, length: number): Promise<number> => {
    let done = offset;
    for await (const bytes of throttle.acquireSlices(length, signal)) {
      done += bytes;
      copy.onProgress(done);
    }
    return length;
  };
  return withRetries(async () => {
    if (from.size <= getPartSize(from.size)) {
      await acquireBytes(0, from.size);
      return { written: await copier.copy(from, to, options), crc32c };
    }
    const checkpoint = createCheckpoint(copy, 'service');
    const upload = await copier.upload(from, to, options, (await checkpoint.begin()).resume);
    return {
      written: await uploadParts(copy, checkpoint, upload, acquireBytes, { getState: () => ({ offset: 0, crc32c }) }),
      crc32c,
    };
  }, signal);
}

async function streamFile(copy: FileCopy, content: FileContent, acceptsDamage: boolean): Promise<CopyResult> {
  const { destination, from, to, options } = copy;
  const checkpoint = from.size > getPartSize(from.size) ? createCheckpoint(copy, 'stream') : undefined;
  const saved = await checkpoint?.begin();
  const upload = checkpoint && (await destination.upload(to, from.size, options, saved?.resume));
  const check = content.createCheck(upload?.offset ? saved?.check : undefined);

  await using input = new ByteReader(content.read({ offset: check.offset, length: from.size - check.offset }));
  async function* readChunks(length: number): AsyncGenerator<Uint8Array> {
    for await (const chunk of input.stream(length)) {
      check.update(chunk);
      if (!acceptsDamage) check.throwIfDamaged();
      if (!upload && check.offset === from.size) await check.confirm?.();
      copy.onProgress(check.offset);
      yield chunk;
    }
    if (!acceptsDamage) check.throwIfDamaged();
  }
  const createBody = (length: number): Body => ({ length, chunks: readChunks(length), isDisposable: true });

  const written =
    checkpoint && upload
      ? await uploadParts(copy, checkpoint, upload, async (_, length) => createBody(length), check)
      : await destination.write(to, createBody(from.size), options);
  return { written, crc32c: check.crc32c, damage: check.damage };
}

async function uploadParts<Part>(
  { from }: FileCopy,
  checkpoint: Checkpoint,
  upload: Upload<Part>,
  getPart: (offset: number, length: number) => Promise<Part>,
  check: Pick<StreamCheck, 'getState' | 'confirm'>,
): Promise<FileInfo> {
  // A checkpoint is written while the next part is sent.
  let saving: Promise<void> | undefined;
  try {
    for (let offset = upload.offset; offset < from.size;) {
      const length = Math.min(upload.partSize ?? getPartSize(from.size), from.size - offset);
      const token = await upload.append(await getPart(offset, length));
      offset += length;
      await saving;
      if (offset < from.size) saving = checkpoint.save({ offset, token }, check.getState());
      saving?.catch(() => {});
    }
    await check.confirm?.();
    const written = await upload.commit(check.getState().crc32c);
    await checkpoint.end();
    return written;
  } catch (error) {
    await saving?.catch(() => {});
    if (hasKind(error, 'damaged', 'exists', 'refused')) await checkpoint.end();
    throw error;
  } finally {
    await upload.close();
  }
}

function createCheckpoint({ destination, target, origin, to }: FileCopy, route: 'stream' | 'service'): Checkpoint {
  return new Checkpoint(destination, target, to, `${route} ${origin}`);
}
