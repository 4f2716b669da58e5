// The S3 column of docs/permissions.md, with MinIO session policies that grant exactly the listed actions.
import { hash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createTestRoot } from '../../support/backups.ts';
import { runCli } from '../../support/cli.ts';
import { useFleet } from '../../support/fleet.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { createS3Client } from '../../support/s3-servers.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { createUniqueName, useHBase } from '../../support/shared-hbase.ts';

await requireServers('temporal', 'minio', 'hdfs', 'hbase');

const hbase = useHBase();
const fleet = useFleet();
const runToEnd = async (method, ...args) => (await fleet.ferry[method](...args)).result();
const allow = (actions, resource = '*') => ({
  Effect: 'Allow',
  Action: actions.map((action) => `s3:${action}`),
  Resource: [`arn:aws:s3:::${resource}`],
});

const VIEW = allow(['ListBucket', 'GetObject']);
const WRITE = allow(['PutObject', 'ListBucketMultipartUploads', 'ListMultipartUploadParts']);
const ROLES = {
  view: [VIEW],
  backup: [VIEW, WRITE],
  restore: [VIEW, allow(['PutObject'], '*/.snapferry/*')],
  prune: [VIEW, WRITE, allow(['DeleteObject', 'AbortMultipartUpload', 'GetBucketObjectLockConfiguration'])],
};

/** One profile of a credentials file. */
async function assumeRole([name, statements]) {
  const url = new URL(getServer('minio').endpoint);
  const policy = JSON.stringify({ Version: '2012-10-17', Statement: statements });
  const body = String(new URLSearchParams({ Action: 'AssumeRole', Version: '2011-06-15', Policy: policy }));
  const signer = await (await createS3Client(url.origin)).config.signer();
  const unsigned = {
    host: url.host,
    'content-type': 'application/x-www-form-urlencoded',
    'x-amz-content-sha256': hash('sha256', body),
  };
  const { headers } = await signer.sign(
    { method: 'POST', path: '/', headers: unsigned, body },
    { signingService: 'sts' },
  );
  const reply = await (await fetch(url, { method: 'POST', headers, body })).text();
  const getField = (field) => new RegExp(`<${field}>(.+?)<`).exec(reply)?.[1] ?? expect.fail(reply);
  return `[${name}]
aws_access_key_id = ${getField('AccessKeyId')}
aws_secret_access_key = ${getField('SecretAccessKey')}
aws_session_token = ${getField('SessionToken')}
`;
}

test('each role works with exactly its S3 actions', async () => {
  const credentialsFile = join(createTempDirectory(), 'credentials');
  writeFileSync(credentialsFile, (await Promise.all(Object.entries(ROLES).map(assumeRole))).join('\n'));
  process.env.AWS_SHARED_CREDENTIALS_FILE = credentialsFile;
  const [table, restored, repaired, { url, s3 }] = [
    createUniqueName(),
    createUniqueName(),
    createUniqueName(),
    createTestRoot('minio'),
  ];
  const getRoot = (profile) => ({ url, s3: { ...s3, profile } });
  const [cluster, snapshot] = [hbase.url, `${table}-2`];
  await hbase.client(`create ${table}`, `create ${repaired}`, `put ${table} r a:q 1 v`);

  await expect(runToEnd('backup', table, { cluster, to: getRoot('view') })).rejects.toMatchObject({ kind: 'denied' });
  for (const name of [`${table}-1`, snapshot])
    await runToEnd('backup', table, { cluster, to: getRoot('backup'), name });

  for (const args of [
    ['list', url],
    ['verify', `${url}#${snapshot}`],
    ['scan', `${url}#${snapshot}`],
    ['report', url],
  ]) {
    const { code, stderr } = await runCli([...args, '--endpoint', s3.endpoint, '--profile', 'view']);
    expect(code, stderr).toBe(0);
  }

  await runToEnd('sync', { root: getRoot('view'), snapshot }, `${cluster}/${repaired}`, { apply: true });
  await runToEnd('restore', { root: getRoot('restore'), snapshot }, { cluster, as: restored });
  expect(await hbase.client(`cells ${repaired}`, `cells ${restored}`)).toEqual([['r a:q 1 v'], ['r a:q 1 v']]);
  expect(await runToEnd('drill', getRoot('restore'), { cluster })).toMatchObject({ passed: true });

  await runToEnd('prune', getRoot('prune'), { keep: { last: 1 }, delete: true });
  expect((await fleet.listSnapshots(getRoot('view'))).snapshots.map(({ name }) => name)).toEqual([snapshot]);
});
