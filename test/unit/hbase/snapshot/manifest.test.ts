import { randomBytes } from 'node:crypto';
import { cpSync, readFileSync, renameSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { hbase } from '../../../../src/generated/hbase.js';
import { parseDescription, rewriteDescription } from '../../../../src/hbase/snapshot/description.ts';
import { readStoreFile } from '../../../../src/hbase/snapshot/locate.ts';
import { readManifest } from '../../../../src/hbase/snapshot/manifest.ts';
import { countFiles } from '../../../../src/hbase/snapshot/manifest-v2.ts';
import { openSnapshot } from '../../../../src/hbase/snapshot/snapshot.ts';
import { resolveStoreFilePath } from '../../../../src/hbase/snapshot/store-file.ts';
import { concatChunks } from '../../../../src/store/reading.ts';
import { openTestStore } from '../../../support/backups.ts';
import { CORPUS_ROOT } from '../../../support/corpus.ts';
import { createTempDirectory } from '../../../support/roots.ts';
import { MiB, writeLargeManifest, writeLocalFile } from '../../../support/synthetic.ts';

async function listPaths(root, name) {
  const paths = [];
  for await (const entry of readManifest(await openSnapshot(await openTestStore(root), name)))
    for (const file of entry.files ?? []) paths.push(file.path);
  return paths;
}

function copySnapshot(name) {
  const root = createTempDirectory();
  const directory = join(root, '.hbase-snapshot', name);
  cpSync(join(CORPUS_ROOT, '.hbase-snapshot', name), directory, { recursive: true });
  return { root, directory, manifest: join(directory, 'data.manifest') };
}

test('a manifest truncated at any byte is damaged, also at a region boundary', async () => {
  const { root, manifest } = copySnapshot('compacted');
  for (let length = readFileSync(manifest).length - 1; length >= 0; length--) {
    truncateSync(manifest, length);
    await expect(listPaths(root, 'compacted'), `${length}`).rejects.toMatchObject({ kind: 'damaged' });
  }
});

test('no name in a manifest resolves to a path outside its table tree', async () => {
  const name = fc
    .array(fc.constantFrom('..', '/', '.', '=', '-', 'ab', '\\', 't', '_del', '\n'), { maxLength: 8 })
    .map((parts) => parts.join(''));
  const resolves = fc.property(name, name, (family, file) => {
    try {
      return /^data(\/[^./][^/]*){5}$/.test(
        resolveStoreFilePath({ namespace: 'default', qualifier: 't' }, 'cd', family, file),
      );
    } catch (error) {
      return error.kind === 'damaged';
    }
  });
  await fc.assert(resolves, { seed: 1, numRuns: 5000 });
});

test('unconsolidated region manifests list the same files', async () => {
  const { root, directory, manifest } = copySnapshot('split');
  const { regionManifests } = hbase.SnapshotDataManifest.decode(readFileSync(manifest));
  renameSync(manifest, join(root, 'away'));
  for (const [index, region] of regionManifests.entries())
    writeFileSync(join(directory, `region-manifest.${index}`), hbase.SnapshotRegionManifest.encode(region).finish());
  expect(await listPaths(root, 'split')).toEqual(await listPaths(CORPUS_ROOT, 'split'));
});

test('a manifest above 64 MiB, with a million files in one region, is streamed in bounded entries', async () => {
  const root = createTempDirectory();
  writeLargeManifest(root, 's', 1_000_000, 'a'.repeat(64));
  const store = await openTestStore(root);
  let [bytesRead, files] = [0, 0];
  async function* read(path, range) {
    for await (const chunk of store.read(path, range)) {
      bytesRead += chunk.length;
      yield chunk;
    }
  }
  for await (const entry of readManifest(await openSnapshot({ ...store, read }, 's'))) {
    expect(entry.files.length).toBeLessThanOrEqual(1000);
    files += entry.files.length;
    expect(bytesRead - 68 * files).toBeLessThan(4 * MiB);
  }
  expect([files, bytesRead > 64 * MiB]).toEqual([1_000_000, true]);
});

test('countFiles agrees with readManifest for any chunk size', async () => {
  const store = await openTestStore(CORPUS_ROOT);
  for (const name of ['split', 'mob', 'merged-clone', 'empty']) {
    const file = await store.stat(`.hbase-snapshot/${name}/data.manifest`);
    const bytes = readFileSync(join(CORPUS_ROOT, file.path));
    const { length } = await listPaths(CORPUS_ROOT, name);
    for (const size of [1, 16, 100, bytes.length]) {
      async function* read() {
        for (let offset = 0; offset < bytes.length; offset += size) yield bytes.subarray(offset, offset + size);
      }
      expect(await countFiles({ store: { read } }, file)).toBe(length);
    }
  }
});

test('a read interrupted by a compaction resumes in the archive at the same offset', async () => {
  const [root, bytes, path] = [createTempDirectory(), randomBytes(1000), 'data/default/t/ab/f/cd'];
  writeLocalFile(join(root, 'archive', path), bytes);
  const store = await openTestStore(root);
  async function* read(requestedPath, range) {
    if (requestedPath === path) yield bytes.subarray(range.offset, 300);
    yield* store.read(requestedPath, range);
  }
  const chunks = readStoreFile({ ...store, read }, { path, size: 1000 }, { offset: 100, length: 800 });
  expect(await concatChunks(chunks)).toEqual(bytes.subarray(100, 900));
});

test('renaming a snapshot preserves unknown fields', () => {
  const unknown = Buffer.from([(15 << 3) | 2, 3, 1, 2, 3]);
  const original = Buffer.concat([readFileSync(join(CORPUS_ROOT, '.hbase-snapshot/ttl-long/.snapshotinfo')), unknown]);
  const rewritten = rewriteDescription(original, { name: 'other', resetTtl: true });
  expect(parseDescription(rewritten)).toEqual({ ...parseDescription(original), name: 'other', ttlSeconds: 0 });
  expect(rewritten.subarray(-unknown.length)).toEqual(unknown);
  expect(rewriteDescription(original, { name: 'ttl-long', resetTtl: false })).toEqual(original);
});
