// Exports of tables that HBase wrote, compared with ExportSnapshot at its best mapper count.

import assert from 'node:assert/strict';
import { mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { BenchEnvironment } from '../bench-environment.ts';
import { buildExportArgs, runBareCopy, runExportSnapshot, runS5cmd, runSnapferry } from '../commands.ts';
import { combineUsage, measure } from '../measure.ts';
import { getCpuRatio, getSpeedup, getWallRatio, getWorkerMemory } from '../report.ts';
import { checkExport, checkFiles, createRoot, removeRoot, warmSource } from '../roots.ts';

const PEER = 'ExportSnapshot';
const BARE = 'bare copy';
const CP = 'cp';
const READ_BACK = 'cp and read back';

/** Each copies the source to `to` and verifies the result. */
const programs = {
  async snapferry(environment: BenchEnvironment, source, to: string, { from, isRerun }) {
    const run = await runSnapferry(environment, [
      'export',
      ...buildExportArgs(source.name, from, await environment.resolveUrl(to)),
      '--json',
      ...getRerunFlags(isRerun),
    ]);
    const { filesCopied, filesSkipped } = run.json;
    assert.deepEqual([filesCopied, filesSkipped], isRerun ? [0, source.files.size] : [source.files.size, 0]);
    await checkExport(environment, { ...source, name: isRerun ? 'again' : source.name }, to);
    return run;
  },
  async [PEER](environment: BenchEnvironment, source, to: string, { from, mappers, isRerun }) {
    const run = await runExportSnapshot(
      environment,
      [...buildExportArgs(source.name, from, await environment.resolveUrl(to)), ...getRerunFlags(isRerun)],
      mappers,
    );
    const usage = to.startsWith('file:') ? combineUsage(run, await measure({ command: 'sync', args: [] })) : run;
    assert.match(run.stderr, new RegExp(`FILES_${isRerun ? 'SKIPPED' : 'COPIED'}=${source.files.size}\\b`));
    await checkExport(environment, { ...source, name: isRerun ? 'again' : source.name }, to);
    return usage;
  },
  async s5cmd(environment: BenchEnvironment, source, to: string) {
    const directory = `${fileURLToPath(source.root)}/${source.directory}`;
    const run = await runS5cmd(environment, directory, `${to.replace('s3a:', 's3:')}/archive/${source.directory}`);
    await checkFiles(environment, source, to);
    return run;
  },
  async [CP](environment: BenchEnvironment, source, to: string) {
    // Concurrent cp processes fail if they create the same parent directory.
    for (const path of source.paths) mkdirSync(dirname(join(fileURLToPath(to), path)), { recursive: true });
    const script = 'cd "$1" && xargs -P 4 -n 1 cp --parents -t "$2" <<< "$3" && sync';
    const args = ['-c', script, 'cp', fileURLToPath(source.root), fileURLToPath(to), source.paths.join('\n')];
    const run = await measure({ command: 'bash', args });
    await checkFiles(environment, source, to, '');
    return run;
  },
  async [READ_BACK](environment: BenchEnvironment, source, to: string) {
    const copy = await programs[CP](environment, source, to);
    const script = 'cd "$1" && xargs -P 8 -I {} dd if={} of=/dev/null bs=16M iflag=direct status=none <<< "$2"';
    const args = ['-c', script, 'dd', fileURLToPath(to), source.paths.join('\n')];
    return combineUsage(copy, await measure({ command: 'bash', args }));
  },
  async [BARE](environment: BenchEnvironment, source, to: string) {
    const run = await runBareCopy(environment, source.paths, source.root, await environment.resolveUrl(to));
    await checkFiles(environment, source, to, '');
    return run;
  },
};

/** An incremental backup of an unchanged table: the same files under a new name. */
const getRerunFlags = (isRerun: boolean) => (isRerun ? ['-target', 'again'] : []);

function createExportCase(
  name: string,
  { table, fromS3 = false, to, mappers = 0, peers = [PEER], rerun = false, far = false, targets },
) {
  async function run(environment: BenchEnvironment, { oursOnly }) {
    const source = await warmSource(environment, table);
    let from = source.root;
    if (fromS3) {
      from = await createRoot(environment, 's3', 'source');
      await programs.snapferry(environment, source, from, { from: source.root });
    }
    if (to !== 's3') await environment.runOnce(`write ${table}`, () => warmWrites(environment, source, to));

    environment.hasLatency = far;
    const runs = {};
    for (const program of ['snapferry', ...(oursOnly ? [] : peers)]) {
      const root = await createRoot(environment, to, program.replaceAll(' ', '-').toLowerCase());
      runs[program] = await programs[program](environment, source, root, { from, mappers });
      if (rerun)
        runs[`${program} again`] = await programs[program](environment, source, root, { from, mappers, isRerun: true });
      // MinIO's data directory is removed when the case ends.
      if (to !== 's3') await removeRoot(environment, root);
    }
    return { runs, targets: targets(runs).flat() };
  }
  return { name, tables: [table], run };
}

/** Cold writes cost three times as much, both on a DataNode and in a virtual machine's page cache. */
async function warmWrites(environment: BenchEnvironment, source, kind: 'disk' | 'hdfs') {
  const root = await createRoot(environment, kind, 'warm');
  if (kind === 'disk') await programs[CP](environment, source, root);
  else await runBareCopy(environment, source.paths.slice(0, Math.ceil(source.paths.length / 4)), source.root, root);
  await removeRoot(environment, root);
}

export const exportCases = [
  createExportCase('large4-disk-disk', {
    table: 'disk-large4',
    to: 'disk',
    mappers: 2,
    peers: [PEER, CP, READ_BACK],
    targets: (runs) => [
      getSpeedup(runs, PEER, 2),
      getWallRatio(runs, CP),
      getWallRatio(runs, READ_BACK),
      getWorkerMemory(runs.snapferry, 500),
    ],
  }),
  createExportCase('large-disk-s3', {
    table: 'disk-large',
    to: 's3',
    mappers: 4,
    peers: [PEER, 's5cmd'],
    targets: (runs) => [
      getCpuRatio(runs, PEER, 0.5),
      getWallRatio(runs, 's5cmd', 1.25),
      getWorkerMemory(runs.snapferry, 500),
    ],
  }),
  createExportCase('huge-disk-s3', {
    table: 'disk-huge10',
    to: 's3',
    peers: [],
    targets: (runs) => [getWorkerMemory(runs.snapferry, 500)],
  }),
  createExportCase('large-hdfs-s3', {
    table: 'hdfs-large',
    to: 's3',
    mappers: 8,
    targets: (runs) => [
      getSpeedup(runs, PEER, 1.6),
      getCpuRatio(runs, PEER, 0.5),
      getWorkerMemory(runs.snapferry, 500),
    ],
  }),
  createExportCase('large-hdfs-hdfs', {
    table: 'hdfs-large',
    to: 'hdfs',
    mappers: 2,
    peers: [PEER, BARE],
    targets: (runs) => [
      getSpeedup(runs, PEER, 1.5),
      getCpuRatio(runs, PEER, 1 / 3),
      getWallRatio(runs, BARE),
      getWorkerMemory(runs.snapferry, 500),
    ],
  }),
  createExportCase('large-s3-hdfs', {
    table: 'hdfs-large',
    fromS3: true,
    to: 'hdfs',
    mappers: 4,
    peers: [PEER, BARE],
    targets: (runs) => [getSpeedup(runs, PEER, 1.2), getWallRatio(runs, BARE), getWorkerMemory(runs.snapferry, 500)],
  }),
  createExportCase('many-hdfs-s3', {
    table: 'hdfs-many',
    to: 's3',
    mappers: 16,
    rerun: true,
    targets: (runs) => [
      getSpeedup(runs, PEER, 4),
      getSpeedup({ ...runs, snapferry: runs['snapferry again'] }, `${PEER} again`, 10),
    ],
  }),
  createExportCase('many-hdfs-hdfs', {
    table: 'hdfs-many',
    to: 'hdfs',
    mappers: 16,
    peers: [PEER, BARE],
    targets: (runs) => [getSpeedup(runs, PEER, 2.5), getCpuRatio(runs, PEER, 0.25), getWallRatio(runs, BARE)],
  }),
  ...[
    ['few', 'hdfs-few', 32, {}],
    ['cells', 'cells1', 8, { s3: 2, hdfs: 1.5 }],
  ].flatMap(([name, table, mappers, speedups]) =>
    ['s3', 'hdfs'].map((to) =>
      createExportCase(`far-${name}-hdfs-${to}`, {
        table,
        to,
        mappers,
        far: true,
        targets: (runs) => getSpeedup(runs, PEER, speedups[to]),
      }),
    ),
  ),
];
