import assert from 'node:assert/strict';
import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import { finished } from 'node:stream/promises';
import { fileURLToPath } from 'node:url';
import { openStore } from '../src/store/open.ts';
import { listFilesRecursively } from '../src/store/reading.ts';
import { parseRoot } from '../src/store/registry.ts';
import type { BenchEnvironment } from './bench-environment.ts';
import { runBareCopy } from './commands.ts';
import { TABLES } from './tables.ts';

const STORE_FILE = /\/[df]\/[0-9a-f]{8,32}(_SeqId_\d+_)?$/;

export async function openRootStore(environment: BenchEnvironment, url: string) {
  if (url.startsWith('s3'))
    return openStore(parseRoot(url, { s3: { endpoint: (await environment.getS3()).endpoint } }));
  const hdfs = url.startsWith('hdfs') && (await environment.getHdfs());
  return openStore(parseRoot(hdfs ? url.replace(hdfs.url, hdfs.webUrl) : url));
}

/** Returns an empty root that is removed when the case ends. */
export async function createRoot(environment: BenchEnvironment, kind: 'disk' | 'hdfs' | 's3', name: string) {
  if (kind === 'disk') return `file://${join(environment.scratch, name)}`;
  return kind === 's3'
    ? `s3a://${(await environment.getS3()).bucket}/${name}`
    : `${(await environment.getHdfs()).url}/scratch/${name}`;
}

/** Maps the relative paths of the store files under `directory` to their sizes. */
export async function listStoreFiles(environment: BenchEnvironment, root: string, directory: string) {
  const files = (await listFilesRecursively(await openRootStore(environment, root), directory)).filter(({ path }) =>
    STORE_FILE.test(path),
  );
  return new Map(files.map(({ path, size }) => [path.slice(directory.length + 1), size]));
}

/** Reads a table's snapshot once, so that no program pays for a cold cache or DataNode. */
export async function warmSource(environment: BenchEnvironment, name: string, root?: string, area = '') {
  root ??= await environment.getRootUrl(TABLES[name].home);
  const directory = `${area}data/default/${name}`;
  const files = await listStoreFiles(environment, root, directory);
  assert(files.size > 0, `${root} has no files of ${name}`);
  const paths = [...files.keys()].map((path) => `${directory}/${path}`);
  if (root.startsWith('hdfs'))
    await environment.runOnce(`read ${root}#${name}`, () => runBareCopy(environment, paths, root));
  else for (const path of paths) await finished(createReadStream(join(fileURLToPath(root), path)).resume());
  return { name, root, directory, files, paths };
}

/** Fails unless `root` holds each file of the source at its full length. */
export async function checkFiles(environment: BenchEnvironment, source, root: string, area = 'archive/') {
  const found = await listStoreFiles(environment, root, area + source.directory);
  assert.equal(found.size, source.files.size, `${root} has ${found.size} files of ${source.files.size}`);
  for (const [path, size] of source.files) assert.equal(found.get(path), size, `${path} in ${root} has the wrong size`);
}

export async function checkExport(environment: BenchEnvironment, source, root: string) {
  await checkFiles(environment, source, root);
  const info = await (await openRootStore(environment, root)).stat(`.hbase-snapshot/${source.name}/.snapshotinfo`);
  assert(info, `${root} lacks the snapshot`);
}

export async function removeRoot(environment: BenchEnvironment, root: string) {
  await (await openRootStore(environment, root)).removeDirectory('');
}
