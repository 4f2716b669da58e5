import type { Command } from 'commander';
import type { PruneOptions } from '../../client/index.ts';
import { PERIODS, type Period } from '../../operations/prune/retention.ts';
import { runInterruptible } from '../exit.ts';
import { addStoreFlags, type RootFlags, resolveRoot } from '../flags/root.ts';
import { addRunFlags, buildRunOptions, type RunFlags } from '../flags/run.ts';
import { parseCount } from '../flags/values.ts';
import { printPruneResult } from '../output/prune.ts';
import { startRun } from '../session.ts';

interface PruneFlags extends RootFlags, RunFlags, Partial<Record<`keep${Capitalize<Period | 'last'>}`, number>> {
  keepAtMost?: number;
  timeZone?: string;
  policy?: string;
  delete?: boolean;
}

const PERIOD_UNITS: Record<Period, string> = {
  hourly: 'hours',
  daily: 'days',
  weekly: 'weeks',
  monthly: 'months',
  yearly: 'years',
};

export function addPrune(program: Command): void {
  const command = program
    .command('prune')
    .argument('<root>', 'a backup root')
    .summary('remove expired backups and unreferenced files')
    .description(
      'Applies retention rules to the good backups of each table, and removes files that no snapshot references. Without a --keep flag, all snapshots are kept. It is a dry run unless --delete is given.',
    )
    .option('--keep-last <count>', 'keep this many of the newest backups', parseCount);
  for (const period of PERIODS)
    command.option(
      `--keep-${period} <count>`,
      `keep the newest backup of each of this many ${PERIOD_UNITS[period]}`,
      parseCount,
    );
  command
    .option('--keep-at-most <count>', 'maximum number of backups that the other rules keep', parseCount)
    .option('--time-zone <zone>', 'the time zone of period boundaries, such as Europe/Berlin (default: UTC)')
    .option('--policy <name>', "apply the rules to this policy's backups (default: to backups that no policy owns)")
    .option('--delete', 'delete, instead of only reporting')
    .addHelpText('after', '\nExample:\n  snapferry prune s3://backup/hbase --keep-daily 7 --keep-weekly 5 --delete');
  addRunFlags(addStoreFlags(command)).action(async (url: string, flags: PruneFlags) => {
    const root = await resolveRoot(url, flags);
    const options = buildPruneOptions(flags);
    const { planPrune, buildPruneRequest } = await import('../../client/requests/prune.ts');
    if (!flags.delete)
      return printPruneResult(await runInterruptible(planPrune(root, options), 'Interrupted.'), flags.json);
    buildPruneRequest(root, options);
    await startRun(flags, (ferry) => ferry.prune(root, options));
  });
}

function buildPruneOptions(flags: PruneFlags): PruneOptions {
  const keep = {
    last: flags.keepLast,
    hourly: flags.keepHourly,
    daily: flags.keepDaily,
    weekly: flags.keepWeekly,
    monthly: flags.keepMonthly,
    yearly: flags.keepYearly,
    atMost: flags.keepAtMost,
    timeZone: flags.timeZone,
  };
  return { ...buildRunOptions(flags), keep, policy: flags.policy, delete: flags.delete };
}
