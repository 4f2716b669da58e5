// Shows that each check can fail: SOAK_WITHOUT=NAME runs the commands and workers from a copy that lacks a safeguard.
import { execFile } from 'node:child_process';
import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { createTempDirectory } from '../../support/roots.ts';

const CHECKOUT = join(import.meta.dirname, '../../..');

/** In the order of the checks that they break: a file, a text in it, and its replacement. */
export const SAFEGUARDS = {
  'publishing-last': [
    'operations/export/pin.ts',
    'await mirrorPin(context, pinned);',
    "$& if (job.target !== 'stable' && job.target !== 'large') await copySnapshotDirectory(pinned, { store: destination, directory: getSnapshotDirectory(job.target) });",
  ],
  'sparing-used-files': ['operations/export/compare-existing-file.ts', 'if (referrer === undefined) return', 'return'],
  checksums: ['transfer/file-check.ts', 'if (this.damage) return;', 'return;'],
  checkpoints: ['transfer/checkpoint.ts', 'saved?.origin === this.origin', 'false'],
  throttle: ['transfer/throttle.ts', 'this.rate !== Infinity', 'false'],
  pins: ['operations/prune/prune.ts', 'const { name, runs } of working.alive', 'const { name, runs } of []'],
  'deletes-by-name': ['client/requests/row-scan.ts', 'deletes: apply && doDeletes', 'deletes: apply'],
  'exit-codes': ['cli/exit.ts', "kind === 'damaged' ? 3 : 1", "kind === 'damaged' ? 0 : 1"],
  secrecy: ['client/run-manager.ts', 'const input = {', 'const input = { key: process.env.AWS_SECRET_ACCESS_KEY,'],
};

/** Returns the text of the safeguard's file without the safeguard. */
export function patchSource(safeguard) {
  const [file, text, replacement] = SAFEGUARDS[safeguard];
  const source = readFileSync(join(CHECKOUT, 'src', file), 'utf8');
  if (source.split(text).length !== 2)
    throw new Error(`The patch for ${safeguard} no longer applies: src/${file} must have "${text}" exactly once.`);
  return source.replace(text, replacement);
}

/** Returns the path of the command. */
export async function buildWithout(safeguard) {
  if (!Object.hasOwn(SAFEGUARDS, safeguard))
    throw new Error(`SOAK_WITHOUT must be one of ${Object.keys(SAFEGUARDS).join(', ')}.`);
  const copy = createTempDirectory();
  for (const name of ['bin', 'proto', 'scripts', 'src', 'package.json', 'tsconfig.json'])
    cpSync(join(CHECKOUT, name), join(copy, name), { recursive: true });
  for (const name of ['node_modules', 'test']) symlinkSync(join(CHECKOUT, name), join(copy, name));

  writeFileSync(join(copy, 'src', SAFEGUARDS[safeguard][0]), patchSource(safeguard));
  await promisify(execFile)(process.execPath, ['scripts/build.js'], { cwd: copy });
  return join(copy, 'bin/snapferry.cjs');
}
