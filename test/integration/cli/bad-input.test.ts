import { cpSync, existsSync, readFileSync, rmSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  createTestRoot,
  expectNoWorkingFiles,
  hashFiles,
  isSnapshotPublished,
  listPaths,
} from '../../support/backups.ts';
import { buildExportArgs, createHome, runCli } from '../../support/cli.ts';
import { CORPUS_ROOT } from '../../support/corpus.ts';
import { useFleet } from '../../support/fleet.ts';
import { findFreePort } from '../../support/processes.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { MiB, writeManifest, writeSnapshot } from '../../support/synthetic.ts';
import { getProgramPath } from '../../support/tools.ts';

await requireServers('temporal', 'minio', 'seaweed');

useFleet();

/** Expects the cause on the first line, a next step after it, and no stack trace. */
function expectError({ code, stderr }, expectedCode, cause) {
  expect(stderr).toMatch(cause);
  expect(stderr).toMatch(/^error: .+\n(.+\n)*[A-Z"(].+\n$/im);
  expect(stderr).not.toMatch(/^\s+at /m);
  expect(code).toBe(expectedCode);
}

const getManifestPath = (root) => join(root, '.hbase-snapshot/s/data.manifest');

test.for([
  ['a missing file', (_, file) => rmSync(file), /00000001: missing/],
  ['a short file', (_, file) => truncateSync(file, 100), /00000001: has 100 bytes instead of \d+/],
  [
    'a truncated manifest',
    (root) => truncateSync(getManifestPath(root), readFileSync(getManifestPath(root)).length - 5),
    /manifest of s .* truncated/,
  ],
  ['an empty manifest', (root) => truncateSync(getManifestPath(root), 0), /manifest of s .* truncated/],
  ['no manifest', (root) => rmSync(getManifestPath(root)), /manifest of s .* missing/],
  [
    'a truncated .snapshotinfo',
    (root) => truncateSync(join(root, '.hbase-snapshot/s/.snapshotinfo'), 2),
    /\.snapshotinfo .* is damaged/,
  ],
  [
    'a file name with path traversal',
    (root) => writeManifest(root, 's', [{ name: '../../../../../x' }]),
    /illegal store file name/,
  ],
  [
    'a link with path traversal',
    (root) => writeManifest(root, 's', [{ name: '..=..=ab-cd' }]),
    /illegal store file name/,
  ],
  [
    'a family with path traversal',
    (root) => writeManifest(root, 's', [{ name: 'ab' }], { family: '..' }),
    /illegal column family name/,
  ],
  ['a table with path traversal', (root) => writeManifest(root, 's', [], { table: '../..' }), /illegal table name/],
])('%s exits 3, and nothing is written', async ([, corrupt, cause]) => {
  const [from, to] = [createTempDirectory(), createTestRoot('disk')];
  const files = writeSnapshot(from, 's', [5000, 6000]);
  corrupt(from, join(from, files[1].path.replace('archive/', '')));
  const results = await Promise.all(
    [buildExportArgs('s', from, to), ['verify', `${from}#s`], ['info', `${from}#s`]].map((args) => runCli(args)),
  );
  expectError(results[0], 3, cause);
  expect(results.map(({ code }) => code)).toEqual([3, 3, 3]);
  expect(existsSync(to.url)).toBe(false);
});

test('an unknown name gets a suggestion, and a missing root is reported', async () => {
  const result = await runCli(buildExportArgs('splt', CORPUS_ROOT, createTestRoot('disk'), '--json'));
  expectError(result, 1, /no snapshot splt .*\nDid you mean split\?/);
  expect(result.json.error.kind).toBe('not-found');
  expectError(await runCli(['list', createTestRoot('disk').url]), 1, /does not exist/);
});

test.for([
  [['-target', '../x'], /"\.\.\/x" is not a legal snapshot name/],
  [['-target', '.tmp'], /not a legal snapshot name/],
  [['-copy-to', 's3a://AKIA:hunter2@backup/hbase'], /holds credentials/],
  [['-copy-to', 's3a://AKIA:hunter2/x+y@backup/hbase'], /holds credentials/],
  [['-copy-to', 's3://backup/hbase?secretKey=hunter2'], /holds credentials/],
  [['-copy-to', 's3://backup/hbase', '--endpoint', 'http://me:hunter2@127.0.0.1:1'], /holds credentials/],
  [['-Dfs.s3a.secret.key=hunter2'], /would put a credential/],
  [['-copy-to', 'gs://backup/hbase'], /gs:\/\/ are not supported/],
  [['-copy-to', CORPUS_ROOT], /Source and destination are both/],
  [['-overwite'], /Did you mean --overwrite\?/],
  [['-Dsnapshot.export.skip.temp=true'], /Did you mean snapshot.export.skip.tmp\?/],
  [['-libjars', 'x.jar'], /-libjars is not supported/],
  [['-bandwidth', '0'], /above 0/],
  [['-chmod', '999'], /octal/],
  [['--max-rate', '400Mb'], /bytes per second with a unit/],
  [['-custom-file-grouper', 'com.example.Grouper'], /cannot load Java classes/],
])('%j is a usage error', async ([args, cause]) => {
  const to = createTestRoot('disk');
  const result = await runCli(buildExportArgs('split', CORPUS_ROOT, to, ...args));
  expectError(result, 2, cause);
  expect(result.stderr).not.toContain('hunter2');
  expect(existsSync(to.url)).toBe(false);
});

test.for(['minio', 'seaweed'])('wrong credentials for %s fail the run immediately', async (kind) => {
  const to = createTestRoot(kind);
  const result = await createHome().run(buildExportArgs('split', CORPUS_ROOT, to), {
    env: { AWS_SECRET_ACCESS_KEY: 'hunter2' },
  });
  expectError(result, 1, /AWS_SECRET_ACCESS_KEY/);
  expect(result.stderr).not.toContain('hunter2');
  expect(await listPaths(to)).toEqual([]);
});

test('a missing bucket is reported', async () => {
  const to = { url: 's3://no-such-bucket/hbase', s3: { endpoint: getServer('minio').endpoint } };
  expectError(await runCli(buildExportArgs('split', CORPUS_ROOT, to)), 1, /no-such-bucket.*\nCreate the bucket/);
  expectError(await runCli(['list', to.url, '--endpoint', to.s3.endpoint]), 1, /NoSuchBucket/);
});

test('a user without a name gets a hint to set HADOOP_USER_NAME', async () => {
  const result = await runCli(['list', `webhdfs://127.0.0.1:${await findFreePort()}/hbase`], {
    wrapper: [getProgramPath('util-linux', 'unshare'), '--map-user=54321'],
  });
  expectError(result, 1, /has no user name.*\nSet HADOOP_USER_NAME/);
});

test('a destination that is a file is reported', async () => {
  const to = join(createTempDirectory(), 'file');
  cpSync(getManifestPath(CORPUS_ROOT).replace('/s/', '/split/'), to);
  expectError(await runCli(buildExportArgs('split', CORPUS_ROOT, to)), 1, /not a directory/);
});

test('a full disk ends the run, and with space the same command finishes it', async () => {
  const [from, disk, copy, home] = [createTempDirectory(), createTempDirectory(), createTestRoot('disk'), createHome()];
  const files = writeSnapshot(from, 's', [5000, 20 * MiB]);
  // A small tmpfs in an unprivileged mount namespace, which is removed when the script exits.
  const script = `mount -t tmpfs -o size=12m tmpfs "$DISK" && "$@"; echo "first: $?"; ls "$DISK/.hbase-snapshot"
    mount -o remount,size=40m "$DISK" && "$@" && cp -a "$DISK" "$KEPT"`;
  const wrapper = [getProgramPath('util-linux', 'unshare'), '--map-root-user', '--mount', 'sh', '-c', script, 'sh'];
  const { code, stdout, stderr } = await home.run(buildExportArgs('s', from, disk), {
    wrapper,
    env: { DISK: disk, KEPT: copy.url },
  });
  expect(stderr).toMatch(/no space left on the disk.*\nFree some space/);
  expect(stdout).toMatch(/^first: 1\nExported/);
  expect(code).toBe(0);
  expect(await hashFiles(copy)).toEqual(files);
  expect(await isSnapshotPublished(copy, 's')).toBe(true);
  await expectNoWorkingFiles(copy);
});
