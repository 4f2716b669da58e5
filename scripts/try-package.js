// Installs the package outside the checkout, from `npm pack` and from git, and uses it as a user would, on this Node.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { devNull, tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';

const MAX_INSTALL_MIB = 250;
const checkout = join(import.meta.dirname, '..');
const corpus = join(checkout, 'test/corpus/2.6.4');
const expected = JSON.parse(readFileSync(join(corpus, 'expected/plain/expected.json'), 'utf8'));
const { devDependencies } = JSON.parse(readFileSync(join(checkout, 'package.json'), 'utf8'));
const scratch = mkdtempSync(join(tmpdir(), 'snapferry-package-'));

// `npm run` puts the checkout's programs on PATH, and a developer's own Temporal and settings must stay out.
const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(TEMPORAL|npm_lifecycle)/.test(name))),
  PATH: process.env.PATH.replace(/[^:]*node_modules\/\.bin:/g, ''),
  SNAPFERRY_HOME: join(scratch, 'home'),
  TEMPORAL_CONFIG_FILE: devNull,
  TMPDIR: scratch,
};

function run(cwd, program, ...args) {
  console.log(`$ ${program} ${args.join(' ')}`);
  return execFileSync(program, args, { cwd, env, encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] });
}

function testInstallation(name, origin, flags = []) {
  const project = join(scratch, name);
  mkdirSync(project);
  writeFileSync(join(project, 'package.json'), '{ "type": "module", "private": true }\n');
  const tools = ['typescript', '@types/node'].map((tool) => `${tool}@${devDependencies[tool]}`);
  run(project, 'npm', 'install', '--prefer-offline', ...flags, origin);
  const sizeMiB = Number.parseInt(run(project, 'du', '-sm', 'node_modules'), 10);
  console.log(`The installation takes ${sizeMiB} MiB.`);
  assert.ok(sizeMiB < MAX_INSTALL_MIB);
  run(project, 'npm', 'install', '--prefer-offline', '--ignore-scripts', ...tools);
  const runInstalled = (program, ...args) => run(project, `node_modules/.bin/${program}`, ...args);

  assert.match(runInstalled('snapferry', 'demo'), /second: passed/);

  const root = join(corpus, 'root');
  const exportFlags = ['-snapshot', 'plain', '-copy-from', root, '-copy-to', 'backup', '--json'];
  const { filesCopied, comparison } = JSON.parse(runInstalled('snapferry', 'export', ...exportFlags));
  assert.deepEqual([filesCopied, comparison.rows], [expected.exportedFiles.length, expected.scans[0].rows]);

  // With no skipLibCheck, so that a declaration which needs a package that users lack is found.
  // Temporal's need @types/ms, which is why we depend on it.
  copyFileSync(join(import.meta.dirname, 'library-user.ts'), join(project, 'user.ts'));
  runInstalled('tsc', '--strict', '--module', 'nodenext', '--target', 'esnext', '--types', 'node', 'user.ts');
  const { rows, cells } = expected.scans[0];
  assert.deepEqual(JSON.parse(run(project, process.execPath, 'user.js', 'backup', 'copy')), {
    filesCopied,
    rows,
    cells,
  });
  console.log(`The package from ${name} works on Node ${process.version}.\n`);
}

try {
  const tarball = run(checkout, 'npm', 'pack', '--silent', '--pack-destination', scratch).trim().split('\n').at(-1);
  testInstallation('pack', join(scratch, tarball), ['--ignore-scripts']);
  const repository = run(checkout, 'git', 'rev-parse', '--path-format=absolute', '--git-common-dir').trim();
  testInstallation('git', `git+${pathToFileURL(repository)}#${run(checkout, 'git', 'rev-parse', 'HEAD').trim()}`);
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
