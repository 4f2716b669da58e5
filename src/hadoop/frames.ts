// The framing of HBase's and Hadoop's protocols.

/** Twice a server's maximum request size, and far above any reply. */
const MAX_FRAME_BYTES = 2 ** 29;

/** Far above any header or acknowledgement. */
const MAX_DELIMITED_BYTES = 2 ** 20;
const MAX_VARINT_BYTES = 5;

/** The peer's bytes are not valid in the protocol. The message is a clause. */
export class ProtocolError extends Error {}

export function encodeInt32(value: number): Buffer {
  const bytes = Buffer.allocUnsafe(4);
  bytes.writeInt32BE(value);
  return bytes;
}

export function encodeFrame(...parts: Uint8Array[]): Buffer {
  return Buffer.concat([encodeInt32(parts.reduce((sum, { length }) => sum + length, 0)), ...parts]);
}

/** Splits a stream into length-prefixed frames. Each frame owns its buffer. */
export class FrameReader {
  private readonly onFrame: (frame: Buffer) => void;
  private readonly lengthPrefix = Buffer.alloc(4);
  private buffer: Buffer = this.lengthPrefix;
  private filled = 0;

  constructor(onFrame: (frame: Buffer) => void) {
    this.onFrame = onFrame;
  }

  push(chunk: Buffer): void {
    for (let offset = 0; offset < chunk.length;) {
      const copied = chunk.copy(this.buffer, this.filled, offset);
      offset += copied;
      this.filled += copied;
      while (this.filled === this.buffer.length) this.completeBuffer();
    }
  }

  private completeBuffer(): void {
    const completed = this.buffer;
    this.filled = 0;
    this.buffer =
      completed === this.lengthPrefix
        ? Buffer.allocUnsafeSlow(checkFrameLength(completed.readUInt32BE()))
        : this.lengthPrefix;
    if (completed !== this.lengthPrefix) this.onFrame(completed);
  }
}

export function checkFrameLength(length: number): number {
  if (length <= MAX_FRAME_BYTES) return length;
  throw new ProtocolError(`a frame has the length ${length}`);
}

/** Extracts messages that are prefixed with a varint length from a stream, in which other data may follow them. */
export class DelimitedReader {
  private partial?: Buffer;

  /** Returns a copy of the next message and the bytes after it, or buffers `chunk` if the message is incomplete. */
  read(chunk: Buffer): { message: Buffer; rest: Buffer } | undefined {
    const bytes = this.partial ? Buffer.concat([this.partial, chunk]) : chunk;
    let [length, start, hasLength] = [0, 0, false];
    while (!hasLength && start < bytes.length) {
      const byte = bytes[start] as number;
      length += (byte & 0x7f) * 2 ** (7 * start++);
      hasLength = byte < 0x80;
      if (length > MAX_DELIMITED_BYTES || start > MAX_VARINT_BYTES)
        throw new ProtocolError(`a message is longer than ${MAX_DELIMITED_BYTES} bytes`);
    }
    const end = start + length;
    this.partial = hasLength && end <= bytes.length ? undefined : Buffer.from(bytes);
    return this.partial ? undefined : { message: Buffer.from(bytes.subarray(start, end)), rest: bytes.subarray(end) };
  }
}
