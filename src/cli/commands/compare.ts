import type { Command } from 'commander';
import { addRecoveryFlags, type BackupFlags, parseRecoverySource } from '../flags/backup.ts';
import {
  addCompareFlags,
  buildCompareOptions,
  type CompareFlags,
  resolveSource,
  SOURCE_HELP,
  startRowRun,
} from '../flags/rows.ts';
import { addSyncTableArguments, parseSyncTableArguments, type SyncTableFlags } from '../flags/sync-table-arguments.ts';

export function addCompare(program: Command): void {
  const command = program
    .command('compare')
    .argument('<source>', SOURCE_HELP)
    .argument('[target]', 'same forms as source; with --hashes, a single argument is the target')
    .description("compare the rows of two snapshots or tables and list the differences, like SyncTable's dry run")
    .addHelpText('after', "\nExample:\n  snapferry compare 's3://backup/hbase#nightly' hbase://standby:16000/orders");
  addSyncTableArguments(addRecoveryFlags(addCompareFlags(command))).action(async () => {
    const { flags, ...tables } = parseSyncTableArguments(
      command.args,
      command.opts<CompareFlags & SyncTableFlags & BackupFlags>(),
    );
    const target = resolveSource(tables.target, flags, 'to');
    const targetTable = typeof target === 'object' && 'table' in target ? target.table : undefined;
    const source =
      tables.source === undefined
        ? undefined
        : ((await parseRecoverySource(tables.source, flags, targetTable)) ?? resolveSource(tables.source, flags));
    const options = { ...buildCompareOptions(flags), at: flags.at };
    return startRowRun(
      flags,
      ({ buildCompareRequest }) => buildCompareRequest(source, target, options),
      (ferry) => ferry.compare(source, target, options),
    );
  });
}
