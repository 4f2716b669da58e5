import { DecodeError } from '../../common/errors.ts';
import {
  type BlockHeader,
  CHECKSUM_BYTES,
  CHECKSUMS,
  checkChecksumType,
  createBlockError,
  HEADER_BYTES,
  parseBlockHeader,
} from './block-header.ts';
import {
  createTrailerError,
  hasTrailerMagic,
  isLegacyVersion,
  MAX_TRAILER_BYTES,
  MIN_TRAILER_BYTES,
  parseTrailer,
  parseVersion,
} from './trailer.ts';

/** Stored in checkpoints as JSON: the property names must not change. */
export interface BlockCheckerState {
  /** The offset of the next byte that `update` expects. */
  position: number;
  /** `headerless`: the first block header is invalid. That is corruption unless the trailer has HBase 0.92's version. */
  phase: 'header' | 'block' | 'trailer' | 'headerless';
  /** Offset of the current block or the trailer. */
  start: number;
  /** Buffered bytes of a partial header or trailer, in base64. */
  pending: string;
  /** Header of the current block, or of the previous one between blocks. */
  header?: BlockHeader;
  /** The checksum being computed or read. */
  checksum: number;
  /** A block's checksums follow its payload, so the computed and the stored lists are each folded into one number. */
  computed: number;
  stored: number;
  seen: { firstData?: number; lastData?: number; rootIndex?: number; fileInfo?: number };
}

const EMPTY: Buffer = Buffer.alloc(0);

/** Verifies a streamed HFile's checksums and trailer without decompressing. An empty file is valid, as in HBase. */
export class BlockChecker {
  private readonly fileSize: number;
  private readonly state: BlockCheckerState;
  private pending: Buffer;

  constructor(fileSize: number, state?: BlockCheckerState) {
    this.fileSize = fileSize;
    this.state = state
      ? structuredClone(state)
      : { position: 0, phase: 'header', start: 0, pending: '', checksum: 0, computed: 0, stored: 0, seen: {} };
    this.pending = Buffer.from(this.state.pending, 'base64');
  }

  /** Consumes the next chunk. Throws `damaged` with a message fragment, after which the checker is unusable. */
  update(chunk: Uint8Array): void {
    const { state, fileSize } = this;
    if (state.position + chunk.length > fileSize)
      throw new DecodeError('damaged', `it has data beyond its expected size, at offset ${fileSize}`);
    for (let offset = 0; offset < chunk.length;) {
      const consumed =
        state.phase === 'block' ? this.consumeBlock(chunk, offset) : this.consumeHeaderOrTrailer(chunk, offset);
      offset += consumed;
    }
    if (chunk.length > 0 && state.position === fileSize) this.checkEnd();
  }

  /** Returns the state from which a new checker resumes. */
  getState(): BlockCheckerState {
    return { ...structuredClone(this.state), pending: this.pending.toString('base64') };
  }

  private consumeHeaderOrTrailer(chunk: Uint8Array, offset: number): number {
    const { state } = this;
    const bytes = chunk.subarray(
      offset,
      state.phase === 'header' ? offset + HEADER_BYTES - this.pending.length : undefined,
    );
    state.position += bytes.length;
    this.pending =
      state.phase === 'headerless'
        ? Buffer.concat([this.pending, bytes.subarray(-MIN_TRAILER_BYTES)]).subarray(-MIN_TRAILER_BYTES)
        : Buffer.concat([this.pending, bytes]);
    if (state.phase === 'header' && this.pending.length === HEADER_BYTES) this.startBlock();
    return bytes.length;
  }

  private startBlock(): void {
    const { state, fileSize, pending } = this;
    if (hasTrailerMagic(pending)) {
      if (fileSize - state.start > MAX_TRAILER_BYTES)
        throw createTrailerError(state.start, 'is not at the end of the file');
      state.phase = 'trailer';
      return;
    }
    let header: BlockHeader;
    try {
      header = parseBlockHeader(pending, state.start, fileSize - MIN_TRAILER_BYTES);
    } catch (error) {
      if (state.start > 0) throw error;
      state.phase = 'headerless';
      return;
    }
    if (state.header) checkChecksumType(header, state.start, state.header.checksumType);
    if (header.type === 'data') {
      state.seen.firstData ??= state.start;
      state.seen.lastData = state.start;
    }
    if (header.type === 'root-index') state.seen.rootIndex ??= state.start;
    if (header.type === 'file-info') state.seen.fileInfo = state.start;

    // The checksums also cover the header.
    Object.assign(state, { header, phase: 'block', position: state.start, checksum: 0, computed: 0, stored: 0 });
    this.pending = EMPTY;
    for (let offset = 0; offset < HEADER_BYTES;) offset += this.consumeBlock(pending, offset);
  }

  private consumeBlock(chunk: Uint8Array, offset: number): number {
    const { state } = this;
    const { size, checkedSize, checksumType, bytesPerChecksum } = state.header as BlockHeader;
    const checksum = CHECKSUMS[checksumType];
    const position = state.position - state.start;
    let length = Math.min(size - position, chunk.length - offset);
    if (checksum && position < checkedSize) {
      const remaining = Math.min(bytesPerChecksum - (position % bytesPerChecksum), checkedSize - position);
      length = Math.min(length, remaining);
      state.checksum = checksum(chunk.subarray(offset, offset + length), state.checksum);
      if (length === remaining) {
        state.computed = foldChecksum(state.computed, state.checksum);
        state.checksum = 0;
      }
    } else if (checksum) {
      for (let i = 0; i < length; i++) {
        state.checksum = (state.checksum << 8) | (chunk[offset + i] as number);
        if ((position + i + 1 - checkedSize) % CHECKSUM_BYTES === 0)
          state.stored = foldChecksum(state.stored, state.checksum);
      }
    }
    state.position += length;
    if (position + length === size) {
      if (state.computed !== state.stored) throw createBlockError(state.start, 'fails its checksum');
      state.phase = 'header';
      state.start = state.position;
    }
    return length;
  }

  private checkEnd(): void {
    const { phase, start, seen } = this.state;
    const version = parseVersion(this.pending);
    const isLegacy =
      isLegacyVersion(version) && this.pending.length === MIN_TRAILER_BYTES && hasTrailerMagic(this.pending);
    if (isLegacy && phase === (version.minor === 0 ? 'headerless' : 'trailer')) return;
    if (phase !== 'trailer') throw createBlockError(start, 'is truncated or has an invalid header');
    const trailer = parseTrailer(this.pending, this.fileSize);
    const isDataConsistent =
      seen.firstData === undefined
        ? trailer.cellCount === 0
        : trailer.cellCount > 0 &&
          trailer.firstDataOffset === seen.firstData &&
          trailer.lastDataOffset === seen.lastData;
    const areOffsetsConsistent =
      trailer.offset === start &&
      trailer.rootIndexOffset === seen.rootIndex &&
      trailer.fileInfoOffset === seen.fileInfo;
    if (!isDataConsistent || !areOffsetsConsistent)
      throw createTrailerError(start, 'is inconsistent with the preceding blocks');
  }
}

/** Bijective in each argument, so a single wrong checksum always changes the result. */
function foldChecksum(folded: number, checksum: number): number {
  const mixed = Math.imul(folded ^ checksum, 0x9e3779b1);
  return mixed ^ (mixed >>> 15);
}
