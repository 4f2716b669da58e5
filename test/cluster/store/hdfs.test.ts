import { randomBytes, randomUUID } from 'node:crypto';
import { crc32c } from 'node:zlib';
import * as fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { openBareStore, openStore } from '../../../src/store/open.ts';
import { isWorldReadable } from '../../../src/store/permissions.ts';
import { concatChunks, listFilesRecursively, readBytes } from '../../../src/store/reading.ts';
import { parseRoot } from '../../../src/store/registry.ts';
import { openWebHdfsDirectory } from '../../support/directories.ts';
import { startHdfsProxy } from '../../support/hdfs-proxy.ts';
import { findFreePort, waitUntil } from '../../support/processes.ts';
import { createUnusedRoot } from '../../support/roots.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { testFileSystemContract, testStoreContract } from '../../support/store-contract.ts';
import {
  createStallingBody,
  expectFileContent,
  finishUpload,
  MiB,
  splitIntoParts,
  startProxy,
} from '../../support/webhdfs.ts';

await requireServers('hdfs');

const hdfs = getServer('hdfs');
const large = randomBytes(17 * MiB + 123);
const parts = splitIntoParts(large);
const createRoot = (blockSize = '3m') => ({ ...createUnusedRoot('hdfs'), hadoop: { 'dfs.blocksize': blockSize } });
/** The same directory as Hadoop's own client, in the DataNode, sees it. */
const openWithHadoop = ({ path }) => openWebHdfsDirectory(hdfs.webUrl + path);
const toWebRoot = (root, authority = new URL(hdfs.webUrl).host) => ({ ...root, scheme: 'webhdfs', authority });

async function openProxiedStore(blockSize?, options?) {
  const proxy = await startHdfsProxy(hdfs, options);
  const root = { ...createRoot(blockSize), authority: proxy.authority };
  return { proxy, root, store: await openBareStore(root) };
}

/** Applies `inject` once, to the first large chunk after `skippedBytes` in that direction. */
function injectFault(proxy, faultDirection, skippedBytes, inject) {
  const fault = { wasInjected: false };
  let byteCount = 0;
  proxy.onData = (chunk, direction, socket) => {
    if (direction !== faultDirection) return;
    byteCount += chunk.length;
    if (fault.wasInjected || byteCount <= skippedBytes || chunk.length < 10_000) return;
    fault.wasInjected = true;
    inject(chunk, socket);
  };
  return fault;
}

const FAULTS = {
  'a flipped bit': (chunk) => chunk.fill(chunk[5000] ^ 1, 5000, 5001),
  'a dropped connection': (_, socket) => socket.resetAndDestroy(),
};

testStoreContract(() => createUnusedRoot('hdfs'));
testFileSystemContract(() => createUnusedRoot('hdfs'));

test('Hadoop reads and checksums a file of any length, block size, chunking and append, as we do', async () => {
  const lengths = fc.tuple(fc.nat(3), fc.constantFrom(0, 1, 511, 512, 513, 300_000, MiB - 1));
  const property = fc.asyncProperty(
    lengths.map(([whole, rest]) => whole * MiB + rest),
    fc.constantFrom(0, 1, 511, 70_000, MiB),
    fc.constantFrom(MiB, MiB + 512, 128 * MiB),
    fc.integer({ min: 300, max: 2 * MiB }),
    fc.nat(3 * MiB),
    async (length, appendedLength, blockSize, step, offset) => {
      const root = createRoot(String(blockSize));
      const [store, hadoop] = [await openBareStore(root), openWithHadoop(root)];
      async function* generateChunks() {
        for (let start = 0; start < length; start += step) yield large.subarray(start, Math.min(length, start + step));
      }
      const written = await store.write('f', { length, chunks: generateChunks() });
      expect(await (await openStore(toWebRoot(root))).stat('f')).toEqual(written);
      const expected = large.subarray(0, length + appendedLength);
      await store.fileSystem.append('f', length, expected.subarray(length));

      expect((await hadoop.call('GET', 'f', 'op=OPEN')).equals(expected)).toBe(true);
      const range = await readBytes(store, 'f', { offset, length: step, chunkBytes: 100_000 });
      expect(range.equals(expected.subarray(offset, offset + step))).toBe(true);
      if (expected.length === 0) return;
      const { FileChecksum } = await hadoop.callJson('GET', 'f', 'op=GETFILECHECKSUM');
      expect((await store.getChecksum('f')).value).toBe(FileChecksum.bytes);
    },
  );
  const examples = [
    [0, 0, MiB, 300, 0],
    [2 * MiB, 1, MiB, 777, MiB - 1],
  ];
  await fc.assert(property, { seed: 1, numRuns: 20, examples });
});

test("a copy carries the source's CRCs, so the DataNode rejects bytes that changed in the worker", async () => {
  const { store } = await openProxiedStore();
  await store.write('source', parts[2]);
  async function* corruptChunks() {
    for await (const chunk of store.read('source')) yield chunk.fill(chunk[0] ^ 1, 0, 1);
  }
  await expect(store.write('copy', { length: parts[2].length, chunks: corruptChunks() })).rejects.toMatchObject({
    kind: 'unavailable',
  });
  await store.write('copy', { length: parts[2].length, chunks: store.read('source') });
  await expectFileContent(store, 'copy', parts[2]);
  expect(await listFilesRecursively(store, '')).toHaveLength(2);
});

test('a small file costs five calls to write, and one call and no connection to read', async () => {
  const { proxy, store } = await openProxiedStore();
  await store.write('d/first', large.subarray(0, 36_000));
  proxy.methods.length = 0;
  await store.write('d/second', large.subarray(0, 36_000));
  expect([...new Set(proxy.methods)]).toEqual(['create', 'addBlock', 'complete', 'getFileInfo', 'rename2']);

  await readBytes(store, 'd/first');
  const { connectionCount } = proxy;
  proxy.methods.length = 0;
  await expectFileContent(store, 'd/second', large.subarray(0, 36_000));
  expect([proxy.methods, proxy.connectionCount]).toEqual([['getBlockLocations'], connectionCount]);
});

describe.for(Object.keys(FAULTS))('%s', (name) => {
  test.for([0, 5 * MiB])('after %i bytes of a read costs no data', async (skippedBytes) => {
    const { proxy, store } = await openProxiedStore();
    await store.write('f', parts[0]);
    const fault = injectFault(proxy, 'received', skippedBytes, FAULTS[name]);
    await expectFileContent(store, 'f', parts[0]);
    expect(fault.wasInjected).toBe(true);
  });

  test('within a block that is being written is recovered on the only DataNode, from buffers that are then freed', async () => {
    const { proxy, root, store } = await openProxiedStore('128m');
    const upload = await store.upload('f', large.length);
    await upload.append(parts[0]);
    const fault = injectFault(proxy, 'sent', MiB, FAULTS[name]);
    const rest = large.subarray(parts[0].length);
    const chunks = Array.from(
      { length: 10 },
      (_, index) => new Uint8Array(rest.subarray(index * MiB, (index + 1) * MiB)),
    );
    await upload.append({ length: rest.length, chunks, isDisposable: true });
    await upload.commit(crc32c(large));
    expect(chunks.filter(({ buffer }) => !buffer.detached)).toEqual([]);
    expect([fault.wasInjected, proxy.methods.includes('updatePipeline')]).toEqual([true, true]);
    expect((await openWithHadoop(root).call('GET', 'f', 'op=OPEN')).equals(large)).toBe(true);
  });
});

describe('uploads', () => {
  const getResumePoint = (token) => ({ offset: parts[0].length, token });

  test('resume despite a stalled attempt, which is fenced, without sending a byte twice', async () => {
    const { proxy, root, store } = await openProxiedStore();
    const first = await store.upload('f', large.length);
    const token = await first.append(parts[0]);
    await first.append(parts[1].subarray(0, 2 * MiB));
    const stalled = createStallingBody(parts[1].subarray(2 * MiB, 2 * MiB + 1000));
    const firstResult = first.append(stalled).then(() => first.commit(crc32c(large.subarray(0, 10 * MiB + 1000))));
    await stalled.stalled;

    const second = await store.upload('f', large.length, {}, getResumePoint(token));
    expect(second.offset).toBe(parts[0].length);
    stalled.resume();
    await expect(firstResult).rejects.toMatchObject({ kind: 'unavailable' });
    await first.close();
    await finishUpload(second, large);
    expect(proxy.bytesSent).toBeLessThan(large.length * 1.01);
    await expectFileContent(store, 'f', large);
    const { BlockLocations } = await openWithHadoop(root).callJson('GET', 'f', 'op=GETFILEBLOCKLOCATIONS');
    expect(BlockLocations.BlockLocation.map(({ offset }) => offset / MiB)).toEqual([0, 3, 6, 9, 12, 15]);
  });

  test('keep their lease and their pipeline while they are idle', async () => {
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
    onTestFinished(() => vi.useRealTimers());
    const { proxy, store } = await openProxiedStore();
    const upload = await store.upload('f', large.length);
    await upload.append(parts[0]);
    const directions = [];
    proxy.onData = (_, direction) => directions.push(direction);
    vi.advanceTimersByTime(30_000);
    await waitUntil(
      'a heartbeat and a renewal',
      () => directions.includes('received') && proxy.methods.includes('renewLease'),
    );
    for (const part of parts.slice(1)) await upload.append(part);
    await upload.commit(crc32c(large));
    expect(proxy.methods).not.toContain('updatePipeline');
    await expectFileContent(store, 'f', large);
  });

  test('discard staged bytes that differ from those of the next attempt, or from the commit', async () => {
    const store = await openBareStore(createRoot());
    const first = await store.upload('f', large.length);
    const token = await first.append(parts[0]);
    await first.append(Buffer.alloc(1000));
    await first.close();
    const mismatchError = { kind: 'unavailable', message: expect.stringContaining('checksum') };
    const second = await store.upload('f', large.length, {}, getResumePoint(token));
    await expect(finishUpload(second, large)).rejects.toMatchObject(mismatchError);

    const third = await store.upload('f', 3);
    await third.append(Buffer.from('one'));
    await expect(third.commit(crc32c('two'))).rejects.toMatchObject(mismatchError);
    expect(await listFilesRecursively(store, '')).toEqual([]);
  });

  test.for([
    ['3m', false],
    ['128m', false],
    ['3m', true],
  ])('that were started over WebHDFS with blocks of %s resume unless corrupt (%s)', async ([blockSize, isCorrupt]) => {
    const [root, webProxy] = [createRoot(blockSize), await startProxy(hdfs.webUrl)];
    webProxy.corruptNext = isCorrupt;
    const first = await (await openBareStore(toWebRoot(root, webProxy.authority))).upload('f', large.length);
    const token = await first.append(parts[0]);
    await first.append(parts[1].subarray(0, 100_001));

    const store = await openBareStore(root);
    const second = await store.upload('f', large.length, {}, getResumePoint(token));
    expect(second.offset).toBe(isCorrupt ? 0 : parts[0].length);
    await finishUpload(second, large);
    await expectFileContent(store, 'f', large);
  });
});

test('a file in a snapshot ends where it did then, although its block has grown', async () => {
  const root = createRoot();
  const [store, hadoop] = [await openStore(root), openWithHadoop(root)];
  await store.write('f', large.subarray(0, 1000));
  const checksum = await store.getChecksum('f');
  await hadoop.call('PUT', '', 'op=ALLOWSNAPSHOT');
  await store.snapshots.create('s');
  await hadoop.append('f', large.subarray(1000, 5000));
  await expectFileContent(store, '.snapshot/s/f', large.subarray(0, 1000));
  expect((await store.getChecksum('.snapshot/s/f')).value).toBe(checksum.value);
});

test('a file that is still open is read up to its last flush', async () => {
  const root = createRoot();
  const store = await openStore(root);
  const upload = await store.upload('f', large.length);
  await upload.append(parts[0]);
  const [{ path, size }] = await listFilesRecursively(store, '');
  expect(size).toBe(6 * MiB);
  expect((await openWithHadoop(root).call('GET', path, 'op=OPEN')).length).toBe(parts[0].length);
  await expectFileContent(store, path, parts[0]);
  expect(await concatChunks(store.read(path, { offset: 8 * MiB - 3, length: 9 }))).toEqual(parts[0].subarray(-3));
  expect(await store.getChecksum(path)).toBeUndefined();
  await upload.close();
});

describe('a setup with only the web ports open', () => {
  const webPortsError = (pattern) => ({
    kind: 'usage',
    message: expect.stringMatching(pattern),
    hint: expect.stringContaining('webhdfs://'),
  });

  test('is named as the cause for the NameNode', async () => {
    const url = `hdfs://localhost:${await findFreePort()}/r`;
    const hadoop = { 'dfs.namenode.http-address': new URL(hdfs.webUrl).host };
    await expect((await openStore(parseRoot(url, { hadoop }))).stat('f')).rejects.toMatchObject(
      webPortsError(/RPC port .* is unreachable, and WebHDFS responds/),
    );
    await expect((await openBareStore(parseRoot(url))).stat('f')).rejects.toMatchObject({
      kind: 'unavailable',
      message: expect.stringMatching(/ECONNREFUSED.*only the web ports are open, write webhdfs:/),
    });
  });

  test('is named as the cause for a DataNode', async () => {
    const { root, store } = await openProxiedStore('3m', { ports: ['infoPort'] });
    await openWithHadoop(root).write('f', 'bytes');
    await expect(readBytes(store, 'f')).rejects.toMatchObject(webPortsError(/DataNode .* web port is open/));
    await expect(store.write('g', Buffer.of(1))).rejects.toMatchObject(webPortsError(/DataNode .* web port is open/));
  });

  test('is named as the cause if the root has the web port', async () => {
    const store = await openStore(parseRoot(`hdfs://${new URL(hdfs.webUrl).host}/r`));
    await expect(store.stat('f')).rejects.toMatchObject(webPortsError(/does not use Hadoop's RPC protocol/));
  });
});

test('a client that requires Kerberos refuses an unsecured cluster, unless it allows the fallback', async () => {
  const hadoop = { 'hadoop.security.authentication': 'kerberos' };
  const stat = async () => (await openStore({ ...createRoot(), hadoop })).stat('f');
  await expect(stat()).rejects.toMatchObject({ kind: 'denied', hint: expect.stringContaining('fallback-to-simple') });
  hadoop['ipc.client.fallback-to-simple-auth-allowed'] = 'true';
  expect(await stat()).toBeUndefined();
});

test('a viewfs:// root is the mounted directory, with the permissions of its real ancestors', async () => {
  const top = `/${randomUUID()}`;
  const hadoop = { 'fs.viewfs.mounttable.lab.link./data': `${hdfs.url}${top}/a/b` };
  const root = parseRoot('viewfs://lab/data/root', { hadoop });
  const store = await openStore(root);
  await store.write('f', Buffer.from('mounted'));
  expect(store.url).toBe(`${hdfs.url}${top}/a/b/root`);
  const directory = openWithHadoop({ path: top });
  expect(String(await directory.call('GET', 'a/b/root/f', 'op=OPEN'))).toBe('mounted');
  expect(await isWorldReadable(root)).toBe(true);
  await directory.call('PUT', '', 'op=SETPERMISSION&permission=700');
  expect(await isWorldReadable(root)).toBe(false);
});
