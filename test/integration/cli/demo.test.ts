import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { downloadTemporal } from '../../../src/workers/embedded/temporal-binary.ts';
import { createHome } from '../../support/cli.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { writeLocalFile } from '../../support/synthetic.ts';

test('the demo shows a crash, a second backup, corruption and a drill, and how to open the history', async () => {
  const home = createHome();
  const { code, stdout, stderr } = await home.run(['demo'], { env: { TMPDIR: createTempDirectory() } });
  expect(code, stderr).toBe(0);
  expect(stdout).toMatch(
    /Killed with SIGKILL after \d+ files.*There are no snapshots\.\n\n3\..*FILES_COPIED=30.*FILES_SKIPPED=30.*FILES_COPIED=1\n.*7\..*\.html.*snapferry server/s,
  );
  expect(stderr).toMatch(/Resuming run.*fails its checksum/s);
  expect(home.server()).toBeUndefined();
});

test('a Temporal binary that is configured but missing is a usage error', async () => {
  const result = await createHome().run(['status'], { env: { SNAPFERRY_TEMPORAL_BIN: '/no/such/temporal' } });
  expect(result).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('/no/such/temporal, which is not a program'),
  });
});

test("the download extracts the program from the archive that Temporal's service specifies", async () => {
  const directory = createTempDirectory();
  writeLocalFile(join(directory, 'temporal'), 'the program');
  const archive = execFileSync('tar', ['-czf', '-', '-C', directory, 'temporal']);
  const server = createServer(({ url, headers }, response) => {
    const release = { archiveUrl: `http://${headers.host}/archive`, fileToExtract: 'temporal' };
    if (url === '/archive') response.end(archive);
    else if (url.includes(`platform=${process.platform}`)) response.end(JSON.stringify(release));
    else response.writeHead(404).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close());
  expect(
    readFileSync(
      await downloadTemporal(`http://127.0.0.1:${server.address().port}/cli`, createTempDirectory()),
      'utf8',
    ),
  ).toBe('the program');
});
