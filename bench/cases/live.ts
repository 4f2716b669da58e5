// Live tables: hashing one, and the whole runbook from one cluster through S3 to another.

import assert from 'node:assert/strict';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { startHBase } from '../../test/support/lab.ts';
import type { BenchEnvironment } from '../bench-environment.ts';
import { buildExportArgs, runAdminCommand, runExportSnapshot, runSnapferry } from '../commands.ts';
import { combineUsage, measure } from '../measure.ts';
import { getSpeedup, getWorkerMemory } from '../report.ts';
import { createRoot, warmSource } from '../roots.ts';
import { COLUMNS, getRowCount, readBatchHashes, runHashTable } from './rows.ts';

const TABLE = 'cells1';
const PEER = "HBase's tools";

/** Warms up the region server's JIT so that neither program pays for it. */
async function warmCluster(environment: BenchEnvironment) {
  await warmSource(environment, TABLE);
  const hbase = await environment.getHBase('rows');
  await environment.runOnce(`scan ${TABLE}`, () => runSnapferry(environment, ['count', `${hbase.url}/${TABLE}`]));
  return hbase;
}

async function hashLive(environment: BenchEnvironment, { oursOnly }) {
  const { url } = await warmCluster(environment);
  const directory = join(environment.scratch, 'hashes');
  const runs = { snapferry: await runSnapferry(environment, ['hash', `${url}/${TABLE}`, directory]) };
  if (!oursOnly) {
    runs.HashTable = await runHashTable(environment, TABLE);
    const [actual, expected] = await Promise.all(
      [directory, runs.HashTable.directory].map((item) => readBatchHashes(environment, item)),
    );
    assert(JSON.stringify(actual) === JSON.stringify(expected), "The hashes are not HashTable's");
  }
  return { runs, targets: [...getSpeedup(runs, 'HashTable', 2), ...getWorkerMemory(runs.snapferry, 500)] };
}

const runbooks = {
  async snapferry(environment: BenchEnvironment, source, standby, bucket: string) {
    const backup = await runSnapferry(environment, ['backup', `${source.url}/${TABLE}`, '--to', bucket]);
    const restore = await runSnapferry(environment, ['restore', bucket, '--as', `${standby.url}/${TABLE}`, '--json']);
    assert.equal(restore.json.comparison.cells, getRowCount(environment.scale) * COLUMNS);
    return combineUsage(backup, restore);
  },

  async [PEER](environment: BenchEnvironment, source, standby, bucket: string) {
    const name = `runbook-${Date.now()}`;
    const hashes = await createRoot(environment, 'hdfs', 'hashes');
    const runTool = (hbase, kind: string, ...args: string[]) => {
      const mappers = `-Dmapreduce.local.map.tasks.maximum=${availableParallelism()}`;
      return measure(hbase.command([`org.apache.hadoop.hbase.mapreduce.${kind}`, mappers, ...args], { withS3: false }));
    };
    const steps = [
      await runAdminCommand(source, `snapshot ${TABLE} ${name}`),
      await runExportSnapshot(environment, buildExportArgs(name, source.root, bucket), 8),
      await runExportSnapshot(environment, buildExportArgs(name, bucket, standby.root), 4),
      await runAdminCommand(standby, `clone ${name} ${TABLE}`),
      await runTool(source, 'HashTable', TABLE, hashes),
      await runTool(
        standby,
        'SyncTable',
        '--dryrun=true',
        `--sourcezkcluster=${source.zookeeper}:/hbase`,
        hashes,
        TABLE,
        TABLE,
      ),
    ];
    assert.match(steps.at(-1).stderr, /HASHES_MATCHED=[1-9]/);
    assert.doesNotMatch(steps.at(-1).stderr, /HASHES_NOT_MATCHED/);
    await runAdminCommand(source, `delete-snapshot ${name}`);
    return steps.reduce((all, step) => combineUsage(all, step));
  },
};

async function measureRunbook(environment: BenchEnvironment, { oursOnly }) {
  const source = await warmCluster(environment);
  const runs = {};
  for (const [index, program] of ['snapferry', ...(oursOnly ? [] : [PEER])].entries()) {
    // Each program gets an empty cluster, or the second would skip the existing files.
    const options = {
      root: await createRoot(environment, 'hdfs', `standby${index}`),
      hdfs: await environment.getHdfs(),
      benchmark: true,
    };
    const standby = await startHBase(join(environment.scratch, `standby${index}`), options);
    const bucket = await createRoot(environment, 's3', `backup${index}`);
    runs[program] = await runbooks[program](environment, source, standby, bucket).finally(standby.stop);
  }
  return { runs, targets: getSpeedup(runs, PEER, 2.5) };
}

const common = { tables: [TABLE], usesHBase: true };
export const liveCases = [
  { ...common, name: 'live-hash', run: hashLive },
  { ...common, name: 'live-runbook', run: measureRunbook },
];
