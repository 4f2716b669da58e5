// The staged form of an upload over WebHDFS: a file per block, named by its offset. Both protocols can resume one.
import { parseJson } from '../../common/parse-json.ts';
import type { ResumePoint } from '../store.ts';
import { type ChecksumState, FileChecksum } from './checksum.ts';
import type { HdfsClient } from './client.ts';

export const BLOCK_FILES_VERSION = 1;

export interface BlockFilesToken {
  version: number;
  id: string;
  checksum: ChecksumState;
}

/** Returns the offsets of the files in ascending order. */
export async function listBlockFiles(hdfs: HdfsClient, directory: string): Promise<number[]> {
  const files = (await hdfs.listAll(directory)).filter((entry) => /^\d+$/.test(entry.pathSuffix));
  return files.map((file) => Number(file.pathSuffix)).sort((a, b) => a - b);
}

/** Undefined for a token of another format. */
export function readBlockFilesToken({
  token,
  offset,
}: ResumePoint): { id: string; checksum: FileChecksum } | undefined {
  const parsed = parseJson<BlockFilesToken>(token);
  if (parsed?.version !== BLOCK_FILES_VERSION || parsed.checksum.length !== offset) return undefined;
  try {
    return { id: parsed.id, checksum: FileChecksum.load(parsed.checksum) };
  } catch {
    return undefined;
  }
}
