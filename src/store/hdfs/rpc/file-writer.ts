import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { CRC_CHUNK_BYTES, getChunkCrcs } from '../../../common/chunk-crcs.ts';
import { SnapferryError } from '../../../common/errors.ts';
import type { hadoop } from '../../../generated/hadoop.js';
import { BlockWriter, type OpenFile } from './block-writer.ts';
import { NAMENODE, toNumber } from './methods.ts';
import type { PacketData } from './pipeline-stream.ts';
import type { Session } from './session.ts';

/** A DataNode forwards, verifies and writes a packet only when it has all of it. */
const PACKET_BYTES = { min: 64 * 1024, max: 512 * 1024 };
/** A lease can be taken over after 60 s without renewal, and an idle pipeline times out after as long. */
const KEEPALIVE_INTERVAL_MS = 20_000;
const COMPLETE_TIMEOUT_MS = 60_000;
const MAX_COMPLETE_DELAY_MS = 500;
const EMPTY: Buffer = Buffer.alloc(0);

/** Each open file has its own lease, so a writer whose file was taken over in the same process is fenced too. */
export function createClientName(): string {
  return `DFSClient_snapferry_${randomUUID()}`;
}

/** Splits a stream into chunks, packets and blocks. It keeps the bytes that it is given until they are acknowledged. */
export class FileWriter {
  writtenBytes = 0;
  private readonly session: Session;
  private readonly file: OpenFile;
  private readonly keepaliveTimer: NodeJS.Timeout;
  private block?: BlockWriter;
  /** The block to continue, until the first byte is sent. */
  private existingBlock?: hadoop.LocatedBlock;
  private previousBlock?: hadoop.Block.$Properties;
  /** The current block's length with `packet`, and without `partialChunk`. */
  private blockLength: number;
  private packet = createPacketData();
  private partialChunk = EMPTY;

  constructor(session: Session, file: OpenFile, existingBlock?: hadoop.LocatedBlock | null) {
    this.session = session;
    this.file = file;
    this.existingBlock = existingBlock ?? undefined;
    this.blockLength = toNumber(existingBlock?.block.length ?? 0);
    this.keepaliveTimer = setInterval(() => {
      this.block?.sendHeartbeat();
      // A lost lease fails the next call on the file.
      session.call(NAMENODE.renewLease, file).catch(() => {});
    }, KEEPALIVE_INTERVAL_MS).unref();
    session.signal?.addEventListener('abort', this.dispose);
  }

  /** Calls must not overlap. If `isDisposable`, the buffer of `bytes` is freed once the DataNodes have it. */
  async write(bytes: Uint8Array, isDisposable = false): Promise<void> {
    const { blockSize } = this.file;
    this.writtenBytes += bytes.length;
    for (let rest = bytes; rest.length > 0;) {
      const blockRoom = blockSize - this.blockLength;
      // Only a continued block can end within a chunk. The rest of that chunk needs a packet of its own.
      const chunkBytes = Math.min(blockRoom, CRC_CHUNK_BYTES - (this.blockLength % CRC_CHUNK_BYTES));
      let length: number;
      if (this.partialChunk.length > 0 || chunkBytes < CRC_CHUNK_BYTES || rest.length < CRC_CHUNK_BYTES) {
        length = Math.min(rest.length, chunkBytes - this.partialChunk.length);
        this.partialChunk = Buffer.concat([this.partialChunk, rest.subarray(0, length)]);
        if (this.partialChunk.length < chunkBytes) break;
        this.addPartialChunk();
      } else {
        length = Math.min(rest.length, blockRoom, PACKET_BYTES.max);
        length -= length % CRC_CHUNK_BYTES;
        this.addPiece(rest.subarray(0, length));
      }
      rest = rest.subarray(length);
      if (this.blockLength === blockSize) await this.finishBlock();
      else if (this.packet.length >= PACKET_BYTES.min || chunkBytes < CRC_CHUNK_BYTES)
        await this.getBlock().send(this.takePacket());
    }
    if (isDisposable) this.packet.disposables.push(bytes);
  }

  /** Resolves when the DataNodes have all bytes up to the last whole chunk. */
  async flush(): Promise<void> {
    if (this.packet.length > 0) await this.getBlock().send(this.takePacket());
    await this.block?.flush();
  }

  async close(): Promise<void> {
    if (this.partialChunk.length > 0) this.addPartialChunk();
    if (this.block || this.packet.length > 0) await this.finishBlock();
    const request = { ...this.file, last: this.previousBlock ?? this.existingBlock?.block };
    // The NameNode closes a file only after a DataNode has reported its last block.
    const startedAt = performance.now();
    for (let delayMs = 2; !(await this.session.callPersistently(NAMENODE.complete, request)).result; delayMs *= 2) {
      if (performance.now() - startedAt > COMPLETE_TIMEOUT_MS)
        throw new SnapferryError(
          'unavailable',
          `Cannot ${this.session.action}: no DataNode has reported its last block.`,
        );
      await sleep(Math.min(delayMs, MAX_COMPLETE_DELAY_MS));
    }
    this.dispose();
  }

  /** Drops the connection and stops renewing the lease. */
  readonly dispose = (): void => {
    clearInterval(this.keepaliveTimer);
    this.session.signal?.removeEventListener('abort', this.dispose);
    this.block?.dispose(this.session.signal?.reason);
  };

  private addPartialChunk(): void {
    this.addPiece(this.partialChunk);
    this.partialChunk = EMPTY;
  }

  private addPiece(piece: Uint8Array): void {
    this.packet.pieces.push(piece);
    this.packet.crcs.push(getChunkCrcs(piece));
    this.packet.length += piece.length;
    this.blockLength += piece.length;
  }

  private takePacket(): PacketData {
    const { packet } = this;
    this.packet = createPacketData();
    return packet;
  }

  private getBlock(): BlockWriter {
    this.session.signal?.throwIfAborted();
    this.block ??= new BlockWriter(this.session, this.file, this.previousBlock, this.existingBlock);
    this.existingBlock = undefined;
    return this.block;
  }

  private async finishBlock(): Promise<void> {
    this.previousBlock = await this.getBlock().finish(this.takePacket());
    [this.block, this.blockLength] = [undefined, 0];
  }
}

function createPacketData(): Required<PacketData> {
  return { pieces: [], crcs: [], length: 0, disposables: [] };
}
