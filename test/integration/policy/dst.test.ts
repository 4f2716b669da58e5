import { expect, onTestFinished, test } from 'vitest';
import { isRepeatedFiring } from '../../../src/workflows/repeated-times.ts';
import { useFleet } from '../../support/fleet.ts';
import { waitUntil } from '../../support/processes.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { createConfigWriter } from '../../support/schedules.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { createUniqueName } from '../../support/shared-hbase.ts';
import { connectToTemporal } from '../../support/temporal.ts';

await requireServers('temporal');

const fleet = useFleet();
const timeZone = 'Europe/Berlin';
// Both are 02:30 in Berlin.
const [FIRST, SECOND] = ['2037-10-25T00:30Z', '2037-10-25T01:30Z'].map(Date.parse);

test.for([
  [['30 2 * * *'], [], FIRST, false],
  [['30 2 * * *'], [], SECOND, true],
  [['30 * * * *'], [], SECOND, false],
  [['30 2 * * *'], [1800], SECOND, false],
])('cron %j with intervals %j at %i is a repeated trigger: %s', ([cron, everySeconds, time, expected]) => {
  expect(isRepeatedFiring({ cron, everySeconds, timeZone }, time)).toBe(expected);
});

test('the second occurrence of a cron time starts no run', async () => {
  const [name, writeConfig] = [createUniqueName(), createConfigWriter()];
  const apply = (drills) => fleet.ferry.policies.apply(fleet.loadConfig(writeConfig({ drills })));
  const client = await connectToTemporal(getServer('temporal').address);
  onTestFinished(() => apply({}).finally(() => client.connection.close()));
  await apply({ [name]: { root: createTempDirectory(), cron: '30 2 25 10 *', timeZone } });

  const schedule = client.schedule.getHandle(`snapferry-${name}`);
  await schedule.backfill({ start: new Date(SECOND - 60_000), end: new Date(SECOND + 60_000) });
  const { action } = await waitUntil(
    'the trigger',
    async () => (await schedule.describe()).info.recentActions[0],
    10_000,
  );
  const result = await client.workflow.getHandle(action.workflow.workflowId).result();
  expect(result).toEqual({ skipped: expect.stringContaining('DST repeated') });
});
