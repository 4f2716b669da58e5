import { ByteReader } from '../../store/byte-reader.ts';
import { readAhead } from '../../store/read-ahead.ts';
import { concatChunks } from '../../store/reading.ts';
import { releaseBuffers } from '../../store/release-buffers.ts';
import { HEADER_BYTES } from './block-header.ts';
import type { CellBlock } from './cell-block.ts';
import { decodeCells } from './encodings.ts';
import { type Block, type HFile, verifyBlock } from './hfile.ts';

export interface ReadOptions {
  /** Two chunks are buffered at a time. */
  chunkBytes: number;
  /** Read all chunks in one request, which stays open until `close`. Otherwise each chunk is a request. */
  isStreamed?: boolean;
}

/** Reads an HFile's data blocks in order, from `start` up to `end`. */
export class DataBlockReader {
  private readonly hfile: HFile;
  private readonly start: number;
  private readonly end: number;
  private readonly input: ByteReader;
  private readonly chunks: Uint8Array[] = [];

  constructor(hfile: HFile, start: number, end: number, { chunkBytes, isStreamed }: ReadOptions) {
    this.hfile = hfile;
    this.start = start;
    this.end = end;
    const read = hfile.read.bind(hfile);
    const chunks = isStreamed ? read(start, end - start, chunkBytes) : readAhead(read, start, end, chunkBytes);
    this.input = new ByteReader(this.trackChunks(chunks));
  }

  /** The offset of the next block. */
  get position(): number {
    return this.start + this.input.position;
  }

  /** Decodes the next data block at offset `from` or later into `cells`. Returns false at the end. */
  async next(cells: CellBlock, from = 0): Promise<boolean> {
    const { hfile } = this;
    try {
      while (this.position < this.end) {
        const block = await this.readBlock();
        if (block.header.type === 'data' && block.offset >= from) {
          hfile.decodeBlock(block, (payload) => decodeCells(payload, hfile.info.format, cells));
          if (cells.end > 0) return true;
        } else verifyBlock(block);
      }
      return false;
    } catch (error) {
      throw hfile.translateError(error);
    }
  }

  close(): Promise<void> {
    return this.input.close();
  }

  private async readBlock(): Promise<Block> {
    const { input, position: offset } = this;
    const buffered = await input.peek(HEADER_BYTES);
    const header = this.hfile.parseHeader(buffered, offset, this.end);
    const bytes =
      buffered.length >= header.size ? input.take(header.size) : await concatChunks(input.stream(header.size));
    // This block is a copy or in the last chunk, and the cells that refer to earlier chunks are being overwritten.
    if (this.chunks.length > 1) releaseBuffers(this.chunks.splice(0, this.chunks.length - 1));
    return { offset, header, bytes };
  }

  private async *trackChunks(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    for await (const chunk of chunks) {
      this.chunks.push(chunk);
      yield chunk;
    }
  }
}
