import { randomBytes, randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { openBareStore, openStore } from '../../../src/store/open.ts';
import { concatChunks, readBytes } from '../../../src/store/reading.ts';
import { parseRoot } from '../../../src/store/registry.ts';
import { expectNoWorkingFiles, hashFiles, listPaths } from '../../support/backups.ts';
import { buildExportArgs, createHome } from '../../support/cli.ts';
import { createJavaTools, startHdfs } from '../../support/lab.ts';
import { expectSuccess } from '../../support/live.ts';
import { waitUntil } from '../../support/processes.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { requireServers } from '../../support/servers.ts';
import { testFileSystemContract } from '../../support/store-contract.ts';
import { writeSnapshot } from '../../support/synthetic.ts';
import {
  callNameNode,
  createStallingBody,
  expectFileContent,
  finishUpload,
  MiB,
  splitIntoParts,
} from '../../support/webhdfs.ts';

await requireServers('hdfs');

const large = randomBytes(25 * MiB + 123);
const parts = splitIntoParts(large);
// One cluster encrypts data transfer, and its WebHDFS is unencrypted.
const hadoop = { 'dfs.blocksize': '5m', 'dfs.encrypt.data.transfer': 'false' };
const createRoot = (url) => parseRoot(`${url}/${randomUUID()}`, { hadoop });
let hdfs: Awaited<ReturnType<typeof startHdfs>>;

function useHdfs(options) {
  beforeAll(async () => {
    const directory = createTempDirectory();
    hdfs = await startHdfs(directory, await options(directory));
    Object.assign(process.env, hdfs.env);
  });
  afterAll(() => hdfs?.stop());
}

/** Restarts a DataNode in the middle of the second part, and returns the offset at which the upload resumed. */
async function uploadAcrossRestart(store) {
  const upload = await store.upload('f', large.length);
  const token = await upload.append(parts[0]);
  const body = createStallingBody(parts[1]);
  const appended = upload.append(body).catch((error) => expect(error.kind).toBe('unavailable'));
  await body.stalled;
  await hdfs.restartDataNode();
  body.resume();
  await appended;
  await upload.close();

  const resumed = await waitUntil('the upload', async () => {
    const attempt = await store.upload('f', large.length, {}, { offset: parts[0].length, token });
    await finishUpload(attempt, large);
    return attempt;
  });
  await expectFileContent(store, 'f', large);
  return resumed.offset;
}

describe('two NameNodes', () => {
  useHdfs(() => ({ ha: true, settings: { 'dfs.namenode.state.context.enabled': true } }));

  test('over both protocols a new file is visible although the first NameNode is an Observer that lacks it', async () => {
    const runAdmin = (...args) => hdfs.output(['org.apache.hadoop.hdfs.tools.DFSHAAdmin', ...args], { withS3: false });
    const getWebAddress = (id) => hdfs.sites['hdfs-site'][`dfs.namenode.http-address.lab.${id}`];
    const isFirstStandby = (await callNameNode(`webhdfs://${getWebAddress('nn1')}`, '/', 'op=GETFILESTATUS'))
      .RemoteException;
    const [observer, active] = isFirstStandby ? ['nn1', 'nn2'] : ['nn2', 'nn1'];
    await runAdmin('-transitionToObserver', observer);
    onTestFinished(() => runAdmin('-transitionToStandby', observer));

    const root = createRoot(hdfs.webUrl);
    await (await openStore(root)).write('f', Buffer.of(1));
    const staleReply = await callNameNode(`webhdfs://${getWebAddress(observer)}`, `${root.path}/f`, 'op=GETFILESTATUS');
    expect(staleReply.RemoteException.exception).toBe('FileNotFoundException');
    const observerFirst = { 'dfs.ha.namenodes.lab': `${observer},${active}`, 'dfs.webhdfs.socket.read-timeout': '59s' };
    for (const scheme of ['hdfs', 'webhdfs']) {
      const store = await openStore({
        ...root,
        scheme,
        hadoop: { ...observerFirst, 'dfs.client.socket-timeout': '59s' },
      });
      expect(await store.stat('f')).toMatchObject({ size: 1 });
    }
  });

  test('an upload survives the restart of the only DataNode that holds its block', async () => {
    await uploadAcrossRestart(await openStore({ ...createRoot(hdfs.url), hadoop: {} }));
  });

  test('an export survives a failover and the restart of the DataNode', { timeout: 600_000 }, async () => {
    const [disk, home] = [createTempDirectory(), createHome()];
    const files = writeSnapshot(disk, 's', Array(12).fill(MiB / 4));
    const [from, to] = [`hdfs://lab/${randomUUID()}`, `hdfs://lab/${randomUUID()}`];
    await expectSuccess(home.run(buildExportArgs('s', disk, from)));

    const command = home.start(buildExportArgs('s', from, to, '--max-rate', '64KiB', '-mappers', 1, '--json'));
    const countCopied = async () => (await listPaths(to, 'archive')).length;
    await waitUntil('the first file', countCopied, 300_000);
    const run = /run (\S+)/.exec(command.stderr)[1];
    await expectSuccess(home.run(['throttle', run, '16KiB']));
    await hdfs.failOver();
    await hdfs.restartDataNode();
    expect(await countCopied()).toBeLessThan(files.length);
    await expectSuccess(home.run(['throttle', run, 'off']));
    expect(await expectSuccess(command.ended)).toMatchObject({ filesCopied: files.length });
    expect(await hashFiles(to)).toEqual(files);
    await expectNoWorkingFiles(to);
  });

  test.for([
    { scheme: 'webhdfs', kill: false },
    { scheme: 'webhdfs', kill: true },
    { scheme: 'hdfs', kill: true },
  ])('reads and an upload survive a failover with %o', async (options) => {
    const store = await openStore(createRoot(`${options.scheme}://lab`));
    await store.write('old', large);
    const reading = store.read('old')[Symbol.asyncIterator]();
    const { value: head } = await reading.next();
    const upload = await store.upload('new', large.length);
    const token = await upload.append(parts[0]);
    const body = createStallingBody(parts[1]);
    const appended = upload.append(body).catch((error) => expect(error.kind).toBe('unavailable'));
    await body.stalled;

    await hdfs.failOver(options);
    if (options.kill) onTestFinished(hdfs.startStandby);
    body.resume();
    await appended;
    expect(Buffer.concat([head, await concatChunks({ [Symbol.asyncIterator]: () => reading })]).equals(large)).toBe(
      true,
    );
    const resumed = await store.upload('new', large.length, {}, { offset: parts[0].length, token });
    expect(resumed.offset).toBe(parts[0].length);
    await finishUpload(resumed, large);
    await expectFileContent(store, 'new', large);
  });
});

describe('one NameNode', () => {
  const runTool = (name, ...args) => hdfs.output([`org.apache.hadoop.${name}`, ...args], { withS3: false });
  const requestAsUser = (path, query, method?) =>
    callNameNode(hdfs.webUrl, path, `${query}&user.name=${userInfo().username}`, method);
  useHdfs(async (directory) => {
    const provider = `jceks://file${join(directory, 'keys.jceks')}`;
    const keyShell = ['org.apache.hadoop.crypto.key.KeyShell', 'create', 'zone', '-provider', provider];
    await (await createJavaTools(directory)).output(keyShell, { withS3: false });
    const settings = {
      'hadoop.security.key.provider.path': provider,
      'dfs.namenode.ec.system.default.policy': 'XOR-2-1-1024k',
      'dfs.block.access.token.enable': true,
      'dfs.encrypt.data.transfer': true,
      'dfs.encrypt.data.transfer.cipher.suites': 'AES/CTR/NoPadding',
    };
    return { dataNodes: 2, settings };
  });

  test('an encryption zone accepts a resumed upload and an append, and stores no plaintext', async () => {
    const root = createRoot(hdfs.url);
    await requestAsUser(root.path, 'op=MKDIRS', 'PUT');
    await runTool('hdfs.tools.CryptoAdmin', '-createZone', '-keyName', 'zone', '-path', root.path);
    const store = await openStore(root);
    const token = await (await store.upload('f', large.length)).append(parts[0]);
    await finishUpload(await store.upload('f', large.length, {}, { offset: parts[0].length, token }), large);
    expect((await requestAsUser(`${root.path}/f`, 'op=GETFILESTATUS')).FileStatus.encBit).toBe(true);
    await expectFileContent(store, 'f', large);

    const other = await openStore(root);
    await other.write('small', large.subarray(0, 1000));
    await other.fileSystem.append('small', 1000, large.subarray(1000, 2000));
    await expectFileContent(other, 'small', large.subarray(0, 2000));
    const raw = await openStore({ ...root, scheme: 'webhdfs', authority: '', path: `/.reserved/raw${root.path}` });
    const stored = await readBytes(raw, 'small');
    expect([0, 1000].map((offset) => stored.includes(large.subarray(offset, offset + 16)))).toEqual([false, false]);

    const strict = await openStore({ ...root, hadoop: {} });
    const refusal = { kind: 'refused', message: expect.stringMatching(/encryption zone.*unencrypted/) };
    await expect(readBytes(strict, 'small')).rejects.toMatchObject(refusal);
    await expect(strict.write('g', Buffer.of(1))).rejects.toMatchObject(refusal);
    const withoutSiteFiles = await openStore({ ...root, hadoop: { 'snapferry.conf.dir': createTempDirectory() } });
    const hint = expect.stringContaining('dfs.namenode.http-address');
    await expect(readBytes(withoutSiteFiles, 'small')).rejects.toMatchObject({ kind: 'usage', hint });
  });

  test('a file with other checksum settings is read and copied', async () => {
    const [root, file] = [createRoot(hdfs.url), join(createTempDirectory(), 'f')];
    writeFileSync(file, parts[0].subarray(0, 300_001));
    const store = await openStore(root);
    await store.fileSystem.makeDirectory('');
    await runTool('fs.FsShell', '-Ddfs.checksum.type=CRC32', '-Ddfs.bytes-per-checksum=1024', '-put', file, root.path);
    await store.write('copy', { length: 300_000, chunks: store.read('f', { offset: 1 }) });
    await expectFileContent(store, 'copy', parts[0].subarray(1, 300_001));
  });

  test('an erasure-coded directory accepts writes and uploads', async () => {
    const root = createRoot('hdfs://');
    await requestAsUser(root.path, 'op=MKDIRS', 'PUT');
    await requestAsUser(root.path, 'op=SETECPOLICY&ecpolicy=XOR-2-1-1024k', 'PUT');
    const store = await openStore(root);
    await store.write('small', parts[3]);
    const broken = await store.upload('large', large.length);
    await broken.append(parts[0]);
    await broken.close();
    await finishUpload(await store.upload('large', large.length), large);
    expect((await requestAsUser(`${root.path}/large`, 'op=GETFILESTATUS')).FileStatus.ecBit).toBe(true);
    await expectFileContent(store, 'large', large);
  });

  test('safe mode is a transient error', async () => {
    const store = await openBareStore(createRoot(hdfs.url));
    await runTool('hdfs.tools.DFSAdmin', '-safemode', 'enter');
    const error = await store.write('f', parts[3]).catch((failure) => failure);
    await runTool('hdfs.tools.DFSAdmin', '-safemode', 'leave');
    expect(error).toMatchObject({ kind: 'unavailable', message: expect.stringContaining('safe mode') });
  });

  describe('behind HttpFS', () => {
    let gateway: string;
    beforeAll(async () => {
      gateway = await hdfs.startHttpFs();
    });

    testFileSystemContract(() => createRoot(gateway));

    test('files are written, resumed, checked and read', async () => {
      const store = await openStore(createRoot(gateway));
      await store.write('d/a b%41', Buffer.from('one'));
      await expect(store.write('d/a b%41', Buffer.from('two'))).rejects.toMatchObject({ kind: 'exists' });
      await expect(store.write('d', Buffer.from('two'))).rejects.toMatchObject({ kind: 'exists' });
      expect(String(await readBytes(store, 'd/a b%41', { offset: 1, length: 9 }))).toBe('ne');
      expect(String(await readBytes(store, 'd/a b%41', { offset: 3 }))).toBe('');
      await expect(readBytes(store, 'missing')).rejects.toMatchObject({ kind: 'not-found' });

      const token = await (await store.upload('f', large.length)).append(parts[0]);
      const resumed = await store.upload('f', large.length, {}, { offset: parts[0].length, token });
      expect(resumed.offset).toBe(parts[0].length);
      const written = await finishUpload(resumed, large);
      expect((await store.list('')).files).toEqual([written]);
      await expectFileContent(store, 'f', large);
    });
  });

  test('an upload over WebHDFS survives the restart of one of its two DataNodes', async () => {
    const store = await openStore({
      ...createRoot(hdfs.webUrl),
      hadoop: { 'dfs.blocksize': '7m', 'dfs.replication': '2' },
    });
    expect(await uploadAcrossRestart(store)).toBe(parts[0].length);
  });
});
