import { hash } from 'node:crypto';
import { onTestFinished } from 'vitest';
import { BIN, startCli } from '../../support/cli.ts';
import { connectToHBase } from '../../support/lab/hbase.ts';
import { startHBase } from '../../support/lab.ts';
import { createHdfsDirectory } from '../../support/live.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { startS3Proxy } from '../../support/s3-proxy.ts';
import { createS3Client, startMinio } from '../../support/s3-servers.ts';
import { getServer } from '../../support/servers.ts';
import { createUniqueName } from '../../support/shared-hbase.ts';
import { connectToTemporal, startTemporal } from '../../support/temporal.ts';
import { openBackupRoot } from './backup-root.ts';
import { buildWithout } from './safeguards.ts';

export function createSeededRandom(seed) {
  let draws = 0;
  return () => hash('md5', `${seed} ${draws++}`, 'buffer').readUInt32BE() / 2 ** 32;
}

/** Starts servers that faults may kill. */
export async function startDedicatedServers() {
  const hdfs = getServer('hdfs');
  const [temporal, minio, hbase] = await Promise.all([
    startTemporal(createTempDirectory()),
    startMinio(createTempDirectory()),
    createHdfsDirectory('hbase', 'hadoop').then(({ url }) =>
      startHBase(createTempDirectory(), { root: url, hdfs, user: 'hbase' }),
    ),
  ]);
  onTestFinished(() => Promise.all([temporal, minio, hbase].map((server) => server.stop())));
  await (await createS3Client(minio.endpoint)).createBucket({ Bucket: 'backup' });
  return { temporal, minio, hbase };
}

export async function joinSharedServers() {
  const hbase = await connectToHBase(createTempDirectory(), getServer('hbase'), getServer('hdfs'));
  onTestFinished(hbase.stopClient);
  return {
    temporal: { address: getServer('temporal').address },
    minio: { endpoint: getServer('minio').endpoint },
    hbase,
  };
}

/** A live table, two backup roots and a fleet, which reaches S3 through a proxy. */
export async function startSoakEnvironment(servers, workerCount) {
  const { SOAK_WITHOUT } = process.env;
  const bin = SOAK_WITHOUT ? await buildWithout(SOAK_WITHOUT) : BIN;
  const name = createUniqueName('soak');
  const proxy = await startS3Proxy(servers.minio.endpoint);
  const env = {
    ...getServer('hdfs').env,
    TEMPORAL_ADDRESS: servers.temporal.address,
    SNAPFERRY_TASK_QUEUE: name,
    AWS_ENDPOINT_URL: proxy.endpoint,
  };
  const processes = [];
  function start(args) {
    // The SDK adds this to its User-Agent header, which gives the proxy the sender's start time.
    const command = startCli(args, { bin, env: { ...env, AWS_SDK_UA_APP_ID: `started-${Date.now()}` } });
    processes.push(command);
    return command;
  }
  const workers = Array.from({ length: workerCount }, () => start(['worker']));
  const client = await connectToTemporal(servers.temporal.address);
  onTestFinished(() => client.connection.close());

  return {
    ...servers,
    table: name,
    taskQueue: name,
    backupRoot: await openBackupRoot(servers.minio.endpoint, name),
    mirror: createTempDirectory(),
    library: await import('../../../dist/index.js'),
    client,
    proxy,
    processes,
    workers,
    start,
    replaceWorker(index) {
      workers[index].kill();
      workers[index] = start(['worker']);
    },
  };
}
