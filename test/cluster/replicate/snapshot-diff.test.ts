import { readdirSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import pMap from 'p-map';
import { beforeEach, expect, test, vi } from 'vitest';
import { DIFF_LIMITS } from '../../../src/operations/replicate/diff-limits.ts';
import { openStore } from '../../../src/store/open.ts';
import { parseRoot } from '../../../src/store/registry.ts';
import {
  createRandomMutator,
  createSeededRandom,
  createSourceDirectory,
  readReplicaAndSnapshot,
} from '../../support/directories.ts';
import { startHdfsProxy } from '../../support/hdfs-proxy.ts';
import { waitUntil } from '../../support/processes.ts';
import { createTempDirectory, createUnusedRoot } from '../../support/roots.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { createReplicationRun, expectCrashRecovery } from './crash-recovery.ts';

await requireServers('minio', 'hdfs');

vi.mock('../../../src/store/open.ts', async (original) =>
  (await import('./write-fault-injector.ts')).withWriteFaults(await original()),
);

const hdfs = getServer('hdfs');
const DEFAULT_LIMITS = { ...DIFF_LIMITS };
/** A run that compares fewer paths than these has not listed the trees. */
const UNTOUCHED_COUNT = 60;
const UNTOUCHED_FILES = Object.fromEntries(
  Array.from({ length: UNTOUCHED_COUNT }, (_, index) => [`still/${index}`, '']),
);

beforeEach(() => Object.assign(DIFF_LIMITS, DEFAULT_LIMITS, { minFiles: 0, maxChangedShare: 100 }) && undefined);

async function createNativeSource(files?) {
  const directory = await createSourceDirectory(hdfs.webUrl, files);
  return { ...directory, url: directory.url.replace(hdfs.webUrl, hdfs.url) };
}

/** Makes the first replica. `expectRun` replicates again, and checks the content and whether the trees were listed. */
async function setUp(files, kind = 'disk') {
  const [source, root] = [await createNativeSource({ ...UNTOUCHED_FILES, ...files }), createUnusedRoot(kind)];
  const replicate = (flags?) => createReplicationRun(source, root, { delete: true, ...flags })();
  async function expectRun(method, flags?) {
    const result = await replicate(flags);
    const [actual, expected] = await readReplicaAndSnapshot(source, result.snapshot, root);
    expect(actual).toEqual(expected);
    const fileCount = Object.values(expected).filter((description) => description !== 'directory').length;
    expect(result.filesCopied + result.filesSkipped).toBe(fileCount);
    expect(result.pathsCompared < UNTOUCHED_COUNT ? 'changes' : 'trees').toBe(method);
    return result;
  }
  await replicate();
  return { source, root, replicate, expectRun };
}

test.each([
  ['disk', 11, 6],
  ['hdfs', 12, 3],
  ['minio', 13, 3],
])('after random changes, the diff alone brings a replica on %s up to date', async (kind, seed, rounds) => {
  const { source, expectRun } = await setUp({}, kind);
  const applyChanges = createRandomMutator(source, createSeededRandom(seed));
  for (let round = 0; round < rounds; round++) {
    await applyChanges(10);
    expect(await expectRun('changes')).toMatchObject({ method: 'diff', warnings: [] });
  }
});

test('after random changes and crashes, a replica equals the snapshot', async () => {
  await expectCrashRecovery(await createNativeSource(), createUnusedRoot('disk'), { seed: 14, rounds: 6 });
});

test('a file that the diff omits is found by a listing: one that was rewritten, and one that was open', async () => {
  const { source, replicate, expectRun } = await setUp({ rewritten: 'hello' });
  await source.call('POST', 'rewritten', 'op=TRUNCATE&newlength=0');
  await source.append('rewritten', 'HELLO');
  expect(await expectRun('trees')).toMatchObject({ filesCopied: 1 });
  await expectRun('changes');

  // The first file has no block yet, and the second has one.
  for (const [path, length] of [
    ['empty', 1],
    ['open', 100_000],
  ]) {
    const writer = new PassThrough();
    const written = source.write(path, writer);
    writer.write(Buffer.alloc(length));
    await waitUntil('the file to be open', () => source.callJson('GET', path, 'op=GETFILESTATUS'));
    await replicate();
    writer.end('the end');
    await written;
    expect(await expectRun('trees')).toMatchObject({ filesCopied: 1 });
  }
  await expectRun('changes');
});

test('a change in the destination is found at a changed path at once, and elsewhere by the next listing', async () => {
  const { source, root, replicate, expectRun } = await setUp({ edited: 'ours', 'd/f': 'ours', removed: 'ours' });
  writeFileSync(join(root.path, 'edited'), 'theirs');
  rmSync(join(root.path, 'still/0'));
  await source.append('edited', ' and more');
  expect(await expectRun('trees')).toMatchObject({ method: 'listing', filesCopied: 2, filesSetAside: 1 });

  rmSync(join(root.path, 'removed'));
  DIFF_LIMITS.maxListingAgeMs = 0;
  expect(await expectRun('trees')).toMatchObject({ method: 'listing', filesCopied: 1 });
  DIFF_LIMITS.maxListingAgeMs = DEFAULT_LIMITS.maxListingAgeMs;

  const outside = createTempDirectory();
  rmSync(join(root.path, 'd'), { recursive: true });
  symlinkSync(outside, join(root.path, 'd'));
  await source.write('d/new', 'ours');
  await expect(replicate()).rejects.toThrow(/d: a symbolic link/);
  expect(readdirSync(outside)).toEqual([]);
});

test('a run lists the trees for other flags, for a small tree and for many changes', async () => {
  const { source, replicate, expectRun } = await setUp({ gone: 'kept at first' });
  await source.remove('gone');
  await replicate({ delete: false });
  expect(await expectRun('trees')).toMatchObject({ filesDeleted: 1 });
  await expectRun('trees', { checksum: true });
  DIFF_LIMITS.maxChangedShare = 0.01;
  await source.write('new', 'file');
  await expectRun('trees');
  DIFF_LIMITS.minFiles = DEFAULT_LIMITS.minFiles;
  await expectRun('trees');
});

test('a chmod of a file or a directory reaches the replica', async () => {
  const { source, root, expectRun } = await setUp({ file: 'a', 'd/e/file': 'b', open: 'c' });
  for (const path of ['file', 'd']) await source.call('PUT', path, 'op=SETPERMISSION&permission=700');
  await expectRun('changes');
  const modes = ['file', 'd/e/file', 'open'].map((path) => statSync(join(root.path, path)).mode & 0o777);
  expect(modes).toEqual([0o600, 0o600, 0o644]);
});

test('a subdirectory follows moves across its boundary, and its own replacement', async () => {
  const source = await createNativeSource({
    'in/leaves': 'a',
    'in/stays': 'b',
    'inner/comes': 'c',
    'other/stays': 'd',
  });
  const root = createUnusedRoot('disk');
  const replicate = createReplicationRun.bind(null, { url: `${source.url}/in` }, root, { delete: true });
  await replicate()();
  await source.rename('in/leaves', 'inner/leaves');
  await source.rename('inner/comes', 'in/comes');
  expect(await replicate()()).toMatchObject({ pathsCompared: 2, filesCopied: 1, filesDeleted: 1 });
  await source.rename('in', 'old');
  await source.rename('other', 'in');
  await replicate()();
  expect(readdirSync(root.path).sort()).toEqual(['.snapferry', 'stays']);
  expect(readFileSync(join(root.path, 'stays'), 'utf8')).toBe('d');
});

test('a diff of several pages is complete, and the next run reads no directory and few ledger segments', async () => {
  const [directory, proxy] = [await createNativeSource({ 'd0/first': '' }), await startHdfsProxy(hdfs)];
  const source = { url: directory.url.replace(new URL(hdfs.url).host, proxy.authority) };
  const root = { ...createUnusedRoot('hdfs'), authority: proxy.authority };
  const replicate = () => createReplicationRun(source, root, { delete: true })();
  const store = await openStore(parseRoot(directory.url));
  await store.fileSystem.makeDirectory('d1');
  for (let run = 0; run < 12; run++) {
    await store.write(`run${run}`, Buffer.alloc(0));
    await replicate();
  }
  DIFF_LIMITS.maxChangedShare = 1000;
  const paths = Array.from({ length: 1100 }, (_, index) => `d${index % 2}/${index}`);
  await pMap(paths, (path) => store.write(path, Buffer.alloc(0)), { concurrency: 16 });
  expect(await replicate()).toMatchObject({ pathsCompared: 1100, filesCopied: 1100, filesSkipped: 13 });

  await directory.rename('d0/0', 'd0/renamed');
  proxy.methods.length = 0;
  expect(await replicate()).toMatchObject({ pathsCompared: 2, filesRenamed: 1, filesSkipped: 1113 });
  const countCalls = (name) => proxy.methods.filter((method) => method === name).length;
  const segments = (await (await openStore(root)).list('.snapferry/replica/ledger')).files;
  expect(countCalls('getBlockLocations')).toBeLessThan(segments.length);
  expect(proxy.methods.length).toBeLessThan(200);
});
