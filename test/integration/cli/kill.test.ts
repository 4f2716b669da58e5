import { existsSync, globSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { verifySnapshot } from '../../../src/client/root-snapshots.ts';
import { createTestRoot, expectNoWorkingFiles, hashFiles, isSnapshotPublished } from '../../support/backups.ts';
import { buildExportArgs, createHome } from '../../support/cli.ts';
import { waitUntil } from '../../support/processes.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { startS3Proxy } from '../../support/s3-proxy.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { corruptFile, MiB, writeSnapshot } from '../../support/synthetic.ts';

await requireServers('minio', 'seaweed');

const PART = 8 * MiB;

/** The comparison is off by default, because its reads would count as transferred bytes. */
async function setUp(sizes, kind = 'minio', compare = 'off') {
  const from = createTempDirectory();
  const files = writeSnapshot(from, 's', sizes);
  const proxy = await startS3Proxy(getServer(kind).endpoint);
  const directRoot = createTestRoot(kind);
  const args = buildExportArgs('s', from, proxy.before(directRoot), '--json', '--compare', compare);
  return {
    from,
    files,
    proxy,
    direct: directRoot,
    args,
    home: createHome(),
    bytes: files.reduce((sum, file) => sum + file.size, 0),
  };
}

async function expectDone({ home, files }, root, { code, stderr }) {
  expect(code, stderr).toBe(0);
  expect(await hashFiles(root)).toEqual(files);
  expect(await verifySnapshot(root, 's', { deep: true })).toMatchObject({ ok: true, filesWithoutReceipt: 0 });
  await expectNoWorkingFiles(root, files);
  expect(home.server()).toBeUndefined();
}

function listStagedFiles(root) {
  const staging = join(root.url, '.snapferry/staging');
  const paths = existsSync(staging) ? readdirSync(staging, { recursive: true }).map((name) => join(staging, name)) : [];
  return paths.filter((path) => statSync(path, { throwIfNoEntry: false })?.size > MiB);
}

test('one export is killed at every step in turn, and the same command finishes it', { timeout: 400_000 }, async () => {
  const setup = await setUp([5000, 17 * MiB], 'minio', 'sample');
  const { proxy, direct: directRoot, args, home } = setup;
  const matchPut = (pattern) => (call) => call.method === 'PUT' && pattern.test(call.path);
  const matchPost = (parameter) => (call) => call.method === 'POST' && call.query.has(parameter);
  let isPublished = false;
  const killPoints = {
    'taking the lease': matchPut(/\/leases\//),
    'pinning the manifest': matchPut(/\.tmp\/s\/data\.manifest$/),
    'writing the plan': matchPut(/\/runs\/.*\/0\.json$/),
    'opening an upload': matchPost('uploads'),
    'after a part': (call) => call.query.get('partNumber') === '2',
    'completing an upload': matchPost('uploadId'),
    'publishing the manifest': matchPut(/\.hbase-snapshot\/s\/data\.manifest$/),
    'publishing the name': matchPut(/\.hbase-snapshot\/s\/\.snapshotinfo$/),
    'verifying the destination': (call) => isPublished && call.query.get('prefix')?.includes('archive/'),
    comparing: (call) => isPublished && call.method === 'GET' && call.path.includes('/archive/'),
    'writing the record': matchPut(/record\.json$/),
    'removing working files': matchPost('delete'),
  };

  for (const [killPoint, matches] of Object.entries(killPoints)) {
    const command = home.start(args);
    proxy.onReply = (call) => (matches(call) && command.kill() ? 'cut' : undefined);
    expect((await command.ended).code, killPoint).toBe('SIGKILL');
    isPublished = await isSnapshotPublished(directRoot, 's');
    if (isPublished) expect(await verifySnapshot(directRoot, 's'), killPoint).toMatchObject({ ok: true });
  }
  proxy.onReply = () => {};
  const result = await home.run(args);
  await expectDone(setup, directRoot, result);
  expect(result.json).toMatchObject({ filesCopied: 2, bytesCopied: setup.bytes });
});

test.for(['minio', 'seaweed'])(
  'after a kill with its server within two large files, an export resends at most one part of each to %s',
  async (kind) => {
    const setup = await setUp([30 * MiB, 30 * MiB], kind);
    const { proxy, direct: directRoot, args, home, bytes } = setup;
    const command = home.start([...args, '-mappers', 2, '-bandwidth', 10]);
    await waitUntil('most of the bytes', () => proxy.bytes() > 42 * MiB);
    command.kill();
    process.kill(home.server().pid, 'SIGKILL');
    await command.ended;
    expect(await isSnapshotPublished(directRoot, 's')).toBe(false);

    const bytesBefore = proxy.bytes();
    const rerun = home.start(args);
    await waitUntil('the copy to resume', () => proxy.bytes() > bytesBefore + MiB, 15_000);
    await expectDone(setup, directRoot, await rerun.ended);
    expect(proxy.bytes()).toBeLessThan(bytes + 2 * PART + MiB);
  },
);

test('after a kill, an export to disk resumes within the file, unless the staged bytes are corrupt', async () => {
  const setup = await setUp([30 * MiB]);
  const { proxy, direct: directRoot, home, bytes } = setup;
  await home.run(setup.args);
  for (const isCorrupt of [false, true]) {
    const to = createTestRoot('disk');
    const args = buildExportArgs('s', proxy.before(directRoot), to, '--json', '--compare', 'off');
    const command = home.start([...args, '-bandwidth', 12]);
    const readCheckpoint = () => JSON.parse(readFileSync(globSync(`${to.url}/.snapferry/staging/s/checkpoints/*`)[0]));
    await waitUntil('the checkpoint of two parts', () => readCheckpoint().resume.offset >= 2 * PART);
    command.kill();
    await command.ended;
    expect(await hashFiles(to)).toEqual([]);
    if (isCorrupt) corruptFile(listStagedFiles(to)[0]);

    proxy.traffic.length = 0;
    await expectDone(setup, to, await home.run(args));
    if (!isCorrupt) expect(proxy.bytes()).toBeLessThan(bytes - 2 * PART + MiB);
  }
});

test('Ctrl-C leaves a run that status shows, that refuses other settings, and that the same command resumes', async () => {
  const setup = await setUp([20 * MiB]);
  const { proxy, direct: directRoot, args, home } = setup;
  const command = home.start([...args, '-bandwidth', 6]);
  await waitUntil('a part', () => proxy.bytes() > PART + MiB);
  command.kill('SIGINT');
  expect(await command.ended).toMatchObject({ code: 130, stderr: expect.stringContaining('Run the same command') });
  expect(home.server()).toBeUndefined();

  const { runs } = (await home.run(['status', '--json'])).json;
  expect(runs).toMatchObject([
    { state: 'running', step: 'Copy', cap: 6 * MiB, notes: [expect.stringContaining('No process')] },
  ]);
  expect(await home.run([...args, '-reset-ttl'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('resetTtl is false'),
  });

  proxy.traffic.length = 0;
  const result = await home.run(args.map((arg) => arg.replace('s3://', 's3a://')));
  await expectDone(setup, directRoot, result);
  expect(result.json.workflowId).toBe(runs[0].workflowId);
  expect(proxy.bytes()).toBeLessThan(13 * MiB);
});

test.for(['running', 'killed'])('cancel ends a %s export and cleans up', async (state) => {
  const { proxy, direct: directRoot, args, home, files } = await setUp([20 * MiB]);
  const command = home.start([...args, '-bandwidth', 1]);
  await waitUntil('the copy to start', () => proxy.bytes() > 0);
  if (state === 'killed') command.kill();
  const [, workflowId] = /Started run (\S+)/.exec(command.stderr);

  expect(await home.run(['cancel', workflowId])).toMatchObject({ code: 0 });
  expect((await command.ended).code).toBe(state === 'killed' ? 'SIGKILL' : 1);
  expect(await isSnapshotPublished(directRoot, 's')).toBe(false);
  await expectNoWorkingFiles(directRoot, files);
  expect((await home.run(['status', workflowId, '--json'])).json.state).toBe('cancelled');
  expect(home.server()).toBeUndefined();
});
