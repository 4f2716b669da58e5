import { expect, test } from 'vitest';
import { createTestRoot, expectNoWorkingFiles, listPaths } from '../../support/backups.ts';
import { buildExportArgs, runCli } from '../../support/cli.ts';
import { useFleet } from '../../support/fleet.ts';
import { createNightlySource } from '../../support/pruning.ts';
import { requireServers } from '../../support/servers.ts';

await requireServers('temporal', 'minio');

const fleet = useFleet();
const { from, getSnapshotPaths } = createNightlySource(4);

test('prune reports, deletes with --delete, and keeps a backup on hold', async () => {
  const to = createTestRoot('minio');
  for (const snapshot of ['s1', 's3', 's4']) await fleet.export({ snapshot, from, to, policy: 'nightly' });
  const server = ['--endpoint', to.s3.endpoint];
  const prune = ['prune', to.url, ...server, '--policy', 'nightly', '--keep-daily', 1, '--time-zone', 'America/Lima'];
  expect(await runCli(['hold', `${to.url}#s1`, ...server])).toMatchObject({ code: 0, stdout: 's1 is on hold.\n' });

  const { stdout } = await runCli(prune);
  expect(stdout).toMatch(/keep +s4 +t +2026-01-04T00:00:00Z +daily 2026-01-03\nremove +s3 .*\nkeep +s1 .* on hold\n/);
  expect(stdout).toMatch(/Would remove 1 of 3 snapshots and 1 file .*\nNothing was deleted/);
  expect(await runCli([...prune, '--delete', '--json'])).toMatchObject({
    code: 0,
    json: { deleted: true, removed: [{ name: 's3' }], filesRemoved: 1 },
  });

  expect((await runCli(['hold', `${to.url}#s1`, ...server, '--release', '--json'])).json).toEqual({
    snapshot: 's1',
    held: false,
  });
  const options = { keep: { last: 1 }, policy: 'nightly' };
  expect(await (await fleet.ferry.prune(to, options)).result()).toMatchObject({ deleted: false, filesRemoved: 2 });
  await (await fleet.ferry.prune(to, { ...options, delete: true })).result();
  expect(await listPaths(to, 'archive')).toEqual(getSnapshotPaths('s4'));
  await expectNoWorkingFiles(to);
});

test.for([
  [['prune', from, '--keep-last', '-1'], /non-negative integer/],
  [['prune', from, '--time-zone', 'Berlin', '--delete'], /not a time zone/],
  [buildExportArgs('s1', from, `${from}/copy`, '--lock-for', '30d'), /requires an S3 destination/],
  [buildExportArgs('s1', from, `${from}/copy`, '--lock-for', '6m'), /Write min for minutes/],
])('wrong usage exits 2 (%#)', async ([args, message]) => {
  expect(await runCli(args)).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
});
