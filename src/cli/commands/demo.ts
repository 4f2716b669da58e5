import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readFile, writeFile } from 'node:fs/promises';
import { devNull, tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import type { Command } from 'commander';
import { SnapferryError } from '../../common/errors.ts';
import { print } from '../output/print.ts';

const SAMPLE_ROOT = fileURLToPath(new URL('sample', import.meta.url));
const SNAPSHOT = 'plain';
const EXIT_DAMAGED = 3;
/** Slows the export so that it can be killed halfway. */
const THROTTLE_FLAGS = ['-mappers', '2', '--max-rate', '60KiB'];

export function addDemo(program: Command): void {
  program
    .command('demo')
    .description('demonstrate crash recovery, an incremental backup, repair and a drill on a sample HBase snapshot')
    .addHelpText('after', '\nExample:\n  snapferry demo')
    .action(async () => {
      const backup = await mkdtemp(join(tmpdir(), 'snapferry-demo-'));
      const exportArgs = [
        'export',
        '-snapshot',
        SNAPSHOT,
        '-copy-from',
        SAMPLE_ROOT,
        '-copy-to',
        backup,
        ...THROTTLE_FLAGS,
      ];

      const firstExport = startStep('1. Export a snapshot with a rate limit.', exportArgs);
      const copiedCount = await killHalfway(firstExport, backup);
      await waitForExitCode(
        startStep(`2. Killed with SIGKILL after ${copiedCount} files. No partial snapshot is visible:`, [
          'list',
          backup,
        ]),
      );
      await waitForExitCode(startStep('3. The same command resumes the export.', exportArgs));
      const secondExportArgs = [
        'export',
        '-snapshot',
        SNAPSHOT,
        '-copy-from',
        SAMPLE_ROOT,
        '-copy-to',
        backup,
        '-target',
        'second',
      ];
      await waitForExitCode(startStep('4. A second backup of the same files copies none of them.', secondExportArgs));

      const file = await corruptFirstFile(backup);
      const verifyArgs = ['verify', `${backup}#second`, '--deep'];
      await waitForExitCode(
        startStep(`5. One byte of ${file} is corrupted. A deep verification detects it.`, verifyArgs),
        EXIT_DAMAGED,
      );
      await waitForExitCode(startStep('6. The next export repairs that file.', secondExportArgs));
      await waitForExitCode(
        startStep('7. A drill reads every byte and row, and writes a report.', ['drill', `${backup}#second`]),
      );

      const executable = process.env.npm_lifecycle_event === 'demo' ? relative('', process.argv[1] ?? '') : 'snapferry';
      print(
        `\nThe backup is in ${backup}.\nTo read the run's history in Temporal's UI, run this and open the address that it prints:\n  ${executable} server`,
      );
    });
}

function startStep(heading: string, args: string[]): ChildProcess {
  print(`\n${heading}\n$ snapferry ${args.join(' ')}`);
  // The demo always uses the embedded server, even if a Temporal service is configured.
  const env = {
    ...process.env,
    TEMPORAL_ADDRESS: undefined,
    TEMPORAL_PROFILE: undefined,
    TEMPORAL_CONFIG_FILE: devNull,
  };
  return spawn(process.execPath, [process.argv[1] ?? '', ...args], { env, stdio: ['ignore', 'inherit', 'inherit'] });
}

async function waitForExitCode(command: ChildProcess, expectedCode = 0): Promise<void> {
  const [code] = await once(command, 'exit');
  if (code !== expectedCode) throw createStepError();
}

async function listFiles(root: string, directory: string): Promise<{ path: string }[]> {
  const { openStore } = await import('../../store/open.ts');
  const { listFilesRecursively } = await import('../../store/reading.ts');
  const { parseRoot } = await import('../../store/registry.ts');
  return listFilesRecursively(await openStore(parseRoot(root)), directory);
}

/** Flips one bit, and returns the file's path in the backup. */
async function corruptFirstFile(backup: string): Promise<string> {
  const [{ path } = { path: '' }] = await listFiles(backup, 'archive');
  const bytes = await readFile(join(backup, path));
  bytes.writeUInt8(bytes.readUInt8(100) ^ 1, 100);
  await writeFile(join(backup, path), bytes);
  return path;
}

async function killHalfway(command: ChildProcess, backup: string): Promise<number> {
  const countFiles = async (root: string, directory: string): Promise<number> =>
    (await listFiles(root, directory)).length;
  const halfFileCount = (await countFiles(SAMPLE_ROOT, 'data')) / 2;
  const exited = once(command, 'exit');
  while ((await countFiles(backup, 'archive')) < halfFileCount) {
    if (command.exitCode !== null || command.signalCode !== null) throw createStepError();
    await sleep(50);
  }
  command.kill('SIGKILL');
  await exited;
  return countFiles(backup, 'archive');
}

function createStepError(): SnapferryError {
  return new SnapferryError('refused', 'The demo stopped because the command above failed.');
}
