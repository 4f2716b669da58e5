import { CRC_BYTES, CRC_CHUNK_BYTES, composeCrcs, markVerified } from '../../../common/chunk-crcs.ts';
import { crc32, crc32c } from '../../../common/crc.ts';
import { hadoop } from '../../../generated/hadoop.js';
import { ProtocolError } from '../../../hadoop/frames.ts';
import { toNumber } from './methods.ts';
import { CHECKSUM_TYPE, ChecksumError, PACKET_PREFIX_BYTES, PAYLOAD_LENGTH_BYTES } from './transfer-protocol.ts';

/** Hadoop's own limit. */
const MAX_PACKET_BYTES = 16 * 2 ** 20;
const EMPTY: Buffer = Buffer.alloc(0);

/** A range of a block, and the size of the buffers in which to return it. */
export interface BlockRange {
  start: number;
  end: number;
  /** The block's length according to the NameNode. A replica may have grown since. */
  blockLength: number;
  bufferBytes: number;
}

/**
 * Parses the packets of a read. It copies their data once, into large buffers, and passes on the requested range of each
 * buffer after verifying it. The last buffer is passed on when the stream is complete.
 */
export class PacketReader {
  isComplete = false;
  private readonly range: BlockRange;
  private readonly checksum: hadoop.Checksum;
  private readonly onData: (bytes: Buffer) => void;
  /** A DataNode widens the range to whole checksum chunks. */
  private readonly widenedEnd: number;
  private readonly prefix = Buffer.alloc(PACKET_PREFIX_BYTES);
  private header = EMPTY;
  private data = EMPTY;
  private crcs = EMPTY;
  /** The block offsets of `data` and of the end of the current packet. */
  private dataStart: number;
  private position: number;
  /** The field that is being received. */
  private field: 'prefix' | 'header' | 'crcs' | 'data' = 'prefix';
  private target: Buffer = this.prefix;
  private targetOffset = 0;
  private targetEnd = PACKET_PREFIX_BYTES;
  private packetBytes = 0;

  constructor({ checksum, chunkOffset }: hadoop.ReadChecksumInfo, range: BlockRange, onData: (bytes: Buffer) => void) {
    const { type, bytesPerChecksum } = checksum;
    this.range = range;
    this.checksum = checksum;
    this.onData = onData;
    this.position = toNumber(chunkOffset);
    this.dataStart = this.position;
    if (type > CHECKSUM_TYPE.crc32c || bytesPerChecksum < 1 || bytesPerChecksum > MAX_PACKET_BYTES)
      throw new ProtocolError(`the checksum type ${type} over ${bytesPerChecksum} bytes is not supported`);
    if (this.position > range.start || this.position <= range.start - bytesPerChecksum)
      throw new ProtocolError(`its data starts at offset ${this.position}; expected ${range.start}`);
    this.widenedEnd = Math.ceil(range.end / bytesPerChecksum) * bytesPerChecksum;
  }

  push(bytes: Buffer): void {
    for (let offset = 0; offset < bytes.length;) {
      if (this.isComplete) throw new ProtocolError('it sent bytes after the last packet');
      const end = Math.min(bytes.length, offset + this.targetEnd - this.targetOffset);
      this.targetOffset += bytes.copy(this.target, this.targetOffset, offset, end);
      offset = end;
      while (this.targetOffset === this.targetEnd && !this.isComplete) this.completeField();
    }
  }

  private completeField(): void {
    if (this.field === 'prefix') {
      const headerBytes = this.prefix.readUInt16BE(PAYLOAD_LENGTH_BYTES);
      if (this.header.length !== headerBytes) this.header = Buffer.allocUnsafe(headerBytes);
      this.expectField('header', this.header, 0, headerBytes);
    } else if (this.field === 'header') this.startPacket();
    else if (this.field === 'crcs')
      this.expectField('data', this.data, this.position - this.packetBytes - this.dataStart, this.packetBytes);
    else {
      if (this.position - this.dataStart === this.data.length && this.position < this.range.end) this.emitBuffer();
      this.expectField('prefix', this.prefix, 0, PACKET_PREFIX_BYTES);
    }
  }

  private startPacket(): void {
    const { offset, isLast, dataLength } = hadoop.PacketHeader.decode(this.header);
    const { position, range } = this;
    const crcBytes = this.getCrcBytes(dataLength);
    if (this.prefix.readUInt32BE() !== PAYLOAD_LENGTH_BYTES + crcBytes + dataLength || isLast !== (dataLength === 0))
      throw new ProtocolError(`the packet at offset ${position} has inconsistent lengths`);
    if (isLast) {
      if (position < range.end)
        throw new ProtocolError(`its replica ends at offset ${position}; expected ${range.end}`);
      this.emitBuffer();
      this.isComplete = true;
      return;
    }
    const isInOrder = toNumber(offset) === position && position % this.checksum.bytesPerChecksum === 0;
    if (!isInOrder || dataLength < 0 || dataLength > Math.min(MAX_PACKET_BYTES, this.widenedEnd - position))
      throw new ProtocolError(`a packet has ${dataLength} bytes at offset ${offset}; expected offset ${position}`);
    if (position + dataLength > this.dataStart + this.data.length) this.startBuffer(dataLength);
    this.expectField('crcs', this.crcs, this.getCrcBytes(position - this.dataStart), crcBytes);
    this.packetBytes = dataLength;
    this.position += dataLength;
  }

  /** A buffer that its packets fill exactly can be freed early by its consumer. */
  private startBuffer(packetBytes: number): void {
    this.emitBuffer();
    const { bufferBytes, blockLength } = this.range;
    const remainingBytes = Math.min(this.widenedEnd, blockLength) - this.position;
    const length = Math.max(packetBytes, Math.min(bufferBytes - (bufferBytes % packetBytes), remainingBytes));
    this.data = Buffer.allocUnsafeSlow(length);
    this.crcs = Buffer.allocUnsafe(this.getCrcBytes(length));
  }

  private emitBuffer(): void {
    const { dataStart, position, range, crcs } = this;
    const data = this.data.subarray(0, position - dataStart);
    [this.data, this.dataStart] = [EMPTY, position];
    if (data.length === 0) return;
    if (!this.verify(data, crcs)) throw new ChecksumError(`the bytes from ${dataStart} to ${position} fail their CRCs`);
    this.onData(data.subarray(Math.max(0, range.start - dataStart), range.end - dataStart));
  }

  private verify(data: Buffer, crcs: Buffer): boolean {
    const { type, bytesPerChecksum } = this.checksum;
    const { length, buffer } = data;
    if (type === CHECKSUM_TYPE.none) return true;
    if (type === CHECKSUM_TYPE.crc32c && bytesPerChecksum === CRC_CHUNK_BYTES) {
      // One pass over the buffer is ten times as fast as a call for each chunk.
      const total = crc32c(data);
      markVerified(buffer, { length, crc32c: { total, chunks: crcs } });
      return total === composeCrcs(crcs, length);
    }
    const computeCrc = type === CHECKSUM_TYPE.crc32 ? crc32 : crc32c;
    for (let offset = 0, slot = 0; offset < length; offset += bytesPerChecksum, slot += CRC_BYTES)
      if (computeCrc(data.subarray(offset, offset + bytesPerChecksum)) !== crcs.readUInt32BE(slot)) return false;
    markVerified(buffer, { length });
    return true;
  }

  private getCrcBytes(dataBytes: number): number {
    const { type, bytesPerChecksum } = this.checksum;
    return type === CHECKSUM_TYPE.none ? 0 : Math.ceil(dataBytes / bytesPerChecksum) * CRC_BYTES;
  }

  private expectField(field: PacketReader['field'], target: Buffer, offset: number, length: number): void {
    this.field = field;
    this.target = target;
    this.targetOffset = offset;
    this.targetEnd = offset + length;
  }
}
