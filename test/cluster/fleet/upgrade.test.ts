// Starts from the state that 0.1.0 wrote. test/fixtures/state-0.1.0/README.md describes it.
import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { acquireFileLock } from '../../../src/common/file-lock.ts';
import { expectNoWorkingFiles, hashFiles } from '../../support/backups.ts';
import { runCli, startCli } from '../../support/cli.ts';
import { startHBase } from '../../support/lab.ts';
import { expectSuccess } from '../../support/live.ts';
import { waitUntil } from '../../support/processes.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { connectToTemporal } from '../../support/temporal.ts';
import { getProgramPath } from '../../support/tools.ts';

const FIXTURE = join(import.meta.dirname, '../../fixtures/state-0.1.0');
const STATE = '/tmp/snapferry-0.1.0';
const { commands, cluster, scans } = JSON.parse(readFileSync(join(FIXTURE, 'runs.json'), 'utf8'));
const resources = new AsyncDisposableStack();
let hbase: Awaited<ReturnType<typeof startHBase>>;

const getEnvironment = () => ({ SNAPFERRY_HOME: `${STATE}/home`, SNAPFERRY_TEMPORAL_BIN: getProgramPath('temporal') });
const run = (...args) => runCli([...args, '--json'], { env: getEnvironment() });
/** The recorded command line, without the limits that kept it running. */
const rerun = ({ args }) => run(...args.slice(0, args.includes('--max-rate') ? args.indexOf('--max-rate') : undefined));
const list = async (what) => (await hbase.client(what))[0];

beforeAll(async () => {
  // The signed payloads hold this path and the master's port, so only one test run at a time can use the fixture.
  resources.use(await acquireFileLock(`${STATE}.lock`, 600_000));
  const remove = () => rmSync(STATE, { recursive: true, force: true });
  remove();
  resources.defer(remove);
  execFileSync('tar', ['-C', '/tmp', '--no-same-owner', '-xzf', join(FIXTURE, 'state.tar.gz')]);
  const settings = { 'hbase.master.port': Number(new URL(cluster.url).port) };
  hbase = await startHBase(createTempDirectory(), { root: `file://${STATE}/hbase`, settings });
  resources.defer(hbase.stop);
}, 900_000);
afterAll(() => resources.disposeAsync());

test('a killed export finishes under the same id, and copies no finished file again', async () => {
  const { workflowId } = commands.export;
  expect(await expectSuccess(rerun(commands.export))).toMatchObject({ workflowId, filesCopied: 5, filesSkipped: 3 });
  const [source, destination] = [await hashFiles(`${STATE}/source`), await hashFiles(`${STATE}/export-destination`)];
  expect(destination).toEqual(source.filter(({ path }) => path.includes('/exported/')));
  await expectNoWorkingFiles(`${STATE}/export-destination`);
});

test('a killed backup finishes, and its old snapshot and pin are removed', async () => {
  const { workflowId, backups } = await expectSuccess(rerun(commands.backup));
  expect([workflowId, backups]).toMatchObject([commands.backup.workflowId, [{ filesCopied: 5, filesSkipped: 3 }]]);
  expect((await list('snapshots')).filter((name) => name.startsWith('backed_up-2'))).toEqual([]);
  await expectNoWorkingFiles(`${STATE}/backup-destination`);
});

test('a restore that was killed before its clone finishes with resume', async () => {
  await expectSuccess(run('throttle', commands.restore.workflowId, 'off'));
  expect(await expectSuccess(run('resume', commands.restore.workflowId))).toMatchObject({
    clone: { table: 'restored' },
  });
  expect(await list('scan restored all')).toEqual(scans.exported);
});

test("a restore that has disabled its table is not repeated: the error has the table's state and the command that finishes it", async () => {
  const { code, json } = await rerun(commands.restoreReplace);
  expect([code, json.error.message]).toEqual([1, expect.stringMatching(/0\.1\.0.*The table is disabled/)]);
  expect(await list('enabled replaced')).toBe(false);
  const command = /To finish: snapferry (.*)/.exec(json.error.hint)[1];
  await expectSuccess(run(...command.replaceAll("'", '').split(' ')));
  expect(await list('scan replaced all')).toEqual(scans.replaced);
});

test('a killed drill on a cluster passes, and leaves no scratch table', async () => {
  expect(await expectSuccess(rerun(commands.drillCluster))).toMatchObject({
    workflowId: commands.drillCluster.workflowId,
    passed: true,
  });
  expect([...(await list('tables')), ...(await list('snapshots'))].filter((name) => name.includes('_drill_'))).toEqual(
    [],
  );
});

test('a killed drill can be cancelled', async () => {
  const { workflowId } = commands.drillFiles;
  await expectSuccess(run('cancel', workflowId));
  expect(await expectSuccess(run('status', workflowId))).toMatchObject({ state: 'cancelled' });
  expect(
    (await hashFiles(`${STATE}/source`, '.snapferry/drills/exported-1')).filter(({ path }) => path.includes('/plan/')),
  ).toEqual([]);
});

test('applied schedules keep firing with no new apply, and a paused one stays paused', async () => {
  const server = startCli(['server', '--json', '--log-level', 'warn'], { env: getEnvironment() });
  const { address } = await waitUntil('the server', () => JSON.parse(server.stdout));
  const client = await connectToTemporal(address);
  onTestFinished(() => client.connection.close());
  // Depending on today's date, Temporal has caught up on a missed time already.
  for (const name of ['hourly', 'nightly']) await client.schedule.getHandle(`snapferry-${name}`).trigger('SKIP');
  await waitUntil('both to succeed', async () => {
    const { policies } = await expectSuccess(run('policy', 'list'));
    expect(policies).toMatchObject([
      { name: 'hourly', state: 'active', lastSuccess: expect.any(String) },
      { name: 'nightly', state: 'active', lastSuccess: expect.any(String) },
      { name: 'paused', state: 'paused' },
    ]);
    return true;
  });
  server.kill('SIGTERM');
  expect(await server.ended).toMatchObject({ code: 0, stderr: '' });
});
