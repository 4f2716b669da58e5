// Snapshots with very many files, all hard links to a few tiny HFiles.

import assert from 'node:assert/strict';
import { existsSync, linkSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { hbase } from '../../src/generated/hbase.js';
import { encodeHFile } from '../../test/support/hfile-writer.ts';
import { buildRegion, writeLocalFile, writeManifest } from '../../test/support/synthetic.ts';
import { connectToTemporal, fetchHistoryTree, startTemporal } from '../../test/support/temporal.ts';
import type { BenchEnvironment } from '../bench-environment.ts';
import { buildExportArgs, runSnapferry } from '../commands.ts';
import { measure } from '../measure.ts';
import { getWallRatio, getWorkerMemory } from '../report.ts';
import { checkExport, listStoreFiles } from '../roots.ts';

const FILES_PER_REGION = 1000;
const CELL = { family: '66', qualifier: '71', timestamp: 1, type: 'Put', value: '76' };
export const LARGE_SNAPSHOT = 'crowd';

export async function createLargeSnapshot(environment: BenchEnvironment, fullSize: number) {
  const regions = Math.ceil((fullSize * environment.scale) / FILES_PER_REGION);
  const root = join(environment.directory, `crowd-${fullSize}`);
  await environment.runCached(`crowd-${fullSize}`, () => {
    rmSync(root, { recursive: true, force: true });
    writeManifest(root, LARGE_SNAPSHOT, []);
    const path = join(root, '.hbase-snapshot', LARGE_SNAPSHOT, 'data.manifest');
    const { tableSchema } = hbase.SnapshotDataManifest.decode(readFileSync(path));
    const regionManifests = Array.from({ length: regions }, (_, index) => writeRegion(root, index, regions));
    writeLocalFile(path, hbase.SnapshotDataManifest.encode({ tableSchema, regionManifests }).finish());
  });
  return { root, files: regions * FILES_PER_REGION };
}

function writeRegion(root: string, index: number, regions: number) {
  const getRegionKey = (position: number) => (position % regions === 0 ? '' : String(position).padStart(6, '0'));
  const { regionInfo, encodedName } = buildRegion('t', getRegionKey(index), getRegionKey(index + 1));
  const directory = join(root, 'data/default/t', encodedName, 'f');
  const bytes = encodeHFile([{ ...CELL, row: Buffer.from(`${getRegionKey(index)}-`).toString('hex') }], 1);
  const names = Array.from({ length: FILES_PER_REGION }, () => crypto.randomUUID().replaceAll('-', ''));
  writeLocalFile(join(directory, names[0]), bytes);
  for (const name of names.slice(1)) linkSync(join(directory, names[0]), join(directory, name));
  const storeFiles = names.map((name) => ({ name, fileSize: bytes.length }));
  return { regionInfo, familyFiles: [{ familyName: Buffer.from('f'), storeFiles }] };
}

const prepare =
  (...sizes: number[]) =>
  (environment: BenchEnvironment) =>
    Promise.all(sizes.map((size) => createLargeSnapshot(environment, size)));

/** Times a real export until it copies its first file. */
async function measurePlanning(environment: BenchEnvironment, fullSize: number) {
  const { root, files } = await createLargeSnapshot(environment, fullSize);
  const to = join(environment.scratch, `plan-${fullSize}`);
  const run = await runSnapferry(environment, ['export', ...buildExportArgs(LARGE_SNAPSHOT, root, to)], {
    until: () => existsSync(join(to, 'archive/data')),
  });
  const runs = join(to, '.snapferry/runs');
  let planned = 0;
  for (const path of readdirSync(runs, { recursive: true }).filter((item) => /\/\d+\.json$/.test(item)))
    planned += JSON.parse(readFileSync(join(runs, path), 'utf8')).tasks.length;
  assert.equal(planned, files);
  return { ...run, files };
}

async function getHistoryLengths(home: string, workflowId: string) {
  const temporal = await startTemporal(join(home, 'embedded'));
  try {
    const histories = (await fetchHistoryTree(await connectToTemporal(temporal.address), workflowId)).map(
      ({ history }) => history,
    );
    return histories.map(({ events }) => events.length);
  } finally {
    await temporal.stop();
  }
}

export const scaleCases = [
  {
    name: 'plan',
    prepare: prepare(200_000, 2_000_000),
    async run(environment: BenchEnvironment) {
      const [small, large] = [
        await measurePlanning(environment, 200_000),
        await measurePlanning(environment, 2_000_000),
      ];
      const growth = large.wall / large.files / (small.wall / small.files);
      return {
        runs: { [`snapferry, ${small.files} files`]: small, [`snapferry, ${large.files} files`]: large },
        targets: [
          ...getWorkerMemory(large, 600),
          { what: 'time per file, larger over smaller', value: growth, atMost: 1.2 },
        ],
      };
    },
  },
  {
    name: 'history',
    prepare: prepare(100_000),
    async run(environment: BenchEnvironment, { oursOnly }) {
      const { root, files } = await createLargeSnapshot(environment, 100_000);
      const to = join(environment.scratch, 'history');
      const run = await runSnapferry(environment, ['export', ...buildExportArgs(LARGE_SNAPSHOT, root, to), '--json']);
      assert.equal(run.json.filesCopied, files);
      await checkExport(
        environment,
        { name: LARGE_SNAPSHOT, directory: 'data', files: await listStoreFiles(environment, root, 'data') },
        to,
      );
      const longest = Math.max(...(await getHistoryLengths(run.home, run.json.workflowId)));
      const runs = { snapferry: run };
      const copy = ['-c', 'cp -r "$1" "$2" && sync', 'sh', join(root, 'data'), join(environment.scratch, 'cp')];
      if (!oursOnly) runs.cp = await measure({ command: 'sh', args: copy });
      return {
        runs,
        targets: [
          { what: 'events in the longest history', value: longest, atMost: 2000 },
          ...getWallRatio(runs, 'cp', 3),
        ],
      };
    },
  },
];
