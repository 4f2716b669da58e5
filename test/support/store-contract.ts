import { randomBytes } from 'node:crypto';
import { crc32c } from 'node:zlib';
import { expect, test } from 'vitest';
import { openStore } from '../../src/store/open.ts';
import { listAll, listFilesRecursively, readBytes } from '../../src/store/reading.ts';
import { getPartSize } from '../../src/store/store.ts';
import { waitUntilTime } from './processes.ts';

/** File timestamps come from the kernel's coarse clock. */
const CLOCK_TICK_MS = 20;
const MiB = 2 ** 20;
const toBytes = (value) => Buffer.from(value);
const getSortedPaths = (files) => files.map((file) => file.path).sort();
const errorOfKind = (name) => ({ kind: name });

function toStreamBody(bytes, failure?) {
  async function* generateChunks() {
    const end = failure ? bytes.length - 1 : bytes.length;
    for (let offset = 0; offset < end; offset += 300_001) yield bytes.subarray(offset, Math.min(end, offset + 300_001));
    if (failure) throw failure;
  }
  return { length: bytes.length, chunks: generateChunks() };
}

/** The contract of every store. `makeRoot` returns a root that does not exist yet. */
export function testStoreContract(makeRoot) {
  const openEmptyStore = async (options?) => openStore(await makeRoot(), options);
  const large = randomBytes(17 * MiB + 123);
  const part = getPartSize(large.length);
  const parts = [0, 1, 2].map((index) => large.subarray(index * part, (index + 1) * part));
  const expectContent = async (store, path, bytes) => expect((await readBytes(store, path)).equals(bytes)).toBe(true);

  test('an empty root has nothing', async () => {
    const store = await openEmptyStore();
    expect(await store.stat('a/b')).toBeUndefined();
    expect(await listAll(store, '')).toEqual({ files: [], directories: [] });
    expect(await listFilesRecursively(store, 'a')).toEqual([]);
    await expect(readBytes(store, 'a/b')).rejects.toMatchObject(errorOfKind('not-found'));
    await store.remove(['a/b']);
    await store.removeDirectory('a');
    await store.abortUploads('a/b');
  });

  test.for([0, 1, 70_000, 3 * MiB + 1])('reads back %i bytes, plain or streamed', async (length) => {
    const store = await openEmptyStore();
    const bytes = large.subarray(0, length);
    expect(await store.write('d/plain', bytes)).toMatchObject({ path: 'd/plain', size: length });
    expect(await store.write('d/streamed', toStreamBody(bytes))).toMatchObject({ size: length });
    await expectContent(store, 'd/plain', bytes);
    await expectContent(store, 'd/streamed', bytes);
  });

  test('reads ranges and clips them to the file', async () => {
    const store = await openEmptyStore();
    await store.write('f', toBytes('0123456789'));
    const read = async (offset, length?) => (await readBytes(store, 'f', { offset, length })).toString();
    expect([await read(2, 3), await read(7), await read(8, 50), await read(10, 5), await read(3, 0)]).toEqual([
      '234',
      '789',
      '89',
      '',
      '',
    ]);
  });

  test('preserves special characters in names', async () => {
    const store = await openEmptyStore();
    const names = ['d/a b', 'd/100%', 'd/%41', 'd/n=t=r-h.p', 'd/a+b&c#d?e;f,g', 'd/é', 'd/.hidden'];
    for (const name of names) await store.write(name, toBytes(name));
    expect(getSortedPaths(await listFilesRecursively(store, 'd'))).toEqual(names.toSorted());
    for (const name of names) await expectContent(store, name, toBytes(name));
  });

  test('replaces a file only with `replace`, which changes its version', async () => {
    const store = await openEmptyStore();
    const first = await store.write('d/f', toBytes('one'));
    await expect(store.write('d/f', toBytes('two'))).rejects.toMatchObject(errorOfKind('exists'));
    await expectContent(store, 'd/f', toBytes('one'));
    expect((await store.stat('d/f')).version).toBe(first.version);
    expect((await listAll(store, 'd')).files[0]).toMatchObject({ version: first.version, size: 3 });

    await waitUntilTime((await store.stat('d/f')).modified + CLOCK_TICK_MS);
    const second = await store.write('d/f', toBytes('two'), { replace: true });
    await expectContent(store, 'd/f', toBytes('two'));
    expect(second.version).not.toBe(first.version);
    expect(Math.abs((await store.stat('d/f')).modified - Date.now())).toBeLessThan(60_000);
  });

  test('lets one of several racing writers create a file', async () => {
    const store = await openEmptyStore();
    const results = await Promise.allSettled(
      [0, 1, 2, 3, 4, 5].map((writer) => store.write('f', toBytes(`${writer}`))),
    );
    const winners = results.flatMap((result, writer) => (result.status === 'fulfilled' ? [writer] : []));
    expect(winners).toHaveLength(1);
    await expectContent(store, 'f', toBytes(`${winners[0]}`));
  });

  test.for([1000, 3 * MiB])('shows nothing of a %i-byte write whose source fails', async (length) => {
    const store = await openEmptyStore();
    const failure = new Error('the source failed');
    await store.write('d/old', toBytes('old'));
    await expect(store.write('d/new', toStreamBody(large.subarray(0, length), failure))).rejects.toBe(failure);
    await expect(
      store.write('d/old', toStreamBody(large.subarray(0, length), failure), { replace: true }),
    ).rejects.toBe(failure);
    expect(getSortedPaths(await listFilesRecursively(store, ''))).toEqual(['d/old']);
    await expectContent(store, 'd/old', toBytes('old'));
  });

  test('lists children, walks trees and removes them', async () => {
    const store = await openEmptyStore();
    for (const path of ['t/f', 't/a/g', 't/a/b/h', 'tt/other']) await store.write(path, toBytes('x'));
    const children = await listAll(store, 't');
    expect([getSortedPaths(children.files), children.directories]).toEqual([['t/f'], ['t/a']]);
    expect(await store.stat('t/a')).toBeUndefined();
    expect(getSortedPaths(await listFilesRecursively(store, 't'))).toEqual(['t/a/b/h', 't/a/g', 't/f']);
    await store.remove(['t/f', 't/missing']);
    await store.removeDirectory('t');
    expect(getSortedPaths(await listFilesRecursively(store, ''))).toEqual(['tt/other']);
  });

  test('lists and removes more than a thousand files', async () => {
    const store = await openEmptyStore();
    const names = Array.from({ length: 1010 }, (_, index) => `d/${index}`);
    for (let offset = 0; offset < names.length; offset += 20)
      await Promise.all(names.slice(offset, offset + 20).map((name) => store.write(name, toBytes(''))));
    expect(getSortedPaths((await listAll(store, 'd')).files)).toEqual(names.toSorted());
    expect(getSortedPaths(await listFilesRecursively(store, 'd'))).toEqual(names.toSorted());
    await store.remove(names);
    expect(await listFilesRecursively(store, 'd')).toEqual([]);
  });

  test('resumes an upload after its last recorded part, while the first attempt is still open', async () => {
    const store = await openEmptyStore();
    const first = await store.upload('d/f', large.length);
    const token = await first.append(toStreamBody(parts[0]));
    await first.append(toStreamBody(parts[1]));
    expect(await store.stat('d/f')).toBeUndefined();

    const second = await store.upload('d/f', large.length, {}, { offset: part, token });
    expect(second.offset).toBe(part);
    await second.append(toStreamBody(parts[1]));
    await second.append(toStreamBody(parts[2]));
    const written = await second.commit(crc32c(large));
    await Promise.all([first.close(), second.close()]);
    expect(await store.stat('d/f')).toMatchObject({ size: large.length, version: written.version });
    await expectContent(store, 'd/f', large);
  });

  test('resumes an upload that failed within a part', async () => {
    const store = await openEmptyStore();
    const failure = new Error('the source failed');
    const first = await store.upload('f', large.length);
    const token = await first.append(toStreamBody(parts[0]));
    await expect(first.append(toStreamBody(parts[1], failure))).rejects.toBe(failure);
    await first.close();

    const second = await store.upload('f', large.length, {}, { offset: part, token });
    expect(second.offset).toBe(part);
    for (const rest of parts.slice(1)) await second.append(toStreamBody(rest));
    await second.commit(crc32c(large));
    await second.close();
    await expectContent(store, 'f', large);
  });

  test('restarts an aborted upload, and does not commit over a file', async () => {
    const store = await openEmptyStore();
    const first = await store.upload('f', large.length);
    const token = await first.append(toStreamBody(parts[0]));
    await first.close();
    await store.abortUploads('f');
    expect(await listFilesRecursively(store, '')).toEqual([]);

    const second = await store.upload('f', large.length, {}, { offset: part, token });
    expect(second.offset).toBe(0);
    for (const each of parts) await second.append(toStreamBody(each));
    await store.write('f', toBytes('first'));
    await expect(second.commit(crc32c(large))).rejects.toMatchObject(errorOfKind('exists'));
    await second.close();
    await store.abortUploads('f');
    await expectContent(store, 'f', toBytes('first'));
  });

  test('stops when its signal is aborted', async () => {
    const controller = new AbortController();
    const root = await makeRoot();
    const store = await openStore(root, { signal: controller.signal });
    const reason = new Error('stop');
    async function* generateChunks() {
      yield large.subarray(0, 2 * MiB);
      controller.abort(reason);
      yield large.subarray(2 * MiB, 4 * MiB);
    }
    await expect(store.write('f', { length: 4 * MiB, chunks: generateChunks() })).rejects.toBe(reason);
    await expect(store.stat('f')).rejects.toBe(reason);
    expect(await (await openStore(root)).stat('f')).toBeUndefined();
  });
}

/** The additional contract of a store with real directories. */
export function testFileSystemContract(makeRoot) {
  test('renames a directory only onto a free name', async () => {
    const store = await openStore(await makeRoot());
    for (const path of ['a/f', 'b/g']) await store.write(path, toBytes(path));
    await expect(store.fileSystem.rename('a', 'b')).rejects.toMatchObject(errorOfKind('exists'));
    await expect(store.fileSystem.rename('missing', 'c')).rejects.toMatchObject(errorOfKind('not-found'));
    await store.fileSystem.rename('a', 'new/parent/a');
    expect(getSortedPaths(await listFilesRecursively(store, ''))).toEqual(['b/g', 'new/parent/a/f']);
  });

  test('renames a file over another only with `replace`', async () => {
    const store = await openStore(await makeRoot());
    for (const path of ['a', 'b']) await store.write(path, toBytes(path));
    await expect(store.fileSystem.rename('a', 'b')).rejects.toMatchObject(errorOfKind('exists'));
    await store.fileSystem.rename('a', 'b', { replace: true });
    expect((await readBytes(store, 'b')).toString()).toBe('a');
  });

  test('touches a file, and gives new files their mode and owner', async () => {
    const root = await makeRoot();
    const plain = await openStore(root);
    const before = await plain.write('f', toBytes('x'), { mode: 0o640 });
    await waitUntilTime(before.modified + CLOCK_TICK_MS);
    await plain.fileSystem.touch('f');
    const after = await plain.stat('f');
    expect(after.modified).toBeGreaterThan(before.modified);
    expect(after.mode).toBe(0o640);

    const owner = await plain.fileSystem.getOwner('');
    const strict = await openStore(root, { attributes: { ...owner, mode: 0o600 } });
    await strict.write('d/g', toBytes('x'), { mode: 0o644 });
    expect((await strict.stat('d/g')).mode).toBe(0o600);
    expect(await strict.fileSystem.getOwner('d')).toEqual(owner);
  });
}
