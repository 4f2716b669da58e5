// Every later build must open the roots that a release wrote.

import { hash } from 'node:crypto';
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { createTestRoot, listPaths, openTestStore } from '../../support/backups.ts';
import { createSourceDirectory } from '../../support/directories.ts';
import { useFleet } from '../../support/fleet.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { DIRECTORY, readFiles, replaceUrls, SOURCE, STORED, writeUnfinished } from './stored.ts';

await requireServers('temporal', 'minio', 'hdfs');

const fleet = useFleet();
const versions = readdirSync(STORED).filter((name) => /^\d/.test(name));

describe.for(versions)('what %s wrote', (version) => {
  const directory = join(STORED, version);
  const scans = JSON.parse(readFileSync(join(directory, 'scans.json'), 'utf8'));

  /** It was written to S3, whose ETags come back with the bytes. Times and empty directories would not survive git. */
  async function upload(name, names) {
    const root = createTestRoot('minio');
    const store = await openTestStore(root);
    await Promise.all(readFiles(join(directory, name)).map((file) => store.write(file.path, replaceUrls(file, names))));
    return root;
  }

  async function expectIntact(root, days) {
    const { snapshots, damaged } = await fleet.listSnapshots(root);
    expect([snapshots.map(({ name }) => name).sort(), damaged]).toEqual([days.toSorted(), []]);
    for (const snapshot of days) {
      expect(await fleet.verifySnapshot(root, snapshot, { deep: true })).toMatchObject({ ok: true });
      const text = await buffer(fleet.scanText({ root, snapshot }, 'hex', { versions: 'all' }));
      expect(hash('sha256', text), snapshot).toBe(scans[snapshot].sha256);
    }
  }

  test('backups are listed, verified, reported, pruned and added to', async () => {
    const from = createTempDirectory();
    cpSync(join(directory, 'source'), from, { recursive: true });
    const to = await upload('backups', { [SOURCE]: `file://${from}` });
    await expectIntact(to, ['monday', 'tuesday', 'wednesday']);
    expect(await fleet.report(to)).toMatchObject({
      warnings: [],
      tables: [
        {
          table: 'orders',
          backups: ['monday', 'tuesday', 'wednesday'].map((snapshot) => ({ snapshot, state: 'good' })),
          lastDrill: { snapshot: 'wednesday', passed: true },
        },
      ],
    });

    // Monday is on hold, and the pin of the unfinished export keeps its file.
    expect(await (await fleet.ferry.prune(to, { keep: { last: 1 }, delete: true })).result()).toMatchObject({
      removed: [{ name: 'tuesday' }],
      filesRemoved: 2,
      leftoversRemoved: 0,
    });

    const thursday = { snapshot: 'thursday', from, to };
    expect(await fleet.planExport(thursday), 'receipts are valid').toMatchObject({
      filesSkipped: 2,
      filesToCompare: 0,
    });
    expect(await fleet.export(thursday)).toMatchObject({ filesCopied: 2, filesSkipped: 2 });
    await expectIntact(to, ['monday', 'wednesday', 'thursday']);

    // The server no longer has the upload that the checkpoint names.
    writeUnfinished(from);
    const resumed = await fleet.export({ snapshot: 'unfinished', from, to, compare: 'off' });
    expect(resumed).toMatchObject({ filesCopied: 1, filesSkipped: 1 });
    expect((await listPaths(to)).filter((path) => /\/(\.tmp|runs|staging)\//.test(path))).toEqual([]);
  });

  test("a replica's ledger identifies the files that it owns", async () => {
    const directory = await createSourceDirectory(getServer('hdfs').webUrl, { stays: 'stays' });
    const replica = await upload('replica', { [DIRECTORY]: (await openTestStore(directory.url)).url });
    const result = await (await fleet.ferry.replicate(directory.url, replica, { delete: true })).result();
    expect(result).toMatchObject({
      filesCopied: 0,
      filesDeleted: 1,
      fallback: expect.stringMatching(/base .* no longer exists/),
    });
    expect((await listPaths(replica)).filter((path) => !path.startsWith('.snapferry/'))).toEqual(['stays']);
  });
});
