import { DecodeError, type ErrorDetails, SnapferryError } from '../../common/errors.ts';

interface MessageType<Message> {
  decode(bytes: Uint8Array): Message;
}

const PB_MAGIC = Buffer.from('PBUF');

/** Throws `damaged` with a message fragment that `wrapMetadataError` completes. */
export function decodeMessage<Message>(type: MessageType<Message>, bytes: Uint8Array): Message {
  try {
    return type.decode(bytes);
  } catch (error) {
    throw new DecodeError('damaged', `it cannot be decoded (${(error as Error).message})`);
  }
}

export function stripMagic(bytes: Buffer): Buffer {
  if (!bytes.subarray(0, PB_MAGIC.length).equals(PB_MAGIC))
    throw new DecodeError('damaged', 'a file in it does not start with PBUF');
  return bytes.subarray(PB_MAGIC.length);
}

/** Adds the metadata's name to a `damaged` error. Other errors pass unchanged. */
export function wrapMetadataError(error: unknown, subject: string, details: ErrorDetails): unknown {
  if (!(error instanceof SnapferryError) || error.kind !== 'damaged') return error;
  return new SnapferryError(
    'damaged',
    `${subject} is damaged: ${error.message}.`,
    'Take the snapshot again, or use another copy of it.',
    { ...details, cause: error },
  );
}
