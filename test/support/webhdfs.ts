import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { pipeline } from 'node:stream';
import { crc32c } from 'node:zlib';
import { expect, onTestFinished } from 'vitest';
import { readBytes } from '../../src/store/reading.ts';
import { getPartSize } from '../../src/store/store.ts';

export const MiB = 2 ** 20;

export async function expectFileContent(store, path, bytes) {
  expect((await readBytes(store, path)).equals(bytes)).toBe(true);
}

export function splitIntoParts(bytes) {
  const size = getPartSize(bytes.length);
  return Array.from({ length: Math.ceil(bytes.length / size) }, (_, n) => bytes.subarray(n * size, (n + 1) * size));
}

/** Appends what is left of `bytes`, and commits. */
export async function finishUpload(upload, bytes) {
  for (const part of splitIntoParts(bytes).slice(upload.offset / getPartSize(bytes.length))) await upload.append(part);
  return upload.commit(crc32c(bytes)).finally(() => upload.close());
}

/** A body that stops half way, with its socket open, until it is resumed. */
export function createStallingBody(bytes) {
  const gate = new EventTarget();
  async function* generateChunks() {
    yield bytes.subarray(0, bytes.length / 2);
    gate.dispatchEvent(new Event('stalled'));
    await once(gate, 'resumed');
    yield bytes.subarray(bytes.length / 2);
  }
  const resume = () => gate.dispatchEvent(new Event('resumed'));
  return { length: bytes.length, chunks: generateChunks(), stalled: once(gate, 'stalled'), resume };
}

/** Calls a NameNode directly with simple authentication, to check what the store did. */
export async function callNameNode(webUrl, path, query, method = 'GET') {
  const response = await fetch(`${webUrl.replace('webhdfs', 'http')}/webhdfs/v1${path}?${query}`, { method });
  return JSON.parse((await response.text()) || '{}');
}

/** A server on loopback for the duration of one test. Returns its authority. */
export async function startHttpServer(handler, tls?) {
  const server = (tls ? https.createServer(tls, handler) : http.createServer(handler)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return `localhost:${server.address().port}`;
}

/**
 * Proxies a real HDFS with one DataNode, and records the requests.
 * With `knox` it acts as that gateway does: a path prefix, a password, and redirects whose query is opaque.
 */
export async function startProxy(webUrl, { tls, knox } = {}) {
  const proxy = { authority: '', requests: [], bytesSent: 0, corruptNext: false, corruptNextRead: false };
  const redirects = [];
  proxy.authority = await startHttpServer((request, response) => {
    if (knox && request.headers.authorization !== `Basic ${btoa(`${knox.user}:${knox.password}`)}`) {
      return response.writeHead(401, { 'www-authenticate': 'BASIC' }).end();
    }
    let url = new URL(request.url.slice(knox?.prefix.length), webUrl.replace('webhdfs', 'http'));
    if (url.searchParams.has('_')) url = redirects[url.searchParams.get('_')];
    else if (url.searchParams.has('namenoderpcaddress')) url.host = redirects[0].host;
    else if (knox) url.searchParams.set('user.name', knox.user);
    const isData = url.searchParams.has('namenoderpcaddress');
    proxy.requests.push(`${url.searchParams.get('op')}${isData ? ' data' : ''}`);

    const upstream = http.request(url, { method: request.method, agent: false }, (reply) => {
      if (reply.statusCode === 307) {
        const target = new URL(reply.headers.location);
        redirects.push(target);
        const rest = knox ? `${knox.prefix}/webhdfs/data?_=${redirects.length - 1}` : target.pathname + target.search;
        reply.headers.location = `${tls ? 'https' : 'http'}://${proxy.authority}${rest}`;
      }
      if (proxy.corruptNextRead && isData && url.searchParams.get('op') === 'OPEN') {
        proxy.corruptNextRead = false;
        reply.once('data', (chunk) => chunk.fill(chunk[0] ^ 1, 0, 1));
      }
      pipeline(reply, response.writeHead(reply.statusCode, reply.headers), () => {});
    });
    request.on('data', (chunk) => {
      proxy.bytesSent += chunk.length;
      if (proxy.corruptNext) chunk[chunk.length >> 1] ^= 1;
      proxy.corruptNext = false;
    });
    pipeline(request, upstream, (error) => error && response.destroy());
  }, tls);
  return proxy;
}
