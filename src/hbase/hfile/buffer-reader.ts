import { toDataView } from './cell-block.ts';

/** Reads Java and Hadoop primitives from a buffer. Reading past the end throws a `RangeError`. */
export class BufferReader {
  readonly bytes: Buffer;
  /** If no instance survives a GC, V8 discards the hidden class and deoptimizes the cell decoders. */
  static readonly retainedInstance = new BufferReader(Buffer.alloc(0));

  position = 0;
  readonly view: DataView;
  readonly length: number;

  constructor(bytes: Buffer) {
    this.bytes = bytes;
    this.view = toDataView(bytes);
    this.length = bytes.length;
  }

  get remaining(): number {
    return this.length - this.position;
  }

  readByte(): number {
    return this.view.getUint8(this.position++);
  }

  readUint16(): number {
    return this.view.getUint16(this.skip(2));
  }

  readInt32(): number {
    return this.view.getInt32(this.skip(4));
  }

  /** Exact up to 2^53. */
  readInt64(): number {
    return this.readInt32() * 2 ** 32 + (this.readInt32() >>> 0);
  }

  /** Reads a protobuf varint of up to 31 bits. */
  readVarint(): number {
    const first = this.readByte();
    return first < 0x80 ? first : this.readVarintTail(first);
  }

  /** Reads a Hadoop VLong, exact up to 2^53. */
  readVLong(): number {
    const first = this.view.getInt8(this.position++);
    return first >= -112 ? first : this.readVLongTail(first);
  }

  /** Advances by `length` bytes and returns the previous position. */
  skip(length: number): number {
    const start = this.position;
    if (length < 0 || length > this.length - start) throw new RangeError('a length is out of bounds');
    this.position = start + length;
    return start;
  }

  readBytes(length: number): Buffer {
    return this.bytes.subarray(this.skip(length), this.position);
  }

  private readVarintTail(first: number): number {
    let value = first & 0x7f;
    for (let shift = 7; shift < 32; shift += 7) {
      const next = this.readByte();
      value |= (next & 0x7f) << shift;
      if (next < 0x80 && value >= 0) return value;
    }
    throw new RangeError('a varint is too long');
  }

  private readVLongTail(first: number): number {
    const isNegative = first < -120;
    let value = 0;
    for (let remaining = (isNegative ? -120 : -112) - first; remaining > 0; remaining--)
      value = value * 256 + this.readByte();
    return isNegative ? -1 - value : value;
  }
}
