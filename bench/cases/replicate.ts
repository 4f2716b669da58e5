// Replicates small files from HDFS to HDFS, compared with DistCp.

import assert from 'node:assert/strict';
import { randomBytes, randomUUID } from 'node:crypto';
import { availableParallelism } from 'node:os';
import pMap from 'p-map';
import { openStore } from '../../src/store/open.ts';
import { parseRoot } from '../../src/store/registry.ts';
import { openWebHdfsDirectory } from '../../test/support/directories.ts';
import type { BenchEnvironment } from '../bench-environment.ts';
import { runSnapferry } from '../commands.ts';
import { measure } from '../measure.ts';
import { getSpeedup } from '../report.ts';

const FILES_PER_DIRECTORY = 100;
const FILE_BYTES = 4096;
const ROUNDS = 3;
const WARMUP_FILES = 200_000;

const getFileCount = (environment: BenchEnvironment, files: number) =>
  Math.max(FILES_PER_DIRECTORY, Math.round(files * environment.scale));
const getPath = (index: number) => `d${Math.floor(index / FILES_PER_DIRECTORY)}/f${index}`;

async function openDirectory(environment: BenchEnvironment, path: string) {
  const { url, webUrl } = await environment.getHdfs();
  return { ...openWebHdfsDirectory(webUrl + path), url: url + path };
}

async function takeSnapshot(directory, name = randomUUID()) {
  await directory.call('PUT', '', 'op=ALLOWSNAPSHOT');
  await directory.call('PUT', '', `op=CREATESNAPSHOT&snapshotname=${name}`);
  return name;
}

const dropSnapshot = (directory, name: string) =>
  directory.call('DELETE', '', `op=DELETESNAPSHOT&snapshotname=${name}`);

async function runDistCp(environment: BenchEnvironment, ...args: string[]) {
  const mappers = availableParallelism();
  const tool = ['org.apache.hadoop.tools.DistCp', `-Dmapreduce.local.map.tasks.maximum=${mappers}`, '-m', `${mappers}`];
  return measure((await environment.getJavaTools()).command([...tool, '-update', ...args], { withS3: false }));
}

/** Maps each file's path to its length, or to its content if `isRead`. */
async function readTree(directory, top: string, isRead: (path: string) => boolean) {
  const found = {};
  async function visit(parent: string) {
    const { FileStatuses } = await directory.callJson('GET', `${top}/${parent}`, 'op=LISTSTATUS');
    for (const { pathSuffix, type, length } of FileStatuses.FileStatus) {
      const path = parent + pathSuffix;
      if (type === 'FILE')
        found[path] = isRead(path) ? await directory.call('GET', `${top}/${path}`, 'op=OPEN') : length;
      else if (path !== '.snapferry') await visit(`${path}/`);
    }
  }
  await visit('');
  return found;
}

async function checkEqual(source, snapshot: string, copy, isRead: (path: string) => boolean) {
  assert.deepEqual(await readTree(copy, '', isRead), await readTree(source, `.snapshot/${snapshot}`, isRead));
}

function createSource(environment: BenchEnvironment, files: number) {
  return environment.runCached(`replicate-source-${files}`, async () => {
    const [source] = await openDirectories(environment, files);
    const store = await openStore(parseRoot(source.url));
    const indexes = Array.from({ length: getFileCount(environment, files) }, (_, index) => index);
    await pMap(indexes, (index) => store.write(getPath(index), randomBytes(FILE_BYTES), { replace: true }), {
      concurrency: 16,
    });
    await source.remove('.snapferry');
    await source.call('PUT', '', 'op=ALLOWSNAPSHOT');
  });
}

/** Two files each are made, deleted, appended to, overwritten and renamed. */
async function makeTenChanges(source) {
  const { FileStatuses } = await source.callJson('GET', 'd0', 'op=LISTSTATUS');
  const paths = FileStatuses.FileStatus.map(({ pathSuffix }) => `d0/${pathSuffix}`);
  for (let round = 0; round < 2; round++) {
    await source.write(`d0/n${randomUUID()}`, randomBytes(FILE_BYTES));
    await source.remove(paths.pop());
    await source.append(paths.pop(), randomBytes(FILE_BYTES));
    await source.write(paths.pop(), randomBytes(FILE_BYTES));
    await source.rename(paths.pop(), `d0/r${randomUUID()}`);
  }
}

/** DistCp's snapshots are excluded from its time; snapferry's are included. */
async function applyDiff(environment: BenchEnvironment, source, copy) {
  const [base] = await copy.snapshots();
  const next = await takeSnapshot(source);
  const run = await runDistCp(environment, '-append', '-diff', base, next, source.url, copy.url);
  await takeSnapshot(copy, next);
  for (const directory of [source, copy]) await dropSnapshot(directory, base);
  return run;
}

const getMedian = (runs) => runs.sort((a, b) => a.wall - b.wall)[runs.length >> 1];

function createChangesCase(name: string, files: number, speedup?: number) {
  return {
    name,
    async prepare(environment: BenchEnvironment) {
      await createSource(environment, files);
      await environment.runCached(`replicate-copies-${files}`, async () => {
        const [source, ours, theirs] = await openDirectories(environment, files);
        await runSnapferry(environment, ['replicate', source.url, ours.url]);
        // DistCp's diff needs only equal trees with a snapshot of the same name, and its own first copy takes far longer.
        const { json } = await runSnapferry(environment, ['replicate', source.url, theirs.url, '--json']);
        await Promise.all([dropSnapshot(source, json.snapshot), theirs.remove('.snapferry')]);
        const base = await takeSnapshot(source);
        await takeSnapshot(theirs, base);
      });
    },
    async run(environment: BenchEnvironment, { oursOnly }) {
      const [source, ours, theirs] = await openDirectories(environment, files);
      // Warm up the NameNode's JIT before the timed rounds.
      for (let walk = 0; walk < WARMUP_FILES / files; walk++) await readTree(source, '', () => false);
      const rounds = { snapferry: [], DistCp: [] };
      for (let round = 0; round <= ROUNDS; round++) {
        await makeTenChanges(source);
        rounds.snapferry.push(
          await runSnapferry(environment, ['replicate', source.url, ours.url, '--delete', '--json']),
        );
        if (!oursOnly) rounds.DistCp.push(await applyDiff(environment, source, theirs));
      }
      const { json } = rounds.snapferry.at(-1);
      assert.deepEqual([json.method, json.filesCopied, json.filesRenamed, json.filesDeleted], ['diff', 6, 2, 2]);
      const isRead = (path: string) => path.startsWith('d0/');
      await checkEqual(source, json.snapshot, ours, isRead);
      if (!oursOnly) await checkEqual(source, json.snapshot, theirs, isRead);
      // The first round may have had more changes to catch up on.
      const timed = Object.entries(rounds).filter(([, all]) => all.length > 0);
      const runs = Object.fromEntries(timed.map(([program, all]) => [program, getMedian(all.slice(1))]));
      const compared = { what: 'paths compared', value: json.pathsCompared };
      return { runs, targets: [...getSpeedup(runs, 'DistCp', speedup), compared] };
    },
  };
}

export const replicateCases = [
  {
    name: 'replicate-full',
    prepare: (environment: BenchEnvironment) => createSource(environment, 10_000),
    async run(environment: BenchEnvironment, { oursOnly }) {
      const [source, ours, theirs] = await pMap(
        ['/replicate-10000/source', '/scratch/ours', '/scratch/theirs'],
        (path) => openDirectory(environment, path),
      );
      const isRead = (path: string) => path.endsWith('00');
      const runs = { snapferry: await runSnapferry(environment, ['replicate', source.url, ours.url, '--json']) };
      const { snapshot } = runs.snapferry.json;
      await checkEqual(source, snapshot, ours, isRead);
      if (!oursOnly) {
        runs.DistCp = await runDistCp(environment, `${source.url}/.snapshot/${snapshot}`, theirs.url);
        await checkEqual(source, snapshot, theirs, isRead);
      }
      await dropSnapshot(source, snapshot);
      return { runs, targets: getSpeedup(runs, 'DistCp', 2.5) };
    },
  },
  createChangesCase('replicate-changes-10k', 10_000),
  createChangesCase('replicate-changes-100k', 100_000, 2),
];

function openDirectories(environment: BenchEnvironment, files: number) {
  return pMap(['source', 'ours', 'theirs'], (name) => openDirectory(environment, `/replicate-${files}/${name}`));
}
