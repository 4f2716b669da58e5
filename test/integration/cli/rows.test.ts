import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createTestRoot } from '../../support/backups.ts';
import { BIN, buildExportArgs, createHome, runCli } from '../../support/cli.ts';
import { CORPUS_ROOT, getCorpusCase } from '../../support/corpus.ts';
import { waitUntil } from '../../support/processes.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { sha256 } from '../../support/rows.ts';
import { startS3Proxy } from '../../support/s3-proxy.ts';
import { getServer, requireServers } from '../../support/servers.ts';
import { corruptFile, MiB, writeRegions, writeSnapshot } from '../../support/synthetic.ts';

await requireServers('minio');

test('scan prints what HBase returns, given the master key', async () => {
  const { scans, encryption } = getCorpusCase('encrypted').expected;
  const source = `${CORPUS_ROOT}#encrypted`;
  const env = { SNAPFERRY_MASTER_KEY: encryption.keyHex };
  const [hex, jsonl, withoutKey] = await Promise.all([
    runCli(['scan', source, '--format', 'hex', '--raw', '--versions', 'all'], { env }),
    runCli(['scan', source, '--format', 'jsonl'], { env }),
    runCli(['scan', source]),
  ]);
  expect(sha256(hex.stdout)).toBe(scans[2].sha256);
  expect(jsonl.stdout.trim().split('\n').map(JSON.parse)).toHaveLength(scans[0].cells);
  expect(withoutKey).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('SNAPFERRY_MASTER_KEY') });
});

test('scan stops quietly when its pipe closes, and fails when its disk is full', () => {
  const root = createTempDirectory();
  const [file] = writeSnapshot(root, 's', [8 * MiB]);
  const runShell = (script) => execFileSync('bash', ['-c', script, process.execPath, BIN, `${root}#s`]).toString();
  expect(runShell('exec 2>&1; "$0" "$1" scan "$2" > /dev/full; echo $?')).toMatch(/cannot be written.*\n1\n$/);
  // A scan that continued would fail on this corruption.
  corruptFile(join(root, file.path.replace('archive/', '')), 7 * MiB);
  expect(runShell('exec 2>&1; set -o pipefail; "$0" "$1" scan "$2" | head -c 1 | wc -c; echo $?')).toBe('1\n0\n');
});

test('a killed compare resumes without rereading its finished ranges', async () => {
  const from = createTempDirectory();
  const regions = writeRegions(from, 's', 6, 3 * MiB);
  const home = createHome();
  const directRoot = createTestRoot('minio');
  expect((await home.run(buildExportArgs('s', from, directRoot, '--compare', 'off'))).code).toBe(0);
  const proxy = await startS3Proxy(getServer('minio').endpoint);
  const args = [
    'compare',
    `${from}#s`,
    `${directRoot.url}#s`,
    '--to-endpoint',
    proxy.endpoint,
    '--json',
    '--mappers',
    1,
  ];
  const getRegionIndex = ({ path }) => regions.findIndex((name) => path.includes(name));

  const first = home.start(args);
  proxy.onRequest = (call) => getRegionIndex(call) === 3 && first.kill() && 'cut';
  await waitUntil('the fourth range', () => proxy.calls.some((call) => getRegionIndex(call) === 3));
  expect((await first.ended).code).toBe('SIGKILL');
  const killedAt = Date.now();
  proxy.onRequest = () => {};
  proxy.calls.length = 0;

  const { code, json, stderr } = await home.run(args);
  expect(code, stderr).toBe(0);
  expect(json).toMatchObject({
    equal: true,
    differences: [],
    counters: { BATCHES: 6 * Math.ceil((3 * MiB) / 60_000) },
  });
  expect(json.asOf).toBeLessThan(killedAt);
  expect([...new Set(proxy.calls.map(getRegionIndex))].filter((region) => region >= 0)).toEqual([3, 4, 5]);
});
