import { resolve } from 'node:path/posix';
import { SnapferryError } from '../../common/errors.ts';
import type { Backend } from '../backend.ts';
import { resolveS3Settings } from './s3-root.ts';

/** The Hadoop overrides that an S3 root keeps. */
const OVERRIDE_KEY = /^(fs\.s3a\.|snapferry\.conf\.dir$)/;
const HINTS = {
  name: 'Check the endpoint and DNS.',
  port: 'Check the port of the endpoint, firewalls, and that the server is up.',
};

export const s3Backend: Backend = {
  schemes: { s3: 's3', s3a: 's3' },
  capabilities: ['storageClasses', 'objectLock', 'serverSideEncryption', 's3Settings'],
  parseRoot({ text, scheme, authority, path }, settings) {
    if (!/^[\w.-]+$/.test(authority))
      throw new SnapferryError(
        'usage',
        `${text} names no bucket.`,
        'Write s3://BUCKET/PATH, and give a server as an endpoint.',
      );
    const overrides = Object.entries(settings.hadoop ?? {}).filter(([key]) => OVERRIDE_KEY.test(key));
    const hadoop = overrides.length > 0 ? { hadoop: Object.fromEntries(overrides) } : {};
    return resolveS3Settings({ scheme, authority, path: resolve('/', path), s3: settings.s3, ...hadoop });
  },
  openStore: async (root, options) => new (await import('./s3-store.ts')).S3Store(root, options),
  async getNetworkInfo(root) {
    if (!root.s3?.endpoint) return { servers: [], usesProxy: false, hints: HINTS };
    const server = new URL(root.s3.endpoint);
    const { proxyEnv } = (await import('./connection-settings.ts')).getConnectionSettings(root);
    const usesProxy = proxyEnv[server.protocol === 'https:' ? 'https_proxy' : 'http_proxy'] !== undefined;
    return { servers: [server], usesProxy, hints: HINTS };
  },
};
