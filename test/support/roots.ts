import { randomUUID } from 'node:crypto';
import { mkdtempSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { inject } from 'vitest';
import { parseRoot } from '../../src/store/registry.ts';
import { getServer } from './servers.ts';

/** A new directory that is removed when the test run ends. */
export function createTempDirectory() {
  return realpathSync(mkdtempSync(join(inject('scratch'), 't-')));
}

/** A root that does not exist yet, on `disk`, `hdfs`, `webhdfs`, `minio` or `seaweed`. */
export function createUnusedRoot(kind) {
  if (kind === 'disk') return parseRoot(join(createTempDirectory(), 'root'));
  if (kind === 'hdfs') return parseRoot(`${getServer('hdfs').url}/${randomUUID()}`);
  if (kind === 'webhdfs') return parseRoot(`${getServer('hdfs').webUrl}/${randomUUID()}`);
  return parseRoot(`s3://backup/${randomUUID()}`, { s3: { endpoint: getServer(kind).endpoint } });
}
