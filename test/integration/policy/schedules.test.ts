import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { optionalDateToTs, requiredTsToDate } from '@temporalio/common/time';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { createHome, runCli, startCli } from '../../support/cli.ts';
import { useFleet } from '../../support/fleet.ts';
import { expectSuccess } from '../../support/live.ts';
import { findFreePort, waitUntil, waitUntilTime } from '../../support/processes.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { createConfigWriter, getLastSuccessAge, NEW_YEAR, startWebhook } from '../../support/schedules.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { createUniqueName } from '../../support/shared-hbase.ts';
import { writeSnapshot } from '../../support/synthetic.ts';
import { connectToTemporal } from '../../support/temporal.ts';

await requireServers('temporal');

const fleet = useFleet();
const root = createTempDirectory();
let client: Awaited<ReturnType<typeof connectToTemporal>>;

beforeAll(async () => {
  client = await connectToTemporal(getServer('temporal').address);
  const from = createTempDirectory();
  writeSnapshot(from, 's', [100_000]);
  await fleet.export({ snapshot: 's', from, to: root });
});
afterAll(() => client.connection.close());

/** Returns a function that applies drills from a per-test configuration file. */
function createApplier() {
  const write = createConfigWriter();
  const apply = (drills, options) =>
    fleet.ferry.policies.apply(fleet.loadConfig(write({ drills })), { check: 'off', ...options });
  onTestFinished(() => apply({}));
  return apply;
}

const getStatus = async (name) => (await fleet.ferry.policies.list()).find((item) => item.name === name);

async function listRuns(client, name) {
  const runs = [];
  for await (const run of client.workflow.list({ query: `WorkflowId = 'policy-${name}'` })) runs.push(run);
  return runs;
}

test('apply shows what changes, is idempotent, keeps a pause, and ignores the schedules of other files', async () => {
  const [apply, other, a, b, c] = [
    createApplier(),
    createApplier(),
    createUniqueName('a'),
    createUniqueName('b'),
    createUniqueName('c'),
  ];
  const getActions = ({ changes }) => changes.map(({ action }) => action);
  const drills = { [a]: { root, cron: NEW_YEAR }, [b]: { root } };
  await other({ [c]: { root } });
  expect(getActions(await apply(drills, { dryRun: true }))).toEqual(['create', 'create']);
  expect(await getStatus(a)).toBeUndefined();
  await apply(drills);
  expect(getActions(await apply(drills))).toEqual(['keep', 'keep']);
  expect((await getStatus(b)).nextRun).toMatch(/-(01|04|07|10)-01T03:00:00/);

  await fleet.ferry.policies.pause(a);
  await (await fleet.ferry.policies.run(a)).result();
  expect((await apply({ [a]: { root, cron: NEW_YEAR, pick: 'random' } })).changes).toEqual([
    { name: a, kind: 'drill', action: 'update', settings: [{ setting: 'pick', from: 'newest', to: 'random' }] },
    { name: b, kind: 'drill', action: 'delete', settings: [] },
  ]);
  expect(await getStatus(a)).toMatchObject({ state: 'paused', nextRun: undefined, lastSuccess: expect.any(String) });
  expect([await getStatus(b), (await getStatus(c)).state]).toEqual([undefined, 'active']);
  await expect(fleet.ferry.policies.resume(b)).rejects.toMatchObject({ kind: 'not-found' });
});

test('apply reports what a run would lack, as a worker sees it, and in strict mode applies nothing', async () => {
  const [apply, name, port] = [createApplier(), createUniqueName(), await findFreePort()];
  const [cluster, source] = [`hbase://127.0.0.1:${port}`, join(root, 'typo')];
  const drills = { [name]: { root, cluster, source, webhook: { env: 'UNSET_HOOK_OF_TEST' } } };
  const { problems } = await apply(drills, { check: 'warn', dryRun: true });
  expect(problems).toMatchObject([
    { name, subject: 'webhook', message: expect.stringContaining('UNSET_HOOK_OF_TEST') },
    { name, subject: `file://${source}`, message: expect.stringContaining('does not exist') },
    { name, subject: cluster },
  ]);
  await expect(apply({ [name]: { root, source } }, { check: 'strict' })).rejects.toMatchObject({ kind: 'refused' });
  await expect(apply({ [name]: { root, taskQueue: 'nobody' } }, { check: 'strict' })).rejects.toThrow('No worker');
  expect(await getStatus(name)).toBeUndefined();
  const before = readdirSync(root);
  expect((await apply({ [name]: { root } }, { check: 'strict' })).problems).toEqual([]);
  expect(readdirSync(root)).toEqual(before);
});

test('an invalid file applies nothing', async () => {
  const name = createUniqueName();
  const file = createConfigWriter()({ drills: { [name]: { root }, second: { root, cron: 'nightly' } } });
  expect(await runCli(['policy', 'apply', file])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`${file}:6:`),
  });
  expect(await getStatus(name)).toBeUndefined();
});

test("cron expressions follow cron's semantics, and DST skips no run", async () => {
  const [nightly, either] = [createUniqueName(), createUniqueName()];
  await createApplier()({
    [nightly]: { root, cron: '30 2 * mar *', timeZone: 'Europe/Berlin', taskQueue: 'nobody' },
    [either]: { root, cron: '0 0 13 3 fri', taskQueue: 'nobody' },
  });
  const year = new Date().getUTCFullYear() + 1;
  const listTriggerTimes = async (name) => {
    const [startTime, endTime] = [`${year}-02-01`, `${year}-05-01`].map((day) => optionalDateToTs(new Date(day)));
    const request = { namespace: 'default', scheduleId: `snapferry-${name}`, startTime, endTime };
    return (await client.workflowService.listScheduleMatchingTimes(request)).startTime.map(requiredTsToDate);
  };
  const march = Array.from({ length: 31 }, (_, index) => index + 1);
  expect((await listTriggerTimes(nightly)).map((time) => time.getUTCDate())).toEqual(march);
  expect((await listTriggerTimes(either)).map((time) => time.getUTCDate())).toEqual(
    march.filter((day) => day === 13 || new Date(Date.UTC(year, 2, day)).getUTCDay() === 5),
  );
});

test('runs of one schedule never overlap, whether scheduled or manual', async () => {
  const name = createUniqueName();
  await createApplier()({ [name]: { root, every: '1s', maxRate: '1KB' } });
  // The state is `running` a moment before the run exists, and a manual run would then be the first.
  await waitUntil('a run', async () => (await listRuns(client, name)).length > 0);
  const run = await fleet.ferry.policies.run(name);
  expect([run.resumed, (await getStatus(name)).state]).toEqual([true, 'running']);
  const schedule = client.schedule.getHandle(`snapferry-${name}`);
  await waitUntil('two skipped triggers', async () => (await schedule.describe()).info.numActionsSkippedOverlap >= 2);
  await fleet.ferry.policies.pause(name);
  await run.throttle(null);
  expect((await run.result()).passed).toBe(true);
  expect(await listRuns(client, name)).toHaveLength(1);
});

test('a failure reaches the webhook, also after a webhook outage, and does not stop the next run', async () => {
  const [name, webhook] = [createUniqueName(), await startWebhook(503)];
  process.env.HOOK_OF_TEST = webhook.url.replace('//', '//me:p%40ss@');
  await createApplier()({ [name]: { root: join(root, '<!here>'), every: '1s', webhook: { env: 'HOOK_OF_TEST' } } });
  await waitUntil('three alerts', () => webhook.received.length >= 3);
  await fleet.ferry.policies.pause(name);
  const [first, retry, next] = webhook.received;
  expect(first).toMatchObject({ kind: 'drill', name, authorization: `Basic ${btoa('me:p@ss')}` });
  expect([first.message.includes('<!here>'), first.text.includes('<')]).toEqual([true, false]);
  expect([retry.runId === first.runId, next.runId === first.runId]).toEqual([true, false]);
  await waitUntil('the last run to end', async () => (await getStatus(name)).state === 'paused');
  expect(await getStatus(name)).toMatchObject({ lastFailure: { message: first.message } });
});

test('with no worker, apply warns, and the runs that were missed are caught up once', async () => {
  const [name, taskQueue, port] = [createUniqueName(), createUniqueName('queue'), await findFreePort()];
  const { unserved } = await createApplier()({ [name]: { root, cron: NEW_YEAR, taskQueue } });
  expect(unserved).toEqual([expect.stringContaining(`snapferry worker --task-queue ${taskQueue}`)]);
  const start = new Date(Date.now() - 3 * 366 * 86_400_000);
  await client.schedule.getHandle(`snapferry-${name}`).backfill({ start, end: new Date() });
  await waitUntil('a run to be due', async () => (await getStatus(name)).state === 'due');

  startCli(['worker', '--task-queue', taskQueue, '--metrics', `127.0.0.1:${port}`]);
  await waitUntil('its success', async () => (await getStatus(name)).lastSuccess);
  await waitUntil('the age to grow', async () => (await getLastSuccessAge(port, name)) >= 2);
  expect(await listRuns(client, name)).toHaveLength(1);
});

test('the embedded server runs schedules only under `server`, and catches up once', async () => {
  const [home, write, port] = [createHome(), createConfigWriter(), await findFreePort()];
  const listPolicies = async () => (await expectSuccess(home.run(['policy', 'list', '--json']))).policies;
  // Slow, so that the run that catches up is still running when it is counted.
  const applied = await home.run([
    'policy',
    'apply',
    write({ drills: { often: { root, every: '1s', maxRate: '1KB' } } }),
  ]);
  expect(applied).toMatchObject({ code: 0, stderr: expect.stringContaining('snapferry server') });
  expect(home.server()).toBeUndefined();
  // Two trigger times pass while no server is running.
  await waitUntilTime(Date.now() + 2000);

  const server = home.start(['server', '--metrics', `127.0.0.1:${port}`]);
  await waitUntil('the server', () => server.stdout.includes('Ctrl-C'));
  const otherUser = await connectToTemporal(`127.0.0.1:${home.server().port}`);
  onTestFinished(() => otherUser.connection.close());
  await waitUntil('the run', async () => (await listRuns(otherUser, 'often')).length > 0);
  // A running run keeps the definition that it started with.
  expect((await home.run(['policy', 'apply', write({ drills: { often: { root, cron: NEW_YEAR } } })])).stderr).toBe('');
  await expectSuccess(home.run(['throttle', 'policy-often', 'off']));
  await waitUntil(
    "the old version's key to be removed",
    () => readdirSync(join(home.directory, 'embedded/runs')).length === 1,
  );
  expect(await listRuns(otherUser, 'often')).toMatchObject([{ status: { name: 'COMPLETED' } }]);
  expect(await listPolicies()).toMatchObject([{ state: 'active', lastSuccess: expect.any(String) }]);
  await waitUntil('the metric', async () => (await getLastSuccessAge(port, 'often')) >= 0);

  server.kill('SIGTERM');
  const { code, stderr } = await server.ended;
  expect([code, home.server()]).toEqual([0, undefined]);
  const lines = stderr
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(lines.filter(({ msg }) => msg.startsWith('Run '))).toMatchObject([
    { msg: 'Run started', workflowId: 'policy-often', title: 'Drill often', startedBy: 'schedule often' },
    { msg: 'Run ended', workflowId: 'policy-often', state: 'completed', result: { passed: true, drills: 1 } },
  ]);
  expect(lines).toContainEqual(expect.objectContaining({ msg: 'Preflight checks ended', schedules: 1, problems: 0 }));
});
