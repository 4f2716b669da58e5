import { createHmac, timingSafeEqual } from 'node:crypto';
import type { DataConverter, Payload, PayloadCodec } from '@temporalio/common';

const SIGNATURE_KEY = 'snapferry-signature';
const NULL_PAYLOAD: Payload = { metadata: { encoding: Buffer.from('json/plain') }, data: Buffer.from('null') };

/**
 * Encrypts the sensitive fields of payloads, then signs them. Any local user can reach the embedded server, so whatever comes without
 * the run's signature is read as null, which workflows and activities refuse.
 */
export function createSigningConverter(key: Buffer, encryption: PayloadCodec): DataConverter {
  const computeSignature = ({ metadata, data }: Payload): Buffer =>
    createHmac('sha256', key)
      .update(metadata?.encoding ?? '')
      .update('\0')
      .update(data ?? '')
      .digest();
  const isSigned = (payload: Payload): boolean => {
    const [given, expected] = [payload.metadata?.[SIGNATURE_KEY], computeSignature(payload)];
    return given?.length === expected.length && timingSafeEqual(given, expected);
  };
  return {
    payloadCodecs: [
      encryption,
      {
        encode: async (payloads) =>
          payloads.map((payload) => ({
            ...payload,
            metadata: { ...payload.metadata, [SIGNATURE_KEY]: computeSignature(payload) },
          })),
        decode: async (payloads) => payloads.map((payload) => (isSigned(payload) ? payload : NULL_PAYLOAD)),
      },
    ],
  };
}
