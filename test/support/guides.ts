import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { BIN } from './cli.ts';

/** The shell blocks of a page in docs/. */
export function readShellBlocks(page) {
  const text = readFileSync(new URL(`../../docs/${page}`, import.meta.url), 'utf8');
  return [...text.matchAll(/```sh\n(.*?)```/gs)].map(([, block]) => block);
}

/** Rejects if a command fails. */
export function runShellBlocks(blocks, env, cwd?) {
  const script = ['set -eo pipefail', 'snapferry() { "$NODE" "$BIN" "$@"; }', ...blocks].join('\n');
  return promisify(execFile)('bash', ['-c', script], {
    cwd,
    env: { ...process.env, NODE: process.execPath, BIN, ...env },
  });
}
