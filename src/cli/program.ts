import { Command } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { addBackup } from './commands/backup.ts';
import { addCompare } from './commands/compare.ts';
import { addCompletion } from './commands/completion.ts';
import { addCount } from './commands/count.ts';
import { addDemo } from './commands/demo.ts';
import { addDoctor } from './commands/doctor.ts';
import { addDrill } from './commands/drill.ts';
import { addExport } from './commands/export.ts';
import { addHash } from './commands/hash.ts';
import { addHold } from './commands/hold.ts';
import { addInfo } from './commands/info.ts';
import { addList } from './commands/list.ts';
import { addMirror } from './commands/mirror.ts';
import { addPolicy } from './commands/policy.ts';
import { addPrune } from './commands/prune.ts';
import { addReplicate } from './commands/replicate.ts';
import { addReport } from './commands/report.ts';
import { addRestore } from './commands/restore.ts';
import { addRows } from './commands/rows.ts';
import { addRunControls } from './commands/run-controls.ts';
import { addScan } from './commands/scan.ts';
import { addServer } from './commands/server.ts';
import { addSnapshot } from './commands/snapshot.ts';
import { addStatus } from './commands/status.ts';
import { addSync } from './commands/sync.ts';
import { addUndelete } from './commands/undelete.ts';
import { addVerify } from './commands/verify.ts';
import { addWal } from './commands/wal.ts';
import { addWatch } from './commands/watch.ts';
import { addWorker } from './commands/worker.ts';
import { EXIT_CODES } from './exit.ts';
import { preparePaths } from './flags/hadoop-properties.ts';
import { prepareNames } from './flags/names.ts';

/** Defines all commands. `npm run docs` generates docs/cli.md from the result. */
export function createProgram(): Command {
  const exitCodes = EXIT_CODES.map(({ code, name }) => `${code} ${name}`);
  const program = new Command('snapferry')
    .description(manifest.description)
    .version(manifest.version)
    .exitOverride()
    .hook('preSubcommand', prepareNames)
    .hook('preAction', preparePaths)
    .showHelpAfterError('Add --help to see the options.')
    .addHelpText('afterAll', `\nExit codes: ${exitCodes.join(', ')}.`);
  for (const addCommand of [
    addBackup,
    addRestore,
    addUndelete,
    addWal,
    addExport,
    addMirror,
    addSnapshot,
    addList,
    addInfo,
    addVerify,
    addScan,
    addCount,
    addHash,
    addCompare,
    addRows,
    addSync,
    addPrune,
    addHold,
    addReplicate,
    addDrill,
    addPolicy,
    addReport,
    addStatus,
    addWatch,
    addRunControls,
    addWorker,
    addServer,
    addDemo,
    addDoctor,
    addCompletion,
  ])
    addCommand(program);
  return program;
}
