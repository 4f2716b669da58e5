// Roots that releases have written, in one directory per version. These directories must never change.
import { readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { MiB, writeSnapshot } from '../../support/synthetic.ts';

export const STORED = join(import.meta.dirname, '../../stored');

/** Placeholders for the source URLs of the roots. */
export const SOURCE = 'file:///source';
export const DIRECTORY = 'hdfs://prod/directory';

/** Only a file of two parts gets a checkpoint. That is too large to keep, so it is regenerated from its seed. */
export const writeUnfinished = (source) => writeSnapshot(source, 'unfinished', [200, 8.1 * MiB]);

export function readFiles(directory) {
  return readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name))
    .map((path) => ({ path: relative(directory, path), bytes: readFileSync(path) }));
}

/** Replaces strings in snapferry's metadata files only. */
export function replaceUrls({ path, bytes }, names) {
  if (!path.startsWith('.snapferry/')) return bytes;
  return Buffer.from(Object.entries(names).reduce((text, [from, to]) => text.replaceAll(from, to), bytes.toString()));
}
