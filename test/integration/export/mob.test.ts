import { cpSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createTestRoot, expectNoWorkingFiles, hashFiles, isSnapshotPublished } from '../../support/backups.ts';
import { buildExportArgs, runCli } from '../../support/cli.ts';
import { getCorpusCase } from '../../support/corpus.ts';
import { useFleet } from '../../support/fleet.ts';
import { getCompleteMobClone, getUnlistedMobFiles, ORIGIN_MOB } from '../../support/mob.ts';
import { requireServers } from '../../support/servers.ts';
import { corruptFile } from '../../support/synthetic.ts';

await requireServers('temporal', 'minio');

const fleet = useFleet();
const snapshot = 'mob-clone';
const { root, expected } = getCorpusCase(snapshot);
const MANIFEST = `.hbase-snapshot/${snapshot}/data.manifest`;

/** The snapshot and its files, as HBase left them. */
function copySource() {
  const { url } = createTestRoot('disk');
  const tables = ['data/default/mob-clone', 'mobdir/data/default/mob-clone', 'archive/data/default/mob-clone-origin'];
  for (const path of [`.hbase-snapshot/${snapshot}`, ...tables])
    cpSync(join(root, path), join(url, path), { recursive: true });
  return url;
}

test('a dry run counts the unlisted files, and a rerun recognizes the extended copy', async () => {
  const [to, files] = [createTestRoot('disk'), await getCompleteMobClone()];
  expect(await fleet.planExport({ snapshot, from: root, to })).toMatchObject({ filesToCopy: files.length });
  await fleet.export({ snapshot, from: root, to });
  const { ino } = statSync(join(to.url, MANIFEST));
  const original = readFileSync(join(root, MANIFEST));
  expect(readFileSync(join(to.url, MANIFEST)).subarray(0, original.length)).toEqual(original);

  expect(await fleet.export({ snapshot, from: root, to })).toMatchObject({
    filesCopied: 0,
    filesSkipped: files.length,
  });
  expect(statSync(join(to.url, MANIFEST)).ino).toBe(ino);
});

test.for(['the source', 'an extended copy'])('a copy without the unlisted files is completed from %s', async (kind) => {
  const from = kind === 'the source' ? root : createTestRoot('minio');
  if (from !== root) await fleet.export({ snapshot, from: root, to: from });
  const to = createTestRoot('disk');
  await fleet.export({ snapshot, from: root, to });
  const named = expected.exportedFiles.map(({ path }) => path);
  for (const { path } of await getCompleteMobClone()) if (!named.includes(path)) rmSync(join(to.url, path));
  cpSync(join(root, MANIFEST), join(to.url, MANIFEST));

  await fleet.export({ snapshot, from, to });
  expect(await hashFiles(to)).toEqual(await getCompleteMobClone());
  expect(await fleet.verifySnapshot(to, snapshot)).toMatchObject({
    ok: true,
    files: (await getCompleteMobClone()).length,
  });
  await expectNoWorkingFiles(to);
});

test('the loss of an unlisted file is detected in the copy, and its alternate path replaces it', async () => {
  const [copy, to] = [createTestRoot('disk'), createTestRoot('disk')];
  await fleet.export({ snapshot, from: root, to: copy });
  rmSync(join(copy.url, ORIGIN_MOB), { recursive: true });
  expect(await fleet.verifySnapshot(copy, snapshot)).toMatchObject({ ok: false, problemCount: 4 });
  // No reader, HBase included, finds the values in that source, so its rows cannot be compared.
  await expect(fleet.export({ snapshot, from: copy, to })).rejects.toMatchObject({ kind: 'damaged' });
  await fleet.export({ snapshot, from: copy, to, compare: 'off' });
  expect(await hashFiles(to)).toEqual(await getCompleteMobClone());
});

test('a missing unlisted file ends the export with exit 3 and its name', async () => {
  const [from, to, [lost]] = [copySource(), createTestRoot('disk'), await getUnlistedMobFiles()];
  rmSync(join(from, lost.path));
  const { code, stderr } = await runCli(buildExportArgs(snapshot, from, to));
  expect(stderr).toContain(`${lost.path.slice('archive/'.length)}: missing`);
  expect(code).toBe(3);
  expect(await isSnapshotPublished(to, snapshot)).toBe(false);
});

test('cells that cannot be searched stop the export, unless damage is allowed', async () => {
  const [from, to] = [copySource(), createTestRoot('disk')];
  const { path } = expected.exportedFiles.find((file) => /mob-clone-origin\/\w+\/a\//.test(file.path));
  corruptFile(join(from, path));
  await expect(fleet.export({ snapshot, from, to })).rejects.toMatchObject({
    kind: 'damaged',
    message: expect.stringContaining(path),
  });
  const { warnings } = await fleet.export({ snapshot, from, to, allowDamaged: true });
  expect(warnings).toContainEqual(expect.stringContaining('could not be searched for MOB files'));
});
