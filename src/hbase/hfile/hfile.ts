import { DecodeError, hasKind, SnapferryError } from '../../common/errors.ts';
import { concatChunks } from '../../store/reading.ts';
import {
  type BlockHeader,
  type BlockType,
  CHECKSUM_BYTES,
  CHECKSUMS,
  checkChecksumType,
  createBlockError,
  HEADER_BYTES,
  parseBlockHeader,
} from './block-header.ts';
import { findEntryBefore, type IndexEntry, parseIndexBlock, parseRootIndex } from './block-index.ts';
import { type Decompress, loadCodec } from './codecs.ts';
import { type Decrypt, unwrapKey } from './encryption.ts';
import { type HFileInfo, parseFileInfo } from './file-info.ts';
import {
  createTrailerError,
  hasTrailerMagic,
  isLegacyVersion,
  MIN_TRAILER_BYTES,
  parseTrailer,
  parseVersion,
  type Trailer,
} from './trailer.ts';

/** Random access to an HFile's bytes in any store. */
export interface RandomAccessFile {
  /** Used in error messages. */
  readonly name: string;
  /** Set for a snapshot's store file, so that corruption can be recorded in its root. */
  readonly location?: { url: string; path: string };
  readonly size: number;
  /** Yields exactly `length` bytes, or throws. */
  read(offset: number, length: number, chunkBytes?: number): AsyncIterable<Uint8Array>;
}

/** A block in its on-disk form. */
export interface Block {
  offset: number;
  header: BlockHeader;
  /** Header, payload and checksums. */
  bytes: Buffer;
}

/** One read of this size covers a tiny file, and the index and file info of most others. */
const TAIL_BYTES = 128 * 2 ** 10;
const MAX_BLOCK_BYTES = 2 ** 30;

/** Reads a version 2 or 3 HFile. Throws `damaged`, or `undecodable` for an intact file in an unsupported format. */
export class HFile {
  readonly file: RandomAccessFile;
  private readonly tail: Buffer;
  info!: HFileInfo;
  private trailer!: Trailer;
  private root!: IndexEntry[];
  private decompress!: Decompress;
  private decrypt?: Decrypt;
  private checksumType?: number;
  /** Cache of the index block last read at each depth. */
  private readonly indexCache: { offset: number; entries: IndexEntry[] }[] = [];

  private constructor(file: RandomAccessFile, tail: Buffer) {
    this.file = file;
    this.tail = tail;
  }

  static async open(file: RandomAccessFile): Promise<HFile> {
    const length = Math.min(file.size, TAIL_BYTES);
    const hfile = new HFile(file, await concatChunks(file.read(file.size - length, length)));
    await hfile.load().catch((error) => {
      throw hfile.translateError(error);
    });
    return hfile;
  }

  /** End offset of the data blocks. */
  get dataEnd(): number {
    return this.root.length === 0 ? 0 : this.trailer.rootIndexOffset;
  }

  async *read(offset: number, length: number, chunkBytes?: number): AsyncGenerator<Uint8Array> {
    const tailOffset = offset - (this.file.size - this.tail.length);
    if (tailOffset >= 0) yield this.tail.subarray(tailOffset, tailOffset + length);
    else yield* this.file.read(offset, length, chunkBytes);
  }

  /** Finds the last data block that may contain rows below `row`, which is where a seek to `row` starts. */
  async findBlockBefore(row: Buffer): Promise<IndexEntry | undefined> {
    let entry = findEntryBefore(this.root, row);
    for (let depth = 0; entry && depth < this.trailer.indexLevels - 1; depth++)
      entry = findEntryBefore(await this.readChildEntries(entry, depth), row);
    return entry;
  }

  /** Returns ascending rows that divide the file evenly: at least `minCount`, if it has that many blocks. */
  async sampleIndexRows(minCount: number): Promise<Buffer[]> {
    let entries = this.root;
    for (let depth = 0; entries.length < minCount && depth < this.trailer.indexLevels - 1; depth++) {
      const levels: IndexEntry[][] = [];
      for (const entry of entries) levels.push(await this.readChildEntries(entry, depth));
      entries = levels.flat();
    }
    const step = Math.max(1, Math.floor(entries.length / minCount));
    return entries.filter((_, i) => i % step === 0).map((entry) => Buffer.from(entry.row));
  }

  parseHeader(bytes: Buffer, offset: number, limit = this.trailer.offset): BlockHeader {
    const header = parseBlockHeader(bytes, offset, limit);
    if (Math.max(header.size, header.plainSize) > MAX_BLOCK_BYTES)
      throw createBlockError(offset, 'declares a size over 1 GiB');
    this.checksumType ??= header.checksumType;
    checkChecksumType(header, offset, this.checksumType);
    return header;
  }

  /** Verifies, decrypts and decompresses a block, and passes its payload to `parse`. */
  decodeBlock<T>(block: Block, parse: (payload: Buffer) => T, decrypt = this.decrypt): T {
    const { offset, header, bytes } = block;
    verifyBlock(block);
    try {
      const stored = bytes.subarray(HEADER_BYTES, header.checkedSize);
      const payload = this.decompress(decrypt ? decrypt(stored) : stored, header.plainSize);
      if (payload.length !== header.plainSize) throw new RangeError(`it has ${payload.length} bytes`);
      return parse(payload);
    } catch (error) {
      throw error instanceof SnapferryError
        ? error
        : createBlockError(offset, `cannot be decoded (${(error as Error).message})`);
    }
  }

  /** Adds the file's name to a `DecodeError`. Returns any other error unchanged. */
  translateError(error: unknown): unknown {
    if (!(error instanceof DecodeError)) return error;
    const verdict = error.kind === 'damaged' ? 'is damaged' : 'cannot be decoded';
    return new SnapferryError(error.kind, `${this.file.name} ${verdict}: ${error.message}.`, error.hint, {
      ...this.file.location,
      code: 'invalid-content',
      cause: error,
    });
  }

  private async load(): Promise<void> {
    const { tail, file } = this;
    if (isLegacyVersion(parseVersion(tail)) && hasTrailerMagic(tail.subarray(-MIN_TRAILER_BYTES)))
      throw new DecodeError('undecodable', 'it was written before HBase 0.96', 'Run a major compaction.');
    const trailer = parseTrailer(tail, file.size);
    this.trailer = trailer;
    const codec = loadCodec(trailer.codec);
    if (!codec) throw createTrailerError(trailer.offset, `names the unknown codec ${trailer.codec}`);
    this.decompress = await codec;

    const info = await this.readBlock(trailer.fileInfoOffset, 'file-info');
    verifyBlock(info);
    if (trailer.wrappedKey) this.decrypt = unwrapKey(trailer.wrappedKey, (decrypt) => this.canDecrypt(info, decrypt));
    this.info = this.decodeBlock(info, parseFileInfo);

    const root = await this.readBlock(trailer.rootIndexOffset, 'root-index');
    const isEmpty = root.header.plainSize === 0 && trailer.rootIndexEntryCount === 0 && trailer.cellCount === 0;
    this.root = isEmpty
      ? []
      : this.decodeBlock(root, (bytes) => parseRootIndex(bytes, trailer.rootIndexEntryCount, trailer.indexLevels));
  }

  private canDecrypt(info: Block, decrypt: Decrypt): boolean {
    try {
      this.decodeBlock(info, parseFileInfo, decrypt);
      return true;
    } catch (error) {
      if (hasKind(error, 'damaged')) return false;
      throw error;
    }
  }

  private async readChildEntries({ offset, size }: IndexEntry, depth: number): Promise<IndexEntry[]> {
    const cached = this.indexCache[depth];
    if (cached?.offset === offset) return cached.entries;
    try {
      const isLeaf = depth === this.trailer.indexLevels - 2;
      const entries = this.decodeBlock(
        await this.readBlock(offset, isLeaf ? 'leaf-index' : 'inner-index', size),
        parseIndexBlock,
      );
      this.indexCache[depth] = { offset, entries };
      return entries;
    } catch (error) {
      throw this.translateError(error);
    }
  }

  private async readBlock(offset: number, type: BlockType, size = HEADER_BYTES): Promise<Block> {
    if (offset < 0 || size < HEADER_BYTES || size > Math.min(MAX_BLOCK_BYTES, this.trailer.offset - offset))
      throw createBlockError(offset, 'is outside the file');
    let bytes = await concatChunks(this.read(offset, size));
    const header = this.parseHeader(bytes, offset);
    if (header.type !== type) throw createBlockError(offset, `is not the expected ${type} block`);
    if (header.size !== size) bytes = await concatChunks(this.read(offset, header.size));
    return { offset, header, bytes };
  }
}

export function verifyBlock({ offset, header, bytes }: Block): void {
  const { checkedSize, bytesPerChecksum } = header;
  const checksum = CHECKSUMS[header.checksumType];
  if (!checksum) return;
  for (
    let from = 0, crcOffset = checkedSize;
    from < checkedSize;
    from += bytesPerChecksum, crcOffset += CHECKSUM_BYTES
  ) {
    const chunk = bytes.subarray(from, Math.min(from + bytesPerChecksum, checkedSize));
    if (checksum(chunk) !== bytes.readUInt32BE(crcOffset)) throw createBlockError(offset, 'fails its checksum');
  }
}
