import { expect, test } from 'vitest';
import { createTestRoot } from '../../support/backups.ts';
import { getScheduledCopies, useFleet } from '../../support/fleet.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { requireServers } from '../../support/servers.ts';
import { writeSnapshot } from '../../support/synthetic.ts';

await requireServers('temporal', 'hdfs');

const fleet = useFleet({ host: 'localhost' });

test('block-location places batches on the DataNode that holds their blocks', async () => {
  const [disk, hdfs] = [createTempDirectory(), createTestRoot('hdfs')];
  writeSnapshot(disk, 's', [3000, 4000]);
  await fleet.export({ snapshot: 's', from: disk, to: hdfs });
  const placement = { grouper: 'block-location', locator: 'block-location' };
  const { workflowId } = await fleet.export({ snapshot: 's', from: hdfs, to: createTestRoot('disk'), ...placement });
  expect((await getScheduledCopies(workflowId)).copies[0].taskQueue.name).toMatch(/@localhost$/);
});
