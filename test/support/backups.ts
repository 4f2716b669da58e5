import { hash } from 'node:crypto';
import { expect } from 'vitest';
import { toRoot } from '../../src/client/roots.ts';
import { openStore } from '../../src/store/open.ts';
import { listFilesRecursively, readBytes } from '../../src/store/reading.ts';
import { createUnusedRoot } from './roots.ts';
import { createS3Client } from './s3-servers.ts';

/** A root that does not exist yet, in the form of the library's options. */
export function createTestRoot(kind) {
  const { scheme, authority, path, s3 } = createUnusedRoot(kind);
  return { url: scheme === 'file' ? path : `${scheme}://${authority}${path}`, s3 };
}

export function openTestStore(root) {
  return openStore(toRoot(root));
}

/** The files below a directory, in the form of the corpus's `exportedFiles`. */
export async function hashFiles(root, directory = 'archive') {
  const store = await openTestStore(root);
  const files = (await listFilesRecursively(store, directory)).sort((a, b) => (a.path < b.path ? -1 : 1));
  const described = [];
  for (const { path, size } of files)
    described.push({ path, size, sha256: hash('sha256', await readBytes(store, path)) });
  return described;
}

export async function listPaths(root, directory = '') {
  return (await listFilesRecursively(await openTestStore(root), directory)).map((file) => file.path).sort();
}

export async function isSnapshotPublished(root, name) {
  return (await (await openTestStore(root)).stat(`.hbase-snapshot/${name}/.snapshotinfo`)) !== undefined;
}

/** No pin, plan, lease, staged file or multipart upload remains. `files` are those that may have been uploaded. */
export async function expectNoWorkingFiles(root, files = []) {
  const working = /^(\.hbase-snapshot\/\.tmp\/|\.snapferry(?!\/(receipts|records)\/))/;
  expect((await listPaths(root)).filter((path) => working.test(path))).toEqual([]);
  if (!root.s3) return;
  const s3 = await createS3Client(root.s3.endpoint);
  const { authority, path } = toRoot(root);
  for (const file of files) {
    const { Uploads = [] } = await s3.listMultipartUploads({
      Bucket: authority,
      Prefix: `${path.slice(1)}/${file.path}`,
    });
    expect(Uploads).toEqual([]);
  }
}
