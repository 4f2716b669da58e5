import type { Command } from 'commander';
import { splitSource } from '../../client/roots.ts';
import { SnapferryError } from '../../common/errors.ts';
import { runInterruptible } from '../exit.ts';
import { addStoreFlags, type RootFlags, resolveRoot } from '../flags/root.ts';
import { addRunFlags, buildRunOptions, type RunFlags } from '../flags/run.ts';
import { printVerification } from '../output/verify.ts';
import { startRun } from '../session.ts';

interface VerifyFlags extends RootFlags, RunFlags {
  deep?: boolean;
}

export function addVerify(program: Command): void {
  const command = program
    .command('verify')
    .argument('<source>', 'ROOT#NAME')
    .description("check that a snapshot's files exist and have the expected sizes")
    .option('--deep', 'verify every byte against block checksums and receipts, as a resumable run')
    .addHelpText('after', "\nExample:\n  snapferry verify 's3://backup/hbase#nightly' --deep");
  addRunFlags(addStoreFlags(command)).action(async (source: string, flags: VerifyFlags) => {
    const { url, name } = splitSource(source);
    const root = await resolveRoot(url, flags);
    if (flags.deep) {
      const options = buildRunOptions(flags);
      (await import('../../client/requests/verify.ts')).buildVerifyRequest(root, name, options);
      return startRun(flags, (ferry) => ferry.verify(root, name, options));
    }
    if (flags.detach) throw new SnapferryError('usage', '--detach requires --deep: without it, verify starts no run.');
    const { verifySnapshot } = await import('../../client/root-snapshots.ts');
    printVerification(await runInterruptible(verifySnapshot(root, name), 'Interrupted.'), flags.json);
  });
}
