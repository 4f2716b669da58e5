import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  createTestRoot,
  expectNoWorkingFiles,
  hashFiles,
  isSnapshotPublished,
  listPaths,
} from '../../support/backups.ts';
import { buildExportArgs, createHome } from '../../support/cli.ts';
import { CORPUS_ROOT } from '../../support/corpus.ts';
import { waitUntil } from '../../support/processes.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { MiB, writeSnapshot } from '../../support/synthetic.ts';
import { connectToTemporal } from '../../support/temporal.ts';

function setUpSlowExport() {
  const [from, to] = [createTempDirectory(), createTestRoot('disk')];
  const files = writeSnapshot(from, 's', [9 * MiB]);
  const isCopying = async () => (await listPaths(to, '.snapferry/staging/s/checkpoints')).length > 0;
  return {
    to,
    files,
    args: buildExportArgs('s', from, to, '--json'),
    waitForCopy: () => waitUntil('the copy to start', isCopying),
  };
}

test("commands that overlap share a server, whose UI and API show the run's steps for 400 days", async () => {
  const home = createHome();
  const server = home.start(['server', '--json']);
  const exports = await Promise.all(
    ['split', 'plain'].map((name) => home.run(buildExportArgs(name, CORPUS_ROOT, createTestRoot('disk'), '--json'))),
  );
  expect(exports.map(({ code }) => code)).toEqual([0, 0]);
  const { uiUrl } = await waitUntil('the server', () => JSON.parse(server.stdout));
  for (const { stderr } of exports) expect(stderr).toContain(uiUrl);
  expect(statSync(join(home.directory, 'embedded')).mode & 0o077).toBe(0);

  const fetchApi = (path) => fetch(`${uiUrl}/api/v1/namespaces/default${path}`).then((response) => response.json());
  expect((await fetchApi('')).config.workflowExecutionRetentionTtl).toBe(`${400 * 86_400}s`);
  const { history } = await fetchApi(`/workflows/${exports[0].json.workflowId}/history`);
  const decodePayload = (payload) => JSON.parse(atob(payload.data));
  const scheduled = history.events.filter((event) => event.activityTaskScheduledEventAttributes);
  expect(scheduled.map((event) => decodePayload(event.userMetadata.summary))).toEqual(
    expect.arrayContaining(['Verify the source', 'Pin and plan', 'Copy: batch 1 of 1', 'Publish and verify', 'Record']),
  );
  expect(decodePayload(history.events[0].workflowExecutionStartedEventAttributes.input.payloads[0]).job.snapshot).toBe(
    'split',
  );

  server.kill('SIGINT');
  expect((await server.ended).code).toBe(0);
  expect(home.server()).toBeUndefined();
});

test('a detached export can be throttled and watched, outlives its server, and leaves nothing running', async () => {
  const home = createHome();
  const { to, files, args, waitForCopy } = setUpSlowExport();
  const { workflowId } = (await home.run([...args, '--max-rate', '10KiB', '--detach'])).json;
  await waitForCopy();
  const { pid } = home.server();
  process.kill(pid, 'SIGKILL');
  await waitUntil('a new server', () => home.server() && home.server().pid !== pid);

  expect(await home.run(['throttle', workflowId, 'off'])).toMatchObject({ code: 0 });
  expect((await home.run(['watch', workflowId, '--json'])).json).toMatchObject({ filesCopied: 1 });
  expect(await hashFiles(to)).toEqual(files);
  await waitUntil('the server to end', () => !home.server());
});

test('a run from another state directory blocks the export while it is alive, and not after it dies', async () => {
  const [first, second] = [createHome(), createHome()];
  const { to, files, args, waitForCopy } = setUpSlowExport();
  const command = first.start([...args, '--max-rate', '10KiB']);
  await waitForCopy();
  expect(await second.run(args)).toMatchObject({ code: 1, stderr: expect.stringContaining('holds the lease') });
  expect(await listPaths(to, '.hbase-snapshot/.tmp/s')).toHaveLength(2);

  command.kill();
  expect(await second.run(args)).toMatchObject({ code: 0, stderr: expect.stringContaining('is alive') });
  expect(await hashFiles(to)).toEqual(files);
  await expectNoWorkingFiles(to);
});

test('another user of the port cannot direct the worker, and any cancellation cleans up', async () => {
  const home = createHome();
  const { to, args, waitForCopy } = setUpSlowExport();
  const command = home.start([...args, '--max-rate', '10KiB']);
  await waitForCopy();
  const otherUser = await connectToTemporal(`127.0.0.1:${home.server().port}`);
  const handle = otherUser.workflow.getHandle(/Started run (\S+)/.exec(command.stderr)[1]);
  const { taskQueue } = await handle.describe();
  const { input } = (await handle.fetchHistory()).events[0].workflowExecutionStartedEventAttributes;
  const job = JSON.parse(Buffer.from(input.payloads[0].data));

  // An altered job, with and without the signature of the real one, and the real one under another id.
  const redirectedDestination = createTempDirectory();
  const altered = Buffer.from(
    JSON.stringify({
      ...job,
      run: { ...job.run, workflowId: 'theirs' },
      job: { ...job.job, destination: { ...job.job.destination, path: redirectedDestination } },
    }),
  );
  const [{ metadata }] = input.payloads;
  for (const payload of [
    { metadata: { encoding: metadata.encoding }, data: altered },
    { metadata, data: altered },
    input.payloads[0],
  ]) {
    await otherUser.workflowService.startWorkflowExecution({
      namespace: 'default',
      workflowId: 'theirs',
      requestId: crypto.randomUUID(),
      workflowType: { name: 'exportSnapshot' },
      taskQueue: { name: taskQueue },
      input: { payloads: [payload] },
    });
    await expect(otherUser.workflow.getHandle('theirs').result()).rejects.toThrow('Workflow execution failed');
  }
  expect(readdirSync(redirectedDestination)).toEqual([]);

  await handle.signal('control', { cap: null });
  await waitUntil('the worker to process the signal', async () => {
    const { events } = await handle.fetchHistory();
    const signalIndex = events.findIndex((event) => event.workflowExecutionSignaledEventAttributes);
    return events.slice(signalIndex).some((event) => event.workflowTaskCompletedEventAttributes);
  });
  expect((await handle.describe()).memo.controls.cap).toBe(10 * 1024);
  expect(await isSnapshotPublished(to, 's')).toBe(false);

  // Temporal's UI cancels in the same way, without a signature.
  await handle.cancel();
  expect((await command.ended).code).toBe(1);
  await expectNoWorkingFiles(to);
  await otherUser.connection.close();
});
