import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readRecord } from '../../../src/repository/record.ts';
import { createTestRoot, expectNoWorkingFiles, hashFiles, openTestStore } from '../../support/backups.ts';
import { runCli } from '../../support/cli.ts';
import { useFleet } from '../../support/fleet.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { requireServers } from '../../support/servers.ts';
import { corruptFile, writeSnapshot } from '../../support/synthetic.ts';

await requireServers('temporal', 'minio');

const fleet = useFleet();
const FILE_BYTES = 70_000;
const mirror = async (from, to, options?) => (await fleet.ferry.mirror(from, to, options)).result();
const listNames = async (root) => (await fleet.listSnapshots(root)).snapshots.map(({ name }) => name).sort();

/** Backup `day-N` has the files of `day-(N-1)` and one more. Its source is deleted afterwards. */
async function createBackups(count, { policy, description }: { policy?: string; description?: object } = {}) {
  const [production, root] = [createTempDirectory(), createTempDirectory()];
  let paths = [];
  for (let day = 1; day <= count; day++) {
    const options = { description: { creationTime: Date.UTC(2026, 0, day), ...description } };
    paths = writeSnapshot(production, `day-${day}`, Array(day).fill(FILE_BYTES), options).map(({ path }) => path);
    const checks = { verifySource: !description, verifyTarget: !description };
    await fleet.export({ snapshot: `day-${day}`, from: production, to: root, policy, ...checks });
  }
  rmSync(production, { recursive: true });
  return { root, getFile: (index, directory = root) => join(directory, paths[index]) };
}

test('copies each backup once, with its record, and no deletion follows', async () => {
  const [{ root }, second] = [await createBackups(3, { policy: 'nightly' }), createTestRoot('minio')];
  const args = ['mirror', root, second.url, '--to-endpoint', second.s3.endpoint];
  expect((await runCli([...args, '--dry-run'])).stdout).toContain(`Would mirror 3 backups to ${second.url}`);
  const { code, json } = await runCli([...args, '--json']);
  expect([code, json.filesCopied]).toEqual([0, 3]);
  expect(json.backups.map(({ snapshot, filesCopied }) => `${snapshot} ${filesCopied}`)).toEqual([
    'day-3 3',
    'day-2 0',
    'day-1 0',
  ]);
  const files = await hashFiles(root);
  expect(await hashFiles(second)).toEqual(files);
  const [original, copy] = await Promise.all(
    [root, second].map(async (each) => readRecord(await openTestStore(each), 'day-2')),
  );
  expect(original).toMatchObject({ policy: 'nightly', comparison: { compared: true } });
  expect(copy).toEqual({
    ...original,
    destination: json.destination,
    mirror: expect.objectContaining({ source: json.source }),
  });
  await expectNoWorkingFiles(second);

  await (await fleet.ferry.prune(root, { keep: { last: 1 }, policy: 'nightly', delete: true })).result();
  expect(await mirror(root, second)).toMatchObject({ backups: [], backupsPresent: 1, bytesCopied: 0 });
  expect([await listNames(root), await listNames(second)]).toEqual([['day-3'], ['day-1', 'day-2', 'day-3']]);
});

test('a corrupt file fails its own backup, is then skipped, and reaches no copy', async () => {
  const [{ root, getFile }, second] = [await createBackups(2), createTempDirectory()];
  corruptFile(getFile(1));
  await expect(mirror(root, second)).rejects.toMatchObject({
    kind: 'damaged',
    message: expect.stringMatching(/^day-2: .*1 other backup/s),
  });
  expect([await listNames(second), existsSync(getFile(1, second))]).toEqual([['day-1'], false]);
  expect(await mirror(root, second)).toMatchObject({
    backups: [],
    backupsSkipped: 1,
    warnings: [expect.stringContaining('Skipped backup day-2')],
  });
});

test('an intact copy of a file survives its corruption in the first root, and a damaged copy is repaired', async () => {
  const [{ root, getFile }, second] = [await createBackups(2), createTempDirectory()];
  await mirror(root, second);
  const files = await hashFiles(second);
  rmSync(getFile(1, second));
  corruptFile(getFile(0));
  expect(await mirror(root, second)).toMatchObject({ backups: [{ snapshot: 'day-2' }], filesCopied: 1 });
  expect(await hashFiles(second)).toEqual(files);
});

test('never overwrites a different snapshot of the same name, and copies the others', async () => {
  const [{ root }, second] = [await createBackups(2), createTempDirectory()];
  writeSnapshot(second, 'day-2', [100], { first: 50, description: { creationTime: 1 } });
  const readInfo = () => readFileSync(join(second, '.hbase-snapshot/day-2/.snapshotinfo'));
  const info = readInfo();
  await expect(mirror(root, second)).rejects.toThrow(/^day-2: .* holds a different snapshot/);
  expect([await listNames(second), readInfo()]).toEqual([['day-1', 'day-2'], info]);
});

test('copies a backup whose TTL has expired, and completes a copy that lacks its record', async () => {
  const [{ root }, second] = [await createBackups(1, { description: { ttl: 60 } }), createTempDirectory()];
  for (const directory of ['archive', '.hbase-snapshot'])
    cpSync(join(root, directory), join(second, directory), { recursive: true });
  expect(await mirror(root, second)).toMatchObject({ backups: [{ snapshot: 'day-1' }], filesCopied: 0 });
  expect(await mirror(root, second)).toMatchObject({ backups: [], backupsPresent: 1 });
});

test("refuses a cluster's root, a root without backups and a table that has none", async () => {
  const [{ root }, live] = [await createBackups(1), createTempDirectory()];
  mkdirSync(join(live, 'data'));
  writeFileSync(join(live, 'hbase.version'), '');
  await expect(mirror(root, live)).rejects.toThrow('is the root of a cluster');
  await expect(mirror(live, root)).rejects.toThrow('is the root of a cluster');
  await expect(mirror(join(live, 'mistyped'), root)).rejects.toMatchObject({ kind: 'not-found' });
  await expect(mirror(root, createTempDirectory(), { tables: ['t', 'x*'] })).rejects.toThrow('has no backup of x*.');
});
