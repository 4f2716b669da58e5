import type { Command } from 'commander';
import { splitSource } from '../../client/roots.ts';
import { runInterruptible } from '../exit.ts';
import { addRootFlags, type RootFlags, resolveRoot } from '../flags/root.ts';
import { print, printJson, printNotice } from '../output/print.ts';

export function addHold(program: Command): void {
  const command = program
    .command('hold')
    .argument('<source>', 'ROOT#NAME')
    .description('protect a backup from pruning until the hold is released')
    .option('--release', 'release the hold')
    .addHelpText('after', "\nExample:\n  snapferry hold 's3://backup/hbase#before-upgrade'");
  addRootFlags(command).action(async (source: string, flags: RootFlags & { release?: boolean }) => {
    const { url, name } = splitSource(source);
    const root = await resolveRoot(url, flags);
    const { holdSnapshot, releaseHold } = await import('../../client/requests/prune.ts');
    let outcome = 'is on hold';
    if (flags.release) outcome = (await releaseHold(root, name)) ? 'is no longer on hold' : 'was not on hold';
    else {
      let lastReason = '';
      const printWaitReason = (reason: string): void => {
        if (reason && reason !== lastReason) printNotice(reason);
        lastReason = reason;
      };
      await runInterruptible(
        holdSnapshot(root, name, printWaitReason),
        'Interrupted. Run the command again to confirm the hold.',
      );
    }
    if (flags.json) printJson({ snapshot: name, held: !flags.release });
    else print(`${name} ${outcome}.`);
  });
}
