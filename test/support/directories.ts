// Source directories for replication. They are changed and read with plain WebHDFS requests, not through the product.
import { hash, randomUUID } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import http from 'node:http';
import { userInfo } from 'node:os';
import { join, relative } from 'node:path';
import { dirname } from 'node:path/posix';
import pMap from 'p-map';
import { createS3Client } from './s3-servers.ts';
import { getServer } from './servers.ts';

const digestBytes = (bytes) => `${bytes.length} bytes ${hash('sha1', bytes)}`;
const isMetadata = (path) => /^\.snapferry(\/|$)/.test(path);

function send(url, method, body?) {
  return new Promise((resolve, reject) => {
    const headers = body && { 'content-type': 'application/octet-stream' };
    const request = http.request(url, { method, headers }, async (reply) =>
      resolve({ status: reply.statusCode, to: reply.headers.location, bytes: Buffer.concat(await reply.toArray()) }),
    );
    request.on('error', reject);
    if (body?.pipe) body.pipe(request);
    else request.end(body);
  });
}

/** A directory on a WebHDFS server. */
export function openWebHdfsDirectory(url) {
  const [, authority, base] = /^webhdfs:\/\/([^/]+)(.*)$/.exec(url);
  async function call(method, path, query, body?) {
    const encoded = join(base, path).split('/').map(encodeURIComponent).join('/');
    let reply = await send(
      `http://${authority}/webhdfs/v1${encoded}?${query}&user.name=${userInfo().username}`,
      method,
    );
    if (reply.status === 307) reply = await send(reply.to, method, typeof body === 'string' ? Buffer.from(body) : body);
    if (reply.status >= 300) throw new Error(`${query} of ${path}: ${reply.bytes}`);
    return reply.bytes;
  }
  const callJson = async (method, path, query) => JSON.parse(String(await call(method, path, query)) || '{}');
  const listChildren = async (path) => (await callJson('GET', path, 'op=LISTSTATUS')).FileStatuses.FileStatus;
  return {
    url,
    call,
    callJson,
    write: (path, bytes, extraQuery = '') => call('PUT', path, `op=CREATE&overwrite=true${extraQuery}`, bytes),
    append: (path, bytes) => call('POST', path, 'op=APPEND', bytes),
    mkdir: (path) => call('PUT', path, 'op=MKDIRS'),
    remove: (path) => call('DELETE', path, 'op=DELETE&recursive=true'),
    async rename(from, to) {
      const reply = await callJson('PUT', from, `op=RENAME&destination=${encodeURIComponent(join(base, to))}`);
      if (!reply.boolean) throw new Error(`Cannot rename ${from} to ${to}`);
    },
    snapshots: async () => (await listChildren('.snapshot')).map(({ pathSuffix }) => pathSuffix),
    /** Each path below `top`, with a digest or `directory`. */
    async contents(topDirectory = '') {
      const found = {};
      async function visit(directory) {
        await pMap(await listChildren(join(topDirectory, directory)), async ({ pathSuffix, type, length }) => {
          const path = join(directory, pathSuffix);
          if (isMetadata(path)) return;
          const read = () => (length === 0 ? '' : call('GET', join(topDirectory, path), 'op=OPEN'));
          found[path] = type === 'FILE' ? digestBytes(await read()) : 'directory';
          if (type !== 'FILE') await visit(path);
        });
      }
      await visit('');
      return found;
    },
  };
}

/** A new HDFS directory that allows snapshots. */
export async function createSourceDirectory(webUrl, files = {}) {
  const source = openWebHdfsDirectory(`${webUrl}/${randomUUID()}`);
  await source.mkdir('');
  await source.call('PUT', '', 'op=ALLOWSNAPSHOT');
  await pMap(Object.entries(files), ([path, bytes]) => source.write(path, bytes), { concurrency: 8 });
  return source;
}

/** A destination's files, in the format of `contents`. `root` is a parsed root. */
export async function readContents({ scheme, authority, path: topDirectory, s3 }) {
  if (scheme === 'webhdfs') return openWebHdfsDirectory(`webhdfs://${authority}${topDirectory}`).contents();
  if (scheme === 'hdfs') return openWebHdfsDirectory(getServer('hdfs').webUrl + topDirectory).contents();
  const found = {};
  if (scheme === 'file') {
    for (const entry of readdirSync(topDirectory, { recursive: true, withFileTypes: true })) {
      const path = relative(topDirectory, join(entry.parentPath, entry.name));
      if (!isMetadata(path))
        found[path] = entry.isFile() ? digestBytes(readFileSync(join(topDirectory, path))) : 'directory';
    }
    return found;
  }
  const client = await createS3Client(s3.endpoint);
  for (const { Key, Size } of (await client.listObjectsV2({ Bucket: authority, Prefix: `${topDirectory.slice(1)}/` }))
    .Contents ?? []) {
    const path = Key.slice(topDirectory.length);
    if (isMetadata(path)) continue;
    const object = Size > 0 && (await client.getObject({ Bucket: authority, Key }));
    found[path] = digestBytes(object ? await object.Body.transformToByteArray() : '');
  }
  return found;
}

/** The destination's contents and the snapshot's, which on S3 lose their directories. */
export async function readReplicaAndSnapshot(source, snapshot, root) {
  const [actual, all] = await Promise.all([readContents(root), source.contents(`.snapshot/${snapshot}`)]);
  const expected = Object.entries(all).filter(([, description]) => root.scheme !== 's3' || description !== 'directory');
  return [actual, Object.fromEntries(expected)];
}

export function createSeededRandom(seed) {
  let state = seed;
  return (limit) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
}

/** Returns a function that makes random changes. Few names and lengths cause many collisions. */
export function createRandomMutator(source, random, { appends = true } = {}) {
  const NAMES = ['a', 'b', 'a b', 'a-é%41', '.c'];
  let [files, directories] = [[], ['']];
  const pick = (items) => items[random(items.length)];
  const createRandomBytes = () => Buffer.from(Array.from({ length: pick([0, 7, 7, 7, 600]) }, () => random(256)));
  const isWithin = (path, topDirectory) => path === topDirectory || path.startsWith(`${topDirectory}/`);
  const listEntries = () => [...files, ...directories.slice(1)];
  const pickFreePath = () =>
    pick(directories.flatMap((topDirectory) => NAMES.map((name) => join(topDirectory, name))).filter(isFree));
  const isFree = (path) => !listEntries().includes(path);
  async function rename(from, to) {
    await source.rename(from, to);
    const getMovedPath = (path) => (isWithin(path, from) ? to + path.slice(from.length) : path);
    [files, directories] = [files.map(getMovedPath), directories.map(getMovedPath)];
  }
  async function create(path = pickFreePath()) {
    if (!path) return mkdir(join(pick(directories), `d${random(1e6)}`));
    await source.write(path, createRandomBytes());
    files.push(path);
  }
  async function mkdir(path = pickFreePath() ?? `d${random(1e6)}`) {
    await source.mkdir(path);
    directories.push(path);
  }
  async function remove(path = pick(listEntries())) {
    await source.remove(path);
    [files, directories] = [files, directories].map((paths) => paths.filter((each) => !isWithin(each, path)));
  }
  async function move() {
    const [from, to] = [pick(listEntries()), pickFreePath()];
    if (to && !isWithin(to, from)) await rename(from, to);
  }
  async function swap() {
    const [one, other] = [pick(listEntries()), pick(listEntries())];
    if (isWithin(one, other) || isWithin(other, one)) return;
    for (const [from, to] of [
      [one, 'swapping'],
      [other, one],
      ['swapping', other],
    ])
      await rename(from, to);
  }
  /** A directory and one of its children are swapped. */
  async function invert() {
    const inner = pick(directories.filter((path) => path.includes('/')));
    if (!inner) return;
    await rename(inner, 'inverting');
    await rename(dirname(inner), `inverting/was${random(1e6)}`);
    await rename('inverting', dirname(inner));
  }
  async function changeKind(path = pick(listEntries())) {
    const wasFile = files.includes(path);
    await remove(path);
    await (wasFile ? mkdir(path).then(() => create(`${path}/a`)) : create(path));
  }
  const overwrite = () => source.write(pick(files), createRandomBytes());
  const append = () => source.append(pick(files), createRandomBytes());
  const changes = [create, create, create, mkdir, remove, move, move, swap, swap, invert, changeKind, overwrite];
  if (appends) changes.push(append, append);
  return async (count) => {
    for (let index = 0; index < count; index++)
      await (files.length < 6 ? pick([create, create, mkdir]) : pick(changes))();
  };
}
