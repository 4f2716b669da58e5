// A segment holds WAL entries of one table: a header, a zstd frame, and a CRC32C that also covers the file's name.

import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from 'node:crypto';
import { basename } from 'node:path/posix';
import { promisify } from 'node:util';
import { constants, zstdCompress, zstdDecompressSync } from 'node:zlib';
import { crc32c } from '../../common/crc.ts';
import { SnapferryError } from '../../common/errors.ts';
import type { BufferWriter } from '../../hbase/hfile/buffer-writer.ts';
import { KEY_HINT, readMasterKeys } from '../../hbase/hfile/encryption.ts';

/** An entry has its sequence id, its write time, and the length of its cells, which follow as an RPC cell block. */
export const ENTRY_HEADER_BYTES = 20;

const MAGIC = Buffer.from('SFL1');
const [PLAIN, ENCRYPTED] = [0, 1];
const HEADER_BYTES = MAGIC.length + 1;
const SALT_BYTES = 16;
const AUTH_TAG_BYTES = 16;
const CHECKSUM_BYTES = 4;
/** Each segment has its own key. */
const ZERO_IV = Buffer.alloc(12);

export function appendEntry(entries: BufferWriter, sequenceId: number, writeTime: number, cells: Uint8Array): void {
  entries.writeInt64(sequenceId).writeInt64(writeTime).writeInt32(cells.length).append(cells);
}

/** With `isEncrypted`, the key is derived from the first master key. */
export async function encodeSegment(path: string, entries: Buffer, isEncrypted: boolean): Promise<Buffer> {
  const frame = await promisify(zstdCompress)(entries, {
    chunkSize: 2 ** 20,
    params: { [constants.ZSTD_c_compressionLevel]: 1 },
  });
  const body = isEncrypted ? encrypt(frame) : [frame];
  const bytes = Buffer.concat([
    MAGIC,
    Buffer.of(isEncrypted ? ENCRYPTED : PLAIN),
    ...body,
    Buffer.alloc(CHECKSUM_BYTES),
  ]);
  bytes.writeUInt32BE(computeChecksum(path, bytes), bytes.length - CHECKSUM_BYTES);
  return bytes;
}

/** `url` is that of the root. */
export function verifySegment(url: string, path: string, bytes: Buffer): void {
  const isIntact =
    bytes.length > HEADER_BYTES + CHECKSUM_BYTES &&
    computeChecksum(path, bytes) === bytes.readUInt32BE(bytes.length - CHECKSUM_BYTES);
  if (!isIntact)
    throw new SnapferryError(
      'damaged',
      `${path} in ${url} fails its checksum.`,
      'Use a mirror of the root, or an earlier time.',
    );
  if (!bytes.subarray(0, MAGIC.length).equals(MAGIC))
    throw new SnapferryError('refused', `${path} in ${url} has an unknown format.`, 'Upgrade snapferry.');
}

export function decodeSegment(url: string, path: string, bytes: Buffer): Buffer {
  verifySegment(url, path, bytes);
  const body = bytes.subarray(HEADER_BYTES, -CHECKSUM_BYTES);
  const frame = bytes[MAGIC.length] === ENCRYPTED ? decrypt(body) : body;
  if (frame) return zstdDecompressSync(frame, { chunkSize: 2 ** 16 + 8 * frame.length });
  throw new SnapferryError('undecodable', `${path} in ${url} is encrypted, and no master key matches.`, KEY_HINT);
}

function computeChecksum(path: string, bytes: Buffer): number {
  return crc32c(bytes.subarray(0, -CHECKSUM_BYTES), crc32c(Buffer.from(basename(path))));
}

function deriveKey(masterKey: Buffer, salt: Buffer): Buffer {
  return Buffer.from(hkdfSync('sha256', masterKey, salt, 'snapferry log segment', 32));
}

function encrypt(frame: Buffer): Buffer[] {
  const [masterKey] = readMasterKeys();
  if (!masterKey)
    throw new SnapferryError('undecodable', 'The log of an encrypted table requires a master key.', KEY_HINT);
  const salt = randomBytes(SALT_BYTES);
  const cipher = createCipheriv('aes-256-gcm', deriveKey(masterKey, salt), ZERO_IV);
  return [salt, cipher.update(frame), cipher.final(), cipher.getAuthTag()];
}

function decrypt(body: Buffer): Buffer | undefined {
  for (const masterKey of readMasterKeys()) {
    const decipher = createDecipheriv('aes-256-gcm', deriveKey(masterKey, body.subarray(0, SALT_BYTES)), ZERO_IV);
    const frame = decipher
      .setAuthTag(body.subarray(-AUTH_TAG_BYTES))
      .update(body.subarray(SALT_BYTES, -AUTH_TAG_BYTES));
    try {
      decipher.final();
      return frame;
    } catch {
      // The checksum has passed, so this is another key.
    }
  }
  return undefined;
}
