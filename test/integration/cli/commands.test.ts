import { readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createTestRoot, expectNoWorkingFiles, hashFiles, listPaths } from '../../support/backups.ts';
import { buildExportArgs, createHome, runCli } from '../../support/cli.ts';
import { CORPUS_ROOT, getCorpusCase } from '../../support/corpus.ts';
import { useFleet } from '../../support/fleet.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { createS3Client, S3_KEYS, startMinio } from '../../support/s3-servers.ts';
import { requireServers } from '../../support/servers.ts';
import { buildRegion, corruptFile, MiB, writeLocalFile, writeManifest } from '../../support/synthetic.ts';

await requireServers('temporal', 'minio');

const fleet = useFleet();

test("ExportSnapshot's command line works as typed, and prints its counters", async () => {
  const to = createTestRoot('minio');
  const { code, stdout, stderr } = await runCli([
    'export',
    `-Dfs.s3a.endpoint=${new URL(to.s3.endpoint).host}`,
    ...[
      '-D',
      'exportsnapshot.to.fs.s3a.connection.ssl.enabled=false',
      '-Dmapreduce.job.queuename=backup',
      '-Dsnapshot.export.skip.tmp=true',
    ],
    ...['-Dmapreduce.job.name=Nightly *split*', `-Dhbase.rootdir=file://${CORPUS_ROOT}`],
    ...[
      '-snapshot',
      'split',
      '--copy-to',
      to.url.replace('s3:', 's3a:'),
      '-mappers',
      4,
      '-bandwidth=25',
      '-no-checksum-verify',
      '-chuser',
      'hbase',
    ],
  ]);
  expect(code, stderr).toBe(0);
  expect(stderr).toContain('Ignoring -Dmapreduce.job.queuename: no MapReduce job runs.');
  expect(stderr).toContain('Ignoring -chuser');
  expect(stdout).toMatch(/BYTES_COPIED=102229\n.*FILES_COPIED=8\n {2}FILES_SKIPPED=0\n {2}MISSING_FILES=0/s);
  expect(await hashFiles(to)).toEqual(getCorpusCase('split').expected.exportedFiles);

  const status = await runCli(['status', /Started run (\S+)/.exec(stderr)[1], '--json']);
  expect(status.json).toMatchObject({
    title: 'Nightly *split*',
    state: 'completed',
    cap: 100 * MiB,
    mappers: 4,
    result: { filesCopied: 8 },
  });
});

test('source and destination may have their own servers and keys, which stay out of all output', async () => {
  const keys = { AWS_ACCESS_KEY_ID: 'other-access-key', AWS_SECRET_ACCESS_KEY: 'other-secret-key' };
  const otherServer = await startMinio(createTempDirectory(), keys);
  onTestFinished(otherServer.stop);
  const s3 = await createS3Client(otherServer.endpoint, keys);
  await s3.createBucket({ Bucket: 'backup' });
  const from = createTestRoot('minio');
  await fleet.export({ snapshot: 'split', from: CORPUS_ROOT, to: from });

  const credentials = join(createTempDirectory(), 'credentials');
  writeFileSync(
    credentials,
    `[other]\naws_access_key_id=${keys.AWS_ACCESS_KEY_ID}\naws_secret_access_key=${keys.AWS_SECRET_ACCESS_KEY}\n`,
  );
  const home = createHome();
  const to = { url: from.url, s3: { endpoint: otherServer.endpoint } };
  const result = await home.run(buildExportArgs('split', from, to, '--to-profile', 'other', '--json'), {
    env: { AWS_SHARED_CREDENTIALS_FILE: credentials },
  });
  expect(result.json, result.stderr).toMatchObject({ filesCopied: 8 });
  expect(
    (await s3.listObjectsV2({ Bucket: 'backup', Prefix: `${from.url.split('/').at(-1)}/archive/` })).KeyCount,
  ).toBe(8);

  const state = (await listPaths(home.directory)).map((path) => readFileSync(join(home.directory, path), 'latin1'));
  expect(state.join()).toContain('export-split');
  for (const secret of [keys, S3_KEYS].flatMap(Object.values))
    expect([...state, result.stdout, result.stderr].join().includes(secret)).toBe(false);
});

test('a dry run of 12 TB at 16 x 25 MiB/s estimates 28,610 s and writes nothing', async () => {
  const [from, to] = [createTempDirectory(), createTestRoot('minio')];
  const storeFiles = Array.from({ length: 24 }, (_, index) => ({ name: `a${index}`, fileSize: 5e11 }));
  writeManifest(from, 's', storeFiles);
  for (const { name, fileSize } of storeFiles) {
    const sparse = join(from, 'data/default/t', buildRegion('t').encodedName, 'f', name);
    writeLocalFile(sparse, '');
    truncateSync(sparse, fileSize);
  }
  const args = buildExportArgs('s', from, to, '-mappers', 16, '-bandwidth', 25, '--dry-run');
  expect((await runCli(args)).stdout).toContain('28,610 s');
  expect((await runCli([...args, '--json'])).json).toMatchObject({
    files: 24,
    bytes: 12e12,
    bytesToCopy: 12e12,
    estimatedSeconds: 28_610,
  });
  expect(
    (await runCli(buildExportArgs('s', from, to, '-bandwidth', 400, '--dry-run', '--json'))).json.estimatedSeconds,
  ).toBe(28_610);
  expect(await listPaths(to)).toEqual([]);
});

test.for(['plain', 'empty', 'namespace', 'clone', 'archived', 'ttl-long', 'manifest-v1'])(
  'info on %s prints what SnapshotInfo does',
  async (name) => {
    const { stdout, code } = await runCli(['info', '-snapshot', name, '-remote-dir', CORPUS_ROOT, '-stats', '-files'], {
      env: { TZ: 'UTC' },
    });
    // info prints the target of a link, where SnapshotInfo prints the link.
    const normalizeLines = (text) =>
      text
        .replaceAll('NaN%', '0.00%')
        .replace(/\S+\/(\w+)\/(\S+)=(\w+)-/g, '$2/$3/$1/')
        .split('\n')
        .sort();
    expect(normalizeLines(stdout)).toEqual(
      normalizeLines(readFileSync(join(getCorpusCase(name).directory, 'snapshot-info.txt'), 'utf8')),
    );
    expect(code).toBe(0);
  },
);

test('list shows every snapshot, and names one that it cannot read', async () => {
  expect((await runCli(['list', CORPUS_ROOT, '--json'])).json.snapshots).toHaveLength(50);
  const { stdout } = await runCli(['info', '-list-snapshots', '-remote-dir', CORPUS_ROOT], { env: { TZ: 'UTC' } });
  expect(stdout).toContain('\nsplit                |  2027-01-02T15:28:01 |                    0 | split\n');

  const root = createTempDirectory();
  writeManifest(root, 'good', []);
  writeLocalFile(join(root, '.hbase-snapshot/bad/.snapshotinfo'), 'x');
  writeLocalFile(join(root, '.hbase-snapshot/.tmp/pin/.snapshotinfo'), 'x');
  expect(await runCli(['list', root, '--json'])).toMatchObject({
    code: 3,
    json: { snapshots: [{ name: 'good' }], damaged: [{ name: 'bad' }] },
  });
});

test('verify --deep exits 3 and names a file with one corrupt byte', async () => {
  const to = createTestRoot('disk');
  await runCli(buildExportArgs('split', CORPUS_ROOT, to));
  await expectNoWorkingFiles(to);
  expect(await runCli(['verify', `${to.url}#split`, '--deep'])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('8 files'),
  });
  const [{ path }] = getCorpusCase('split').expected.exportedFiles;
  corruptFile(join(to.url, path));
  expect((await runCli(['verify', `${to.url}#split`])).code).toBe(0);
  const damaged = await runCli(['verify', `${to.url}#split`, '--deep', '--json']);
  expect(damaged).toMatchObject({
    code: 3,
    stderr: expect.stringContaining(path),
    json: { ok: false, problems: [{ path }] },
  });
});
