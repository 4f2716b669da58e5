import { test } from 'vitest';
import { requireServers } from '../../support/servers.ts';
import { joinSharedServers, startSoakEnvironment } from './environment.ts';
import { runSoak } from './soak.ts';

await requireServers('temporal', 'minio', 'hdfs', 'hbase');

/** Other faults would stop a shared server, or make the round wait for a lease to expire. */
const KINDS = ['dropped connection', 'lost reply', 'corrupt upload', 'corrupt download', '500', 'SlowDown'];

test('the guarantees hold for a round of faults and a crash', { timeout: 400_000 }, async () => {
  await runSoak(await startSoakEnvironment(await joinSharedServers(), 1), {
    seed: 1,
    count: 1,
    requestInterval: 15,
    kinds: KINDS,
  });
});
