import { createDecipheriv, getHashes, hash, randomBytes } from 'node:crypto';
import { DecodeError, SnapferryError } from '../../common/errors.ts';
import { hbase } from '../../generated/hbase.js';
import { BufferReader } from './buffer-reader.ts';

/** One or more AES keys in hex, separated by commas. */
export const MASTER_KEY_VARIABLE = 'SNAPFERRY_MASTER_KEY';

export const KEY_HINT = `Set ${MASTER_KEY_VARIABLE} on the worker to the cluster's master key, in hex.`;
const IV_BYTES = 16;
const KEY_BYTES = 16;

export type Decrypt = (payload: Buffer) => Buffer;

/** Unwraps a file's key with a master key from the environment. `isValidKey` tests keys that have no stored hash. */
export function unwrapKey(wrapped: Uint8Array, isValidKey: (decrypt: Decrypt) => boolean): Decrypt {
  return unwrapSecret(wrapped, isValidKey).decrypt;
}

export function unwrapSecret(
  wrapped: Uint8Array,
  isValidKey: (decrypt: Decrypt) => boolean,
): { secret: Buffer; decrypt: Decrypt } {
  const key = decodeKey(wrapped);
  const digest = (key.hashAlgorithm ?? 'MD5').toLowerCase().replace('-', '');
  if (key.algorithm.toUpperCase() !== 'AES' || !getHashes().includes(digest))
    throw new DecodeError('undecodable', `it is encrypted with ${key.algorithm} and ${digest}, which is unsupported`);
  const masterKeys = readMasterKeys();
  for (const masterKey of masterKeys) {
    const secret = decryptAes(masterKey, key.iv ?? Buffer.alloc(IV_BYTES), key.data).subarray(0, key.length);
    const decrypt: Decrypt = (payload) => {
      const input = new BufferReader(payload);
      return decryptAes(secret, input.readBytes(input.readByte()), input.readBytes(input.remaining));
    };
    if (key.hash ? hash(digest, secret, 'buffer').equals(key.hash) : isValidKey(decrypt)) return { secret, decrypt };
  }
  const reason = masterKeys.length === 0 ? 'no master key is set' : 'the master key does not match';
  throw new DecodeError('undecodable', `it is encrypted, and ${reason}`, KEY_HINT);
}

/** Creates a key for one new file, wrapped with the first master key. */
export function createFileKey(): { wrappedKey: Uint8Array; encrypt(payload: Uint8Array): Buffer } {
  const [masterKey] = readMasterKeys();
  if (!masterKey) throw new SnapferryError('undecodable', 'An encrypted family requires a master key.', KEY_HINT);
  const [secret, iv] = [randomBytes(KEY_BYTES), randomBytes(IV_BYTES)];
  // In counter mode, encryption and decryption are the same operation.
  const key = {
    algorithm: 'AES',
    length: KEY_BYTES,
    data: decryptAes(masterKey, iv, secret),
    iv,
    hash: hash('md5', secret, 'buffer'),
  };
  return {
    wrappedKey: hbase.WrappedKey.encodeDelimited(key).finish(),
    encrypt(payload) {
      const blockIv = randomBytes(IV_BYTES);
      return Buffer.concat([Buffer.of(IV_BYTES), blockIv, decryptAes(secret, blockIv, payload)]);
    },
  };
}

function decodeKey(wrapped: Uint8Array): hbase.WrappedKey.$Properties {
  try {
    const key = hbase.WrappedKey.decodeDelimited(wrapped);
    if (!key.iv || key.iv.length === IV_BYTES) return key;
  } catch {
    // Reported below.
  }
  throw new DecodeError('damaged', 'the key in its trailer cannot be decoded');
}

export function readMasterKeys(): Buffer[] {
  const keys = (process.env[MASTER_KEY_VARIABLE] ?? '').split(/[\s,]+/).filter((key) => key !== '');
  if (!keys.every((key) => /^(0x)?([0-9a-f]{16}){2,4}$/i.test(key)))
    throw new SnapferryError('usage', `${MASTER_KEY_VARIABLE} is not 32, 48 or 64 hex digits.`, KEY_HINT);
  return keys.map((key) => Buffer.from(key.replace(/^0x/i, ''), 'hex'));
}

export function decryptAes(key: Uint8Array, iv: Uint8Array, data: Uint8Array): Buffer {
  return createDecipheriv(`aes-${key.length * 8}-ctr`, key, iv).update(data);
}
