import '../test/support/environment.ts';
import { mkdirSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { program } from 'commander';
import { acquireFileLock } from '../src/common/file-lock.ts';
import { provisionTools, TOOL_SETS } from '../test/support/provision.ts';
import { TOOL_CACHE } from '../test/support/tools.ts';
import { BenchEnvironment } from './bench-environment.ts';
import { exportCases } from './cases/exports.ts';
import { liveCases } from './cases/live.ts';
import { otherCases } from './cases/others.ts';
import { pruneCases } from './cases/prune.ts';
import { quickCases } from './cases/quick.ts';
import { recoveryCases } from './cases/recovery.ts';
import { replicateCases } from './cases/replicate.ts';
import { rowFileCases } from './cases/row-files.ts';
import { rowCases } from './cases/rows.ts';
import { scaleCases } from './cases/scale.ts';
import { shapeCases } from './cases/shapes.ts';
import { walCases } from './cases/wal.ts';
import { type Result, toJson, toMarkdown } from './report.ts';
import { createTables } from './tables.ts';

const CASES = [
  ...quickCases,
  ...scaleCases,
  ...exportCases,
  ...rowCases,
  ...rowFileCases,
  ...shapeCases,
  ...otherCases,
  ...liveCases,
  ...recoveryCases,
  ...walCases,
  ...pruneCases,
  ...replicateCases,
];

program
  .name('npm run bench --')
  .description('Times complete commands from a cold start and compares them with their peers. Requires Linux.')
  .argument('[patterns...]', 'regular expressions that match whole names of cases (default: all)')
  .option('--ours-only', 'run no peer')
  .option('--scale <factor>', 'multiply the data size by this factor', Number, 1)
  .option('--baseline <file>', 'bin/snapferry.cjs of 0.1.0, to run beside the case tiny')
  .option('--prepare', 'only generate the data')
  .option('--cache <directory>', 'directory for the generated data', join(dirname(TOOL_CACHE), 'snapferry-bench'))
  .addHelpText('after', `\nCases:\n  ${CASES.map(({ name }) => name).join('\n  ')}`)
  .parse();
const options = program.opts();
if (!(options.scale > 0)) program.error('--scale takes a number above 0.');

const matches = (pattern: string, { name }) => new RegExp(`^(${pattern})$`).test(name);
for (const pattern of program.args) {
  if (!CASES.some((item) => matches(pattern, item))) program.error(`No case matches ${pattern}. --help lists them.`);
}
const selectedCases = CASES.filter(
  (item) => program.args.length === 0 || program.args.some((text) => matches(text, item)),
);

await provisionTools(TOOL_SETS.benchmark);
const cacheDirectory = resolve(options.cache, `scale-${options.scale}`);
mkdirSync(cacheDirectory, { recursive: true });
using cacheLock = await acquireFileLock(join(cacheDirectory, 'lock.db'), 0);
if (!cacheLock) program.error(`Another benchmark is using ${cacheDirectory}.`);
const environment = new BenchEnvironment(cacheDirectory, options.scale);
const report = join(environment.directory, `results-${new Date().toISOString().slice(0, 19).replaceAll(':', '')}`);
const results: Result[] = [];

async function runCase({ name, run, usesHBase = false }) {
  const started = Date.now();
  if (!usesHBase) await environment.stop('hbase');
  const outcome = await run(environment, options).catch((error) => {
    console.error(error);
    process.exitCode = 1;
    return { error: error.message };
  });
  await environment.clear();
  results.push({ name, ...outcome, seconds: Math.round((Date.now() - started) / 1000) });
  console.log(`## ${name} (${results.at(-1).seconds} s in all)\n\n${toMarkdown(results.slice(-1))}`);

  const machine = { cpu: cpus()[0].model, cores: availableParallelism(), node: process.version };
  writeFileSync(
    `${report}.json`,
    JSON.stringify({ machine, scale: environment.scale, cases: toJson(results) }, null, 2),
  );
  writeFileSync(`${report}.md`, toMarkdown(results));
}

try {
  await createTables(environment, [...new Set(selectedCases.flatMap(({ tables = [] }) => tables))]);
  for (const item of selectedCases) await item.prepare?.(environment);
  if (!options.prepare) {
    for (const item of selectedCases) await runCase(item);
    console.log(`Saved as ${report}.md and .json`);
  }
} finally {
  await environment.stop();
}
process.exit();
