// Prunes a bucket in which all objects but one belong to an expired backup.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { renameSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { writeSnapshot } from '../../test/support/synthetic.ts';
import { getProgramPath } from '../../test/support/tools.ts';
import type { BenchEnvironment } from '../bench-environment.ts';
import { buildExportArgs, runS5cmd, runSnapferry } from '../commands.ts';
import { measure } from '../measure.ts';
import { getWallRatio, getWorkerMemory } from '../report.ts';
import { listStoreFiles } from '../roots.ts';
import { createLargeSnapshot, LARGE_SNAPSHOT } from './scale.ts';

/** MinIO's data directory for a key prefix. */
async function getObjectDirectory(environment: BenchEnvironment, prefix: string) {
  return join(environment.scratch, 'minio/data', (await environment.getS3()).bucket, prefix);
}

/** A real backup root, receipts included, as MinIO stores it. Uploading takes far longer than deleting, so it is done once. */
async function prepareBackups(environment: BenchEnvironment) {
  const { root: from, files } = await createLargeSnapshot(environment, 100_000);
  const [objects, newer] = [join(environment.directory, 'prunable-objects'), join(environment.scratch, 'newer')];
  const [kept] = writeSnapshot(newer, 'newer', [1000], { description: { creationTime: 1_750_000_000_000 } });
  await environment.runCached('prunable-objects', async () => {
    const root = join(environment.scratch, 'prunable');
    await runSnapferry(environment, ['export', ...buildExportArgs(LARGE_SNAPSHOT, from, root)]);
    await runSnapferry(environment, ['export', ...buildExportArgs('newer', newer, root)]);
    await runS5cmd(environment, root, `s3://${(await environment.getS3()).bucket}/prunable`);
    rmSync(objects, { recursive: true, force: true });
    renameSync(await getObjectDirectory(environment, 'prunable'), objects);
    await environment.clear();
  });
  return { objects, files, kept: kept.path };
}

export const pruneCases = [
  {
    name: 'prune',
    prepare: prepareBackups,
    async run(environment: BenchEnvironment, { oursOnly }) {
      const { objects, files, kept } = await prepareBackups(environment);
      const { endpoint, bucket } = await environment.getS3();
      async function measureRemoval(name: string, removeFrom) {
        const url = `s3://${bucket}/${name}`;
        execFileSync('cp', ['-al', objects, await getObjectDirectory(environment, name)]);
        const run = await removeFrom(url);
        assert.deepEqual(
          [...(await listStoreFiles(environment, url, 'archive')).keys()],
          [kept.slice('archive/'.length)],
        );
        return run;
      }

      // Both copies share these inodes, so warm the page cache before either is timed.
      execFileSync('find', [objects, '-type', 'f', '-exec', 'cat', '{}', '+'], { stdio: 'ignore' });
      const ours = await measureRemoval('ours', (url) =>
        runSnapferry(environment, ['prune', url, '--keep-last', '1', '--delete', '--json']),
      );
      assert.equal(ours.json.filesRemoved, files);
      const runs = { snapferry: ours };
      if (!oursOnly) {
        const flags = ['--log', 'error', '--endpoint-url', endpoint, 'rm', '--exclude', `*/${basename(kept)}`];
        const command = getProgramPath('s5cmd');
        runs.s5cmd = await measureRemoval('peer', (url) => measure({ command, args: [...flags, `${url}/archive/*`] }));
      }
      return { runs, targets: [...getWallRatio(runs, 's5cmd', 1.5), ...getWorkerMemory(ours, 600)] };
    },
  },
];
