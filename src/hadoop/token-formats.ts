// Hadoop's encodings of delegation tokens, in URLs and in token files.
import protobuf from 'protobufjs/minimal.js';

const MAGIC = 'HDTS';

/** Identifier, password, kind and service. */
export type Token = Buffer[];

export function formatToken(token: Token): string {
  return Buffer.concat(token.flatMap((field) => [encodeLength(field.length), field])).toString('base64url');
}

export function parseToken(urlString: string): Token {
  return new WritableReader(Buffer.from(urlString, 'base64url')).readToken();
}

export function parseTokenFile(bytes: Buffer): Token[] {
  const [version, body] = [bytes[MAGIC.length], bytes.subarray(MAGIC.length + 1)];
  if (bytes.toString('latin1', 0, MAGIC.length) !== MAGIC || (version !== 0 && version !== 1)) throw new RangeError();
  if (version === 1) {
    // CredentialsProto { 1: { 1: alias, 2: TokenProto { 1 to 4 } } }
    const entries = readProtobufFields(protobuf.Reader.create(body).bytes(), 1);
    return entries
      .flatMap((entry) => readProtobufFields(entry, 2))
      .map((token) => [1, 2, 3, 4].flatMap((n) => readProtobufFields(token, n)));
  }
  const reader = new WritableReader(body);
  return Array.from({ length: reader.readLength() }, () => {
    reader.readField(); // Its alias.
    return reader.readToken();
  });
}

/** Returns the values of field `number`. All fields of `message` must be length-delimited. */
function readProtobufFields(message: Uint8Array, number: number): Buffer[] {
  const values: Buffer[] = [];
  for (const reader = protobuf.Reader.create(message); reader.pos < reader.len;) {
    const [tag, value] = [reader.uint32(), reader.bytes()];
    if (tag >>> 3 === number) values.push(Buffer.from(value));
  }
  return values;
}

/** Reads Hadoop's Writable format, in which a length above 127 is a marker byte followed by the value. */
class WritableReader {
  private remaining: Buffer;

  constructor(remaining: Buffer) {
    this.remaining = remaining;
  }

  readToken(): Token {
    return [this.readField(), this.readField(), this.readField(), this.readField()];
  }

  readField(): Buffer {
    return this.readBytes(this.readLength());
  }

  readLength(): number {
    const first = this.readBytes(1).readInt8();
    return first >= 0 ? first : this.readBytes(-112 - first).readUIntBE(0, -112 - first);
  }

  private readBytes(length: number): Buffer {
    if (length < 0 || length > this.remaining.length) throw new RangeError();
    const bytes = this.remaining.subarray(0, length);
    this.remaining = this.remaining.subarray(length);
    return bytes;
  }
}

function encodeLength(length: number): Buffer {
  if (length < 128) return Buffer.of(length);
  return length < 256 ? Buffer.of(-113, length) : Buffer.of(-114, length >> 8, length);
}
