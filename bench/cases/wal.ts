// Archiving a backlog of WALs, and restoring a table from it.

import assert from 'node:assert/strict';
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { startHBase } from '../../test/support/lab.ts';
import type { BenchEnvironment } from '../bench-environment.ts';
import { runAdminCommand, runSnapferry } from '../commands.ts';
import { measure } from '../measure.ts';
import { getCpuRatio, getSpeedup, getWorkerMemory } from '../report.ts';
import { createRoot } from '../roots.ts';

const TABLE = 'logged';
/** Two cells in each row make 200 MB of WAL. */
const ROW_COUNT = 580_000;
const VALUE_BYTES = 120;

async function measureLog(environment: BenchEnvironment, hbase, oursOnly: boolean) {
  const rowCount = Math.ceil(ROW_COUNT * environment.scale);
  const [tableUrl, backupRoot] = [`${hbase.url}/${TABLE}`, await createRoot(environment, 's3', 'log')];
  // The archiver is killed with the command that started it, and `wal stop` resumes it.
  const options = { env: { SNAPFERRY_HOME: mkdtempSync(join(environment.scratch, 'archiver-')) } };
  await hbase.client(`create ${TABLE} 4`);
  await runSnapferry(environment, ['wal', 'start', tableUrl, '--to', backupRoot], options);
  const writing = await runAdminCommand(hbase, `load ${TABLE} ${rowCount} 1 ${VALUE_BYTES}`);
  await hbase.client('roll');

  const runs = {};
  if (!oursOnly) {
    const output = `-Dwal.bulk.output=${await createRoot(environment, 'hdfs', 'hfiles')}/played`;
    const input = `${hbase.root}/oldWALs,${hbase.root}/WALs`;
    const args = ['org.apache.hadoop.hbase.mapreduce.WALPlayer', output, input, TABLE];
    runs.WALPlayer = await measure(hbase.command(args, { withS3: false }));
    assert.match(runs.WALPlayer.stderr, new RegExp(`Reduce input records=${2 * rowCount}\\b`));
  }
  const archiving = await runSnapferry(environment, ['wal', 'stop', tableUrl, '--to', backupRoot], options);
  const restoreArgs = ['restore', backupRoot, '--table', TABLE, '--at', 'latest', '--as', `${hbase.url}/restored`];
  runs.snapferry = await runSnapferry(environment, [...restoreArgs, '--compare', 'off', '--json']);
  assert.equal(runs.snapferry.json.cellsReplayed, 2 * rowCount);
  assert.deepEqual(await hbase.client('scan restored all'), await hbase.client(`scan ${TABLE} all`));
  return {
    runs: { ...runs, 'snapferry wal stop': archiving },
    targets: [
      ...getSpeedup(runs, 'WALPlayer', 3),
      ...getCpuRatio(runs, 'WALPlayer'),
      {
        what: "archiver's CPU over the servers' for the writes",
        value: archiving.cpu / writing.serverCpu,
        atMost: 0.25,
      },
      ...getWorkerMemory(runs.snapferry, 600),
    ],
  };
}

async function measureOnNewCluster(environment: BenchEnvironment, { oursOnly }) {
  const root = await createRoot(environment, 'hdfs', 'logged');
  const options = { root, hdfs: await environment.getHdfs(), benchmark: true };
  const hbase = await startHBase(join(environment.scratch, 'logged'), options);
  return measureLog(environment, hbase, oursOnly).finally(hbase.stop);
}

export const walCases = [{ name: 'wal', run: measureOnNewCluster }];
