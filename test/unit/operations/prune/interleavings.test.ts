// Interleaves exports, prunes and kills on a real disk, one store call at a time, in a seeded order.
import { AsyncLocalStorage } from 'node:async_hooks';
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test, vi } from 'vitest';
import { listSnapshots, verifySnapshot } from '../../../../src/client/root-snapshots.ts';
import { abortExport } from '../../../../src/operations/export/finish.ts';
import { createTestRoot, listPaths } from '../../../support/backups.ts';
import { InterleavingScheduler } from '../../../support/interleaving-scheduler.ts';
import {
  backdateFiles,
  completeExport,
  createNightlySource,
  DAY,
  exportAll,
  openExport,
  pinAndCopy,
  runPrune,
} from '../../../support/pruning.ts';

const actors = new AsyncLocalStorage();

vi.mock('../../../../src/store/open.ts', async (original) => {
  const real = await original();
  const openStore = async (root, options) => {
    const store = await real.openStore(root, options);
    return root.path === from ? store : (actors.getStore()?.wrap(store) ?? store);
  };
  return { ...real, openStore };
});
// There is no power failure here, and syncing would take most of the time.
vi.mock('node:fs/promises', async (original) => {
  const real = await original();
  const unsynced = { sync: async () => {}, datasync: async () => {} };
  return { ...real, open: async (...args) => Object.assign(await real.open(...args), unsynced) };
});
// A sleep only yields to the scheduler.
vi.mock('node:timers/promises', () => ({ setTimeout: async () => {} }));

const { from, getSnapshotPaths } = createNightlySource(5);
const template = createTestRoot('disk');
beforeAll(() => exportAll(from, template, ['s1', 's4']));
const getSourceName = (snapshot) => `s${new Date(snapshot.creationTime).getUTCDate()}`;

/** Retries transient errors, as Temporal does. */
async function retryTransient(operation) {
  for (;;) {
    try {
      return await operation();
    } catch (error) {
      if (error.kind !== 'unavailable') throw error;
    }
  }
}

async function expectIntact(to) {
  const { snapshots, damaged } = await listSnapshots(to);
  expect(damaged).toEqual([]);
  for (const { name } of snapshots) expect(await verifySnapshot(to, name)).toMatchObject({ ok: true, files: 2 });
  return snapshots;
}

async function runInterleaving(seed, seen) {
  const to = createTestRoot('disk');
  cpSync(template.url, to.url, { recursive: true, preserveTimestamps: true });
  const scheduler = new InterleavingScheduler(seed);
  const start = (operation, onKill?) => scheduler.start((actor) => actors.run(actor, operation), onKill);
  const prune = () => retryTransient(() => runPrune(to, { last: 1 }));
  const leases = join(to.url, '.snapferry/collection');
  const expireLeases = () => existsSync(leases) && backdateFiles(leases, 60_000);

  // s2 reuses a file that only the expired s1 holds. The other export makes s1 again, or overwrites the kept s4.
  const second = scheduler.pick([
    { snapshot: 's1' },
    { snapshot: 's5', target: 's4', overwrite: true },
    undefined,
    undefined,
  ]);
  const runs = [];
  for (const options of [{ snapshot: 's2' }, second].filter(Boolean)) {
    const open = () => openExport({ ...options, from, to });
    const run = { open, name: options.target ?? options.snapshot };
    run.outcome = start(async () => {
      const opened = await open();
      const copied = await retryTransient(() => pinAndCopy(opened));
      return retryTransient(() => completeExport(copied));
    });
    runs.push(run);
  }
  // A killed prune is followed by another, once its lease has expired.
  const pruning = start(prune, expireLeases).then((outcome) => (outcome.killed ? start(prune, expireLeases) : outcome));
  const [pruned, ...exported] = await scheduler.run([pruning, ...runs.map(({ outcome }) => outcome)]);

  expect((await expectIntact(to)).length).toBeGreaterThan(0);
  seen.add(`prune ${pruned.killed ? 'killed' : `took ${pruned.result.filesRemoved} files`}`);
  for (const [index, { open }] of runs.entries()) {
    if (!exported[index].killed) continue;
    const next = scheduler.pick(['rerun', 'cancel', 'forget']);
    seen.add(next);
    const opened = await open();
    if (next === 'rerun') await completeExport(await pinAndCopy(opened));
    if (next === 'cancel') await abortExport(opened.context, opened.sourceInfo);
  }

  backdateFiles(to.url, 31 * DAY);
  await runPrune(to, { last: 1 });
  const { snapshots } = await listSnapshots(to);
  expect(snapshots.at(-1).name).toBe('s4');
  // An unfinished -overwrite keeps the old snapshot, as the only one known to be good.
  const isUnfinished = existsSync(join(to.url, '.hbase-snapshot/.tmp/.replaced-s4/.snapshotinfo'));
  const needed = getSnapshotPaths(...snapshots.map(getSourceName), ...(isUnfinished ? ['s4'] : []));
  const paths = readdirSync(to.url, { recursive: true }).filter((path) => statSync(join(to.url, path)).isFile());
  expect(paths.filter((path) => path.startsWith('archive/')).sort()).toEqual(needed);
  for (const segment of paths.filter((path) => path.startsWith('.snapferry/receipts/'))) {
    const { receipts } = JSON.parse(readFileSync(join(to.url, segment), 'utf8'));
    expect(needed).toEqual(expect.arrayContaining(receipts.map(({ path }) => `archive/${path}`)));
  }
  const expectedPrefixes = snapshots.flatMap(({ name }) => [`.hbase-snapshot/${name}/`, `.snapferry/records/${name}/`]);
  expectedPrefixes.push(
    'archive/',
    '.snapferry/receipts/',
    ...(isUnfinished ? ['.hbase-snapshot/.tmp/.replaced-s4/'] : []),
  );
  expect(paths.filter((path) => !expectedPrefixes.some((prefix) => path.startsWith(prefix)))).toEqual([]);
  rmSync(to.url, { recursive: true });
}

test('in 200 interleavings of export, prune and kill, no snapshot is damaged and no garbage remains', async () => {
  const seen = new Set();
  for (let seed = 1; seed <= 200; seed++) {
    await runInterleaving(seed, seen).catch((error) => {
      throw new Error(`Seed ${seed}: ${error.message}`, { cause: error });
    });
  }
  // The shared file was kept for the export in some seeds, and deleted before it in others.
  const expected = ['prune took 1 files', 'prune took 2 files', 'prune killed', 'rerun', 'cancel', 'forget'];
  expect([...seen]).toEqual(expect.arrayContaining(expected));
}, 600_000);

test('a prune that is killed before any one of its changes is finished by the next', async () => {
  for (let changes = 0, isKilled = true; isKilled; changes++) {
    const to = createTestRoot('disk');
    cpSync(template.url, to.url, { recursive: true, preserveTimestamps: true });
    const scheduler = new InterleavingScheduler(changes);
    const outcome = scheduler.start((actor) => {
      actor.changesLeft = changes;
      return actors.run(actor, () => runPrune(to, { last: 1 }));
    });
    isKilled = (await scheduler.run([outcome]))[0].killed;
    await expectIntact(to);
    backdateFiles(to.url, 60_000);
    await runPrune(to, { last: 1 });
    expect((await listPaths(to)).filter((path) => !/\/(s4|receipts)\//.test(path))).toEqual(getSnapshotPaths('s4'));
    expect(changes > 10 || isKilled).toBe(true);
  }
});
