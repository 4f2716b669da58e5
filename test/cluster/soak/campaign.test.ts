import { test } from 'vitest';
import { requireServers } from '../../support/servers.ts';
import { startDedicatedServers, startSoakEnvironment } from './environment.ts';
import { runSoak } from './soak.ts';

await requireServers('hdfs');

const { SOAK_FAULTS, SOAK_SEED = '1' } = process.env;

test(`the guarantees hold under ${SOAK_FAULTS} faults of seed ${SOAK_SEED}`, { timeout: 4 * 3600_000 }, async () => {
  await runSoak(await startSoakEnvironment(await startDedicatedServers(), 2), {
    seed: SOAK_SEED,
    count: Number(SOAK_FAULTS),
    requestInterval: 7,
  });
});
