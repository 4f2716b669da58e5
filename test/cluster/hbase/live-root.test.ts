import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createTestRoot, expectNoWorkingFiles } from '../../support/backups.ts';
import { buildExportArgs, createHome } from '../../support/cli.ts';
import { getCorpusCase } from '../../support/corpus.ts';
import { startHBase } from '../../support/lab.ts';
import {
  callSharedNameNode,
  createHdfsDirectory,
  expectSuccess,
  listHdfsFiles,
  listHdfsTree,
  writeAsHBase,
} from '../../support/live.ts';
import { waitUntil } from '../../support/processes.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { getServer, requireServers } from '../../support/servers.ts';

await requireServers('minio', 'hdfs');

const EAGER_CLEANER = { 'hbase.master.hfilecleaner.ttl': 3000, 'hbase.master.cleaner.interval': 500 };
const SLOW = { timeout: 600_000 };
const FILES = 16;

let hbase: Awaited<ReturnType<typeof startHBase>>;
let root: { path: string; url: string };
let pins: string;

/** A cluster that runs as the user hbase. The commands run as the HDFS superuser. */
function useCluster({ movePins }) {
  beforeAll(async () => {
    Object.assign(process.env, getServer('hdfs').env);
    root = await createHdfsDirectory('hbase', 'hadoop');
    const workingRoot = movePins && (await createHdfsDirectory('hbase', 'hadoop'));
    pins = workingRoot ? `${workingRoot.path}/working` : `${root.path}/.hbase-snapshot/.tmp`;
    const settings = {
      ...EAGER_CLEANER,
      ...(workingRoot && { 'hbase.snapshot.working.dir': `${workingRoot.url}/working` }),
    };
    hbase = await startHBase(createTempDirectory(), {
      root: root.url,
      hdfs: getServer('hdfs'),
      user: 'hbase',
      settings,
    });
    Object.assign(process.env, hbase.env);
  });
  afterAll(() => hbase?.stop());
}

const exists = async (path) => 'FileStatus' in (await callSharedNameNode(path, 'op=GETFILESTATUS'));

/** Writes an unreferenced file to the archive. */
function writeSentinel(name) {
  return writeAsHBase(root, `archive/data/default/decoy/${'0'.repeat(32)}/a/${name}`);
}

/** Waits until the cleaner has deleted a file that is newer than everything now in the archive. */
async function waitForCleaner() {
  const sentinel = await writeSentinel(randomUUID().replaceAll('-', ''));
  await waitUntil('the cleaner to delete the sentinel file', async () => !(await exists(sentinel)), SLOW.timeout);
}

async function exportAndDropTable() {
  const backup = createTestRoot('minio');
  const loading = ['create orders 4', 'load orders 2000 1 200', 'load orders 2000 2 200', 'snapshot orders nightly'];
  const original = (await hbase.client(...loading, 'scan orders all')).at(-1);
  expect(original).toMatchObject({ rows: 2000, cells: 8000 });
  const args = ['export', '-snapshot', 'nightly', '-copy-to', backup.url, '--endpoint', backup.s3.endpoint, '--json'];
  expect(await expectSuccess(createHome().run(args))).toMatchObject({ source: root.url, filesCopied: FILES });
  await hbase.client('drop orders', 'delete-snapshot nightly');
  await waitUntil(
    'the archived table to be deleted',
    async () => !(await exists(`${root.path}/archive/data/default/orders`)),
  );
  return { backup, original };
}

async function importAcrossRestart() {
  const { backup, original } = await exportAndDropTable();
  const home = createHome();
  const command = home.start(
    buildExportArgs('nightly', backup, root.url, '--max-rate', '20KiB', '-mappers', 1, '--json'),
  );
  const listHeldFiles = () => listHdfsFiles(`${root.path}/.snapferry/staging/nightly/held`);
  const isCopying = async () => /^\S+ Copy/m.test(command.stderr) && (await listHeldFiles()).length > 0;
  await Promise.race([waitUntil('a copied file', isCopying, SLOW.timeout), expectSuccess(command.ended)]);
  const [first] = await listHeldFiles();

  // The cleaner matches by file name, so this shows that it has read the pin.
  const sameNameFile = await writeSentinel(first.pathSuffix);
  await waitForCleaner();
  expect(await exists(sameNameFile)).toBe(true);

  const run = /run (\S+)/.exec(command.stderr)[1];
  await expectSuccess(home.run(['throttle', run, '2KiB']));
  await hbase.restartMaster();
  expect(await exists(`${pins}/nightly`)).toBe(false);
  await waitUntil('the cleaner to delete the unpinned file', async () => !(await exists(sameNameFile)), SLOW.timeout);
  const held = await listHeldFiles();
  expect(held.length).toBeLessThan(FILES);
  await expectSuccess(home.run(['throttle', run, 'off']));

  const result = await expectSuccess(command.ended);
  await waitForCleaner();
  const archived = await listHdfsFiles(`${root.path}/archive/data/default/orders`);
  expect(archived).toHaveLength(FILES);
  expect(result).toMatchObject({
    filesCopied: FILES,
    bytesCopied: archived.reduce((sum, { length }) => sum + length, 0),
  });
  expect(archived.map(({ fileId }) => fileId)).toEqual(expect.arrayContaining(held.map(({ fileId }) => fileId)));
  expect(await listHdfsTree(pins)).toEqual([]);
  await expectNoWorkingFiles(root.url);
  expect((await listHdfsTree(root.path)).filter(({ owner, group }) => owner !== 'hbase' || group !== 'hadoop')).toEqual(
    [],
  );

  const [, cells] = await hbase.client('clone nightly restored', 'scan restored all');
  expect(cells).toEqual(original);
}

describe('a cluster', () => {
  useCluster({ movePins: false });

  test(
    'exports from hbase.rootdir, and imports the dropped table despite the cleaner and a restart',
    SLOW,
    importAcrossRestart,
  );

  test('reads a clone with unlisted MOB files, also after the snapshot is deleted', SLOW, async () => {
    const { root: source, expected } = getCorpusCase('mob-clone');
    const { rows, cells, sha256 } = expected.scans.find(({ options }) => options.versions && !options.raw);
    const [home, copy] = [createHome(), createTestRoot('minio')];
    await expectSuccess(home.run(buildExportArgs('mob-clone', source, copy)));
    await expectSuccess(home.run(buildExportArgs('mob-clone', copy, root.url)));
    await waitForCleaner();
    await expectSuccess(home.run(['verify', `${root.url}#mob-clone`]));

    // The cleaner must run before the first scan, because HBase keeps MOB files open and cached.
    await hbase.client('clone mob-clone pictures', 'delete-snapshot mob-clone');
    await waitForCleaner();
    expect(await hbase.client('scan pictures all')).toEqual([{ rows, cells, sha256 }]);
  });
});

describe('another cluster, with hbase.snapshot.working.dir moved', () => {
  useCluster({ movePins: true });

  test('imports a dropped table despite the cleaner and a restart', SLOW, importAcrossRestart);
});
