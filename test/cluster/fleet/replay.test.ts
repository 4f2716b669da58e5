// Open runs must finish on the next build. The histories in test/histories represent them.
// Never edit a recorded history: a change that breaks its replay needs a new PROTOCOL_VERSION and a migration.

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { historyToJSON } from '@temporalio/common/proto-utils';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { getFleetSecrets } from '../../../src/client/fleet-keys.ts';
import { PROTOCOL_VERSION } from '../../../src/temporal/protocol.ts';
import { createEncryptionCodec } from '../../../src/workers/payload-encryption.ts';
import { createTestRoot } from '../../support/backups.ts';
import { CORPUS_ROOT } from '../../support/corpus.ts';
import { createSourceDirectory } from '../../support/directories.ts';
import { useFleet } from '../../support/fleet.ts';
import { waitUntil } from '../../support/processes.ts';
import { startS3Proxy } from '../../support/s3-proxy.ts';
import { createConfigWriter } from '../../support/schedules.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { createUniqueName, useHBase } from '../../support/shared-hbase.ts';
import { writeLocalFile } from '../../support/synthetic.ts';
import { connectToTemporal, fetchHistoryTree } from '../../support/temporal.ts';

await requireServers('temporal', 'minio', 'seaweed', 'hdfs', 'hbase');

/** RECORD_HISTORIES=1 writes them. They are valid until PROTOCOL_VERSION changes. */
const HISTORIES = join(import.meta.dirname, `../../histories/protocol-${PROTOCOL_VERSION}`);
const RECORDED_KEY = join(HISTORIES, 'payload-key.txt');
const workflowBundle = { codePath: join(import.meta.dirname, '../../../dist/workflows.bundle.js') };
const fleet = useFleet({ plugins: { groupers: { 'by-name': ({ path }) => path } } });
const hbase = useHBase();
const [from, backupRoot, rowFiles] = [createTestRoot('minio'), createTestRoot('minio'), createTestRoot('minio')];
const [table, clone] = [createUniqueName(), createUniqueName()];
const getTableUrl = (name) => `${hbase.url}/${name}`;
const getDriftSnapshot = (side) => ({ root: from, snapshot: `drift-${side}` });
let client: Awaited<ReturnType<typeof connectToTemporal>>;

beforeAll(async () => {
  Runtime.install({ logger: new DefaultLogger('ERROR'), shutdownSignals: [] });
  client = await connectToTemporal(getServer('temporal').address);
  for (const snapshot of ['split', 'drift-a', 'drift-b']) await fleet.export({ snapshot, from: CORPUS_ROOT, to: from });
  await hbase.client(`create ${table}`, `load ${table} 5`);
});
afterAll(() => client.connection.close());

const startExport = (options = {}) =>
  fleet.ferry.export({ snapshot: 'split', from, to: createTestRoot('seaweed'), ...options });
const waitForCopy = (run) => waitUntil('the copy to start', async () => (await run.status()).done?.bytes > 0);

const scenarios = {
  success: () => startExport(),
  'continue-as-new': () => startExport({ grouper: 'by-name', mappers: 2, historyEvents: 50 }),
  async retry() {
    const proxy = await startS3Proxy(getServer('seaweed').endpoint);
    proxy.onRequest = ({ path }) => (path.includes('/archive/data/') ? { status: 503, code: 'SlowDown' } : undefined);
    const run = await startExport({ to: proxy.before(createTestRoot('seaweed')) });
    await waitUntil('a failed attempt', async () => (await run.status()).notes[0]?.includes('SlowDown'));
    proxy.onRequest = () => {};
    return run;
  },
  async failure() {
    const proxy = await startS3Proxy(getServer('seaweed').endpoint);
    proxy.onRequest = ({ path }) =>
      path.includes('/archive/data/') ? { status: 403, code: 'AccessDenied' } : undefined;
    return startExport({ to: proxy.before(createTestRoot('seaweed')) });
  },
  async controls() {
    const run = await startExport({ maxRate: 5000 });
    await waitForCopy(run);
    await run.pause();
    await waitUntil('the pause', async () => (await run.status()).done.bytes === 0);
    await run.throttle(null);
    await run.resume();
    return run;
  },
  async cancel() {
    const run = await startExport({ maxRate: 5000 });
    await waitForCopy(run);
    await run.cancel();
    return run;
  },
  count: () => fleet.ferry.count(getDriftSnapshot('a')),
  hash: () => fleet.ferry.hash(getDriftSnapshot('a'), createTestRoot('minio')),
  compare: () => fleet.ferry.compare(getDriftSnapshot('a'), getDriftSnapshot('b')),
  verify: () => fleet.ferry.verify(from, 'split'),
};

/** Each depends on the output of the previous ones. */
const tableScenarios = {
  snapshot: () => fleet.ferry.createSnapshot(getTableUrl(table)),
  backup: () => fleet.ferry.backup(getTableUrl(table), { to: backupRoot }),
  restore: () => fleet.ferry.restore({ root: backupRoot, table }, { as: getTableUrl(clone) }),
  replace: () => fleet.ferry.restore({ root: backupRoot, table }, { as: getTableUrl(table), replace: true }),
  async sync() {
    await hbase.client(`put ${clone} extra a:q 1 v`);
    return fleet.ferry.sync(getTableUrl(table), getTableUrl(clone), { apply: true, doDeletes: true });
  },
  undelete: () => fleet.ferry.undelete({ root: backupRoot, table }, getTableUrl(clone), { apply: true }),
  mirror: () => fleet.ferry.mirror(backupRoot, createTestRoot('minio')),
  drill: () => fleet.ferry.drill(backupRoot, { cluster: hbase.url }),
  prune: () => fleet.ferry.prune(backupRoot, { delete: true }),
  async policy() {
    const policy = { cluster: hbase.url, tables: table, cron: '@yearly', keep: { last: 1 }, destinations: ['backups'] };
    await fleet.ferry.policies.apply(
      fleet.loadConfig(createConfigWriter()({ roots: { backups: backupRoot }, policies: { [table]: policy } })),
    );
    return fleet.ferry.policies.run(table).finally(() => fleet.ferry.policies.delete(table));
  },
  'row-export': () => fleet.ferry.exportRows(getTableUrl(table), rowFiles),
  'row-import': () => fleet.ferry.importRows(getTableUrl(clone), rowFiles),
  replicate: async () =>
    fleet.ferry.replicate(
      (await createSourceDirectory(getServer('hdfs').webUrl, { a: Buffer.from('a') })).url,
      createTestRoot('minio'),
    ),
};

/** Omits the host names and paths of the recording machine. */
function serializeHistory(history) {
  const replacements = { identity: 'worker', lastWorkerIdentity: 'worker', stackTrace: '', normalName: 'snapferry' };
  function replaceField(key, value) {
    if (key === 'taskQueue') return { name: 'snapferry' };
    if (key === 'data') return btoa(atob(value).replaceAll(CORPUS_ROOT, '/corpus'));
    return key in replacements ? replacements[key] : value;
  }
  return JSON.stringify(JSON.parse(historyToJSON(history)), replaceField);
}

function parseHistory(text) {
  const history = JSON.parse(text);
  return { workflowId: history.events[0].workflowExecutionStartedEventAttributes.workflowId, history };
}

async function findReplayFailures(histories, secrets) {
  const dataConverter = { payloadCodecs: [createEncryptionCodec(async () => secrets)] };
  const failed = [];
  for await (const { workflowId, error } of Worker.runReplayHistories({ workflowBundle, dataConverter }, histories))
    if (error) failed.push(workflowId);
  return failed;
}

async function expectToReplay(name, run) {
  const error = await run.result().then(
    () => undefined,
    (error) => error,
  );
  expect(error?.kind, `${name}: ${error?.message}`).toBe({ failure: 'denied', cancel: 'cancelled' }[name]);
  const [histories, secrets] = [await fetchHistoryTree(client, run.workflowId), await getFleetSecrets(client)];
  expect(await findReplayFailures(histories, secrets)).toEqual([]);
  if (!process.env.RECORD_HISTORIES) return;
  writeLocalFile(RECORDED_KEY, secrets[0].toString('hex'));
  for (const [index, { history }] of histories.entries())
    writeLocalFile(join(HISTORIES, `${name}-${index}.json`), `${serializeHistory(history)}\n`);
}

test.for(Object.keys(scenarios))('a run with %s replays', async (name) =>
  expectToReplay(name, await scenarios[name]()),
);

test('each run on a table replays', { timeout: 300_000 }, async () => {
  for (const [name, startRun] of Object.entries(tableScenarios)) await expectToReplay(name, await startRun());
});

test('every recorded history replays, and one with another step does not', async () => {
  const paths = readdirSync(HISTORIES, { recursive: true }).filter((path) => path.endsWith('.json'));
  const texts = paths.map((path) => readFileSync(join(HISTORIES, path), 'utf8'));
  const altered = texts
    .find((text) => text.includes('"name":"publishSnapshot"'))
    .replace('"name":"publishSnapshot"', '"name":"other"');
  const secrets = [Buffer.from(readFileSync(RECORDED_KEY, 'utf8'), 'hex')];
  expect(await findReplayFailures(texts.map(parseHistory), secrets)).toEqual([]);
  expect(await findReplayFailures([parseHistory(altered)], secrets)).toHaveLength(1);
});
