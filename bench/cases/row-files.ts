// Rows to SequenceFiles on HDFS, and those files to HFiles.

import assert from 'node:assert/strict';
import { availableParallelism } from 'node:os';
import { parseTrailer } from '../../src/hbase/hfile/trailer.ts';
import { listFilesRecursively, readBytes } from '../../src/store/reading.ts';
import type { BenchEnvironment } from '../bench-environment.ts';
import { runBareCopy, runSnapferry, runTableTool } from '../commands.ts';
import { getSpeedup, getWorkerMemory } from '../report.ts';
import { createRoot, openRootStore, removeRoot, warmSource } from '../roots.ts';
import { COLUMNS, getRowCount } from './rows.ts';

const TABLE = 'cells1';

const getInputUrl = async (environment: BenchEnvironment) => `${(await environment.getHdfs()).url}/row-files/${TABLE}`;
const buildResult = (runs, peer: string) => ({
  runs,
  targets: [...getSpeedup(runs, peer, 2), ...getWorkerMemory(runs.snapferry, 500)],
});

async function listDataFiles(environment: BenchEnvironment, root: string) {
  return (await listFilesRecursively(await openRootStore(environment, root), '')).filter(
    ({ path }) => !path.startsWith('_'),
  );
}

async function countHFileCells(environment: BenchEnvironment, root: string) {
  const store = await openRootStore(environment, root);
  let cells = 0;
  for (const { path, size } of await listDataFiles(environment, root))
    cells += parseTrailer(await readBytes(store, path, { offset: size - 4096 }), size).cellCount;
  return cells;
}

async function exportRows(environment: BenchEnvironment, { oursOnly }) {
  const { root } = await warmSource(environment, TABLE);
  const { url } = await environment.getHBase('rows');
  const rows = getRowCount(environment.scale);
  // A DataNode that has just started takes several times the CPU for its first gigabyte, whoever writes it.
  const warmUp = await createRoot(environment, 'hdfs', 'warm-up');
  await runSnapferry(environment, ['rows', 'export', `${root}#${TABLE}`, warmUp]);
  await removeRoot(environment, warmUp);
  const runs = {};
  for (const [name, source] of Object.entries({
    snapferry: `${root}#${TABLE}`,
    'snapferry, live': `${url}/${TABLE}`,
  })) {
    const output = await createRoot(environment, 'hdfs', 'ours');
    runs[name] = await runSnapferry(environment, ['rows', 'export', source, output, '--json']);
    const bytes = (await listDataFiles(environment, output)).reduce((sum, { size }) => sum + size, 0);
    assert.deepEqual(
      [runs[name].json.rows, runs[name].json.cells, runs[name].json.bytes],
      [rows, rows * COLUMNS, bytes],
    );
    await removeRoot(environment, output);
  }
  if (!oursOnly) {
    runs.Export = await runTableTool(
      environment,
      'rows',
      'Export',
      TABLE,
      await createRoot(environment, 'hdfs', 'theirs'),
    );
    assert.match(runs.Export.stderr, new RegExp(`Map output records=${rows}\\b`));
  }
  const live = { snapferry: runs['snapferry, live'], Export: runs.Export };
  const liveTargets = buildResult(live, 'Export').targets.map((target) => ({
    ...target,
    what: `live: ${target.what}`,
  }));
  return { runs, targets: [...buildResult(runs, 'Export').targets, ...liveTargets] };
}

async function importRows(environment: BenchEnvironment, { oursOnly }) {
  const input = await getInputUrl(environment);
  await runBareCopy(
    environment,
    (await listDataFiles(environment, input)).map(({ path }) => path),
    input,
  );
  const { url } = await environment.getHBase('rows');
  const cells = getRowCount(environment.scale) * COLUMNS;
  const [ours, theirs] = [
    await createRoot(environment, 'hdfs', 'ours'),
    await createRoot(environment, 'hdfs', 'theirs'),
  ];
  const runs = {
    snapferry: await runSnapferry(environment, ['rows', 'import', `${url}/${TABLE}`, input, '--bulk-output', ours]),
  };
  assert.equal(await countHFileCells(environment, ours), cells);
  if (!oursOnly) {
    const settings = [
      `-Dmapreduce.local.reduce.tasks.maximum=${availableParallelism()}`,
      `-Dimport.bulk.output=${theirs}`,
    ];
    runs.Import = await runTableTool(environment, 'rows', 'Import', ...settings, TABLE, input);
    assert.equal(await countHFileCells(environment, theirs), cells);
  }
  return buildResult(runs, 'Import');
}

const createInput = (environment: BenchEnvironment) =>
  environment.runCached(`${TABLE}-row-files`, async () => {
    await removeRoot(environment, await getInputUrl(environment));
    await runSnapferry(environment, [
      'rows',
      'export',
      `${await environment.getRootUrl('rows')}#${TABLE}`,
      await getInputUrl(environment),
    ]);
  });

const common = { tables: [TABLE], usesHBase: true };
export const rowFileCases = [
  { ...common, name: `rows-export-${TABLE}`, run: exportRows },
  { ...common, name: `rows-import-${TABLE}`, run: importRows, prepare: createInput },
];
