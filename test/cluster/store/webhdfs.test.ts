import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { inspect } from 'node:util';
import { crc32c } from 'node:zlib';
import * as fc from 'fast-check';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { openBareStore, openStore } from '../../../src/store/open.ts';
import { listFilesRecursively, readBytes } from '../../../src/store/reading.ts';
import { parseRoot } from '../../../src/store/registry.ts';
import { makeCertificates } from '../../support/lab/security.ts';
import { waitUntil, waitUntilTime } from '../../support/processes.ts';
import { createTempDirectory, createUnusedRoot } from '../../support/roots.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { testFileSystemContract, testStoreContract } from '../../support/store-contract.ts';
import {
  callNameNode,
  createStallingBody,
  expectFileContent,
  finishUpload,
  MiB,
  splitIntoParts,
  startHttpServer,
  startProxy,
} from '../../support/webhdfs.ts';

await requireServers('hdfs');

const { webUrl } = getServer('hdfs');
const large = randomBytes(17 * MiB + 123);
const parts = splitIntoParts(large);
const requestAsUser = (path, query, method?) =>
  callNameNode(webUrl, path, `${query}&user.name=${userInfo().username}`, method);

afterEach(() => vi.unstubAllEnvs());

testStoreContract(() => createUnusedRoot('webhdfs'));
testFileSystemContract(() => createUnusedRoot('webhdfs'));

async function openProxiedStore(blockSize = '3m') {
  const proxy = await startProxy(webUrl);
  const root = { ...createUnusedRoot('webhdfs'), authority: proxy.authority, hadoop: { 'dfs.blocksize': blockSize } };
  return { proxy, root, store: await openBareStore(root) };
}

describe('checksums', () => {
  test("agree with HDFS's for any length, block size and chunking, so nothing is read back", async () => {
    const lengths = fc.tuple(fc.nat(5), fc.constantFrom(0, 1, 511, 512, 513, 300_000, MiB - 1));
    const property = fc.asyncProperty(
      lengths.map(([whole, rest]) => whole * MiB + rest),
      fc.constantFrom(MiB, MiB + 512, 128 * MiB),
      fc.integer({ min: 300, max: 2 * MiB }),
      async (length, blockSize, step) => {
        const { proxy, store } = await openProxiedStore(String(blockSize));
        async function* generateChunks() {
          for (let at = 0; at < length; at += step) yield large.subarray(at, Math.min(length, at + step));
        }
        await store.write('f', { length, chunks: generateChunks() });
        expect(proxy.requests).toContain('GETFILECHECKSUM data');
        expect(proxy.requests).not.toContain('OPEN');
      },
    );
    await fc.assert(property, {
      seed: 1,
      numRuns: 15,
      examples: [
        [0, MiB, 300],
        [2 * MiB, MiB, 777],
      ],
    });
  });

  test('catch one flipped bit in a write, and in a part sent before a resume', async () => {
    const { proxy, store } = await openProxiedStore();
    const damaged = { kind: 'unavailable', message: expect.stringContaining('checksum') };
    proxy.corruptNext = true;
    await expect(store.write('f', large.subarray(0, 1000))).rejects.toMatchObject(damaged);

    proxy.corruptNext = true;
    const token = await (await store.upload('f', large.length)).append(parts[0]);
    const resumed = await store.upload('f', large.length, {}, { offset: parts[0].length, token });
    await expect(finishUpload(resumed, large)).rejects.toMatchObject(damaged);
    expect(await listFilesRecursively(store, '')).toEqual([]);
  });

  test('catch a commit of other bytes than those appended', async () => {
    const store = await openBareStore(createUnusedRoot('webhdfs'));
    const upload = await store.upload('f', 3);
    await upload.append(Buffer.from('one'));
    await expect(upload.commit(crc32c('two'))).rejects.toMatchObject({ kind: 'unavailable' });
    expect(await listFilesRecursively(store, '')).toEqual([]);
  });
});

describe('uploads', () => {
  test.for([3, 4, 128])('resume without moving a byte twice, into whole blocks of %i MiB', async (size) => {
    const { proxy, root, store } = await openProxiedStore(`${size}m`);
    const first = await store.upload('f', large.length);
    const token = await first.append(parts[0]);
    await first.append(parts[1]);
    await finishUpload(await store.upload('f', large.length, {}, { offset: parts[0].length, token }), large);

    expect(token.length).toBeLessThan(700);
    expect(proxy.bytesSent).toBe(large.length);
    expect(proxy.requests).not.toContain('OPEN');
    const blocks = (await requestAsUser(`${root.path}/f`, 'op=GETFILEBLOCKLOCATIONS')).BlockLocations.BlockLocation;
    expect(blocks.map((block) => block.offset)).toEqual(blocks.map((_, index) => index * size * MiB));
    expect(await store.fileSystem.getBlockHosts('f')).toEqual(['localhost']);
    expect(await listFilesRecursively(store, '')).toHaveLength(1);
    await expectFileContent(store, 'f', large);
  });

  test.for([4, 7, 128])(
    'resume despite a stalled attempt that holds the lease, with blocks of %i MiB',
    async (size) => {
      const { proxy, store } = await openProxiedStore(`${size}m`);
      const first = await store.upload('f', large.length);
      const token = await first.append(parts[0]);
      const stalled = createStallingBody(parts[1].subarray(0, 6 * MiB));
      const firstResult = first.append(stalled).then(() => first.commit(0));
      await stalled.stalled;
      await waitUntil('the DataNode to receive the first half', () => proxy.bytesSent >= parts[0].length + 3 * MiB);

      const second = await store.upload('f', large.length, {}, { offset: parts[0].length, token });
      expect(second.offset).toBe(parts[0].length);
      stalled.resume();
      await expect(firstResult).rejects.toMatchObject({ kind: 'unavailable' });
      await finishUpload(second, large);
      expect(proxy.bytesSent).toBeLessThanOrEqual(large.length + 6 * MiB + (parts[0].length % (size * MiB)));
      await expectFileContent(store, 'f', large);
    },
  );

  test('restart from a token of another release', async () => {
    const store = await openStore(createUnusedRoot('webhdfs'));
    const token = (await (await store.upload('f', large.length)).append(parts[0])).replace(
      '"version":1',
      '"version":2',
    );
    expect((await store.upload('f', large.length, {}, { offset: parts[0].length, token })).offset).toBe(0);
  });
});

test('a small file that follows another costs four requests', async () => {
  const { proxy, store } = await openProxiedStore();
  await store.write('d/first', large.subarray(0, 36_000));
  proxy.requests.length = 0;
  await store.write('d/second', large.subarray(0, 36_000));
  expect(proxy.requests.sort()).toEqual(['CREATE data', 'GETFILECHECKSUM data', 'GETFILESTATUS', 'RENAME']);
});

describe('connections', () => {
  const hadoop = { 'dfs.webhdfs.socket.read-timeout': '1s' };
  const open = (authority) => openBareStore(parseRoot(`webhdfs://${authority}/r`, { hadoop }));

  test('time out on a server that is silent before or within its reply', async () => {
    const timeoutError = { kind: 'unavailable', message: expect.stringContaining('no response in 1 s') };
    const silent = await open(await startHttpServer(() => {}));
    const stalling = await open(await startHttpServer((_, response) => response.write('{')));
    const calls = [silent.stat('f'), stalling.stat('f'), readBytes(stalling, 'f')];
    await Promise.all(calls.map((call) => expect(call).rejects.toMatchObject(timeoutError)));
  });

  test('wait for a slow source and a slow reader', async () => {
    const store = await openBareStore({
      ...createUnusedRoot('webhdfs'),
      hadoop: { 'dfs.webhdfs.socket.read-timeout': '3s' },
    });
    await store.write('old', large);
    async function* readSlowly() {
      let isFirst = true;
      for await (const chunk of store.read('old')) {
        yield chunk;
        // The socket's own timer must pass the read timeout.
        if (isFirst) await waitUntilTime(Date.now() + 3500);
        isFirst = false;
      }
    }
    await store.write('new', { length: large.length, chunks: readSlowly() });
    await expectFileContent(store, 'new', large);
  });

  test.for([
    (url) => `<html>Problem accessing ${url}</html>`,
    (url) => JSON.stringify({ RemoteException: { exception: 'IOException', message: `Bad ${url} or hunter2` } }),
  ])('keep a redirect with a token out of errors', async (page) => {
    const authority = await startHttpServer((request, response) => {
      if (request.url.includes('delegation')) response.writeHead(500).end(page(request.url));
      else response.writeHead(307, { location: '/data?delegation=hunter2' }).end();
    });
    const error = await readBytes(await open(authority), 'f').catch((failure) => failure);
    expect(error.kind).toBe('unavailable');
    expect(inspect(error)).not.toContain('hunter2');
  });

  test.for([
    ['RetriableException', 'Namenode is in startup mode'],
    ['RetriableException', 'NameNode still not started'],
    ['IOException', 'Namesystem has not been initialized yet.'],
  ])('fail over while one NameNode returns %s: %s', async ([exception, message]) => {
    const starting = await startHttpServer((_, response) =>
      response.writeHead(403).end(JSON.stringify({ RemoteException: { exception, message } })),
    );
    const hadoop = {
      'dfs.nameservices': 'pair',
      'dfs.ha.namenodes.pair': 'a,b',
      'dfs.namenode.http-address.pair.a': starting,
      'dfs.namenode.http-address.pair.b': new URL(webUrl).host,
    };
    const store = await openStore(parseRoot(`webhdfs://pair${createUnusedRoot('webhdfs').path}`, { hadoop }));
    expect(await store.stat('f')).toBeUndefined();
  });

  test('give a hint when the port is the RPC port', async () => {
    const store = await open(new URL(getServer('hdfs').url).host);
    await expect(store.stat('f')).rejects.toMatchObject({ kind: 'usage', hint: expect.stringContaining('web port') });
  });

  test('go through a gateway with a path prefix and a password, over HTTPS only', async () => {
    const { ca, key, certificate } = makeCertificates(createTempDirectory());
    const knox = { prefix: '/gateway/default', user: userInfo().username, password: 'test:only' };
    const proxy = await startProxy(webUrl, { knox, tls: { key: readFileSync(key), cert: readFileSync(certificate) } });
    const location = `${proxy.authority}${knox.prefix}/webhdfs/v1${createUnusedRoot('webhdfs').path}`;
    const open = (scheme) => openStore(parseRoot(`${scheme}://${location}`, { hadoop: { 'snapferry.tls.ca': ca } }));

    const expectedError = { kind: 'denied', hint: expect.stringContaining('SNAPFERRY_KNOX_PASSWORD') };
    await expect((await open('swebhdfs')).stat('f')).rejects.toMatchObject(expectedError);
    vi.stubEnv('SNAPFERRY_KNOX_USER', knox.user);
    vi.stubEnv('SNAPFERRY_KNOX_PASSWORD', knox.password);
    await expect(open('webhdfs')).rejects.toMatchObject({ kind: 'refused' });
    const store = await open('swebhdfs');
    await store.write('small', parts[2]);
    await finishUpload(await store.upload('large', large.length), large);
    await expectFileContent(store, 'large', large);
  });
});
