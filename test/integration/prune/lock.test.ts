// S3 Object Lock and credentials that cannot delete, on MinIO.

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { snapshotInfo, verifySnapshot } from '../../../src/client/root-snapshots.ts';
import { abortExport } from '../../../src/operations/export/finish.ts';
import { createTestRoot, expectNoWorkingFiles, listPaths, openTestStore } from '../../support/backups.ts';
import { waitUntilTime } from '../../support/processes.ts';
import { beginExport, completeExport, createNightlySource, exportAll, runPrune } from '../../support/pruning.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { createS3Client } from '../../support/s3-servers.ts';
import { getServer, requireServers } from '../../support/servers.ts';

await requireServers('minio');

const { from, getSnapshotPaths } = createNightlySource(4);
const endpoint = getServer('minio').endpoint;
const Bucket = `locked-${crypto.randomUUID()}`;
const s3 = await createS3Client(endpoint);
const READ_WRITE_ACTIONS = [
  'ListBucket',
  'GetObject',
  'PutObject',
  'ListBucketMultipartUploads',
  'ListMultipartUploadParts',
];
const LOCK_ACTIONS = ['GetBucketObjectLockConfiguration', 'PutObjectRetention', 'GetObjectRetention'];

/** A profile with temporary keys that MinIO limits to these actions. */
async function createProfile(name, actions) {
  const Statement = [
    { Effect: 'Allow', Action: actions.map((action) => `s3:${action}`), Resource: ['arn:aws:s3:::*'] },
  ];
  const Policy = JSON.stringify({ Version: '2012-10-17', Statement });
  const body = String(new URLSearchParams({ Action: 'AssumeRole', Version: '2011-06-15', Policy }));
  const headers = { host: new URL(endpoint).host, 'content-type': 'application/x-www-form-urlencoded' };
  const request = { method: 'POST', path: '/', headers, body };
  const signed = await (await s3.config.signer()).sign(request, { signingService: 'sts' });
  const reply = await (await fetch(endpoint, signed)).text();
  const getField = (tag) => new RegExp(`<${tag}>(.*?)<`).exec(reply)[1];
  return `[${name}]\naws_access_key_id=${getField('AccessKeyId')}\naws_secret_access_key=${getField('SecretAccessKey')}\naws_session_token=${getField('SessionToken')}\n`;
}

beforeAll(async () => {
  await s3.createBucket({ Bucket, ObjectLockEnabledForBucket: true });
  const profiles = [
    await createProfile('append', [...READ_WRITE_ACTIONS, ...LOCK_ACTIONS]),
    await createProfile('blind', [...READ_WRITE_ACTIONS, 'DeleteObject', 'GetBucketObjectLockConfiguration']),
  ];
  process.env.AWS_SHARED_CREDENTIALS_FILE = join(createTempDirectory(), 'credentials');
  writeFileSync(process.env.AWS_SHARED_CREDENTIALS_FILE, profiles.join(''));
});

function createLockedRoot() {
  const prefix = crypto.randomUUID();
  const getObjectRef = (path) => ({ Bucket, Key: `${prefix}/${path}` });
  async function getLock(path) {
    const { Mode, RetainUntilDate } = (await s3.getObjectRetention(getObjectRef(path))).Retention;
    return { mode: Mode, until: RetainUntilDate.toISOString() };
  }
  return { to: { url: `s3://${Bucket}/${prefix}`, s3: { endpoint } }, getObjectRef, getLock };
}

const withProfile = (profile, root) => ({ ...root, s3: { ...root.s3, profile } });
const exportWithLock = async (to, snapshot, mode, seconds) =>
  (await completeExport(await beginExport({ snapshot, from, to, lock: { mode, seconds } }))).lock;

test('locks a backup, and only ever strengthens the lock on a shared file', async () => {
  const { to, getLock } = createLockedRoot();
  const first = await exportWithLock(to, 's1', 'GOVERNANCE', 600);
  const own = [
    '.hbase-snapshot/s1/.snapshotinfo',
    '.hbase-snapshot/s1/data.manifest',
    '.snapferry/records/s1/record.json',
  ];
  for (const path of [...getSnapshotPaths('s1'), ...own]) expect(await getLock(path)).toEqual(first);
  expect((await snapshotInfo(to, 's1')).record.lock).toEqual(first);

  const longer = await exportWithLock(to, 's2', 'GOVERNANCE', 1200);
  expect(await Promise.all(getSnapshotPaths('s1').map(getLock))).toEqual([first, longer]);
  const shorter = await exportWithLock(to, 's3', 'GOVERNANCE', 300);
  expect(await Promise.all(getSnapshotPaths('s3').map(getLock))).toEqual([longer, shorter]);
  const stricter = await exportWithLock(to, 's4', 'COMPLIANCE', 100);
  expect(await Promise.all(getSnapshotPaths('s4').map(getLock))).toEqual([
    { ...shorter, mode: 'COMPLIANCE' },
    stricter,
  ]);
  const laxer = await exportWithLock(to, 's4', 'GOVERNANCE', 200);
  expect(await getLock(getSnapshotPaths('s4')[1])).toEqual({ ...laxer, mode: 'COMPLIANCE' });

  await expect(beginExport({ snapshot: 's2', target: 's1', from, to, overwrite: true })).rejects.toThrow(
    /locked until/,
  );
  await expectNoWorkingFiles(to);
});

test('prune keeps locked files, whoever locked them, until the lock expires', async () => {
  const { to, getObjectRef } = createLockedRoot();
  await exportAll(from, to, ['s2', 's4']);
  await exportWithLock(to, 's1', 'GOVERNANCE', 600);
  const setLegalHold = (Status) =>
    s3.putObjectLegalHold({ ...getObjectRef(getSnapshotPaths('s2')[1]), LegalHold: { Status } });
  await setLegalHold('ON');
  await expect(runPrune(withProfile('blind', to), { last: 1 })).rejects.toMatchObject({ kind: 'denied' });

  const result = await runPrune(to, { last: 1 });
  expect(result).toMatchObject({ removed: [{ name: 's2' }], filesRemoved: 0, filesLocked: 1 });
  expect(result.kept[1]).toMatchObject({ name: 's1', reasons: [expect.stringMatching(/^locked until 2/)] });
  expect(await listPaths(to, 'archive')).toEqual(getSnapshotPaths('s1', 's2', 's4'));

  await setLegalHold('OFF');
  const { until } = await exportWithLock(to, 's3', 'COMPLIANCE', 5);
  await waitUntilTime(Date.parse(until));
  expect(await runPrune(to, { last: 1 })).toMatchObject({ removed: [{ name: 's3' }], filesRemoved: 1, filesLocked: 0 });
  expect(await listPaths(to, 'archive')).toEqual(getSnapshotPaths('s1', 's4'));
});

test('a bucket without Object Lock is refused before anything is written', async () => {
  const to = createTestRoot('minio');
  await expect(exportWithLock(to, 's1', 'GOVERNANCE', 60)).rejects.toThrow(/does not have Object Lock/);
  expect(await listPaths(to)).toEqual([]);
});

test('credentials that cannot delete back up, lock, rerun, restore and cancel, and a prune removes their working files', async () => {
  const { to } = createLockedRoot();
  const limited = withProfile('append', to);
  await expect((await openTestStore(limited)).remove(['any'])).rejects.toMatchObject({ kind: 'denied' });
  await (await openTestStore(limited)).write(
    '.hbase-snapshot/.tmp/s1/data.manifest',
    readFileSync(join(from, '.hbase-snapshot/s1/data.manifest')),
  );
  await exportAll(from, limited, ['s1', 's1']);
  await exportWithLock(limited, 's2', 'GOVERNANCE', 600);
  await exportAll(limited, createTestRoot('disk'), ['s1']);
  const cancelled = await beginExport({ snapshot: 's4', from, to: limited });
  await abortExport(cancelled.context, cancelled.sourceInfo);

  expect(await runPrune(to, { last: 1 })).toMatchObject({ removed: [{ name: 's1' }], filesRemoved: 3 });
  expect(await verifySnapshot(to, 's2', { deep: true })).toMatchObject({ ok: true, filesWithoutReceipt: 0 });
  const working = (await listPaths(to)).filter((path) => /\/(\.tmp|runs|leases|readers|collection)\//.test(path));
  expect(working).toEqual([]);
});
