import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { createTestRoot, expectNoWorkingFiles, listPaths } from '../../support/backups.ts';
import { createHome } from '../../support/cli.ts';
import { useFleet } from '../../support/fleet.ts';
import { createNightlySource, exportAll } from '../../support/pruning.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { startS3Proxy } from '../../support/s3-proxy.ts';
import { requireServers } from '../../support/servers.ts';
import { corruptFile, writeSnapshot } from '../../support/synthetic.ts';

await requireServers('temporal', 'minio');

const fleet = useFleet();

async function createProxiedBackup() {
  const [from, direct] = [createTempDirectory(), createTestRoot('minio')];
  const files = writeSnapshot(from, 's', [3000, 3000, 3000]);
  await exportAll(from, direct, ['s']);
  const proxy = await startS3Proxy(direct.s3.endpoint);
  return {
    direct,
    proxy,
    files,
    args: ['verify', `${direct.url}#s`, '--endpoint', proxy.endpoint, '--deep', '--json'],
  };
}

test('verify --deep resumes after SIGKILL without reading finished files again', async () => {
  const { direct, proxy, files, args } = await createProxiedBackup();
  const home = createHome();
  proxy.onRequest = ({ path }) => path.endsWith(files[2].path) && new Promise(() => {});
  const first = home.start(args);
  await vi.waitFor(async () => expect(await listPaths(direct, '.snapferry/receipts')).toHaveLength(2), 60_000);
  first.kill();
  await first.ended;

  proxy.onRequest = () => {};
  proxy.calls.length = 0;
  expect(await home.run(args)).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('Resuming'),
    json: { ok: true, files: 3 },
  });
  const readPaths = proxy.calls.map(({ path }) => path).filter((path) => path.includes('/archive/data/'));
  expect(readPaths).toEqual([expect.stringContaining(files[2].path)]);
  await expectNoWorkingFiles(direct);
});

test('verify --deep needs no write access on the embedded server', async () => {
  const { proxy, args } = await createProxiedBackup();
  proxy.onRequest = ({ method }) => !['GET', 'HEAD'].includes(method) && { status: 403, code: 'AccessDenied' };
  expect(await createHome().run(args)).toMatchObject({ code: 0, json: { ok: true, deep: true } });
});

test.for([
  ['verify', (root) => fleet.ferry.verify(root, 's3')],
  ['count', (root) => fleet.ferry.count({ root, snapshot: 's3' })],
  ['drill', (root) => fleet.ferry.drill(root, { snapshot: 's3' })],
])('a %s run records corruption for every backup that shares the file', async ([, startRun]) => {
  const [{ from, getSnapshotPaths }, to] = [createNightlySource(4), createTestRoot('disk')];
  await exportAll(from, to, ['s1', 's3', 's4']);
  corruptFile(join(to.url, getSnapshotPaths('s4')[0]));
  await Promise.allSettled([(await startRun(to)).result()]);
  expect((await fleet.report(to)).tables[0].backups.map(({ state }) => state)).toEqual(['good', 'damaged', 'damaged']);
  expect(await listPaths(to, '.snapferry/staging')).toEqual([]);
});

test('one drill covers the tables of one name from two clusters', async () => {
  const to = createTestRoot('disk');
  for (const name of ['prod', 'staging'])
    await exportAll(join(import.meta.dirname, '../../fixtures/two-clusters', name), to, [name]);
  expect(await (await fleet.ferry.drill(to)).result()).toMatchObject({ passed: true });
  expect((await fleet.report(to)).tables).toMatchObject([
    { drills: [{ snapshot: 'prod' }] },
    { drills: [{ snapshot: 'staging' }] },
  ]);
});
