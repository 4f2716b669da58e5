import { hash } from 'node:crypto';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { createJavaTools, startHBase, startHdfs } from '../test/support/lab.ts';
import { waitUntil } from '../test/support/processes.ts';
import { createS3Client, startMinio } from '../test/support/s3-servers.ts';
import { startHdfsProxy, startS3Proxy } from './latency.ts';

const BUCKET = 'bench';
/** Data generation on a busy machine must not trigger session timeouts. */
const LONG_TIMEOUTS = {
  'zookeeper.session.timeout': 1_200_000,
  'hbase.zookeeper.property.maxSessionTimeout': 1_200_000,
  'hbase.lease.recovery.first.timeout': 500,
  'hbase.lease.recovery.pause': 100,
  'hbase.rpc.timeout': 600_000,
  'hbase.master.start.timeout.localHBaseCluster': 600_000,
  'hbase.master.init.timeout.localHBaseCluster': 600_000,
};

/** Deletes one case's blocks before the next case is timed. */
const FAST_BLOCK_DELETION = { 'dfs.block.invalidate.limit': 100_000 };

/** The cache directory and its servers, which start lazily. */
export class BenchEnvironment {
  readonly directory: string;
  readonly scale: number;
  private readonly running = new Map();
  private readonly completedActions = new Map();
  readonly scratch: string;
  /** If true, S3 and the HDFS URLs from `resolveUrl` go through the 30 ms latency proxy. */
  hasLatency = false;

  constructor(directory: string, scale: number) {
    this.directory = directory;
    this.scale = scale;
    this.scratch = join(directory, 'scratch');
    this.clearScratch();
  }

  /** Removes what a case wrote. */
  async clear() {
    this.hasLatency = false;
    await this.stop('far');
    await this.stop('s3');
    await (await this.running.get('hdfs'))?.remove('/scratch');
    this.clearScratch();
  }

  runOnce(name: string, action: () => Promise<unknown>) {
    if (!this.completedActions.has(name)) this.completedActions.set(name, action());
    return this.completedActions.get(name);
  }

  /** Runs `action` unless an earlier benchmark run completed it. */
  async runCached(name: string, action: () => unknown) {
    const marker = join(this.directory, `${name}.done`);
    if (existsSync(marker)) return;
    console.error(`Making ${name}`);
    await action();
    writeFileSync(marker, '');
  }

  getHdfs() {
    return this.getOrStartServer('hdfs', async () => {
      const hdfs = await startHdfs(join(this.directory, 'hdfs'), {
        benchmark: true,
        settings: FAST_BLOCK_DELETION,
        // HBase stores absolute URLs, so each cache directory has a fixed port.
        port: 21_000 + (hash('md5', this.directory, 'buffer').readUInt16BE() % 5000),
      });
      const api = `${hdfs.webUrl.replace('webhdfs', 'http')}/webhdfs/v1`;
      const user = `user.name=${userInfo().username}`;
      async function remove(path: string) {
        const reply = await fetch(`${api}${path}?op=DELETE&recursive=true&${user}`, { method: 'DELETE' });
        if (!reply.ok) throw new Error(await reply.text());
        return true;
      }
      await waitUntil('HDFS to leave safe mode', () => remove('/scratch'), 300_000);
      return { ...hdfs, api, user, remove };
    });
  }

  getS3() {
    return this.getOrStartServer('s3', async () => {
      const minio = await startMinio(join(this.scratch, 'minio'));
      await (await createS3Client(minio.endpoint)).createBucket({ Bucket: BUCKET });
      return { ...minio, bucket: BUCKET };
    });
  }

  async getS3Endpoint() {
    const s3 = await this.getS3();
    return (this.hasLatency ? await this.getOrStartServer('far-s3', () => startS3Proxy(this.scratch, s3)) : s3)
      .endpoint;
  }

  async resolveUrl(root: string) {
    if (!this.hasLatency || !root.startsWith('hdfs:')) return root;
    const hdfs = await this.getHdfs();
    return root.replace(
      hdfs.url,
      (await this.getOrStartServer('far-hdfs', () => startHdfsProxy(this.scratch, hdfs))).url,
    );
  }

  /** Each `home` is a separate HBase: `disk` on a local directory, any other on HDFS. */
  getHBase(home: string) {
    return this.getOrStartServer(`hbase-${home}`, async () => {
      const hdfs = home === 'disk' ? undefined : await this.getHdfs();
      const options = { root: await this.getRootUrl(home), hdfs, benchmark: true, settings: LONG_TIMEOUTS };
      return startHBase(join(this.directory, `hbase-${home}`), options);
    });
  }

  async getRootUrl(home: string) {
    return home === 'disk' ? `file://${this.directory}/disk/hbase` : `${(await this.getHdfs()).url}/${home}/hbase`;
  }

  /** For HBase tools that need no running cluster. */
  async getJavaTools() {
    return createJavaTools(join(this.scratch, 'java'), { hdfs: await this.running.get('hdfs'), benchmark: true });
  }

  /** Environment variables that point snapferry at the running servers. */
  async getEnv() {
    const [hdfs, s3] = await Promise.all([this.running.get('hdfs'), this.running.get('s3')]);
    return { ...hdfs?.env, ...(s3 && { AWS_ENDPOINT_URL: await this.getS3Endpoint() }) };
  }

  /** Stops the servers whose names start with `prefix`. Sorting stops HBase before its HDFS. */
  async stop(prefix = '') {
    const names = [...this.running.keys()].filter((name) => name.startsWith(prefix));
    for (const name of names.sort()) {
      await (await this.running.get(name).catch(() => undefined))?.stop();
      this.running.delete(name);
    }
  }

  private clearScratch() {
    rmSync(this.scratch, { recursive: true, force: true });
    mkdirSync(this.scratch, { recursive: true });
  }

  private getOrStartServer(name: string, start: () => Promise<unknown>) {
    if (!this.running.has(name)) this.running.set(name, start());
    return this.running.get(name);
  }
}
