import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { BIN, runCli } from '../../support/cli.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { getProgramPath } from '../../support/tools.ts';

async function collectHelpPages(path = []) {
  const { stdout } = await runCli([...path, '--help']);
  const names = [...(stdout.split('\nCommands:\n')[1]?.split('\n\n')[0] ?? '').matchAll(/^ {2}([a-z]+)/gm)].map(
    ([, name]) => name,
  );
  const pages = names.length === 0 ? [[path.join(' '), stdout]] : [];
  for (const name of names.filter((item) => item !== 'help')) pages.push(...(await collectHelpPages([...path, name])));
  return pages;
}

test('the help of every command has an example', async () => {
  const pages = await collectHelpPages();
  expect(pages.map(([name]) => name)).toEqual(expect.arrayContaining(['export', 'snapshot delete']));
  expect(
    pages
      .filter(([name, page]) => !page.split(/\nExamples?:\n/)[1]?.includes(`snapferry ${name}`))
      .map(([name]) => name),
  ).toEqual([]);
});

test.for([
  ['ba', 'backup'],
  ['snapshot cr', 'create'],
  ['export -snapshot s -copy-t', '-copy-to'],
  ['restore x --repl', '--replace'],
  ['backup t --compare ""', 'off sample full'],
  ['backup t --to ""', ''],
])('bash completes "snapferry %s"', ([line, expected]) => {
  const script = `snapferry() { "$NODE" "$BIN" "$@"; }; source <(snapferry completion bash)
    COMP_WORDS=(snapferry ${line}); COMP_CWORD=$((\${#COMP_WORDS[@]} - 1)); _snapferry; echo "\${COMPREPLY[*]}"`;
  const env = { ...process.env, NODE: process.execPath, BIN };
  expect(execFileSync('bash', ['-c', script], { env, encoding: 'utf8' }).trim()).toBe(expected);
});

test.for([
  [
    'fish',
    ['--no-config'],
    `function snapferry; $NODE $BIN $argv; end; snapferry completion fish | source
    complete -C 'snapferry backup t --compare '`,
  ],
  [
    'zsh',
    ['-f'],
    // The real compadd works only at a terminal.
    `snapferry() { $NODE $BIN "$@"; }; source <(snapferry completion zsh); compadd() { print -l \${(P)2}; }
    words=(snapferry backup t --compare ''); CURRENT=5; $_comps[snapferry]`,
  ],
])('%s without configuration completes an empty word', ([shell, flags, script]) => {
  const env = { ...process.env, NODE: process.execPath, BIN, HOME: createTempDirectory(), XDG_CONFIG_HOME: undefined };
  const options = { env, cwd: createTempDirectory(), encoding: 'utf8' };
  const words = execFileSync(getProgramPath(shell), [...flags, '-c', script], options);
  expect(words.trim().split('\n').sort()).toEqual(['full', 'off', 'sample']);
});
