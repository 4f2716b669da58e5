// The SASL handshake that precedes an operation on a secured DataNode.
import { createCipheriv } from 'node:crypto';
import { hadoop } from '../../../generated/hadoop.js';
import type { Channel, Codec } from '../../../hadoop/channel.ts';
import { DelimitedReader, encodeInt32, FrameReader } from '../../../hadoop/frames.ts';
import { answerChallenge, type DigestCredentials, getTokenCredentials } from '../../../hadoop/sasl/digest-md5.ts';
import { type ProtectionPolicy, type SecurityLayer, wrapInTokens } from '../../../hadoop/sasl/protection.ts';
import { STATUS, StatusError } from './transfer-protocol.ts';

const MAGIC = Buffer.from('deadbeef', 'hex');
const URI = 'hdfs/0';
const AES_SUITE = 2;
const EMPTY = Buffer.alloc(0);

export function getKeyCredentials({ keyId, poolId, nonce, key }: hadoop.EncryptionKey): DigestCredentials {
  // The DataNode parses the id as a signed integer.
  return { user: `${keyId | 0} ${poolId} ${nonce.toBase64()}`, password: key.toBase64(), uri: URI };
}

export function getBlockTokenCredentials({ identifier, password }: hadoop.Token): DigestCredentials {
  return getTokenCredentials(identifier, password, URI);
}

export async function secureChannel(
  channel: Channel,
  credentials: DigestCredentials,
  policy: ProtectionPolicy,
  signal?: AbortSignal,
): Promise<void> {
  const { payload: challenge } = await exchangeMessage(channel, [MAGIC], { payload: EMPTY }, signal);
  const digest = answerChallenge(challenge ?? EMPTY, credentials, policy);
  // A DataNode without a cipher suite ignores the offer. SASL's own cipher is 20 times as slow.
  const cipherOptions = digest.protection === 'privacy' ? [{ suite: AES_SUITE }] : [];
  const reply = await exchangeMessage(channel, [], { payload: digest.response, cipherOptions }, signal);
  const layer = digest.complete(reply.payload ?? EMPTY);
  const [cipher] = reply.cipherOptions;
  if (layer) channel.codec = cipher ? createAesCodec(cipher, layer) : createWrappingCodec(layer);
}

function exchangeMessage(
  channel: Channel,
  prefix: Buffer[],
  message: Omit<hadoop.TransferSaslMessage.$Properties, 'status'>,
  signal?: AbortSignal,
): Promise<hadoop.TransferSaslMessage> {
  const request = hadoop.TransferSaslMessage.encodeDelimited({ status: STATUS.success, ...message }).finish();
  const messages = new DelimitedReader();
  const parse = (bytes: Buffer): hadoop.TransferSaslMessage | undefined => {
    const next = messages.read(bytes);
    const reply = next && hadoop.TransferSaslMessage.decode(next.message);
    // The usual causes are an expired token or key.
    if (reply && reply.status !== STATUS.success) throw new StatusError(STATUS.tokenError, reply.message);
    return reply;
  };
  return channel.exchange([...prefix, request], parse, signal);
}

/** The option's `in` and `out` are from the DataNode's side. In counter mode, decryption equals encryption. */
function createAesCodec({ inKey, inIv, outKey, outIv }: hadoop.CipherOption, layer: SecurityLayer): Codec {
  const createCipher = (wrappedKey: Uint8Array | null, iv: Uint8Array | null) => {
    const key = layer.unwrap(Buffer.from(wrappedKey ?? EMPTY));
    return createCipheriv(`aes-${key.length * 8}-ctr`, key, iv);
  };
  const [cipher, decipher] = [createCipher(inKey, inIv), createCipher(outKey, outIv)];
  return {
    encode: (parts) => parts.map((part) => cipher.update(part)),
    decode: (bytes, emit) => emit(decipher.update(bytes)),
  };
}

function createWrappingCodec(layer: SecurityLayer): Codec {
  let emitPlaintext: (bytes: Buffer) => void;
  const tokens = new FrameReader((token) => emitPlaintext(layer.unwrap(token)));
  return {
    encode: (parts) => wrapInTokens(layer, parts).flatMap((token) => [encodeInt32(token.length), token]),
    decode(bytes, emit) {
      emitPlaintext = emit;
      tokens.push(bytes);
    },
  };
}
