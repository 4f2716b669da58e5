// Tables of other shapes than those that the code was tuned on.

import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { writeRegions } from '../../test/support/synthetic.ts';
import type { BenchEnvironment } from '../bench-environment.ts';
import { buildExportArgs, runS5cmd, runScanSnapshot, runSnapferry } from '../commands.ts';
import { getSpeedup, getWallRatio, getWorkerMemory } from '../report.ts';
import { checkExport, createRoot, listStoreFiles, warmSource } from '../roots.ts';
import { SHAPES } from '../tables.ts';
import { measureHash } from './rows.ts';

const REGIONS = 5000;

function createShapeCase(table: string) {
  async function run(environment: BenchEnvironment, options) {
    const { root } = await warmSource(environment, table);
    const count = await runSnapferry(environment, ['count', `${root}#${table}`, '--json']);
    const countRuns = { snapferry: count };
    if (!options.oursOnly) {
      countRuns.ScanSnapshot = await runScanSnapshot(environment, root, table);
      assert.equal(countRuns.ScanSnapshot.stdout.trim(), `rows=${count.json.rows} cells=${count.json.cells}`);
    }
    const hashRuns = await measureHash(environment, table, options);
    const { snapferry: hash, ...peers } = { ...countRuns, ...hashRuns };
    return {
      runs: { 'snapferry count': count, 'snapferry hash': hash, ...peers },
      targets: [
        getSpeedup(countRuns, 'ScanSnapshot'),
        getSpeedup(hashRuns, 'HashTable'),
        getWorkerMemory(hash, 500),
      ].flat(),
    };
  }
  return { name: `shape-${table}`, tables: [table], usesHBase: true, run };
}

async function createManyRegions(environment: BenchEnvironment) {
  const [root, count] = [join(environment.directory, 'regions'), Math.ceil(REGIONS * environment.scale)];
  await environment.runCached('regions', () => {
    rmSync(root, { recursive: true, force: true });
    writeRegions(root, 'regions', count, 30_000);
  });
  return { root, count };
}

async function measureManyRegions(environment: BenchEnvironment, { oursOnly }) {
  const [{ root, count }, to] = [await createManyRegions(environment), await createRoot(environment, 's3', 'ours')];
  const runs = { snapferry: await runSnapferry(environment, ['export', ...buildExportArgs('regions', root, to)]) };
  await checkExport(
    environment,
    { name: 'regions', directory: 'data', files: await listStoreFiles(environment, root, 'data') },
    to,
  );
  if (!oursOnly)
    runs.s5cmd = await runS5cmd(environment, join(root, 'data'), `s3://${(await environment.getS3()).bucket}/peer`);
  runs['snapferry count'] = await runSnapferry(environment, ['count', `${to}#regions`, '--json']);
  assert.equal(runs['snapferry count'].json.rows, count);
  return { runs, targets: getWallRatio(runs, 's5cmd') };
}

async function measureHugeRegion(environment: BenchEnvironment) {
  const { name, root } = await warmSource(environment, 'disk-huge10');
  const run = await runSnapferry(environment, [
    'hash',
    `${root}#${name}`,
    join(environment.scratch, 'hashes'),
    '--json',
  ]);
  assert(run.json.batches > 0, 'Nothing was hashed');
  return { runs: { snapferry: run }, targets: getWorkerMemory(run, 500) };
}

export const shapeCases = [
  ...SHAPES.map(createShapeCase),
  { name: 'shape-regions', prepare: createManyRegions, run: measureManyRegions },
  { name: 'shape-huge', tables: ['disk-huge10'], run: measureHugeRegion },
];
