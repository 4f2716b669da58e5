import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import {
  createDirectorySnapshot,
  deleteDirectorySnapshot,
  listDirectorySnapshots,
} from '../../../src/client/directory-snapshots.ts';
import { parseRoot } from '../../../src/store/registry.ts';
import { runCli } from '../../support/cli.ts';
import {
  createSourceDirectory,
  openWebHdfsDirectory,
  readContents,
  readReplicaAndSnapshot,
} from '../../support/directories.ts';
import { startOzone } from '../../support/lab/ozone.ts';
import { createTempDirectory, createUnusedRoot } from '../../support/roots.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { MiB } from '../../support/webhdfs.ts';
import { createReplicationRun, expectCrashRecovery } from './crash-recovery.ts';

await requireServers('hdfs');

vi.mock('../../../src/store/open.ts', async (original) =>
  (await import('./write-fault-injector.ts')).withWriteFaults(await original()),
);

let ozone: Awaited<ReturnType<typeof startOzone>>;
beforeAll(async () => {
  ozone = await startOzone(createTempDirectory());
  await openWebHdfsDirectory(`${ozone.webUrl}/volume`).mkdir('');
}, 600_000);
afterAll(() => ozone?.stop());

async function createBucket(name) {
  const bucket = openWebHdfsDirectory(`${ozone.webUrl}/volume/${name}`);
  await bucket.mkdir('');
  return bucket;
}

test('snapshots of a bucket are taken, listed and deleted', async () => {
  const bucket = await createBucket('snapshots');
  await bucket.write('inner/file', 'text');
  const { name } = await createDirectorySnapshot(bucket.url);
  await createDirectorySnapshot(bucket.url, 'second');
  expect((await runCli(['list', bucket.url, '--json'])).json.snapshots).toMatchObject([{ name }, { name: 'second' }]);
  await expect(createDirectorySnapshot(bucket.url, 'second')).rejects.toMatchObject({ kind: 'exists' });
  await expect(createDirectorySnapshot(bucket.url, 'Snap_X')).rejects.toMatchObject({
    hint: expect.stringContaining('lower-case'),
    kind: 'usage',
  });
  await expect(createDirectorySnapshot(`${bucket.url}/inner`)).rejects.toThrow(`snapshots of ${bucket.url}.`);
  await expect(listDirectorySnapshots(`${ozone.webUrl}/volume`)).rejects.toThrow(/is not a bucket/);
  await deleteDirectorySnapshot(bucket.url, name);
  await expect(deleteDirectorySnapshot(bucket.url, name)).rejects.toMatchObject({ kind: 'not-found' });
  expect(await bucket.snapshots()).toEqual(['second']);
});

test('after random changes and crashes, the replica of a bucket equals its snapshot', async () => {
  await expectCrashRecovery(await createBucket('random'), createUnusedRoot('disk'), {
    seed: 4,
    rounds: 3,
    appends: false,
  });
});

test('renames are recognised, although files have no ids', async () => {
  const [bucket, root] = [await createBucket('renames'), createUnusedRoot('disk')];
  for (const path of ['a', 'b', 'x/deep']) await bucket.write(path, randomBytes(10));
  await createReplicationRun(bucket, root)();
  for (const step of ['a t', 'b a', 't b', 'x y']) await bucket.rename(...step.split(' '));
  const result = await createReplicationRun(bucket, root)();
  expect(result).toMatchObject({ method: 'diff', filesRenamed: 3, bytesCopied: 0 });
  expect(await readContents(root)).toEqual(await bucket.contents());
});

test('a bucket can be the destination', async () => {
  const source = await createSourceDirectory(getServer('hdfs').webUrl, {
    large: randomBytes(9 * MiB),
    log: 'one',
    'x/file': 'two',
  });
  const root = parseRoot(`${(await createBucket('destination')).url}/replica`);
  await createReplicationRun(source, root)();
  await source.append('log', ' more');
  await source.rename('x', 'y');
  const result = await createReplicationRun(source, root, { delete: true })();
  expect(result).toMatchObject({ method: 'diff', filesRenamed: 1, filesCopied: 1, bytesCopied: 8 });
  const [actual, expected] = await readReplicaAndSnapshot(source, result.snapshot, root);
  expect(actual).toEqual(expected);
});
