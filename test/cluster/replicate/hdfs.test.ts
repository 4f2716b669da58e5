import { randomBytes } from 'node:crypto';
import {
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { describe, expect, test, vi } from 'vitest';
import { parseRoot } from '../../../src/store/registry.ts';
import {
  createSourceDirectory,
  openWebHdfsDirectory,
  readContents,
  readReplicaAndSnapshot,
} from '../../support/directories.ts';
import { waitUntil } from '../../support/processes.ts';
import { createTempDirectory, createUnusedRoot } from '../../support/roots.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { MiB, startProxy } from '../../support/webhdfs.ts';
import { createReplicationRun, expectCrashRecovery } from './crash-recovery.ts';

await requireServers('minio', 'seaweed', 'hdfs');

vi.mock('../../../src/store/open.ts', async (original) =>
  (await import('./write-fault-injector.ts')).withWriteFaults(await original()),
);

async function setUp(files, kind = 'disk') {
  const [source, root] = [await createSourceDirectory(getServer('hdfs').webUrl, files), createUnusedRoot(kind)];
  const replicate = (flags?, hooks?) => createReplicationRun(source, root, flags)(hooks);
  async function expectEqual(flags?, hooks?) {
    const result = await replicate(flags, hooks);
    const [actual, expected] = await readReplicaAndSnapshot(source, result.snapshot, root);
    expect(actual).toEqual(expected);
    return result;
  }
  const getPath = (path) => join(root.path, path);
  const readSetAsideFile = (path) => {
    const directory = getPath('.snapferry/replica/set-aside');
    return readFileSync(join(directory, readdirSync(directory)[0], path), 'utf8');
  };
  return { source, root, replicate, expectEqual, at: getPath, setAside: readSetAsideFile };
}

test.each([
  ['disk', 1, 8],
  ['hdfs', 2, 3],
  ['minio', 3, 4],
])('after random changes and crashes, a replica on %s equals the snapshot', async (kind, seed, rounds) => {
  await expectCrashRecovery(await createSourceDirectory(getServer('hdfs').webUrl), createUnusedRoot(kind), {
    seed,
    rounds,
  });
});

test.each(['disk', 'hdfs', 'minio', 'seaweed'])('swapped and nested renames send no bytes to %s', async (kind) => {
  const files = { a: 'one', b: 'two', 'x/y/deep': 'three', 'x/shallow': 'four', large: randomBytes(9 * MiB) };
  const { source, expectEqual } = await setUp(files, kind);
  const first = await expectEqual();
  expect(first).toMatchObject({ method: 'full', filesCopied: 5, bytesCopied: 9 * MiB + 15 });
  for (const step of ['a t', 'b a', 't b', 'x/y y', 'x y/x', 'y x', 'large x/large'])
    await source.rename(...step.split(' '));
  expect(await expectEqual()).toMatchObject({ method: 'diff', base: first.snapshot, filesRenamed: 5, bytesCopied: 0 });
});

test.each(['disk', 'hdfs'])('only the new bytes of a grown file go to %s, even under a new name', async (kind) => {
  const { source, expectEqual } = await setUp({ rolled: 'first' }, kind);
  await source.write('log', randomBytes(2.5 * MiB), `&blocksize=${MiB}`);
  await expectEqual();
  await source.append('log', randomBytes(MiB));
  await source.append('rolled', ' second');
  await source.rename('rolled', 'rolled.1');
  expect(await expectEqual()).toMatchObject({ filesAppended: 2, filesRenamed: 1, bytesCopied: MiB + 7 });
});

test('a file that only seems to have grown is copied in full', async () => {
  const end = randomBytes(5000);
  const { source, expectEqual } = await setUp({ log: Buffer.concat([Buffer.from('old'), end]) });
  await expectEqual();
  await source.call('POST', 'log', 'op=TRUNCATE&newlength=0');
  await source.append('log', Buffer.concat([Buffer.from('new'), end, end]));
  expect(await expectEqual()).toMatchObject({ filesAppended: 0, bytesCopied: 10_003 });
});

test("changes that HDFS's own diff report omits are replicated", async () => {
  const { source, replicate, expectEqual } = await setUp({ rewritten: 'hello' });
  const writer = new PassThrough();
  const written = source.write('open', writer);
  writer.write(Buffer.alloc(100_000));
  await waitUntil('the file to be open', () => source.callJson('GET', 'open', 'op=GETFILESTATUS'));
  const { snapshot } = await replicate();
  writer.end('the end');
  await written;
  await source.call('POST', 'rewritten', 'op=TRUNCATE&newlength=0');
  await source.append('rewritten', 'HELLO');
  const report = await source.callJson('GET', '', `op=GETSNAPSHOTDIFF&oldsnapshotname=${snapshot}&snapshotname=`);
  expect(report.SnapshotDiffReport.diffList).toEqual([]);
  expect(await expectEqual()).toMatchObject({ method: 'diff', filesCopied: 2 });
});

test('replacing a file keeps its replicated Hadoop .crc file', async () => {
  const { source, expectEqual } = await setUp({ x: 'old', '.x.crc': 'sums' });
  await expectEqual();
  await source.write('x', 'newer');
  expect(await expectEqual()).toMatchObject({ filesCopied: 1 });
});

test('deletions require --delete, and a conflicting file is set aside', async () => {
  const {
    source,
    replicate,
    expectEqual,
    at: getPath,
    setAside: readSetAsideFile,
  } = await setUp({ 'old/file': 'old', kind: 'was a file' });
  await replicate();
  await source.remove('old');
  await source.remove('kind');
  await source.write('kind/file', 'now a directory');
  expect(await replicate()).toMatchObject({ filesDeleted: 0, filesSetAside: 1 });
  expect([readFileSync(getPath('old/file'), 'utf8'), readSetAsideFile('kind')]).toEqual(['old', 'was a file']);
  expect(await expectEqual({ delete: true })).toMatchObject({ filesDeleted: 1, filesCopied: 0 });
});

describe('foreign files', () => {
  test.each([
    ['of another length', 'file', 'theirs!'],
    ['of the same length', 'file', 'THEM'],
    ['where the source has a directory', 'directory', 'theirs'],
    ['below a name that is a file in the source', 'file/inner', 'theirs'],
  ])('%s are replaced only with --overwrite', async (_, path, text) => {
    const { root, replicate, expectEqual, at: getPath } = await setUp({ file: 'ours', 'directory/file': 'ours' });
    mkdirSync(join(getPath(path), '..'), { recursive: true });
    writeFileSync(getPath(path), text);
    for (const flags of [{}, { delete: true }])
      await expect(replicate(flags)).rejects.toMatchObject({ kind: 'refused', message: expect.stringContaining(path) });
    expect(readFileSync(join(root.path, path), 'utf8')).toBe(text);
    await expectEqual({ overwrite: true });
  });

  test('are adopted if equal, and survive --delete without --overwrite', async () => {
    const { replicate, expectEqual, at: getPath } = await setUp({ seeded: 'same' });
    mkdirSync(getPath('empty'), { recursive: true });
    writeFileSync(getPath('seeded'), 'same');
    writeFileSync(getPath('extra'), 'theirs');
    const result = await replicate({ delete: true });
    expect(result).toMatchObject({ method: 'listing', filesCopied: 0, warnings: [expect.stringContaining('extra')] });
    expect([existsSync(getPath('extra')), existsSync(getPath('empty'))]).toEqual([true, true]);
    expect(await expectEqual({ delete: true, overwrite: true })).toMatchObject({ filesDeleted: 1 });
  });

  test.each([false, true])('include symbolic links, which are never followed (delete: %s)', async (shouldDelete) => {
    const outside = createTempDirectory();
    const {
      root,
      replicate,
      at: getPath,
    } = await setUp({ 'directory/same': 'ours', file: 'x'.repeat(outside.length) });
    for (const name of ['same', 'other']) writeFileSync(join(outside, name), 'THEM');
    mkdirSync(root.path);
    for (const name of ['directory', 'file', 'extra']) symlinkSync(outside, getPath(name));
    await expect(replicate({ delete: shouldDelete })).rejects.toThrow(
      /directory: a symbolic link.*file: a symbolic link/s,
    );
    await replicate({ delete: shouldDelete, overwrite: true });
    expect(readdirSync(outside).map((name) => readFileSync(join(outside, name), 'utf8'))).toEqual(['THEM', 'THEM']);
    expect([readFileSync(getPath('directory/same'), 'utf8'), lstatSync(getPath('file')).isFile()]).toEqual([
      'ours',
      true,
    ]);
    expect(existsSync(getPath('extra'))).toBe(!shouldDelete);
  });

  test('that are written after the plan are not lost', async () => {
    const { source, replicate, at: getPath, setAside: readSetAsideFile } = await setUp({ deleted: 'a', log: 'b' });
    await replicate();
    await source.remove('deleted');
    await source.append('log', 'c');
    const afterPlan = () => ['deleted', 'log'].map((path) => writeFileSync(getPath(path), 'theirs'));
    await replicate({ delete: true }, { afterPlan });
    expect([readFileSync(getPath('deleted'), 'utf8'), readSetAsideFile('log')]).toEqual(['theirs', 'theirs']);
  });

  test("include another source's replica", async () => {
    const { root, replicate } = await setUp({ file: 'one' });
    await replicate();
    const other = await createSourceDirectory(getServer('hdfs').webUrl, { file: 'two' });
    await expect(createReplicationRun(other, root)()).rejects.toThrow(/is a replica of/);
    expect(await other.snapshots()).toEqual([]);
    await createReplicationRun(other, root, { overwrite: true })();
    expect(await readContents(root)).toEqual(await other.contents());
  });
});

describe('falling back to listing and checksums', () => {
  const files = { edited: 'aaaa', removed: 'bbbb', intact: 'cccc' };

  test('repairs a destination that has changed, and keeps the edit', async () => {
    const { expectEqual, at: getPath, setAside: readSetAsideFile } = await setUp(files);
    await expectEqual();
    writeFileSync(getPath('edited'), 'AAAA');
    rmSync(getPath('removed'));
    const fallback = expect.stringMatching(/has changed.*edited: changed.*removed: missing/s);
    expect(await expectEqual()).toMatchObject({ method: 'listing', fallback, filesCopied: 2 });
    expect(readSetAsideFile('edited')).toBe('AAAA');
    expect(await expectEqual()).toMatchObject({ method: 'diff', filesCopied: 0 });
  });

  test('copies only what differs when the base or the records are missing', async () => {
    const { source, expectEqual, at: getPath } = await setUp(files);
    const { snapshot } = await expectEqual();
    await source.call('DELETE', '', `op=DELETESNAPSHOT&snapshotname=${snapshot}`);
    await source.write('edited', 'AAAA');
    const fallback = expect.stringContaining(`${snapshot} no longer exists`);
    expect(await expectEqual()).toMatchObject({ method: 'listing', fallback, filesCopied: 1, filesSkipped: 2 });
    writeFileSync(getPath('.snapferry/replica/state.json'), '{"format');
    expect(await expectEqual()).toMatchObject({ method: 'listing', filesCopied: 0 });
    rmSync(getPath('.snapferry'), { recursive: true });
    expect(await expectEqual()).toMatchObject({ method: 'listing', filesCopied: 0 });
    expect(await source.snapshots()).toHaveLength(1);
  });

  test('detects corruption with --checksum', async () => {
    const { replicate, expectEqual, at: getPath } = await setUp(files);
    await replicate();
    utimesSync(getPath('edited'), 1000, 1000);
    await replicate();
    writeFileSync(getPath('edited'), 'aaXa');
    utimesSync(getPath('edited'), 1000, 1000);
    expect(await replicate()).toMatchObject({ filesCopied: 0 });
    expect(await expectEqual({ checksum: true })).toMatchObject({ method: 'listing', filesCopied: 1 });
  });
});

test('a snapshot that is deleted during the run fails it, and the base stays', async () => {
  const { source, replicate } = await setUp({ file: 'one' });
  const { snapshot: base } = await replicate();
  await source.write('file', 'other');
  const afterPlan = ({ snapshot }) => source.call('DELETE', '', `op=DELETESNAPSHOT&snapshotname=${snapshot}`);
  await expect(replicate({}, { afterPlan })).rejects.toThrow(/was deleted during the run/);
  expect(await source.snapshots()).toEqual([base]);
});

test('a byte corrupted in transit from the source is detected', async () => {
  const source = await createSourceDirectory(getServer('hdfs').webUrl, { file: randomBytes(3000) });
  const [proxy, root] = [await startProxy(getServer('hdfs').webUrl), createUnusedRoot('disk')];
  proxy.corruptNextRead = true;
  await createReplicationRun({ url: source.url.replace(/localhost:\d+/, proxy.authority) }, root)();
  expect(proxy.corruptNextRead).toBe(false);
  expect(await readContents(root)).toEqual(await source.contents());
});

test('a subdirectory has a replica and snapshots of its own, and private files stay private', async () => {
  const { source, expectEqual } = await setUp({ 'in/file': 'in', out: 'out' });
  await source.write('in/secret', 'mine', '&permission=600');
  await expectEqual();
  const [inner, root] = [openWebHdfsDirectory(`${source.url}/in`), createUnusedRoot('disk')];
  await createReplicationRun(inner, root)();
  expect(await readContents(root)).toEqual(await inner.contents());
  expect(statSync(join(root.path, 'secret')).mode & 0o777).toBe(0o600);
  expect(await source.snapshots()).toHaveLength(2);
  await expect(createReplicationRun(source, parseRoot(`${source.url}/copy`))()).rejects.toThrow(/overlap/);
});

test('the ledger stays small over many runs', async () => {
  const { source, replicate, expectEqual, at: getPath } = await setUp({ 'kept/file': 'kept', gone: 'gone' });
  await replicate();
  await source.remove('gone');
  await source.write('0', 'moves');
  for (let run = 0; run < 11; run++) {
    await source.rename(`${run}`, `${run + 1}`);
    await replicate();
  }
  expect(readdirSync(getPath('.snapferry/replica/ledger')).length).toBeLessThan(10);
  await source.remove('kept');
  expect(await expectEqual({ delete: true })).toMatchObject({ method: 'diff', filesDeleted: 2, filesCopied: 0 });
});
