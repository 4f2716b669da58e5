import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { report } from '../../../../src/client/report.ts';
import { planPrune } from '../../../../src/client/requests/prune.ts';
import { toRoot } from '../../../../src/client/roots.ts';
import { selectBackups } from '../../../../src/operations/drill/select-backups.ts';
import { planRestore } from '../../../../src/operations/restore/plan.ts';
import { createTestRoot, openTestStore } from '../../../support/backups.ts';
import { createNightlySource, exportAll, runPrune } from '../../../support/pruning.ts';
import { writeLocalFile } from '../../../support/synthetic.ts';

const FIXTURE = join(import.meta.dirname, '../../../fixtures/two-clusters');
const PROD_ID = '11111111-1111-4111-8111-111111111111';
const STAGING_ID = '22222222-2222-4222-8222-222222222222';

async function exportBothClusters() {
  const to = createTestRoot('disk');
  for (const name of ['prod', 'staging']) await exportAll(join(FIXTURE, name), to, [name]);
  return to;
}

function createCluster(id) {
  const { from } = createNightlySource(4);
  writeLocalFile(join(from, 'hbase.id'), `PBUF\n$${id}`);
  return from;
}

/** Removes the field that 0.1.0 did not write. */
function downgradeRecords(root, names) {
  for (const name of names) {
    const path = join(root.url, `.snapferry/records/${name}/record.json`);
    writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), sourceCluster: undefined }));
  }
}

async function listRemovedNames(root) {
  return (await planPrune(root, { keep: { last: 1 } })).removed.map(({ name }) => name);
}

test("prune counts each cluster's backups separately, also in a copy of the root", async () => {
  const [first, second] = [await exportBothClusters(), createTestRoot('disk')];
  await exportAll(first, second, ['prod', 'staging']);
  for (const root of [first, second]) {
    expect(await runPrune(root, { daily: 7 })).toMatchObject({
      removed: [],
      kept: [
        { name: 'staging', table: 'ttl-long', sourceCluster: { id: STAGING_ID } },
        { name: 'prod', table: 'ttl-long', sourceCluster: { id: PROD_ID } },
      ],
    });
  }
});

test('restore requires a source cluster if the table has backups from several', async () => {
  const source = toRoot(await exportBothClusters());
  const chooseBackup = async (sourceCluster) => {
    const job = { source, backup: { table: 'ttl-long', sourceCluster } };
    return (await planRestore(job, { root: toRoot(createTestRoot('disk')) })).snapshot;
  };
  const error = { kind: 'usage', hint: expect.stringMatching(`--source-cluster:\n +${PROD_ID} .*\n +${STAGING_ID}`) };
  await expect(chooseBackup(undefined)).rejects.toMatchObject(error);
  await expect(chooseBackup('other')).rejects.toMatchObject(error);
  expect(await chooseBackup(PROD_ID)).toBe('prod');
  expect(await chooseBackup(`${FIXTURE}/staging/`)).toBe('staging');
});

test('drill and report cover each cluster, or the selected one', async () => {
  const root = await exportBothClusters();
  const pickNames = async (job) =>
    (await selectBackups(await openTestStore(root), job, 'seed')).selected.map(({ snapshot }) => snapshot);
  expect(await pickNames({ pick: 'newest' })).toEqual(['prod', 'staging']);
  expect(await pickNames({ pick: 'random', sourceCluster: PROD_ID })).toEqual(['prod']);

  const maxAgeSeconds = (Date.now() - Date.parse('2026-12-01T02:30Z')) / 1000;
  expect(await report(root, { maxAgeSeconds })).toMatchObject({
    ok: false,
    tables: [
      { table: 'ttl-long', sourceCluster: { id: PROD_ID }, overdue: true },
      { table: 'ttl-long', sourceCluster: { id: STAGING_ID }, overdue: false },
    ],
  });
  expect(await report(root, { maxAgeSeconds, sourceCluster: STAGING_ID })).toMatchObject({ ok: true });
});

test('a record of 0.1.0 joins the cluster that a later record shows at its source URL', async () => {
  const [prod, staging, to] = [createCluster(PROD_ID), createCluster(STAGING_ID), createTestRoot('disk')];
  await exportAll(prod, to, ['s1']);
  await exportAll(staging, to, ['s2']);
  downgradeRecords(to, ['s1', 's2']);
  expect(await listRemovedNames(to)).toEqual([]);
  await exportAll(prod, to, ['s3']);
  expect(await listRemovedNames(to)).toEqual(['s1']);
});

test('clusters that have had the same URL stay separate', async () => {
  const [from, to] = [createCluster(PROD_ID), createTestRoot('disk')];
  await exportAll(from, to, ['s1', 's2']);
  downgradeRecords(to, ['s1']);
  writeLocalFile(join(from, 'hbase.id'), `PBUF\n$${STAGING_ID}`);
  await exportAll(from, to, ['s3', 's4']);
  expect(await listRemovedNames(to)).toEqual(['s3']);
});

test('a record of 0.1.0 in a copy of a backup root joins the later copies', async () => {
  const [first, second] = [createTestRoot('disk'), createTestRoot('disk')];
  await exportAll(createCluster(PROD_ID), first, ['s1', 's2']);
  await exportAll(first, second, ['s1', 's2']);
  downgradeRecords(second, ['s1']);
  expect(await listRemovedNames(second)).toEqual(['s1']);
});

test('exporting again separates the clusters that 0.1.0 copied through one backup root', async () => {
  const [first, second, names] = [await exportBothClusters(), createTestRoot('disk'), ['prod', 'staging']];
  await exportAll(first, second, names);
  for (const root of [first, second]) downgradeRecords(root, names);
  await exportAll(first, second, names);
  expect(await listRemovedNames(second)).toEqual([]);
});
