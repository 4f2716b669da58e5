import { copyBytes, toDataView } from './cell-block.ts';

/** From this length, a native copy outweighs the cost of allocating two views. */
const LONG_COPY_BYTES = 256;
const MIN_BYTES = 256;
const MAX_INITIAL_BYTES = 2 ** 21;

/** Copies between non-overlapping ranges and returns the end offset in the target. */
export function putBytes(src: DataView, offset: number, length: number, dst: DataView, dstOffset: number): number {
  if (length < LONG_COPY_BYTES) copyBytes(src, offset, length, dst, dstOffset);
  else
    new Uint8Array(dst.buffer, dst.byteOffset + dstOffset, length).set(
      new Uint8Array(src.buffer, src.byteOffset + offset, length),
    );
  return dstOffset + length;
}

/** Writes a 32-bit protobuf varint and returns its end offset. */
export function putVarint(value: number, dst: DataView, offset: number): number {
  let rest = value;
  let end = offset;
  for (; rest > 0x7f; rest >>>= 7) dst.setUint8(end++, rest | 0x80);
  dst.setUint8(end, rest);
  return end + 1;
}

export function getVarintLength(value: number): number {
  return value < 0x80 ? 1 : ((38 - Math.clz32(value)) / 7) | 0;
}

/** Writes Java and Hadoop primitives to a growable buffer. Hot loops call `reserve`, then write to `view`. */
export class BufferWriter {
  length = 0;
  bytes: Buffer;
  view: DataView;

  constructor(capacity = MIN_BYTES) {
    this.bytes = Buffer.allocUnsafeSlow(capacity);
    this.view = toDataView(this.bytes);
  }

  /** A view that is valid until the next write. */
  get written(): Buffer {
    return this.bytes.subarray(0, this.length);
  }

  /** Returns the written bytes, transfers ownership of their memory, and resets the writer. */
  detach(): Buffer {
    const { written } = this;
    this.length = 0;
    // Unused capacity counts towards the next garbage collection too.
    this.reallocate(Math.min(Math.max(MIN_BYTES, Math.ceil(1.125 * written.length)), MAX_INITIAL_BYTES));
    return written;
  }

  /** Ensures capacity for `length` more bytes. May replace `view`. */
  reserve(length: number): void {
    if (this.length + length > this.bytes.length)
      this.reallocate(Math.max(2 * this.bytes.length, this.length + length));
  }

  writeByte(value: number): this {
    this.reserve(1);
    this.bytes[this.length++] = value;
    return this;
  }

  writeUint16(value: number): this {
    return this.writeByte(value >> 8).writeByte(value);
  }

  writeInt32(value: number): this {
    this.reserve(4);
    this.view.setInt32(this.length, value);
    this.length += 4;
    return this;
  }

  /** Exact up to 2^53. */
  writeInt64(value: number): this {
    return this.writeInt32(Math.floor(value / 2 ** 32)).writeInt32(value);
  }

  /** Writes a Hadoop VLong from 0 to 2^53. */
  writeVLong(value: number): this {
    if (value < 128) return this.writeByte(value);
    let digits = 1;
    while (value >= 256 ** digits) digits++;
    this.writeByte(-112 - digits);
    while (digits-- > 0) this.writeByte(value / 256 ** digits);
    return this;
  }

  append(bytes: Uint8Array): this {
    this.reserve(bytes.length);
    this.bytes.set(bytes, this.length);
    this.length += bytes.length;
    return this;
  }

  /** Writes the bytes with a VLong length prefix. */
  writeDelimited(bytes: Uint8Array): this {
    return this.writeVLong(bytes.length).append(bytes);
  }

  copy(src: DataView, offset: number, length: number): this {
    this.reserve(length);
    this.length = putBytes(src, offset, length, this.view, this.length);
    return this;
  }

  private reallocate(capacity: number): void {
    const { written } = this;
    this.bytes = Buffer.allocUnsafeSlow(capacity);
    this.bytes.set(written);
    this.view = toDataView(this.bytes);
  }
}
