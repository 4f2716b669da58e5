import { existsSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createTestRoot } from '../../support/backups.ts';
import { buildExportArgs, runCli } from '../../support/cli.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { buildRegion, writeLargeManifest, writeLocalFile, writeManifest } from '../../support/synthetic.ts';

const MAX_RSS_KIB = 256 * 1024;
/** The heap limit bounds objects. The peak resident size, which the process prints as it exits, bounds buffers too. */
const NODE_OPTIONS = `--max-old-space-size=64 --import=data:text/javascript,${encodeURIComponent(
  // getrusage() would include the test process's peak, which survives fork and exec.
  "process.on('exit', () => console.error(process.getBuiltinModule('fs').readFileSync('/proc/self/status', 'utf8')))",
)}`;

/** Creates a sparse file whose size the manifest does not declare. */
function createSparseFile(root, size) {
  const path = join(root, 'data/default/t', buildRegion('t').encodedName, 'f/a');
  writeLocalFile(path, '');
  truncateSync(path, size);
}

test.for([
  ['20 million files', (root) => writeLargeManifest(root, 's', 20_000_001, 'a')],
  ['2 GiB', (root) => truncateSync(join(root, '.hbase-snapshot/s/data.manifest'), 2 ** 31 + 1)],
  ['1 TB', (root) => writeManifest(root, 's', [{ name: 'a', fileSize: 1e12 + 1 }])],
  ['1 TB', (root) => createSparseFile(root, 1e12 + 1)],
  ['30 days', (root) => createSparseFile(root, 31 * 86_400 * 1024)],
])('an export over %s is refused with bounded memory (%#)', async ([limit, exceedLimit]) => {
  const [from, to] = [createTempDirectory(), createTestRoot('disk')];
  writeManifest(from, 's', [{ name: 'a' }]);
  exceedLimit(from);
  // Sorting the files up to the limit would need this directory.
  const env = { NODE_OPTIONS, TMPDIR: join(from, 'missing') };
  const { code, json, stderr } = await runCli(
    buildExportArgs('s', from, to, '--dry-run', '--max-rate', '1KiB', '--json'),
    {
      env,
    },
  );
  expect([code, json.error]).toMatchObject([
    1,
    { kind: 'refused', message: expect.stringContaining(`more than ${limit}`) },
  ]);
  expect(Number(/^VmHWM:\s+(\d+) kB$/m.exec(stderr)[1])).toBeLessThan(MAX_RSS_KIB);
  expect(existsSync(to.url)).toBe(false);
});
