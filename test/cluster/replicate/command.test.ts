import { randomBytes, randomUUID } from 'node:crypto';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { REPLICA_TARGET } from '../../../src/operations/replicate/context.ts';
import { acquireRootLease } from '../../../src/repository/lease.ts';
import { openStore } from '../../../src/store/open.ts';
import { createHome, runCli } from '../../support/cli.ts';
import {
  createRandomMutator,
  createSeededRandom,
  createSourceDirectory,
  openWebHdfsDirectory,
  readContents,
  readReplicaAndSnapshot,
} from '../../support/directories.ts';
import { useFleet } from '../../support/fleet.ts';
import { waitUntil } from '../../support/processes.ts';
import { createUnusedRoot } from '../../support/roots.ts';
import { startS3Proxy } from '../../support/s3-proxy.ts';
import { createConfigWriter } from '../../support/schedules.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { connectToTemporal, fetchHistories } from '../../support/temporal.ts';
import { MiB } from '../../support/webhdfs.ts';

await requireServers('temporal', 'minio', 'hdfs');

const fleet = useFleet();
const { webUrl } = getServer('hdfs');

test('the command resumes after a kill within a large file and during renames', async () => {
  const [source, root, home] = [await createSourceDirectory(webUrl), createUnusedRoot('minio'), createHome()];
  const applyChanges = createRandomMutator(source, createSeededRandom(5));
  await applyChanges(15);
  await source.write('large', randomBytes(17 * MiB));
  const proxy = await startS3Proxy(getServer('minio').endpoint);
  const args = ['replicate', source.url, `s3://backup${root.path}`, '--endpoint', proxy.endpoint, '--delete', '--json'];
  async function killAndResume(matches) {
    const command = home.start(args);
    proxy.onRequest = (call) => (matches(call) && command.kill() ? 'cut' : undefined);
    expect((await command.ended).code).toBe('SIGKILL');
    proxy.onRequest = () => {};
    const { code, stderr, json } = await home.run(args);
    expect(code, stderr).toBe(0);
    expect(stderr).toContain('Resuming');
    const [actual, expected] = await readReplicaAndSnapshot(source, json.snapshot, root);
    expect(actual).toEqual(expected);
    expect(await source.snapshots()).toEqual([json.snapshot]);
    return json;
  }

  const first = await killAndResume((call) => call.query.get('partNumber') === '3');
  expect(proxy.calls.filter((call) => call.query.get('partNumber') === '1')).toHaveLength(1);
  await applyChanges(10);
  await source.rename('large', 'larger');
  const second = await killAndResume((call) => call.method === 'POST' && call.query.has('delete'));
  expect(second).toMatchObject({ method: 'diff', base: first.snapshot });
  expect(second.bytesCopied).toBeLessThan(MiB);
});

test('cancelling a throttled run keeps the base, and the history contains no file names', async () => {
  const [source, root] = [await createSourceDirectory(webUrl, { 'marker-name': 'text' }), createUnusedRoot('disk')];
  const { snapshot: base, workflowId } = await (await fleet.ferry.replicate(source.url, root.path)).result();
  const [history] = await fetchHistories(await connectToTemporal(getServer('temporal').address), workflowId);
  const payloads = history.events.flatMap((event) => [
    ...(event.activityTaskScheduledEventAttributes?.input.payloads ?? []),
    ...(event.activityTaskCompletedEventAttributes?.result.payloads ?? []),
  ]);
  const text = payloads.map(({ data }) => Buffer.from(data).toString()).join();
  expect([text.includes(base), text.includes('marker')]).toEqual([true, false]);

  await source.write('slow', randomBytes(2 * MiB));
  const run = await fleet.ferry.replicate(source.url, root.path, { maxRate: 20_000 });
  const { done } = await waitUntil('the copy to start', () =>
    run.status().then((status) => status.done?.bytes && status),
  );
  expect(done.bytes).toBeLessThan(MiB);
  expect(await source.snapshots()).toHaveLength(2);
  await run.cancel();
  expect(await source.snapshots()).toEqual([base]);
  expect(Object.keys(await readContents(root))).toEqual(['marker-name']);
  expect(readdirSync(join(root.path, '.snapferry/leases'))).toEqual([]);
});

test('a lease held by another state directory blocks the run, and the error names its holder', async () => {
  const [source, root] = [await createSourceDirectory(webUrl), createUnusedRoot('disk')];
  const store = await openStore(root);
  const renew = () => acquireRootLease(store, REPLICA_TARGET, { owner: 'other', workflowId: 'theirs' });
  await renew();
  let hasEnded = false;
  const outcome = (await fleet.ferry.replicate(source.url, root.path)).result().catch((error) => error);
  outcome.then(() => {
    hasEnded = true;
  });
  await waitUntil('the run to end while the lease is renewed', () => renew().then(() => hasEnded));
  expect((await outcome).message).toContain(`Another run is replicating to ${store.url}: theirs`);
});

test('a directory that does not allow snapshots fails with the command that enables them', async () => {
  const name = `${randomUUID()} it's`;
  const [directory, root] = [openWebHdfsDirectory(`${webUrl}/${name}`), createUnusedRoot('disk')];
  await directory.mkdir('');
  const hint = expect.stringContaining(`hdfs dfsadmin -allowSnapshot '/${name.replace("'", "'\\''")}'`);
  await expect((await fleet.ferry.replicate(directory.url, root.path)).result()).rejects.toMatchObject({ hint });
  await expect(fleet.createDirectorySnapshot(directory.url)).rejects.toMatchObject({ hint });
  expect(await runCli(['list', directory.url])).toMatchObject({ code: 0, stderr: hint });
  expect(existsSync(root.path)).toBe(false);
  await expect(fleet.ferry.replicate(root.path, directory.url)).rejects.toMatchObject({ kind: 'usage' });
});

test('snapshots of a directory are taken, listed and deleted', async () => {
  const source = await createSourceDirectory(webUrl, { 'inner/file': 'text' });
  const name = 'before & after 100%';
  expect((await runCli(['snapshot', 'create', source.url, name, '--json'])).json).toMatchObject({ name });
  const second = await fleet.createDirectorySnapshot(source.url);
  expect((await runCli(['list', source.url])).stdout).toMatch(new RegExp(`${name} .*\n${second.name} `));
  await expect(fleet.createDirectorySnapshot(source.url, name)).rejects.toMatchObject({ kind: 'exists' });
  await expect(fleet.createDirectorySnapshot(source.url, 'a/b')).rejects.toMatchObject({ kind: 'usage' });
  await expect(fleet.deleteDirectorySnapshot(`${source.url}/inner`, name)).rejects.toMatchObject({ kind: 'refused' });
  expect(await runCli(['snapshot', 'delete', `${source.url}#${second.name}`])).toMatchObject({ code: 0 });
  await expect(fleet.deleteDirectorySnapshot(source.url, second.name)).rejects.toMatchObject({ kind: 'not-found' });
  expect(await source.snapshots()).toEqual([name]);
});

test('a policy replicates on schedule, and retains its last two snapshots and all foreign ones', async () => {
  const [source, root, name] = [
    await createSourceDirectory(webUrl, { old: 'text' }),
    createUnusedRoot('disk'),
    `My_${randomUUID()}`,
  ];
  await fleet.createDirectorySnapshot(source.url, 'by-hand');
  const write = createConfigWriter();
  const apply = (policies) => fleet.ferry.policies.apply(fleet.loadConfig(write({ policies })));
  onTestFinished(() => apply({}));
  const policy = { directory: source.url, every: '2s', keep: { last: 2 }, destinations: root.path, delete: true };
  await apply({ [name]: policy });
  const getStatus = async () => (await fleet.ferry.policies.list()).find((item) => item.name === name);
  await waitUntil('a scheduled run', async () => (await getStatus()).lastSuccess);
  await fleet.ferry.policies.pause(name);
  const runPolicy = async () => (await fleet.ferry.policies.run(name)).result();
  // This run may attach to a scheduled run.
  await runPolicy();
  await source.remove('old');
  await source.write('new', 'other');
  const earlier = await runPolicy();
  const { backups, pruned } = await runPolicy();

  expect(await readContents(root)).toEqual(await source.contents());
  expect(pruned).toMatchObject([{ snapshotsKept: 2, snapshotsRemoved: 1 }]);
  const expected = ['by-hand', earlier.backups[0].snapshot, ...backups.map(({ snapshot }) => snapshot)];
  expect((await source.snapshots()).sort()).toEqual(expected.sort());
  // Ozone's naming rule.
  for (const snapshot of expected) expect(snapshot).toMatch(/^[a-z0-9-]{3,63}$/);
});
