import { randomBytes, randomUUID } from 'node:crypto';
import { globSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32c } from 'node:zlib';
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { SiteSettings } from '../../../src/hadoop/site-files.ts';
import { formatToken } from '../../../src/hadoop/token-formats.ts';
import { resolveAddress } from '../../../src/store/hdfs/address.ts';
import { findToken } from '../../../src/store/hdfs/tokens.ts';
import { openBareStore, openStore } from '../../../src/store/open.ts';
import { listFilesRecursively, readBytes } from '../../../src/store/reading.ts';
import { parseRoot } from '../../../src/store/registry.ts';
import { hashFiles } from '../../support/backups.ts';
import { buildExportArgs, runCli, startCli } from '../../support/cli.ts';
import { CORPUS_ROOT, getCorpusCase } from '../../support/corpus.ts';
import { startHdfs } from '../../support/lab.ts';
import { waitForRejection, waitUntil, waitUntilTime } from '../../support/processes.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { connectToTemporal, fetchHistories } from '../../support/temporal.ts';
import { expectFileContent, finishUpload, MiB } from '../../support/webhdfs.ts';

await requireServers('temporal', 'hdfs');

const TOKEN_LIFETIME_MS = 10_000;
const bytes = randomBytes(3 * MiB);
const deniedError = (pattern) => ({ kind: 'denied', message: expect.stringMatching(pattern) });
let connectionCount = 0;
let hdfs: Awaited<ReturnType<typeof startHdfs>>;

const SCHEMES = ['hdfs', 'swebhdfs'];
const PROTECTIONS = ['privacy', 'integrity', 'authentication'];

/** A store as a worker with this environment, and no other credentials, would open it. */
function openAs(env, { scheme = 'swebhdfs', path = `/open/${randomUUID()}`, hadoop, open = openStore } = {}) {
  vi.unstubAllEnvs();
  for (const [name, value] of Object.entries({ ...hdfs.env, KRB5_CONFIG: hdfs.kdc.config, ...env }))
    vi.stubEnv(name, value);
  return open(parseRoot(`${scheme}://lab${path}`, { hadoop: { 'snapferry.tls.ca': hdfs.certificates.ca, ...hadoop } }));
}

/** An hdfs:// store. Settings that no other store has give it new connections. */
function openNativeAs(env, hadoop = {}, options = {}) {
  const unique = { 'ipc.client.connect.timeout': String(20_000 + ++connectionCount) };
  return openAs(env, { scheme: 'hdfs', hadoop: { ...unique, ...hadoop }, ...options });
}

/** A token of alice's, in a file written by Hadoop's own tool. */
async function fetchToken(format) {
  const file = join(createTempDirectory(), 'token');
  const args = ['org.apache.hadoop.security.token.DtUtilShell', 'get', 'hdfs://lab', '-renewer', 'alice'];
  await hdfs.output([...args, '-format', format, file], { env: hdfs.kdc.kinit('alice'), withS3: false });
  return { HADOOP_TOKEN_FILE_LOCATION: file };
}

async function expectToWorkAs(user, store) {
  const path = randomUUID();
  await store.write(path, bytes.subarray(0, 1000));
  await expectFileContent(store, path, bytes.subarray(0, 1000));
  expect((await store.fileSystem.getOwner(path)).user).toBe(user);
}

beforeAll(async () => {
  const settings = {
    'dfs.namenode.delegation.token.renew-interval': TOKEN_LIFETIME_MS,
    'dfs.namenode.delegation.token.max-lifetime': 2 * TOKEN_LIFETIME_MS,
    'dfs.replication': 3,
    'hadoop.rpc.protection': PROTECTIONS.join(),
    'dfs.data.transfer.protection': PROTECTIONS.join(),
    // A client would otherwise find the slow DataNode busy, and leave it out of a pipeline.
    'dfs.namenode.redundancy.considerLoad': false,
  };
  const aes = { 'dfs.encrypt.data.transfer.cipher.suites': 'AES/CTR/NoPadding' };
  // The third DataNode encrypts with SASL's own cipher.
  const options = { ha: true, kerberos: true, https: true, dataNodes: 3, dataNodeSettings: [aes, aes], settings };
  hdfs = await startHdfs(createTempDirectory(), options);
  // The first NameNode is left as the standby, so that every login has to get past it.
  await hdfs.failOver();
  await openAs(hdfs.kdc.superuser);
  const root = parseRoot('hdfs://lab/open', { hadoop: { 'snapferry.tls.ca': hdfs.certificates.ca } });
  await (await openStore(root, { attributes: { mode: 0o777 } })).write('first', bytes.subarray(0, 1));
});
afterEach(() => vi.unstubAllEnvs());
afterAll(() => hdfs?.stop());

test.for(SCHEMES)('%s logs in from a ticket cache, and is subject to permissions', async (scheme) => {
  const store = await openAs(hdfs.kdc.kinit('alice'), { scheme });
  await expectToWorkAs('alice', store);
  await finishUpload(await store.upload('f', bytes.length), bytes);
  await expectFileContent(store, 'f', bytes);
  const closed = await openAs(hdfs.kdc.kinit('alice'), { scheme, path: '/closed' });
  await expect(closed.write('f', bytes)).rejects.toMatchObject(deniedError(/Permission denied: user=alice/));
});

test.for(SCHEMES)('%s logs in from a keytab', async (scheme) => {
  await expectToWorkAs(
    'hbase',
    await openAs({ KRB5_CLIENT_KTNAME: hdfs.kdc.keytabs.hbase, KRB5CCNAME: 'MEMORY:test' }, { scheme }),
  );
});

test.for(SCHEMES)('%s gives a hint for missing and expired tickets', async (scheme) => {
  const expectedHint = { hint: expect.stringContaining('kinit') };
  await expect((await openAs({}, { scheme })).stat('f')).rejects.toMatchObject({
    ...deniedError(/no valid credentials/),
    ...expectedHint,
  });
  const shortLivedTicket = hdfs.kdc.kinit('alice', '1s');
  // Ticket times are whole seconds.
  await waitUntilTime(Math.ceil(Date.now() / 1000 + 1) * 1000);
  await expect((await openAs(shortLivedTicket, { scheme })).stat('f')).rejects.toMatchObject({
    ...deniedError(/expired/),
    ...expectedHint,
  });
});

test('uses a token without Kerberos, for its own cluster only, until it expires', async () => {
  const env = await fetchToken('java');
  await expectToWorkAs('alice', await openAs(env));
  await expectToWorkAs('alice', await openNativeAs(env));
  const findTokenForUrl = (url) => findToken(resolveAddress(parseRoot(url), new SiteSettings()));
  expect(await findTokenForUrl('webhdfs://127.0.0.1:1/')).toBeUndefined();
  const store = await openAs({ HADOOP_TOKEN: await findTokenForUrl('hdfs://lab/') });
  await expectToWorkAs('alice', store);
  expect(await waitForRejection('the token to expire', () => store.stat('f'))).toMatchObject(deniedError(/expired/));
  await expect((await openNativeAs(env)).stat('f')).rejects.toMatchObject(deniedError(/expired/));
  await expectToWorkAs('reader', await openNativeAs({ ...env, ...hdfs.kdc.kinit('reader') }));

  writeFileSync(env.HADOOP_TOKEN_FILE_LOCATION, 'HDTS');
  await expect((await openAs(env)).stat('f')).rejects.toMatchObject(deniedError(/unknown format/));
});

test('renews a token, and gets another at its maximum lifetime', async () => {
  const env = await fetchToken('protobuf');
  const renewing = { ...env, ...hdfs.kdc.kinit('alice') };
  const keepBusy = async (milliseconds) => {
    const store = await openAs(renewing);
    const end = Date.now() + milliseconds;
    while (Date.now() < end) {
      await store.stat('f');
      await waitUntilTime(Date.now() + TOKEN_LIFETIME_MS / 30);
    }
    return store;
  };
  await keepBusy(1.1 * TOKEN_LIFETIME_MS);
  await expectToWorkAs('alice', await openAs(env));
  await expectToWorkAs('alice', await keepBusy(0.9 * TOKEN_LIFETIME_MS));
  await expect((await openAs(env)).stat('f')).rejects.toMatchObject(deniedError(/expired/));
});

test('an export logs in with Kerberos, and no token reaches its history, its output or the log', async () => {
  const containsToken = (text) =>
    /delegation=[\w-]/.test(text) ||
    (text.match(/[\w-]{60,}/g) ?? []).some((word) => /delegation/i.test(Buffer.from(word, 'base64url').toString()));
  await openAs(await fetchToken('java'));
  expect(containsToken(await findToken(resolveAddress(parseRoot('hdfs://lab/'), new SiteSettings())))).toBe(true);

  const fleet = { TEMPORAL_ADDRESS: getServer('temporal').address, SNAPFERRY_TASK_QUEUE: randomUUID() };
  await openAs({ ...hdfs.kdc.kinit('alice'), ...fleet });
  const worker = startCli(['worker', '--log-level', 'debug']);
  const [first, second] = [randomUUID(), randomUUID()].map((name) => `hdfs://lab/open/${name}`);
  const trust = `-Dsnapferry.tls.ca=${hdfs.certificates.ca}`;
  const commands = [];
  for (const [from, to] of [
    [CORPUS_ROOT, first],
    [first, second],
    [second, 'hdfs://lab/closed'],
  ])
    commands.push(await runCli(buildExportArgs('plain', from, to, trust)));
  expect(commands.map(({ code }) => code)).toEqual([0, 0, 1]);
  expect(commands[2].stderr).toContain('user=alice');
  const copy = { url: second, hadoop: { 'snapferry.tls.ca': hdfs.certificates.ca } };
  expect(await hashFiles(copy)).toEqual(getCorpusCase('plain').expected.exportedFiles);

  const client = await connectToTemporal(fleet.TEMPORAL_ADDRESS);
  onTestFinished(() => client.connection.close());
  for (const { stdout, stderr } of commands) {
    const histories = await fetchHistories(client, /run (\S+)/.exec(stderr)[1]);
    const history = histories.map((each) => Buffer.from(each.constructor.encode(each).finish()).toString()).join();
    expect(history).toContain('hdfs');
    expect([stdout, stderr, history, worker.stderr].filter(containsToken)).toEqual([]);
  }
});

test('rejects a certificate from an unknown CA, and says how to convert a truststore', async () => {
  const expectedHint = { hint: expect.stringContaining('keytool -list -rfc') };
  await expect((await openAs({}, { hadoop: { 'snapferry.tls.ca': '' } })).stat('f')).rejects.toMatchObject({
    kind: 'denied',
    ...expectedHint,
  });
  await expect(openAs({}, { hadoop: { 'snapferry.tls.ca': hdfs.certificates.keyStore } })).rejects.toMatchObject({
    kind: 'usage',
    ...expectedHint,
  });
});

/** A token of alice's, as a bulk load gets it. */
async function fetchTokenVariable() {
  const store = await openNativeAs(hdfs.kdc.kinit('alice'));
  return { HADOOP_TOKEN: formatToken(await store.fileSystem.getDelegationToken()) };
}

test.for(PROTECTIONS)('hdfs:// works with a ticket and with a token under the protection %s', async (protection) => {
  const hadoop = { 'hadoop.rpc.protection': protection, 'dfs.data.transfer.protection': protection };
  await expectToWorkAs('alice', await openNativeAs(await fetchTokenVariable(), hadoop));

  const store = await openNativeAs(hdfs.kdc.kinit('alice'), hadoop);
  const upload = await store.upload('f', bytes.length);
  await upload.append(bytes.subarray(0, MiB / 4));
  // The length of an open file comes from a DataNode's RPC server, which takes the block token.
  await expectFileContent(store, (await listFilesRecursively(store, ''))[0].path, bytes.subarray(0, MiB / 4));
  await upload.close();
});

test('hdfs:// renews a supplied token', async () => {
  const env = await fetchToken('protobuf');
  const [store, end] = [
    await openNativeAs({ ...env, ...hdfs.kdc.kinit('alice') }),
    Date.now() + 1.05 * TOKEN_LIFETIME_MS,
  ];
  while (Date.now() < end) {
    await store.stat('f');
    await waitUntilTime(Date.now() + TOKEN_LIFETIME_MS / 30);
  }
  await expectToWorkAs('alice', await openNativeAs(env));
});

test("hdfs:// checks the NameNode's principal, and needs no site files", async () => {
  const ticket = hdfs.kdc.kinit('alice');
  const key = 'dfs.namenode.kerberos.principal';
  const store = await openNativeAs(ticket, { [`${key}.pattern`]: 'hdfs/{a,b}*' });
  await expect(store.stat('f')).rejects.toMatchObject(deniedError(/announces the Kerberos principal hdfs\/localhost/));
  for (const hadoop of [{ [key]: 'nn/_HOST@OTHER.TEST' }, { [`${key}.pattern`]: '{nn,hdfs}/*@LAB.TEST' }])
    await expectToWorkAs('alice', await openNativeAs(ticket, hadoop));

  const addresses = Object.entries(hdfs.sites['hdfs-site']).filter(([name]) =>
    /nameservices|ha\.namenodes|rpc-address/.test(name),
  );
  const hadoop = { 'snapferry.conf.dir': createTempDirectory(), ...Object.fromEntries(addresses) };
  await expectToWorkAs('alice', await openNativeAs(ticket, hadoop));
});

test('a read skips corrupt replicas, and reports a block that has no other', async () => {
  const store = await openNativeAs(hdfs.kdc.kinit('alice'));
  const content = randomBytes(70_001);
  await store.write('f', content);
  const replicas = globSync(join(hdfs.directory, 'dn*/**/finalized/**/blk_*[0-9]')).filter((path) =>
    readFileSync(path).equals(content),
  );
  expect(replicas).toHaveLength(3);
  const corrupt = Buffer.from(content).fill(content[70_000] ^ 1, 70_000);
  // Each DataNode in turn has the only intact replica, so each cipher is read.
  for (const intact of replicas) {
    for (const path of replicas) writeFileSync(path, path === intact ? content : corrupt);
    await expectFileContent(store, 'f', content);
  }
  for (const path of replicas) writeFileSync(path, corrupt);
  await expect(readBytes(store, 'f')).rejects.toMatchObject({ kind: 'damaged', hint: expect.stringContaining('fsck') });
});

test('copies survive the loss of a DataNode and a failover, and Hadoop reads and checksums them', async () => {
  const path = `/open/${randomUUID()}`;
  // Without retries, so the client alone must recover.
  const store = await openNativeAs(hdfs.kdc.kinit('alice'), { 'dfs.blocksize': '2m' }, { path, open: openBareStore });
  await store.write('source', bytes);
  // Several copies, so that the DataNode is likely to be at each position of some pipeline.
  const names = ['a', 'b', 'c', 'd', 'e'];
  const uploads = await Promise.all(names.map((name) => store.upload(name, bytes.length)));
  const copyRange = (offset, length) =>
    Promise.all(uploads.map((upload) => upload.append({ length, chunks: store.read('source', { offset, length }) })));
  await copyRange(0, MiB);
  await hdfs.killDataNode();
  onTestFinished(async () => {
    await hdfs.startDataNode();
    await waitUntil('three replicas of a new file', async () => {
      const probe = await openNativeAs(hdfs.kdc.kinit('alice'), {}, { open: openBareStore });
      await probe.write('f', Buffer.of(1));
      return (await probe.hdfs.getBlocks(`${new URL(probe.url).pathname}/f`))[0].hosts.length === 3;
    });
  });
  await copyRange(MiB, MiB / 2);
  // The rest is sent while both NameNodes are standbys.
  const rest = await readBytes(store, 'source', { offset: 1.5 * MiB });
  await hdfs.failOver({ onStandby: () => Promise.all(uploads.map((upload) => upload.append(rest))) });
  await Promise.all(uploads.map((upload) => upload.commit(crc32c(bytes))));
  // A client that does not know of the failure meets it when it sets up a pipeline.
  await (await openNativeAs(hdfs.kdc.kinit('alice'), {}, { path, open: openBareStore })).write('f', bytes);

  const [local, paths] = [createTempDirectory(), [...names, 'f'].map((name) => `${path}/${name}`)];
  const runShell = (...args) => hdfs.output(['org.apache.hadoop.fs.FsShell', ...args], { withS3: false });
  const [checksums] = await Promise.all([
    runShell('-Ddfs.checksum.combine.mode=COMPOSITE_CRC', '-checksum', ...paths),
    runShell('-get', ...paths, local),
  ]);
  expect(checksums.match(/COMPOSITE-CRC32C\s+\w+/g).map((line) => Number.parseInt(line.split(/\s+/)[1], 16))).toEqual(
    paths.map(() => crc32c(bytes)),
  );
  for (const name of [...names, 'f']) expect(readFileSync(join(local, name)).equals(bytes), name).toBe(true);
});
