import { type Command, Option } from 'commander';
import { SnapferryError } from '../../common/errors.ts';
import { parseRate } from '../../common/units.ts';
import { SCAN_FORMATS, type ScanFormat } from '../../rows/formats/text-formats.ts';
import { runInterruptible } from '../exit.ts';
import { addRecoveryFlags, type BackupFlags, parseRecoverySource } from '../flags/backup.ts';
import { addStoreFlags } from '../flags/root.ts';
import { addSelectionFlags, buildSelection, resolveSource, type SelectionFlags, SOURCE_HELP } from '../flags/rows.ts';

export function addScan(program: Command): void {
  const command = program
    .command('scan')
    .argument('<source>', SOURCE_HELP)
    .description('print the cells of a snapshot or a table, one per line')
    .addOption(new Option('--format <format>', 'the output format').choices(SCAN_FORMATS).default('table'))
    .addOption(new Option('--json').hideHelp())
    .addHelpText('after', "\nExample:\n  snapferry scan 's3://backup/hbase#nightly' --start-row user42 | head");
  addSelectionFlags(command).option(
    '--max-rate <rate>',
    'the read rate limit in bytes per second, such as 400MiB',
    parseRate,
  );
  addStoreFlags(addRecoveryFlags(command)).action(
    async (
      source: string,
      { maxRate, ...flags }: SelectionFlags & BackupFlags & { format: ScanFormat; maxRate?: number },
    ) => {
      if (flags.json)
        throw new SnapferryError(
          'usage',
          'scan streams its output and does not support --json.',
          'Use --format jsonl.',
        );
      const { scanText } = await import('../../client/scan.ts');
      const resolved = (await parseRecoverySource(source, flags)) ?? resolveSource(source, flags);
      await runInterruptible(
        writeToStdout(scanText(resolved, flags.format, { ...buildSelection(flags), maxRate, at: flags.at })),
        'Interrupted.',
      );
    },
  );
}

async function writeToStdout(chunks: AsyncIterable<Buffer>): Promise<void> {
  for await (const chunk of chunks) {
    const error = await new Promise<NodeJS.ErrnoException | null | undefined>((resolve) =>
      process.stdout.write(chunk, resolve),
    );
    if (error?.code === 'EPIPE') return;
    if (error) throw new SnapferryError('denied', `The output cannot be written: ${error.message}`);
  }
}
