// Hadoop's `fs.s3a.*` properties, from site files or from -D.
import { SnapferryError } from '../../common/errors.ts';
import type { S3Settings } from '../root.ts';

/** Takes a key without its `fs.s3a.` prefix, and then its deprecated names. */
export type GetS3aProperty = (...keys: string[]) => string | undefined;

const ENCRYPTION_ALGORITHMS = new Map<string, S3Settings['encryption']>([
  ['AES256', 'AES256'],
  ['SSE-S3', 'AES256'],
  ['SSE-KMS', 'aws:kms'],
  ['DSSE-KMS', 'aws:kms:dsse'],
]);

/** As in S3A, `fs.s3a.bucket.BUCKET.KEY` takes precedence over `fs.s3a.KEY`. */
export function createS3aGetter(bucket: string, getProperty: (name: string) => string | undefined): GetS3aProperty {
  return (...keys) =>
    [`fs.s3a.bucket.${bucket}.`, 'fs.s3a.']
      .flatMap((prefix) => keys.map((key) => prefix + key))
      .values()
      .map(getProperty)
      .find(Boolean);
}

export function getS3aConnection(get: GetS3aProperty): Pick<S3Settings, 'endpoint' | 'region' | 'pathStyle'> {
  const host = get('endpoint');
  const scheme = getS3aBoolean(get, 'connection.ssl.enabled') === false ? 'http' : 'https';
  return {
    endpoint: host && (host.includes('://') ? host : `${scheme}://${host}`),
    region: get('endpoint.region'),
    pathStyle: getS3aBoolean(get, 'path.style.access'),
  };
}

export function getS3aEncryption(get: GetS3aProperty): Pick<S3Settings, 'encryption' | 'kmsKeyId'> {
  const algorithm = get('encryption.algorithm', 'server-side-encryption-algorithm')?.toUpperCase();
  const encryption = ENCRYPTION_ALGORITHMS.get(algorithm ?? '');
  if (algorithm && !encryption) {
    throw new SnapferryError(
      'usage',
      `Encryption by ${algorithm} (fs.s3a.encryption.algorithm) is not supported.`,
      'Use SSE-KMS, DSSE-KMS or AES256, for example with -Dfs.s3a.encryption.algorithm=SSE-KMS.',
    );
  }
  // With any other algorithm the value could be key material.
  const kmsKeyId = algorithm?.endsWith('KMS') ? get('encryption.key', 'server-side-encryption.key') : undefined;
  return { encryption, kmsKeyId };
}

export function getS3aBoolean(get: GetS3aProperty, key: string): boolean | undefined {
  const text = get(key)?.toLowerCase();
  if (text === undefined) return undefined;
  if (text === 'true' || text === 'false') return text === 'true';
  throw new SnapferryError('usage', `fs.s3a.${key} is ${text}, which is neither true nor false.`);
}
