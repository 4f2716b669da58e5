import { join } from 'node:path/posix';
import type { ResumePoint } from '../../store.ts';
import { listBlockFiles, readBlockFilesToken } from '../block-files.ts';
import { hasReason } from '../errors.ts';
import type { NativeClient } from './client.ts';

/**
 * Joins the files of an upload that was started over WebHDFS into the first one, and returns the length and CRC32C that
 * its token records. Undefined if it cannot be resumed.
 */
export async function joinBlockFiles(
  hdfs: NativeClient,
  directory: string,
  resume: ResumePoint,
): Promise<{ length: number; crc32c: number } | undefined> {
  const checksum = readBlockFilesToken(resume)?.checksum;
  const [first, ...others] = (await listBlockFiles(hdfs, directory)).map((start) => join(directory, String(start)));
  if (!checksum || !first || !(await hdfs.recoverLease(others.at(-1) ?? first))) return undefined;
  const last = others.at(-1);
  // An empty file cannot be joined.
  if (last && (await hdfs.getStatus(last)).length === 0) await hdfs.remove(others.pop() as string);
  try {
    if (others.length > 0) await hdfs.concat(first, others);
  } catch (error) {
    if (!hasReason(error, 'SnapshotException')) throw error;
    return undefined;
  }
  // No DataNode has verified these bytes, since WebHDFS sends no CRCs.
  const { length, crc32c } = checksum;
  for await (const chunk of hdfs.read(first, { offset: length })) checksum.update(chunk);
  return checksum.matches((await hdfs.getChecksum(first)) ?? '') ? { length, crc32c } : undefined;
}
