// Starts each shared server when a test file first requests it, and keeps it for the rest of the run.
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startHBase, startHdfs } from './lab.ts';
import { createS3Client, startMinio, startSeaweed } from './s3-servers.ts';
import { startTemporal } from './temporal.ts';

async function createBackupBucket(server) {
  await (await createS3Client(server.endpoint)).createBucket({ Bucket: 'backup' });
  return { stop: server.stop, info: { endpoint: server.endpoint } };
}

/** `info` is what `getServer` returns to a test. */
const STARTERS = {
  minio: async (directory) => createBackupBucket(await startMinio(directory)),
  seaweed: async (directory) => createBackupBucket(await startSeaweed(directory)),
  async temporal(directory) {
    const { stop, address } = await startTemporal(directory);
    return { stop, info: { address } };
  },
  async hdfs(directory) {
    const { stop, url, webUrl, conf, env, sites } = await startHdfs(directory);
    return { stop, info: { url, webUrl, conf, env, sites } };
  },
  async hbase(directory, startOnce) {
    const { info: hdfs } = await startOnce('hdfs');
    const { stop, facts } = await startHBase(directory, { hdfs, root: `${hdfs.url}/shared/hbase` });
    return { stop, info: facts };
  },
};

export async function startServerBroker() {
  const directory = mkdtempSync(join(tmpdir(), 'snapferry-servers-'));
  const servers = new Map();
  const startOnce = (name) =>
    servers.getOrInsertComputed(name, () => STARTERS[name](mkdtempSync(join(directory, `${name}-`)), startOnce));
  const listener = createServer(async (request, response) => {
    try {
      response.end(JSON.stringify((await startOnce(request.url.slice(1))).info));
    } catch (error) {
      response.writeHead(500).end(error.stack);
    }
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${listener.address().port}`,
    async stop() {
      listener.close().closeAllConnections();
      await Promise.allSettled(servers.values().map(async (server) => (await server).stop()));
      rmSync(directory, { recursive: true, force: true });
    },
  };
}
