import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { createTestRoot, hashFiles } from '../../support/backups.ts';
import { buildExportArgs, runCli } from '../../support/cli.ts';
import { CORPUS_ROOT, getCorpusCase } from '../../support/corpus.ts';
import { useFleet } from '../../support/fleet.ts';
import { createJavaTools } from '../../support/lab.ts';
import { expectSuccess } from '../../support/live.ts';
import { getCompleteMobClone } from '../../support/mob.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { requireServers } from '../../support/servers.ts';

await requireServers('temporal', 'minio', 'hdfs');

useFleet();
let java: Awaited<ReturnType<typeof createJavaTools>>;

beforeAll(async () => {
  const directory = createTempDirectory();
  java = await createJavaTools(directory, {
    sites: { 'hbase-site': { 'hbase.rootdir': `file://${join(directory, 'root')}` } },
  });
});

const toHadoopUrl = ({ url, s3 }) => (s3 ? url.replace('s3:', 's3a:') : `file://${url}`);
const withoutCrcFiles = (files) => files.filter(({ path }) => !path.endsWith('.crc'));
const runExport = (...args) => expectSuccess(runCli([...buildExportArgs(...args), '--json']));

function runTool(name, { s3 }, ...args) {
  return java.output([`org.apache.hadoop.hbase.snapshot.${name}`, ...args], {
    s3Endpoint: s3?.endpoint,
    withS3: Boolean(s3),
  });
}

function exportSnapshot(name, from, to) {
  const roots = ['-copy-from', toHadoopUrl(from), '-copy-to', toHadoopUrl(to)];
  return runTool('ExportSnapshot', from, '-snapshot', name, ...roots, '-no-checksum-verify');
}

async function expectSnapshotInfoToAccept(root, name) {
  const info = await runTool('SnapshotInfo', root, '-remote-dir', toHadoopUrl(root), '-snapshot', name, '-files');
  expect(info).toMatch(/\n[1-9]\d* HFiles/);
  expect(info).not.toMatch(/BAD SNAPSHOT|NOT FOUND|CORRUPTED/);
}

test("HBase's tools read our backup on S3, and we add to the root that ExportSnapshot makes of it", async () => {
  const [ours, theirs] = [createTestRoot('minio'), createTestRoot('disk')];
  const [first, second] = ['split', 'split-clone'].map((name) => getCorpusCase(name).expected.exportedFiles);
  await runExport('split', CORPUS_ROOT, ours);
  await expectSnapshotInfoToAccept(ours, 'split');
  await exportSnapshot('split', ours, theirs);
  expect(withoutCrcFiles(await hashFiles(theirs))).toEqual(first);

  expect(await runExport('split', CORPUS_ROOT, theirs, '-target', 'again')).toMatchObject({
    filesCopied: 0,
    filesSkipped: first.length,
  });
  const added = second.filter(({ path }) => !first.some((file) => file.path === path));
  expect(await runExport('split-clone', CORPUS_ROOT, theirs)).toMatchObject({ filesCopied: added.length });
  expect(await hashFiles(theirs)).toEqual(expect.arrayContaining([...first, ...second]));
});

test("HBase's tools read our backup on disk, including an extended manifest", async () => {
  const [ours, theirs] = [createTestRoot('disk'), createTestRoot('disk')];
  await runExport('mob-clone', CORPUS_ROOT, ours);
  await expectSnapshotInfoToAccept(ours, 'mob-clone');
  await exportSnapshot('mob-clone', ours, theirs);

  // ExportSnapshot copies the unlisted MOB files only under the clone's table.
  expect(await runExport('mob-clone', ours, theirs)).toMatchObject({ filesCopied: 4 });
  expect(withoutCrcFiles(await hashFiles(theirs))).toEqual(await getCompleteMobClone());
});
