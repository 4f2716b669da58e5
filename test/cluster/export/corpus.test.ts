import { basename } from 'node:path';
import { expect, test } from 'vitest';
import { createTestRoot, expectNoWorkingFiles, hashFiles } from '../../support/backups.ts';
import { corpusCases, getCorpusCase } from '../../support/corpus.ts';
import { useFleet } from '../../support/fleet.ts';
import { getCompleteMobClone } from '../../support/mob.ts';
import { requireServers } from '../../support/servers.ts';

await requireServers('temporal', 'minio', 'seaweed', 'hdfs');

const fleet = useFleet();
const REWRITTEN = { 'ttl-expired': '.snapshotinfo', 'mob-clone': 'data.manifest' };

/** What ExportSnapshot copies, except for the cases in which the corpus's README says that it is wrong. */
async function getExpectedFiles({ version, name, root, expected }) {
  if (version === '1.4.14' && name === 'merged') {
    // It copies nothing. The table has only the files of the regions that were merged, which the snapshot refers to.
    const all = [
      ...(await hashFiles(root, 'archive/data/default/merged')),
      ...(await hashFiles(root, 'data/default/merged')),
    ];
    const hfiles = all.filter(({ path }) => /\/[0-9a-f]{32}$/.test(path));
    return hfiles.map((file) => ({ ...file, path: file.path.replace(/^data/, 'archive/data') }));
  }
  if (name === 'mob-clone') return getCompleteMobClone();
  const { exportedFiles } = expected.unverifiedExport ?? expected;
  return exportedFiles.filter(({ path }) => name !== 'manifest-v1-split' || !/\.[0-9a-f]{32}$/.test(path));
}

async function exportRoundTrip(corpusCase, kinds) {
  const files = await getExpectedFiles(corpusCase);
  const { name, root } = corpusCase;
  const resetTtl = name === 'ttl-expired';
  const metadata = (await hashFiles(root, `.hbase-snapshot/${name}`)).filter(
    ({ path }) => basename(path) !== REWRITTEN[name],
  );
  let from = root;
  for (const to of kinds.map(createTestRoot)) {
    const result = await fleet.export({ snapshot: name, from, to, resetTtl });
    expect(await hashFiles(to)).toEqual(files);
    expect(await hashFiles(to, '.hbase-snapshot')).toEqual(expect.arrayContaining(metadata));
    expect(result).toMatchObject({
      filesCopied: files.length,
      bytesCopied: files.reduce((sum, file) => sum + file.size, 0),
      filesSkipped: 0,
    });
    await expectNoWorkingFiles(to);
    from = to;
  }
  expect(await fleet.verifySnapshot(from, name, { deep: true })).toMatchObject({
    ok: true,
    files: files.length,
    filesWithoutReceipt: 0,
  });
}

test.concurrent.for(corpusCases)('$version $name is exported to S3 and back to disk', (corpusCase) =>
  exportRoundTrip(corpusCase, ['minio', 'disk']),
);

test('a snapshot is exported from disk to disk, to HDFS and back', () =>
  exportRoundTrip(getCorpusCase('split'), ['disk', 'hdfs', 'disk']));

test.for(['split', 'mob', 'namespace-clone', 'manifest-v1-split', 'empty'])(
  '%s is exported through SeaweedFS and HDFS',
  (name) => exportRoundTrip(getCorpusCase(name), ['seaweed', 'seaweed', 'hdfs', 'hdfs', 'minio']),
);
