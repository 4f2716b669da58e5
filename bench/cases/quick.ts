// Commands that are dominated by startup time.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { writeSnapshot } from '../../test/support/synthetic.ts';
import type { BenchEnvironment } from '../bench-environment.ts';
import { buildExportArgs, runNode, runSnapferry } from '../commands.ts';
import { getCpuRatio } from '../report.ts';
import { checkExport, createRoot, listStoreFiles } from '../roots.ts';

const SIZES = [20_000, 30_000, 40_000, 50_000];

function createTinyRoot(environment: BenchEnvironment) {
  const root = join(environment.scratch, 'tiny');
  writeSnapshot(root, 'tiny', SIZES);
  return root;
}

const buildResult = (run, atMost: number) => ({
  runs: { snapferry: run },
  targets: [{ what: 'wall time, s', value: run.wall, atMost }],
});

function createReadCase(name: string, args: (root: string) => string[], expected: RegExp) {
  return {
    name,
    async run(environment: BenchEnvironment) {
      const run = await runSnapferry(environment, args(createTinyRoot(environment)));
      assert.match(run.stdout, expected);
      return buildResult(run, 0.4);
    },
  };
}

export const quickCases = [
  createReadCase('help', () => ['--help'], /export/),
  createReadCase('list', (root) => ['list', root], /tiny/),
  createReadCase('info', (root) => ['info', `${root}#tiny`, '-stats'], /4 HFiles/),
  {
    name: 'tiny',
    async run(environment: BenchEnvironment, { baseline }) {
      const [from, to] = [createTinyRoot(environment), await createRoot(environment, 'disk', 'ours')];
      const run = await runSnapferry(environment, ['export', ...buildExportArgs('tiny', from, to), '--json']);
      assert.equal(run.json.filesCopied, SIZES.length);
      await checkExport(
        environment,
        { name: 'tiny', directory: 'data', files: await listStoreFiles(environment, from, 'data') },
        to,
      );
      const { runs, targets } = buildResult(run, 1.5);
      const args = buildExportArgs('tiny', from, await createRoot(environment, 'disk', 'baseline'));
      if (baseline) runs['0.1.0'] = await runNode(environment, [baseline, 'export', ...args]);
      return { runs, targets: [...targets, ...getCpuRatio(runs, '0.1.0', 0.6)] };
    },
  },
];
