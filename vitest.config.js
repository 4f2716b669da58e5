import { defineConfig } from 'vitest/config';

const ON_DEMAND = ['test/cluster/soak/campaign.test.ts', 'test/cluster/stored/write.test.ts'];

const defineTestProject = (name, allowedServers) => ({
  extends: false,
  test: {
    name,
    include: [`test/${name}/**/*.test.ts`],
    exclude: process.env.SOAK_FAULTS || process.env.STORE_ROOTS ? [] : ON_DEMAND,
    sequence: { shuffle: true },
    provide: { allowedServers },
    globalSetup: ['test/support/project-setup.ts'],
    setupFiles: ['test/support/environment.ts'],
    // The build is tested as users get it.
    server: { deps: { external: [/\/dist\//] } },
    // Many tests wait on a server or a timeout, so more workers than cores are faster.
    maxWorkers: 3,
    testTimeout: 120_000,
    hookTimeout: 180_000,
  },
});

export default defineConfig({
  test: {
    globalSetup: ['test/support/global-setup.ts'],
    // No test may depend on another having run. --sequence.seed=N tries another order.
    sequence: { shuffle: { tests: true, files: false }, seed: 1 },
    projects: [
      defineTestProject('unit', []),
      defineTestProject('integration', ['temporal', 'minio', 'seaweed']),
      defineTestProject('cluster', ['temporal', 'minio', 'seaweed', 'hdfs', 'hbase']),
    ],
  },
});
