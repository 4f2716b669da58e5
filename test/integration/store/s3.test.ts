import { describe } from 'vitest';
import { createUnusedRoot } from '../../support/roots.ts';
import { requireServers } from '../../support/servers.ts';
import { testStoreContract } from '../../support/store-contract.ts';

await requireServers('minio', 'seaweed');

describe.each(['minio', 'seaweed'])('%s', (server) => {
  testStoreContract(() => createUnusedRoot(server));
});
