// Writes the stored roots of this version: npm run store-roots. It is no part of npm test.

import { existsSync, rmSync } from 'node:fs';
import { hostname, tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { version } from '../../../package.json';
import { readBytes } from '../../../src/store/reading.ts';
import { createTestRoot, listPaths, openTestStore } from '../../support/backups.ts';
import { createSourceDirectory } from '../../support/directories.ts';
import { useFleet } from '../../support/fleet.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { startS3Proxy } from '../../support/s3-proxy.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { useHBase } from '../../support/shared-hbase.ts';
import { writeLocalFile } from '../../support/synthetic.ts';
import { DIRECTORY, readFiles, replaceUrls, SOURCE, STORED, writeUnfinished } from './stored.ts';

await requireServers('temporal', 'minio', 'hdfs', 'hbase');

const fleet = useFleet();
const hbase = useHBase();
const versionDirectory = join(STORED, version);

async function saveRoot(root, name, names) {
  const store = await openTestStore(root);
  // Nothing reads a drill's histories, which name hosts and paths in base64.
  for (const path of (await listPaths(root)).filter((each) => !each.includes('/history-')))
    writeLocalFile(
      join(versionDirectory, name, path),
      replaceUrls({ path, bytes: await readBytes(store, path) }, names),
    );
}

/** Tuesday adds to Monday's files, Wednesday compacts them, and Thursday adds to those. Returns HBase's own scans. */
async function snapshotFourDays(source) {
  const scans = {};
  await hbase.client('create orders');
  for (const [seed, day] of ['monday', 'tuesday', 'wednesday', 'thursday'].entries()) {
    await hbase.client(`load orders 10 ${seed}`, ...(day === 'wednesday' ? ['compact orders'] : []));
    [scans[day]] = await hbase.client('scan orders all', `snapshot orders ${day}`);
    await fleet.export({ snapshot: day, from: hbase.root, to: source });
    await hbase.client(`delete-snapshot ${day}`);
  }
  await hbase.client('drop orders');
  await (await fleet.ferry.prune(source, { delete: true })).result();
  return scans;
}

test(`writes the roots of ${version}`, async () => {
  expect(existsSync(versionDirectory), `${versionDirectory} already exists`).toBe(false);
  const source = createTempDirectory();
  writeLocalFile(join(versionDirectory, 'scans.json'), `${JSON.stringify(await snapshotFourDays(source), null, 2)}\n`);

  const direct = createTestRoot('minio');
  const proxy = await startS3Proxy(direct.s3.endpoint);
  const to = proxy.before(direct);
  for (const snapshot of ['monday', 'tuesday', 'wednesday']) await fleet.export({ snapshot, from: source, to });
  await fleet.holdSnapshot(to, 'monday');
  expect(await (await fleet.ferry.drill(to)).result()).toMatchObject({ passed: true });

  await (await fleet.ferry.prune(source, { keep: { last: 1 }, delete: true })).result();
  rmSync(join(source, '.snapferry'), { recursive: true });
  await saveRoot(source, 'source', {});

  writeUnfinished(source);
  proxy.onRequest = ({ query }) => query.get('partNumber') === '2' && { status: 507, code: 'XMinioStorageFull' };
  await expect(fleet.export({ snapshot: 'unfinished', from: source, to })).rejects.toMatchObject({ kind: 'denied' });

  const directory = await createSourceDirectory(getServer('hdfs').webUrl, { stays: 'stays', 'inner/goes': 'goes' });
  const replica = createTestRoot('minio');
  await (await fleet.ferry.replicate(directory.url, replica)).result();

  const names = {
    [`file://${source}`]: SOURCE,
    [(await openTestStore(directory.url)).url]: DIRECTORY,
    [getServer('temporal').address]: 'temporal:7233',
    [to.url]: 's3://backup/hbase',
    [`?endpoint=${proxy.endpoint}`]: '',
  };
  await saveRoot(direct, 'backups', names);
  await saveRoot(replica, 'replica', names);
  const local = [hostname(), tmpdir(), 'localhost', '127.0.0.1'];
  const leakingFiles = readFiles(versionDirectory).filter(({ bytes }) => local.some((text) => bytes.includes(text)));
  expect(
    leakingFiles.map(({ path }) => path),
    'files that name this machine',
  ).toEqual([]);
});
