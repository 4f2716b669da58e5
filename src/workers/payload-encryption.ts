import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from 'node:crypto';
import type { Payload, PayloadCodec } from '@temporalio/common';
import { SnapferryError } from '../common/errors.ts';
import { hasSensitive, redactSensitive } from '../common/redaction.ts';

const ALGORITHM = 'aes-256-gcm';
const IV_BYTES = 12;
const TAG_BYTES = 16;
const ENCRYPTED = '$encrypted';
/** The payload fields that hold row keys, column names or a webhook. */
const SENSITIVE_FIELD = /^(\w*Row|row|rowRegex|partitions|family|qualifier|columns|renames|webhook)$/;

type Json = null | boolean | number | string | Json[] | { [name: string]: Json };

/**
 * Encrypts the sensitive fields of JSON payloads, and leaves the others readable in Temporal's UI.
 * The first of the secrets encrypts, and any of them decrypts. They are requested only for payloads that need them.
 */
export function createEncryptionCodec(getSecrets: () => Promise<Uint8Array[]>): PayloadCodec {
  let keys: Buffer[] | undefined;
  async function getKeys(): Promise<Buffer[]> {
    keys ??= (await getSecrets()).map((secret) => Buffer.from(hkdfSync('sha256', secret, '', 'payloads', 32)));
    return keys;
  }

  async function encodePayload(payload: Payload): Promise<Payload> {
    const text = getJsonText(payload);
    if (text === undefined || !containsSensitiveField(JSON.parse(text))) return payload;
    const [key] = (await getKeys()) as [Buffer];
    return { ...payload, data: Buffer.from(JSON.stringify(encryptFields(JSON.parse(text), '', key))) };
  }

  async function decodePayload(payload: Payload): Promise<Payload> {
    const text = getJsonText(payload);
    if (!text?.includes(`{"${ENCRYPTED}":`)) return payload;
    const candidates = await getKeys();
    const value = JSON.parse(text, (_, field) => (field?.[ENCRYPTED] ? decrypt(field[ENCRYPTED], candidates) : field));
    return { ...payload, data: Buffer.from(JSON.stringify(value)) };
  }

  return {
    encode: (payloads) => Promise.all(payloads.map(encodePayload)),
    decode: (payloads) => Promise.all(payloads.map(decodePayload)),
  };
}

/** Whether a value that was read without the codec has such a field in clear. */
export function containsSensitiveField(value: Json, name = ''): boolean {
  if (typeof value !== 'object' || value === null) return isSensitive(value, name);
  if (ENCRYPTED in value) return false;
  return isSensitive(value, name) || Object.entries(value).some(([key, field]) => containsSensitiveField(field, key));
}

function isSensitive(value: Json, name: string): boolean {
  if (typeof value === 'string') return hasSensitive(value) || (value !== '' && SENSITIVE_FIELD.test(name));
  return typeof value === 'object' && value !== null && SENSITIVE_FIELD.test(name);
}

function getJsonText({ metadata, data }: Payload): string | undefined {
  const isJson = new TextDecoder().decode(metadata?.encoding) === 'json/plain';
  return isJson && data ? new TextDecoder().decode(data) : undefined;
}

function encryptFields(value: Json, name: string, key: Buffer): Json {
  if (isSensitive(value, name)) {
    const hasPublicPart = typeof value === 'string' && !SENSITIVE_FIELD.test(name);
    return { [ENCRYPTED]: encrypt(value, key), ...(hasPublicPart && { text: redactSensitive(value) }) };
  }
  if (Array.isArray(value)) return value.map((item) => encryptFields(item, '', key));
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([field, item]) => [field, encryptFields(item, field, key)]));
}

function encrypt(value: Json, key: Buffer): string {
  const iv = randomBytes(IV_BYTES);
  const cipher = createCipheriv(ALGORITHM, key, iv);
  return Buffer.concat([iv, cipher.update(JSON.stringify(value)), cipher.final(), cipher.getAuthTag()]).toString(
    'base64',
  );
}

function decrypt(text: string, keys: Buffer[]): Json {
  const bytes = Buffer.from(text, 'base64');
  for (const key of keys) {
    const decipher = createDecipheriv(ALGORITHM, key, bytes.subarray(0, IV_BYTES)).setAuthTag(
      bytes.subarray(-TAG_BYTES),
    );
    try {
      return JSON.parse(
        Buffer.concat([decipher.update(bytes.subarray(IV_BYTES, -TAG_BYTES)), decipher.final()]).toString(),
      );
    } catch {
      // Authentication failed, so another key encrypted it.
    }
  }
  throw new SnapferryError(
    'denied',
    'Cannot decrypt a payload in Temporal: it was encrypted with another key.',
    'Set SNAPFERRY_PAYLOAD_KEY to the value that the run or schedule was created with.',
  );
}
