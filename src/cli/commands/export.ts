import type { Command } from 'commander';
import type { DryRun, RateLimit } from '../../client/index.ts';
import { formatSeconds, formatTotals } from '../../common/units.ts';
import { formatRateLimit } from '../../config/rate-limit.ts';
import { addExportFlags, buildExportOptions, type ExportFlags } from '../flags/export.ts';
import { formatColumns, print, printJson } from '../output/print.ts';
import { startRun } from '../session.ts';

export function addExport(program: Command): void {
  addExportFlags(program.command('export'))
    .summary('copy a snapshot to another root, with verification and resume')
    .description('Copies a snapshot to another root. After a crash or Ctrl-C, the same command resumes the run.')
    .addHelpText(
      'after',
      '\nExample:\n  snapferry export -snapshot nightly -copy-to s3a://backup/hbase -mappers 4 -bandwidth 25',
    )
    .action(async (flags: ExportFlags) => {
      const options = await buildExportOptions(flags);
      if (flags.dryRun) {
        const plan = await (await import('../../client/snapferry.ts')).planExport(options);
        return flags.json ? printJson(plan) : print(formatDryRun(plan, options.maxRate));
      }
      (await import('../../client/requests/export.ts')).buildExportRequest(options);
      await startRun(flags, (ferry) => ferry.export(options));
    });
}

function formatDryRun(plan: DryRun, rateLimit: RateLimit | undefined): string {
  const seconds = plan.estimatedSeconds;
  return formatColumns([
    ['Snapshot:', `${plan.snapshot}, ${formatTotals(plan)}`],
    ['Would copy:', formatTotals({ files: plan.filesToCopy, bytes: plan.bytesToCopy })],
    [
      'Would compare:',
      `${formatTotals({ files: plan.filesToCompare, bytes: plan.bytesToCompare })} already in the destination`,
    ],
    ['Would skip:', formatTotals({ files: plan.filesSkipped, bytes: plan.bytesSkipped })],
    [
      'Time:',
      seconds === null
        ? 'unknown without a rate limit'
        : `${seconds.toLocaleString('en')} s (${formatSeconds(seconds)}) at ${formatRateLimit(rateLimit)}`,
    ],
  ]);
}
