import { hasCode, hasKind } from '../common/errors.ts';
import { ARCHIVED_REASON, type FileError } from '../repository/backup-health.ts';
import { buildVoidReceipt, type Receipt } from '../repository/receipts.ts';
import type { FileInfo, Store } from '../store/store.ts';
import { checkFile } from './file-check.ts';

/** A store file that a listing has found. `path` is its `StoreFile.path`. */
export interface LocatedFile {
  path: string;
  file: FileInfo;
  receipt?: Receipt;
}

/**
 * Checks an entire file against its block checksums and its receipt. The result's `receipt` is for the caller to write:
 * it has a new `verifiedAt`, or is void.
 */
export async function verifyFile(
  store: Store,
  located: LocatedFile,
  onProgress?: (offset: number) => void,
): Promise<{ error?: FileError; receipt?: Receipt }> {
  const { path, file, receipt } = located;
  const isFlawed = receipt?.state === 'flawed';
  const expectedCrc = isFlawed ? undefined : receipt?.crc32c;
  try {
    const check = await checkFile(store, file, expectedCrc, (chunk, offset) => onProgress?.(offset + chunk.length));
    const { crc32c } = check;
    const damage = check.damage ?? (isFlawed && crc32c === receipt.crc32c ? 'it was copied damaged' : undefined);
    if (damage) return { error: { kind: 'corrupt', path, reason: damage }, receipt: buildVoidReceipt(located) };
    return { receipt: buildVerifiedReceipt(located, crc32c) };
  } catch (error) {
    if (hasCode(error, 'archived')) return { error: { kind: 'archived', path, reason: ARCHIVED_REASON } };
    if (hasKind(error, 'damaged')) return { error: { kind: 'missing', path, reason: error.message } };
    throw error;
  }
}

/** The receipt of a file that was read without an error. */
export function buildVerifiedReceipt({ path, file: { size, version }, receipt }: LocatedFile, crc32c: number): Receipt {
  // The revision stays the same, so a slow reader cannot supersede a void receipt that was written meanwhile.
  const revision = (receipt?.revision ?? 0) + (receipt?.state ? 1 : 0);
  const from = receipt?.crc32c !== undefined && receipt.state !== 'flawed' ? receipt.from : [];
  return { path, revision, size, crc32c, from, version, found: true, verifiedAt: Date.now() };
}
