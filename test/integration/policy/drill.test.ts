import { once } from 'node:events';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { metadataPaths } from '../../../src/repository/metadata-files.ts';
import { createTestRoot, listPaths } from '../../support/backups.ts';
import { runCli } from '../../support/cli.ts';
import { CORPUS_ROOT, getCorpusCase } from '../../support/corpus.ts';
import { useFleet } from '../../support/fleet.ts';
import { waitUntil } from '../../support/processes.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { requireServers } from '../../support/servers.ts';
import { corruptFile, writeSnapshot } from '../../support/synthetic.ts';

await requireServers('temporal', 'minio');

const fleet = useFleet();
const runDrill = async (root, options) => (await fleet.ferry.drill(root, options)).result();
const getOutcomes = ({ checks }) => checks.map(({ outcome }) => outcome);
const listWorkingFiles = async (root) => (await listPaths(root)).filter((path) => /\/(plan|readers)\//.test(path));

async function backUp(to, names, size = 50_000) {
  const from = createTempDirectory();
  const files = [];
  for (const [first, snapshot] of names.entries()) {
    files.push(...writeSnapshot(from, snapshot, [size], { first, description: { creationTime: 1e12 + first } }));
    await fleet.export({ snapshot, from, to });
  }
  return { from, files };
}

test("with no cluster, it reads each table's bytes and rows, and matches HBase's counts", async () => {
  const to = createTestRoot('minio');
  const names = ['mob', 'split'];
  for (const snapshot of names) await fleet.export({ snapshot, from: CORPUS_ROOT, to });
  const { passed, drills, workflowId } = await runDrill(to);
  expect(passed).toBe(true);
  const listIds = async () =>
    (await fleet.ferry.runs(50)).map((run) => run.workflowId).filter((id) => id.startsWith(workflowId));
  await waitUntil('the drill in the list of runs', async () => (await listIds()).length > 0);
  expect(await listIds()).toEqual([workflowId]);
  for (const [index, name] of names.entries()) {
    const { scans, exportedFiles } = getCorpusCase(name).expected;
    const bytes = exportedFiles.reduce((sum, { size }) => sum + size, 0);
    expect(drills[index]).toMatchObject({ rows: scans[1].rows, cells: scans[1].cells, read: { bytes } });
    expect(getOutcomes(drills[index])).toEqual(['passed', 'passed', 'passed']);
  }
  expect(await listWorkingFiles(to)).toEqual([]);
  expect((await fleet.report(to)).tables.map(({ lastDrill }) => lastDrill.passed)).toEqual([true, true]);
});

test('a corrupt byte fails it with exit 3, and the backup is not good until it is repaired', async () => {
  const to = createTempDirectory();
  const { from, files } = await backUp(to, ['old', 'new']);
  corruptFile(join(to, files[1].path));
  const { code, stdout } = await runCli(['drill', to]);
  expect(code).toBe(3);
  expect(stdout).toContain(files[1].path);
  expect((await runDrill(to)).drills).toMatchObject([{ snapshot: 'old', passed: true }]);
  expect(await fleet.export({ snapshot: 'new', from, to })).toMatchObject({ filesCopied: 1 });

  rmSync(from, { recursive: true });
  const [repaired] = (await runDrill(to)).drills;
  expect([repaired.snapshot, ...getOutcomes(repaired)]).toEqual(['new', 'passed', 'passed', 'cited']);
  expect(repaired.checks[2].detail).toMatch(
    /^When the backup was made, .* 1 rows .* Not repeated: new is no longer in/,
  );
  const directory = dirname(repaired.page.slice('file://'.length));
  expect(readdirSync(directory)).toEqual([
    'history-1-drillBackup.json',
    'history-2-countRows.json',
    'report.html',
    'report.json',
  ]);
  expect(readFileSync(join(directory, 'history-1-drillBackup.json'), 'utf8')).toContain('"name": "verifyDrillBatch"');
});

test('a missing file, an altered manifest and a table with no good backup each fail it', async () => {
  const to = createTempDirectory();
  const { files } = await backUp(to, ['a', 'b']);
  corruptFile(join(to, '.hbase-snapshot/b/data.manifest'), 60);
  const message = 'The manifest of b does not match the checksum in its record.';
  expect((await runDrill(to, { snapshot: 'b' })).drills[0].failure.message).toBe(message);
  rmSync(join(to, files[0].path));
  expect((await runDrill(to, { snapshot: 'a' })).drills[0]).toMatchObject({
    damaged: { first: [{ reason: 'missing' }] },
  });
  expect(await runDrill(to)).toMatchObject({
    passed: false,
    drills: [],
    tablesWithoutBackup: ['t'],
    warnings: [`Skipped backup b. ${message}`],
  });
  await expect(runDrill(createTempDirectory())).rejects.toMatchObject({ kind: 'not-found' });
});

test("another tool's backup is drilled by name, against a source, and with --reports its root is only read", async () => {
  const [to, source, reports] = [createTempDirectory(), createTempDirectory(), createTempDirectory()];
  writeSnapshot(to, 's', [1000], { seed: 1 });
  writeSnapshot(source, 's', [1000], { seed: 2 });
  const before = await listPaths(to);
  const [report] = (await runDrill(to, { snapshot: 's', source, reports })).drills;
  expect(getOutcomes(report)).toEqual(['passed', 'passed', 'failed']);
  expect(report).toMatchObject({ differences: { count: 2 }, page: expect.stringContaining(reports) });
  const mistyped = await runDrill(to, { snapshot: 's', source: `${source}x`, reports });
  expect(mistyped.drills[0].failure.kind).toBe('not-found');
  expect(await listPaths(to)).toEqual(before);
});

test('a recorded source behind a gateway receives no request', async () => {
  const to = createTempDirectory();
  await backUp(to, ['a']);
  const requests = [];
  await using gateway = createServer((request, response) => {
    requests.push(request.url);
    response.writeHead(401).end();
  }).listen(0, '127.0.0.1');
  await once(gateway, 'listening');
  const source = `webhdfs://127.0.0.1:${gateway.address().port}/gateway/default/webhdfs/v1/hbase`;
  const recordPath = join(to, metadataPaths.record('a'));
  writeFileSync(recordPath, JSON.stringify({ ...JSON.parse(readFileSync(recordPath, 'utf8')), source }));

  const [{ checks }] = (await runDrill(to)).drills;
  expect(checks.at(-1)).toMatchObject({ outcome: 'cited', detail: expect.stringContaining('--source') });
  expect(requests).toEqual([]);
});

test('a prune keeps a backup that is being drilled, and a cancelled drill leaves nothing', async () => {
  const to = createTempDirectory();
  await backUp(to, ['old', 'new'], 500_000);
  const run = await fleet.ferry.drill(to, { snapshot: 'old', maxRate: 20_000 });
  await waitUntil('the verification', async () => (await run.status()).step.endsWith('Read every byte'));
  const countRemovable = async () => (await fleet.planPrune(to, { keep: { last: 1 } })).snapshotsRemoved;
  expect(await countRemovable()).toBe(0);
  await run.cancel();
  expect(await listWorkingFiles(to)).toEqual([]);
  expect(await countRemovable()).toBe(1);
});

test('a long drill continues as new, and its report has the complete history', async () => {
  const root = createTempDirectory();
  writeSnapshot(root, 's', Array(1001).fill(100));
  const run = await fleet.ferry.drill(root, { snapshot: 's', maxRate: 1000, mappers: 1, historyEvents: 50 });
  await waitUntil('the verification', async () => (await run.status()).step.endsWith('Read every byte'));
  // Each signal lengthens the history.
  for (let rate = 1001; rate < 1030; rate++) await run.throttle(rate);
  await run.throttle(null);
  const [report] = (await run.result()).drills;
  expect(report).toMatchObject({ passed: true, read: { files: 1001 }, rows: 1001 });
  expect(readdirSync(dirname(report.page.slice('file://'.length)))).toContain('history-3-verifyDrillBatches.json');
});
