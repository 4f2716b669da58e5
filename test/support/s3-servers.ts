import { randomBytes } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { findFreePort, startServer } from './processes.ts';
import { getProgramPath } from './tools.ts';

export const S3_KEYS = { AWS_ACCESS_KEY_ID: 'test-access-key', AWS_SECRET_ACCESS_KEY: 'test-secret-key' };
export const KMS_KEY = 'test-key';

export async function createS3Client(endpoint, keys = S3_KEYS) {
  const { S3 } = await import('@aws-sdk/client-s3');
  const credentials = { accessKeyId: keys.AWS_ACCESS_KEY_ID, secretAccessKey: keys.AWS_SECRET_ACCESS_KEY };
  return new S3({ endpoint, region: 'us-east-1', forcePathStyle: true, credentials });
}

export async function startMinio(directory, keys = S3_KEYS) {
  mkdirSync(join(directory, 'data'), { recursive: true });
  const address = `127.0.0.1:${await findFreePort()}`;
  const endpoint = `http://${address}`;
  const args = ['server', join(directory, 'data'), '--address', address, '--certs-dir', join(directory, 'certs')];
  const kmsKey = randomBytes(32).toString('base64');
  const start = () =>
    startServer(getProgramPath('minio'), args, {
      log: join(directory, 'log'),
      env: {
        MINIO_ROOT_USER: keys.AWS_ACCESS_KEY_ID,
        MINIO_ROOT_PASSWORD: keys.AWS_SECRET_ACCESS_KEY,
        MINIO_KMS_SECRET_KEY: `${KMS_KEY}:${kmsKey}`,
        MINIO_UPDATE: 'off',
        MINIO_BROWSER: 'off',
      },
      ready: async () => (await createS3Client(endpoint, keys)).listBuckets({}),
    });
  let server = await start();
  return {
    endpoint,
    pid: server.pid,
    stop: () => server.stop(),
    async restart() {
      await server.stop();
      server = await start();
    },
  };
}

export async function startSeaweed(directory) {
  mkdirSync(directory, { recursive: true });
  const ports = {};
  for (const service of ['master', 'volume', 'filer', 's3']) {
    ports[`${service}.port`] = await findFreePort();
    ports[`${service}.port.grpc`] = await findFreePort();
  }
  const settings = {
    ...ports,
    dir: directory,
    ip: '127.0.0.1',
    'ip.bind': '127.0.0.1',
    s3: true,
    's3.port.iceberg': 0,
    'master.telemetry': false,
    'master.volumeSizeLimitMB': 1024,
    'volume.max': 500,
  };
  const endpoint = `http://127.0.0.1:${ports['s3.port']}`;
  const args = ['server', ...Object.entries(settings).map(([name, value]) => `-${name}=${value}`)];
  const server = await startServer(getProgramPath('seaweed', 'weed'), args, {
    log: join(directory, 'log'),
    env: S3_KEYS,
    ready: async () => {
      const s3 = await createS3Client(endpoint);
      await s3.createBucket({ Bucket: 'ready' }).catch(() => {});
      return s3.putObject({ Bucket: 'ready', Key: 'ready', Body: 'ready' });
    },
  });
  return { ...server, endpoint };
}
