import { expect, onTestFinished, test } from 'vitest';
import { createTestRoot, expectNoWorkingFiles, hashFiles } from '../../support/backups.ts';
import { runCli } from '../../support/cli.ts';
import { getScheduledCopies, useFleet } from '../../support/fleet.ts';
import { waitUntil } from '../../support/processes.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { startS3Proxy } from '../../support/s3-proxy.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { MiB, writeSnapshot } from '../../support/synthetic.ts';
import { connectToTemporal } from '../../support/temporal.ts';

await requireServers('temporal', 'minio');

const fleet = useFleet({
  host: 'here',
  plugins: {
    groupers: { 'by-name': ({ path }) => path, parity: ({ path }) => String(Number.parseInt(path.slice(-1), 16) % 2) },
    locators: { parity: ({ path }) => (Number.parseInt(path.slice(-1), 16) % 2 ? 'here' : 'elsewhere') },
  },
});

async function setUpExport(sizes) {
  const [from, direct] = [createTempDirectory(), createTestRoot('minio')];
  const files = writeSnapshot(from, 's', sizes);
  const proxy = await startS3Proxy(getServer('minio').endpoint);
  return { files, proxy, direct, job: { snapshot: 's', from, to: proxy.before(direct) } };
}

test('mappers bounds the files in flight', async () => {
  const { proxy, job } = await setUpExport(Array(12).fill(MiB));
  let [inFlight, maxInFlight] = [0, 0];
  const isDataUpload = ({ method, path }) => method === 'PUT' && path.includes('/archive/');
  const { promise: limitReached, resolve } = Promise.withResolvers();
  proxy.onRequest = async (call) => {
    if (!isDataUpload(call)) return;
    maxInFlight = Math.max(maxInFlight, ++inFlight);
    if (inFlight === 3) resolve();
    await limitReached;
  };
  proxy.onReply = (call) => {
    if (isDataUpload(call)) inFlight--;
  };
  await fleet.export({ ...job, maxRate: 4 * MiB, mappers: 3 });
  expect(maxInFlight).toBe(3);
});

test('throttle, pause and resume control a running copy, and a rate limit can follow a timetable', async () => {
  const { files, proxy, direct, job } = await setUpExport([20 * MiB, 20 * MiB, MiB]);
  // At this rate the copy would take hours, so it can progress only by the changes below.
  const run = await fleet.ferry.export({ ...job, maxRate: 2000 });
  await waitUntil('the copy to start', async () => (await run.status()).done?.bytes > 0);
  const runControlCommand = async (command, ...args) =>
    expect(await runCli([command, run.workflowId, ...args])).toMatchObject({ code: 0 });
  const client = await connectToTemporal(getServer('temporal').address);
  onTestFinished(() => client.connection.close());

  await runControlCommand('pause');
  await waitUntil('the activities to stop', async () => {
    return (await client.workflow.getHandle(run.workflowId).describe()).raw.pendingActivities.length === 0;
  });
  expect(await run.status()).toMatchObject({ state: 'paused', step: 'Copy' });
  expect(proxy.bytes()).toBeLessThan(MiB);
  await runControlCommand('resume');
  const getTokyoTime = (hours) => new Date(Date.now() + (9 + hours) * 3_600_000).toISOString().slice(11, 16);
  await runControlCommand('throttle', `${getTokyoTime(-1)}=1GiB,${getTokyoTime(1)}=1KiB@Asia/Tokyo`);
  expect(await run.result()).toMatchObject({ filesCopied: 3 });
  expect(await hashFiles(direct)).toEqual(files);
  await expectNoWorkingFiles(direct, files);
  expect(await runCli(['pause', run.workflowId])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('it is completed'),
  });
});

test('a long export shows every step in one history, keeps a changed rate limit and copies each batch once', async () => {
  const { files, direct, job } = await setUpExport(Array(40).fill(3000));
  const run = await fleet.ferry.export({ ...job, grouper: 'by-name', mappers: 4, historyEvents: 80, maxRate: 1000 });
  await waitUntil('the child workflow to copy', async () => {
    const { step, done } = await run.status();
    return step === 'Copy' && done?.bytes > 0;
  });
  await run.throttle(MiB);
  const result = await run.result();
  expect((await run.status()).cap).toBe(MiB);
  const { histories, copies } = await getScheduledCopies(result.workflowId);
  const [parent, ...batchHistories] = histories;
  expect(parent.events.flatMap((event) => event.activityTaskScheduledEventAttributes?.activityType.name ?? [])).toEqual(
    ['verifySource', 'pinSnapshot', 'publishSnapshot', 'compareSample', 'writeRecord'],
  );
  expect(batchHistories.length).toBeGreaterThan(2);
  expect([copies.length, result.filesCopied]).toEqual([40, 40]);
  expect(await hashFiles(direct)).toEqual(files);
});

test('batches go to the host that a location function names, or to any worker if that host has no worker', async () => {
  const { job } = await setUpExport(Array(6).fill(3000));
  const result = await fleet.export({ ...job, locator: 'parity' });
  const queue = fleet.env.SNAPFERRY_TASK_QUEUE;
  const { copies } = await getScheduledCopies(result.workflowId);
  expect(copies.map(({ taskQueue }) => taskQueue.name)).toEqual([`${queue}@elsewhere`, `${queue}@here`, queue]);
  expect(result.filesCopied).toBe(6);
});
