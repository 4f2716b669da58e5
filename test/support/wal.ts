import { afterAll, beforeAll } from 'vitest';
import { startHBase } from './lab.ts';
import { createHdfsDirectory } from './live.ts';
import { waitUntil } from './processes.ts';
import { createTempDirectory } from './roots.ts';
import { getServer } from './servers.ts';

export const MASTER_KEY = '000102030405060708090a0b0c0d0e0f';

/** An HBase of this file's own on the shared HDFS. Its second region server, `server`, writes compressed WALs in groups. */
export function useTwoServerHBase(settings = {}) {
  const hbase = {};
  beforeAll(async () => {
    const { url: root, path } = await createHdfsDirectory('hbase', 'hadoop', '777');
    const hdfs = getServer('hdfs');
    Object.assign(process.env, hdfs.env);
    Object.assign(hbase, { path }, await startHBase(createTempDirectory(), { root, hdfs, user: 'hbase', settings }));
    hbase.server = await hbase.addRegionServer({
      'hbase.wal.provider': 'multiwal',
      'hbase.wal.regiongrouping.delegate.provider': 'asyncfs',
      'hbase.regionserver.wal.enablecompression': true,
      'hbase.regionserver.wal.value.enablecompression': true,
    });
    await waitUntil('two region servers', async () => (await hbase.client('servers'))[0].length === 2);
  }, 240_000);
  afterAll(() => hbase.stop?.());
  return hbase;
}
