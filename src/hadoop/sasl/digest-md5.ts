// SASL's DIGEST-MD5 mechanism (RFC 2831), as Hadoop uses it for tokens and data transfer.
import { createCipheriv, createDecipheriv, createHmac, hash, randomBytes, timingSafeEqual } from 'node:crypto';
import { SnapferryError } from '../../common/errors.ts';
import { encodeInt32, ProtocolError } from '../frames.ts';
import { type Protection, type ProtectionPolicy, type SecurityLayer, selectProtection } from './protection.ts';

const QOP_NAMES = { privacy: 'auth-conf', integrity: 'auth-int', authentication: 'auth' };
const NONCE_COUNT = '00000001';
const DEFAULT_BUFFER_BYTES = 65_536;
const MAC_BYTES = 10;
const DES_BLOCK_BYTES = 8;
const MESSAGE_TYPE = Buffer.of(0, 1);
/** The message type and the sequence number. */
const TRAILER_BYTES = 6;
const MIN_WRAP_BYTES = 512;

export interface DigestCredentials {
  user: string;
  password: string;
  /** `protocol/server`. */
  uri: string;
}

export interface DigestExchange {
  protection: Protection;
  response: Buffer;
  /** Checks that the server knows the password. Returns undefined for authentication only. */
  complete(proof: Uint8Array): SecurityLayer | undefined;
}

/** Hadoop derives a token's DIGEST-MD5 credentials from its identifier and password. */
export function getTokenCredentials(identifier: Uint8Array, password: Uint8Array, uri: string): DigestCredentials {
  return { user: identifier.toBase64(), password: password.toBase64(), uri };
}

export function answerChallenge(
  challenge: Uint8Array,
  { user, password, uri }: DigestCredentials,
  policy: ProtectionPolicy,
): DigestExchange {
  const directives = parseDirectives(challenge);
  const { realm = '', nonce, qop: offered = 'auth', cipher = '' } = directives;
  if (!nonce) throw new ProtocolError('its DIGEST-MD5 challenge has no nonce');
  const protection = selectProtection((name) => offered.split(/\s*,\s*/).includes(QOP_NAMES[name]), policy);
  // The other ciphers are single DES and RC4, which OpenSSL no longer provides.
  if (protection === 'privacy' && !cipher.split(/\s*,\s*/).includes('3des'))
    throw new SnapferryError('denied', `The server offers the DIGEST-MD5 ciphers ${cipher}; expected 3des.`);

  const [qop, clientNonce] = [QOP_NAMES[protection], randomBytes(30).toString('base64')];
  const sessionKey = computeMd5(computeMd5(`${user}:${realm}:${password}`), `:${nonce}:${clientNonce}`);
  const computeDigest = (method: string): string => {
    const request = `${method}:${uri}${protection === 'authentication' ? '' : `:${'0'.repeat(32)}`}`;
    return hash('md5', [sessionKey.toHex(), nonce, NONCE_COUNT, clientNonce, qop, hash('md5', request)].join(':'));
  };
  const response = [
    `charset=utf-8,username="${user}",realm="${realm}",nonce="${nonce}",nc=${NONCE_COUNT},cnonce="${clientNonce}"`,
    `digest-uri="${uri}",maxbuf=${DEFAULT_BUFFER_BYTES},response=${computeDigest('AUTHENTICATE')},qop=${qop}`,
    ...(protection === 'privacy' ? ['cipher="3des"'] : []),
  ];
  return {
    protection,
    response: Buffer.from(response.join(',')),
    complete(proof) {
      if (parseDirectives(proof).rspauth !== computeDigest(''))
        throw new SnapferryError('denied', 'The server did not prove that it knows the password of the token or key.');
      const bufferBytes = Number(directives.maxbuf) || DEFAULT_BUFFER_BYTES;
      return protection === 'authentication' ? undefined : createLayer(sessionKey, protection, bufferBytes);
    },
  };
}

function createLayer(sessionKey: Buffer, protection: Protection, bufferBytes: number): SecurityLayer {
  const [sign, signReceived] = [
    createSigner(sessionKey, 'client-to-server'),
    createSigner(sessionKey, 'server-to-client'),
  ];
  const isPrivate = protection === 'privacy';
  // The CBC chain continues from one message to the next.
  const cipher = isPrivate && createCipheriv(...deriveCipher(sessionKey, 'client-to-server')).setAutoPadding(false);
  const decipher = isPrivate && createDecipheriv(...deriveCipher(sessionKey, 'server-to-client')).setAutoPadding(false);
  return {
    maxWrapBytes: Math.max(MIN_WRAP_BYTES, bufferBytes - 2 * MAC_BYTES - TRAILER_BYTES),
    wrap(bytes) {
      const { mac, trailer } = sign(bytes);
      if (!cipher) return Buffer.concat([bytes, mac, trailer]);
      const paddingBytes = DES_BLOCK_BYTES - ((bytes.length + MAC_BYTES) % DES_BLOCK_BYTES);
      const padded = Buffer.concat([bytes, Buffer.alloc(paddingBytes, paddingBytes), mac]);
      return Buffer.concat([cipher.update(padded), trailer]);
    },
    unwrap(token) {
      const body = decipher ? decipher.update(token.subarray(0, -TRAILER_BYTES)) : token.subarray(0, -TRAILER_BYTES);
      const paddingBytes = decipher ? (body.at(-MAC_BYTES - 1) ?? 0) : 0;
      const bytes = body.subarray(0, -MAC_BYTES - paddingBytes);
      const { mac, trailer } = signReceived(bytes);
      const isAuthentic = body.length >= MAC_BYTES && timingSafeEqual(mac, body.subarray(-MAC_BYTES));
      if (isAuthentic && trailer.equals(token.subarray(-TRAILER_BYTES))) return bytes;
      throw new ProtocolError('a message fails its DIGEST-MD5 integrity check');
    },
    close() {},
  };
}

/** Returns a function that signs the consecutive messages of one direction. */
function createSigner(sessionKey: Buffer, direction: string): (bytes: Buffer) => { mac: Buffer; trailer: Buffer } {
  const key = computeMd5(sessionKey, `Digest session key to ${direction} signing key magic constant`);
  let messageCount = 0;
  return (bytes) => {
    const sequenceNumber = encodeInt32(messageCount++ | 0);
    const mac = createHmac('md5', key).update(sequenceNumber).update(bytes).digest().subarray(0, MAC_BYTES);
    return { mac, trailer: Buffer.concat([MESSAGE_TYPE, sequenceNumber]) };
  };
}

/** Two-key triple DES. Each key byte holds 7 bits of the secret above a parity bit, which OpenSSL ignores. */
function deriveCipher(sessionKey: Buffer, direction: string): [algorithm: string, key: Buffer, iv: Buffer] {
  const secret = computeMd5(sessionKey, `Digest H(A1) to ${direction} sealing key magic constant`);
  const key = Buffer.alloc(16).map((_, index) => {
    const bitOffset = 7 * index;
    return (secret.readUInt16BE(bitOffset >> 3) >> (8 - (bitOffset & 7))) & 0xfe;
  });
  return ['des-ede-cbc', key as Buffer, secret.subarray(-DES_BLOCK_BYTES)];
}

function parseDirectives(message: Uint8Array): Record<string, string | undefined> {
  const matches = new TextDecoder().decode(message).matchAll(/([\w-]+)=(?:"([^"]*)"|([^,]*))/g);
  return Object.fromEntries(matches.map(([, name, quoted, plain]) => [name, quoted ?? plain]));
}

function computeMd5(...parts: (Buffer | string)[]): Buffer {
  return hash('md5', Buffer.concat(parts.map((part) => Buffer.from(part))), 'buffer');
}
