import { chownSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runCli } from '../../support/cli.ts';
import { CORPUS_ROOT } from '../../support/corpus.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { getServer, requireServers } from '../../support/servers.ts';

await requireServers('minio');

function createConfigDirectory(text) {
  const cwd = createTempDirectory();
  writeFileSync(join(cwd, 'snapferry.yaml'), text);
  return cwd;
}

test('a named root has its settings, from the working directory or from SNAPFERRY_CONFIG', async () => {
  const endpoint = getServer('minio').endpoint;
  const cwd = createConfigDirectory(
    `roots:\n  corpus: ${CORPUS_ROOT}\n  far: { url: s3://backup/none, s3: { endpoint: '${endpoint}' } }`,
  );
  expect((await runCli(['info', 'corpus#plain', '--json'], { cwd })).json.name).toBe('plain');
  const env = { SNAPFERRY_CONFIG: join(cwd, 'snapferry.yaml') };
  expect((await runCli(['report', 'far', '--json'], { env })).json.root).toBe(`s3://backup/none?endpoint=${endpoint}`);
});

test('an ambiguous or misspelt bare word is rejected', async () => {
  const cwd = createConfigDirectory(`roots:\n  backup: ${CORPUS_ROOT}`);
  for (const name of ['backup', 'other']) mkdirSync(join(cwd, name, '.hbase-snapshot'), { recursive: true });
  const runInDirectory = (...args) => runCli(args, { cwd });
  expect(
    await runInDirectory('export', '-snapshot', 'plain', '-copy-from', CORPUS_ROOT, '-copy-to', 'bakup'),
  ).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Did you mean backup? For a new directory, write ./bakup'),
  });
  expect(await runInDirectory('list', 'backup')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('both a name'),
  });
  expect((await runInDirectory('list', 'other', '--json')).json.snapshots).toEqual([]);
});

test('an invalid file fails only the commands that look up a name', async () => {
  const cwd = createConfigDirectory('roots:\n  backup: [');
  expect((await runCli(['info', `${CORPUS_ROOT}#plain`], { cwd })).code).toBe(0);
  expect(await runCli(['list', 'backup'], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('snapferry.yaml:2:'),
  });
});

// Only root can change a file's owner.
test.runIf(process.getuid() === 0)("another user's file is used only if SNAPFERRY_CONFIG specifies it", async () => {
  const cwd = createConfigDirectory(`roots:\n  backup: ${CORPUS_ROOT}`);
  chownSync(join(cwd, 'snapferry.yaml'), 12_345, 12_345);
  expect((await runCli(['list', 'backup'], { cwd })).stderr).toContain('belongs to another user');
  expect((await runCli(['list', 'backup'], { cwd, env: { SNAPFERRY_CONFIG: 'snapferry.yaml' } })).code).toBe(0);
});
