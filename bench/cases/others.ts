// Cases without a peer: the library, a fleet, high-latency reads, and the maintenance commands.

import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { startServer } from '../../test/support/processes.ts';
import { startTemporal } from '../../test/support/temporal.ts';
import type { BenchEnvironment } from '../bench-environment.ts';
import { BIN, buildExportArgs, runNode, runSnapferry } from '../commands.ts';
import { measure } from '../measure.ts';
import { getWallRatio } from '../report.ts';
import { checkExport, createRoot, warmSource } from '../roots.ts';
import { COLUMNS, getRowCount } from './rows.ts';

const TABLE = 'cells1';
const RATE_LIMIT = 20 * 2 ** 20;
const LIBRARY = join(import.meta.dirname, '../library.js');

async function backUp(environment: BenchEnvironment, name: string, env?: NodeJS.ProcessEnv, flags: string[] = []) {
  const [source, root] = [await warmSource(environment, TABLE), await createRoot(environment, 's3', name)];
  const run = await runSnapferry(
    environment,
    ['export', ...buildExportArgs(TABLE, source.root, root), ...flags, '--json'],
    { env },
  );
  await checkExport(environment, source, root);
  return { source, root, run };
}

async function measureCount(environment: BenchEnvironment, root: string, env?: NodeJS.ProcessEnv) {
  const run = await runSnapferry(environment, ['count', `${root}#${TABLE}`, '--json'], { env });
  assert.equal(run.json.rows, getRowCount(environment.scale));
  return run;
}

async function measureLibrary(environment: BenchEnvironment) {
  const { source, run: command } = await backUp(environment, 'command');
  const root = await createRoot(environment, 's3', 'library');
  const exported = await runNode(environment, [LIBRARY, 'export', TABLE, source.root, root]);
  await checkExport(environment, source, root);
  const rows = await runNode(environment, [LIBRARY, 'rows', TABLE, source.root]);
  assert.deepEqual(JSON.parse(rows.stdout), {
    rows: getRowCount(environment.scale),
    cells: getRowCount(environment.scale) * COLUMNS,
  });
  return {
    runs: { 'snapferry export': command, 'snapferry, ferry.export': exported, 'snapferry, scanRows': rows },
    targets: getWallRatio({ snapferry: exported, 'the command': command }, 'the command'),
  };
}

async function measureScan(environment: BenchEnvironment) {
  const { root } = await warmSource(environment, TABLE);
  const runs = {};
  for (const format of ['hex', 'jsonl']) {
    const scanning = [process.execPath, BIN, 'scan', `${root}#${TABLE}`, '--format', format];
    const args = ['-o', 'pipefail', '-c', '"$@" | wc -l', 'bash', ...scanning];
    const run = await measure({ command: 'bash', args, env: await environment.getEnv() });
    assert.equal(Number(run.stdout), getRowCount(environment.scale) * COLUMNS);
    runs[`scan --format ${format}`] = run;
  }
  return { runs };
}

async function measureMaintenance(environment: BenchEnvironment) {
  const { root } = await backUp(environment, 'backup');
  const backup = `${root}#${TABLE}`;
  const commands = {
    list: ['list', root],
    verify: ['verify', backup],
    'verify --deep': ['verify', backup, '--deep'],
    drill: ['drill', root],
    report: ['report', root],
    hold: ['hold', backup],
    prune: ['prune', root, '--delete'],
    doctor: ['doctor', root],
    status: ['status'],
  };
  const runs = {};
  for (const [name, args] of Object.entries(commands))
    runs[`snapferry ${name}`] = await runSnapferry(environment, args);
  const peakMB = Math.max(...Object.values(runs).map((run) => run.peakMB));
  return { runs, targets: [{ what: 'highest peak with the server, MB', value: peakMB, atMost: 500 }] };
}

async function measureLatencyCount(environment: BenchEnvironment) {
  const { source, root } = await backUp(environment, 'backup');
  const roots = { S3: root, HDFS: source.root };
  const runs = {};
  for (const distance of ['near', 'far']) {
    environment.hasLatency = distance === 'far';
    for (const [name, url] of Object.entries(roots))
      runs[`snapferry, ${distance} ${name}`] = await measureCount(environment, await environment.resolveUrl(url));
  }
  return { runs };
}

/** The workers start before timing, and their CPU counts as server CPU. */
async function measureFleet(environment: BenchEnvironment) {
  await Promise.all([environment.getHdfs(), environment.getS3()]);
  const [runs, targets] = [{}, []];
  for (const size of [1, 2]) {
    const directory = mkdtempSync(join(environment.scratch, 'fleet-'));
    const servers = [await startTemporal(directory)];
    const env = { ...(await environment.getEnv()), TEMPORAL_ADDRESS: servers[0].address };
    try {
      for (let number = 1; number <= size; number++) {
        const log = join(directory, `worker${number}.log`);
        const ready = () => readFileSync(log, 'utf8').includes('Worker started');
        servers.push(await startServer(process.execPath, [BIN, 'worker'], { log, env, ready }));
      }
      const { root, run } = await backUp(environment, `fleet${size}`, env);
      runs[`export, workers: ${size}`] = run;
      runs[`count, workers: ${size}`] = await measureCount(environment, root, env);
      const limit = ['--max-rate', String(RATE_LIMIT), '--compare', 'off'];
      const limited = (await backUp(environment, `limited${size}`, env, limit)).run;
      runs[`export at 20 MiB/s, workers: ${size}`] = limited;
      const what = `achieved share of the rate limit, workers: ${size}`;
      const value = limited.json.bytesCopied / limited.wall / RATE_LIMIT;
      targets.push({ what, value, atMost: 1.02 }, { what, value, atLeast: 0.9 });
    } finally {
      await Promise.all(servers.map((server) => server.stop()));
    }
  }
  return { runs, targets };
}

export const otherCases = Object.entries({
  library: measureLibrary,
  scan: measureScan,
  upkeep: measureMaintenance,
  fleet: measureFleet,
  'far-count': measureLatencyCount,
}).map(([name, run]) => ({ name, tables: [TABLE], run }));
