import { defaultPayloadConverter } from '@temporalio/common';
import { expect, onTestFinished, test } from 'vitest';
import { createHome } from '../../support/cli.ts';
import { expectSuccess } from '../../support/live.ts';
import { waitUntil } from '../../support/processes.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { createConfigWriter, NEW_YEAR, startWebhook } from '../../support/schedules.ts';
import { connectToTemporal } from '../../support/temporal.ts';

test("the server reverts and reports another user's changes to schedules, whose last success cannot be forged", async () => {
  const [home, webhook] = [createHome(), await startWebhook()];
  const names = ['deleted', 'forged', 'kept', 'paused', 'resumed'];
  const drills = Object.fromEntries(names.map((name) => [name, { root: createTempDirectory(), cron: NEW_YEAR }]));
  const server = home.start(['server']);
  await expectSuccess(
    home.run(['policy', 'apply', createConfigWriter()({ drills, webhook: `${webhook.url}/secret-path` })]),
  );
  await expectSuccess(home.run(['policy', 'pause', 'resumed']));
  const otherUser = await connectToTemporal(`127.0.0.1:${home.server().port}`);
  onTestFinished(() => otherUser.connection.close());
  const getHandle = (name) => otherUser.schedule.getHandle(`snapferry-${name}`);
  expect(JSON.stringify((await getHandle('kept').describe()).action.args)).not.toContain('secret-path');

  await getHandle('deleted').delete();
  await getHandle('paused').pause();
  await getHandle('resumed').unpause();
  // The signed input stays as it is.
  const id = { namespace: 'default', scheduleId: 'snapferry-forged' };
  const { schedule } = await otherUser.workflowService.describeSchedule(id);
  const outcomes = defaultPayloadConverter.toPayload({ lastSuccess: new Date().toISOString() });
  schedule.action.startWorkflow.memo = { fields: { outcomes } };
  await otherUser.workflowService.updateSchedule({ ...id, schedule, requestId: crypto.randomUUID() });

  await waitUntil('four alerts', () => webhook.received.length === 4);
  const getChanges = (text) =>
    [...text.matchAll(/drill (\w+) was (\w+) outside/g)].map(([, ...pair]) => pair.join()).sort();
  const expected = ['deleted,deleted', 'forged,modified', 'paused,paused', 'resumed,resumed'];
  expect(getChanges(webhook.received.map(({ message }) => message).join())).toEqual(expected);
  const { policies } = await expectSuccess(home.run(['policy', 'list', '--json']));
  expect(getChanges(server.stderr)).toEqual(expected);
  expect(policies.map(({ name, state, lastSuccess, unserved }) => [name, state, lastSuccess, unserved])).toEqual(
    names.map((name) => [name, name === 'resumed' ? 'paused' : 'active', undefined, undefined]),
  );
});
