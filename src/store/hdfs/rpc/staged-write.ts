// Writes files under temporary names, and then renames them. The DataNodes verify each packet's CRCs. Paths are absolute.
import { dirname } from 'node:path/posix';
import { type Body, getChunks, isDisposable, type WriteOptions } from '../../store.ts';
import type { FileStatus } from '../client.ts';
import type { Staging } from '../staging.ts';
import type { NativeClient, WritableFile } from './client.ts';

export type NativeStaging = Staging<NativeClient>;

/** Returns undefined, with `body` unread, where the file would be erasure-coded or encrypted. */
export async function writeFile(
  staging: NativeStaging,
  path: string,
  body: Body,
  options: WriteOptions,
): Promise<FileStatus | undefined> {
  const { hdfs } = staging;
  const { staged, makeParents } = await staging.prepareFile(options);
  const createOptions = { blockSize: await hdfs.getBlockSize(), mode: staging.getMode(options), makeParents };
  const file = await staging.translateErrors(hdfs.create(staged, createOptions, path), path);
  if (!file) return undefined;
  try {
    for await (const chunk of getChunks(body))
      await staging.translateErrors(file.writer.write(chunk, isDisposable(body)), path);
    return await staging.translateErrors(publishFile(staging, staged, file, path, options), path);
  } catch (error) {
    file.writer.dispose();
    await hdfs.remove(staged).catch(() => {});
    throw error;
  }
}

/** Closes a staged file and moves it to `path`. Independent calls overlap, since each costs a round trip. */
export async function publishFile(
  staging: NativeStaging,
  staged: string,
  { writer, status: opened }: WritableFile,
  path: string,
  options: WriteOptions,
): Promise<FileStatus> {
  const { hdfs, tree } = staging;
  // `move` repeats this call if it fails.
  await Promise.all([writer.close(), tree.makeDirectory(dirname(path), options.storageClass).catch(() => {})]);
  await staging.applyOptions(staged, opened, options);
  // Closing has set the modification time, which is part of the file's version.
  const [closed] = await Promise.all([
    hdfs.findStatus(staged),
    tree.move(staged, path, options.replace, options.storageClass),
  ]);
  const status = closed ?? (await hdfs.findStatus(path));
  // Another writer may have replaced the file already.
  return status?.fileId === opened.fileId && status
    ? status
    : { ...opened, length: opened.length + writer.writtenBytes };
}
