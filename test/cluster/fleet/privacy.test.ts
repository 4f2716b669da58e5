import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { getFleetSecrets } from '../../../src/client/fleet-keys.ts';
import { useFleet } from '../../support/fleet.ts';
import { waitUntil } from '../../support/processes.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { createConfigWriter, NEW_YEAR, startWebhook } from '../../support/schedules.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { createUniqueName, useHBase } from '../../support/shared-hbase.ts';
import { writeLocalFile } from '../../support/synthetic.ts';
import { connectToTemporal } from '../../support/temporal.ts';

await requireServers('temporal', 'hdfs', 'hbase');

const hbase = useHBase();
const fleet = useFleet();
const CANARY = 'CANARY';

async function connectClient() {
  const client = await connectToTemporal(getServer('temporal').address);
  onTestFinished(() => client.connection.close());
  return client;
}

const toText = (message) => Buffer.from(message.constructor.encode(message).finish()).toString('latin1');

test('no row key, column name or webhook URL enters a history or a schedule', async () => {
  const [source, target, name] = [createUniqueName(), createUniqueName(), createUniqueName()];
  const [input, root, webhook] = [createTempDirectory(), createTempDirectory(), await startWebhook()];
  const toUrl = (table) => `${hbase.url}/${table}`;
  const workflowIds = [];
  async function awaitRun(pendingRun) {
    const started = await pendingRun;
    workflowIds.push(started.workflowId);
    return started.result().catch((error) => error);
  }
  await hbase.client(`create ${source}`, `create ${target}`);
  const cells = [1, 2].map((n) => ({ row: `${CANARY}${n}`, family: 'a', qualifier: CANARY, timestamp: 1, value: 'v' }));
  writeLocalFile(join(input, 'cells.jsonl'), cells.map((cell) => JSON.stringify(cell)).join('\n'));
  const selection = { startRow: CANARY, stopRow: `${CANARY}9`, families: [`a:${CANARY}`] };
  const { ferry } = fleet;

  expect(await awaitRun(ferry.importRows(toUrl(source), input, { startRow: CANARY }))).toMatchObject({ cells: 2 });
  await hbase.client(`split ${source} ${CANARY}2`);
  expect(await awaitRun(ferry.count(toUrl(source), selection))).toMatchObject({ rows: 2 });
  expect(await awaitRun(ferry.exportRows(toUrl(source), createTempDirectory(), { rowRegex: CANARY }))).toMatchObject({
    rows: 2,
  });
  const comparison = await awaitRun(ferry.compare(toUrl(source), toUrl(target), { report: createTempDirectory() }));
  expect(comparison.differences).toContainEqual(expect.objectContaining({ row: `${CANARY}1` }));
  expect(await awaitRun(ferry.sync(toUrl(source), toUrl(target), { apply: true }))).toMatchObject({ equal: true });
  expect(await awaitRun(ferry.backup(source, { cluster: hbase.url, to: root, compare: 'full' }))).toMatchObject({
    kind: 'backup',
  });
  writeLocalFile(join(input, 'cells.jsonl'), `{"row" ${CANARY}}`);
  expect((await awaitRun(ferry.importRows(toUrl(target), input))).message).toContain(CANARY);

  const writeConfig = createConfigWriter();
  const drills = { [name]: { root: join(root, 'missing'), cron: NEW_YEAR, webhook: `${webhook.url}/${CANARY}` } };
  await ferry.policies.apply(fleet.loadConfig(writeConfig({ drills })));
  onTestFinished(() => ferry.policies.delete(name));
  await awaitRun(ferry.policies.run(name));
  expect(webhook.received).toHaveLength(1);

  const client = await connectClient();
  const texts = [toText((await client.schedule.getHandle(`snapferry-${name}`).describe()).raw)];
  for (const workflowId of workflowIds) {
    const history = await client.workflow.getHandle(workflowId).fetchHistory();
    texts.push(toText(history));
    for (const { childWorkflowExecutionStartedEventAttributes: child } of history.events)
      if (child) workflowIds.push(child.workflowExecution.workflowId);
  }
  const pattern = new RegExp(`.{0,80}(${CANARY}|${Buffer.from(CANARY).toString('hex')})`, 'gi');
  expect(texts.flatMap((text) => text.match(pattern) ?? [])).toEqual([]);
  expect(texts.join()).toContain(source);
});

test('once a namespace uses SNAPFERRY_PAYLOAD_KEY, a process with another key or none is refused', async () => {
  const { connection, constructor: Client } = await connectClient();
  const namespace = createUniqueName();
  await connection.workflowService.registerNamespace({
    namespace,
    workflowExecutionRetentionPeriod: { seconds: 86_400 },
  });
  const getSecrets = (key) => {
    vi.stubEnv('SNAPFERRY_PAYLOAD_KEY', key);
    return getFleetSecrets(new Client({ connection, namespace }));
  };
  onTestFinished(() => vi.unstubAllEnvs());
  const [defaultKey] = await waitUntil('the namespace', () => getSecrets(undefined));
  expect(await getSecrets('a'.repeat(32))).toEqual([Buffer.from('a'.repeat(32)), defaultKey]);
  await expect(getSecrets('b'.repeat(32))).rejects.toThrow(/differs from the key/);
  await expect(getSecrets(undefined)).rejects.toThrow(/is not set/);
  await expect(getSecrets('short')).rejects.toMatchObject({ kind: 'usage' });
});
