// Reading every cell of a snapshot on HDFS. The MapReduce peers read the same files through a live table.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { openHashes, readHashes } from '../../src/rows/hash/hash-reader.ts';
import type { BenchEnvironment } from '../bench-environment.ts';
import { buildExportArgs, runScanSnapshot, runSnapferry, runTableTool } from '../commands.ts';
import { combineUsage } from '../measure.ts';
import { getSpeedup, getWorkerMemory } from '../report.ts';
import { openRootStore, warmSource } from '../roots.ts';
import { TABLES } from '../tables.ts';

/** As in test/lab/BenchData.java. */
export const getRowCount = (scale: number) => 8 * 3 * Math.ceil(100_000 * scale);
export const COLUMNS = 10;

export async function readBatchHashes(environment: BenchEnvironment, directory: string) {
  const store = await openRootStore(environment, directory);
  const { splits } = await openHashes(store, '');
  const batches = (await Promise.all(splits.map((split) => readHashes(store, split)))).flatMap((item) => item.batches);
  assert(batches.length > 0, `${directory} holds no hashes`);
  return batches;
}

/** The result is shared by the `hash` and `compare` cases. */
export function runHashTable(environment: BenchEnvironment, table: string) {
  return environment.runOnce(`HashTable ${table}`, async () => {
    const hdfs = await environment.getHdfs();
    await hdfs.remove(`/hashes/${table}`);
    const directory = `${hdfs.url}/hashes/${table}`;
    return { ...(await runTableTool(environment, TABLES[table].home, 'HashTable', table, directory)), directory };
  });
}

export async function measureHash(environment: BenchEnvironment, table: string, { oursOnly }) {
  const { root } = await warmSource(environment, table);
  const directory = join(environment.scratch, 'hashes');
  const runs = { snapferry: await runSnapferry(environment, ['hash', `${root}#${table}`, directory, '--json']) };
  const batches = await readBatchHashes(environment, directory);
  if (!oursOnly) {
    runs.HashTable = await runHashTable(environment, table);
    const theirs = await readBatchHashes(environment, runs.HashTable.directory);
    assert(JSON.stringify(batches) === JSON.stringify(theirs), "The hashes are not HashTable's");
  }
  return runs;
}

function createCases(scale: number, isTargeted: boolean) {
  const table = `cells${scale}`;
  const getCopyRoot = (environment: BenchEnvironment) => environment.getRootUrl('copy');
  const buildResult = (runs, peer: string, atLeast: number) => ({
    runs,
    targets: [...getSpeedup(runs, peer, isTargeted ? atLeast : undefined), ...getWorkerMemory(runs.snapferry, 500)],
  });

  async function count(environment: BenchEnvironment, { oursOnly }) {
    const { root } = await warmSource(environment, table);
    const rows = getRowCount(scale * environment.scale);
    const ours = await runSnapferry(environment, ['count', `${root}#${table}`, '--json']);
    assert.deepEqual([ours.json.rows, ours.json.cells], [rows, rows * COLUMNS]);
    if (oursOnly) return buildResult({ snapferry: ours }, '', 2.5);

    const ScanSnapshot = await runScanSnapshot(environment, root, table);
    assert.equal(ScanSnapshot.stdout.trim(), `rows=${rows} cells=${rows * COLUMNS}`);
    const RowCounter = await runTableTool(environment, 'rows', 'RowCounter', table);
    assert.match(RowCounter.stderr, new RegExp(`ROWS=${rows}\\b`));
    const faster = RowCounter.wall < ScanSnapshot.wall ? 'RowCounter' : 'ScanSnapshot';
    return buildResult({ snapferry: ours, RowCounter, ScanSnapshot }, faster, 2.5);
  }

  async function hash(environment: BenchEnvironment, options) {
    return buildResult(await measureHash(environment, table, options), 'HashTable', 4);
  }

  async function compare(environment: BenchEnvironment, { oursOnly }) {
    const { root } = await warmSource(environment, table);
    const copy = await getCopyRoot(environment);
    await warmSource(environment, table, copy, 'archive/');
    const runs = {
      snapferry: await runSnapferry(environment, ['compare', `${root}#${table}`, `${copy}#${table}`, '--json']),
    };
    const { equal, counters } = runs.snapferry.json;
    assert(equal && counters.BATCHES > 0, 'The copy was not found equal');
    const peer = 'HashTable + SyncTable';
    if (!oursOnly) {
      const hashes = await runHashTable(environment, table);
      const sync = await runTableTool(
        environment,
        'rows',
        'SyncTable',
        '--dryrun=true',
        hashes.directory,
        table,
        table,
      );
      assert.match(sync.stderr, new RegExp(`HASHES_MATCHED=${counters.BATCHES}\\b`));
      runs[peer] = combineUsage(hashes, sync);
    }
    return buildResult(runs, peer, 3);
  }

  const createCopy = (environment: BenchEnvironment) =>
    environment.runCached(`${table}-copy`, async () =>
      runSnapferry(environment, [
        'export',
        ...buildExportArgs(table, await environment.getRootUrl('rows'), await getCopyRoot(environment)),
      ]),
    );

  const common = { tables: [table], usesHBase: true };
  return [
    { ...common, name: `count-${table}`, run: count },
    { ...common, name: `hash-${table}`, run: hash },
    { ...common, name: `compare-${table}`, run: compare, prepare: createCopy },
  ];
}

export const rowCases = [...createCases(1, false), ...createCases(4, true)];
