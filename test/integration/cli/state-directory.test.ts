import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { expect, test } from 'vitest';
import { createTestRoot, hashFiles } from '../../support/backups.ts';
import { buildExportArgs, createHome } from '../../support/cli.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { MiB, writeSnapshot } from '../../support/synthetic.ts';
import { getProgramPath } from '../../support/tools.ts';

function createTable(path) {
  using database = new DatabaseSync(path);
  database.exec('CREATE TABLE namespaces (name TEXT)');
}

test.for([
  ['an empty database', 'temporal.db', (path) => writeFileSync(path, '')],
  ['a database without its namespace', 'temporal.db', createTable],
  ['a truncated server.json', 'server.json', (path) => writeFileSync(path, '{"pid":12')],
])('a command recovers from %s', async ([, name, write]) => {
  const home = createHome();
  mkdirSync(join(home.directory, 'embedded'));
  write(join(home.directory, 'embedded', name));
  expect(await home.run(['status', '--json'])).toMatchObject({ code: 0, json: { runs: [] } });
});

test('a corrupt database is reported and kept', async () => {
  const home = createHome();
  mkdirSync(join(home.directory, 'embedded'));
  writeFileSync(join(home.directory, 'embedded/temporal.db'), 'x'.repeat(5000));
  expect(await home.run(['status'])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/temporal.db.*\n.*move it away/),
  });
});

test('a full state disk ends a command at its start or in mid-copy, and with space the same command finishes', async () => {
  const [from, to, home] = [createTempDirectory(), createTestRoot('disk'), createHome()];
  const files = writeSnapshot(from, 's', [9 * MiB]);
  const script = `mount -t tmpfs -o size=1m tmpfs "$SNAPFERRY_HOME"
    "$@"; echo "at the start: $?"
    mount -o remount,size=32m "$SNAPFERRY_HOME"
    "$@" --max-rate 10KiB &
    until [ -d "$TO/.snapferry/staging/s/checkpoints" ] || ! kill -0 $!; do sleep 0.05; done
    cat /dev/zero > "$SNAPFERRY_HOME/filler"; wait $!; echo "in mid-copy: $?"
    rm "$SNAPFERRY_HOME/filler"; "$@"`;
  const wrapper = [getProgramPath('util-linux', 'unshare'), '--map-root-user', '--mount', 'sh', '-c', script, 'sh'];
  const { code, stdout, stderr } = await home.run(buildExportArgs('s', from, to), { wrapper, env: { TO: to.url } });
  expect(stdout).toMatch(/^at the start: 1\nin mid-copy: 1\nExported/);
  expect(stderr.match(/state directory .* is full/g)).toHaveLength(2);
  expect([code, await hashFiles(to)]).toEqual([0, files]);
});
