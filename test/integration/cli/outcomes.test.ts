import { expect, onTestFinished, test } from 'vitest';
import { createTestRoot, expectNoWorkingFiles, listPaths } from '../../support/backups.ts';
import { buildExportArgs, createHome, runCli } from '../../support/cli.ts';
import { useFleet } from '../../support/fleet.ts';
import { expectSuccess } from '../../support/live.ts';
import { waitUntil } from '../../support/processes.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { MiB, writeSnapshot } from '../../support/synthetic.ts';
import { connectToTemporal } from '../../support/temporal.ts';

await requireServers('temporal');

const fleet = useFleet();

async function connect(address) {
  const client = await connectToTemporal(address);
  onTestFinished(() => client.connection.close());
  return client;
}

async function createBackup(sizes) {
  const [source, backup] = [createTempDirectory(), createTempDirectory()];
  writeSnapshot(source, 's', sizes);
  await fleet.export({ snapshot: 's', from: source, to: backup });
  return backup;
}

test('after a terminate on the embedded server, cancel unpins the source and removes the partial files', async () => {
  const [from, to, home] = [await createBackup([9 * MiB]), createTestRoot('disk'), createHome()];
  const command = home.start(buildExportArgs('s', from, to, '--max-rate', '10KiB'));
  await waitUntil('the copy to start', async () => (await listPaths(to, '.snapferry/staging/s/checkpoints')).length);
  const workflowId = /Started run (\S+)/.exec(command.stderr)[1];
  await (await connect(`127.0.0.1:${home.server().port}`)).workflow.getHandle(workflowId).terminate();
  expect(await command.ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`snapferry cancel ${workflowId}`),
  });
  await expect(expectNoWorkingFiles(from)).rejects.toThrow();

  await expectSuccess(home.run(['cancel', workflowId]));
  await Promise.all([expectNoWorkingFiles(from), expectNoWorkingFiles(to)]);
  expect(await expectSuccess(home.run(['status', workflowId, '--json']))).toMatchObject({ state: 'cancelled' });
});

test("after a terminate in a fleet, cancel cleans up after the run's child workflows too", async () => {
  const root = await createBackup([MiB]);
  const run = await fleet.ferry.drill(root, { maxRate: 1000 });
  await waitUntil('the drill to read', async () => (await run.status()).done?.bytes > 0);
  await (await connect(getServer('temporal').address)).workflow.getHandle(run.workflowId).terminate();
  await expect(expectNoWorkingFiles(root)).rejects.toThrow();
  await run.cancel();
  await expectNoWorkingFiles(root);
});

test('a comparison that finds differences is failed in status and in Temporal, and still has its result', async () => {
  const roots = [createTempDirectory(), createTempDirectory()];
  for (const [index, root] of roots.entries()) writeSnapshot(root, 's', [1000], { seed: index + 1 });
  const { code, json } = await runCli([
    'compare',
    ...roots.map((root) => `${root}#s`),
    '--report',
    createTempDirectory(),
    '--json',
  ]);
  const { workflowId, equal } = json;
  expect([code, equal]).toEqual([3, false]);

  const verdict = 'The two differ in 2 rows.';
  expect(await expectSuccess(runCli(['status', workflowId, '--json']))).toMatchObject({
    state: 'failed',
    verdict,
    result: { equal },
  });
  const handle = (await connect(getServer('temporal').address)).workflow.getHandle(workflowId);
  await expect(handle.result()).rejects.toMatchObject({ cause: { message: verdict } });
  expect(await (await fleet.ferry.run(workflowId)).result()).toMatchObject({ equal: false, differenceCount: 2 });
});
