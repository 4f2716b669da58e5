import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll } from 'vitest';
import { connectToHBase } from './lab/hbase.ts';
import { createTempDirectory } from './roots.ts';
import { getServer } from './servers.ts';

/** The HBase that all test files share, on the shared HDFS. It may not be stopped. */
export function useHBase() {
  const hbase = {};
  beforeAll(async () => {
    Object.assign(hbase, await connectToHBase(createTempDirectory(), getServer('hbase'), getServer('hdfs')));
    Object.assign(process.env, getServer('hdfs').env);
  });
  afterAll(() => hbase.stopClient());
  return hbase;
}

/** A name for a table or a snapshot that no other test has. */
export function createUniqueName(prefix = 't') {
  return `${prefix}_${randomUUID().slice(0, 8)}`;
}
