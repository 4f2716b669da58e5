import { type Command, Option } from 'commander';
import type { CellWriteOptions } from '../../client/requests/row-options.ts';
import { SnapferryError } from '../../common/errors.ts';
import { addCellWriteFlags } from '../flags/cell-write.ts';
import { CLUSTER_FLAG, type ClusterFlags, resolveTable } from '../flags/cluster.ts';
import {
  addCompareFlags,
  addJavaBoolean,
  buildCompareOptions,
  type CompareFlags,
  resolveSource,
  startRowRun,
} from '../flags/rows.ts';
import { addSyncTableArguments, parseSyncTableArguments, type SyncTableFlags } from '../flags/sync-table-arguments.ts';

interface SyncFlags extends CompareFlags, ClusterFlags, SyncTableFlags, CellWriteOptions {
  apply?: boolean;
  dryrun?: boolean;
  doDeletes?: boolean;
  puts: boolean;
}

export function addSync(program: Command): void {
  const command = program
    .command('sync')
    .argument('<source>', 'ROOT#NAME or hbase://MASTER:16000/TABLE')
    .argument('<table>', 'the table to repair: hbase://MASTER:16000/TABLE, or its name')
    .summary('repair a live table from a snapshot or another table, like SyncTable')
    .description(
      'Reports how a table differs from its source, in all versions by default. With --apply it repairs the table and compares again.',
    )
    .option('--apply', 'write the repairs')
    .option('--do-deletes', 'also delete cells that exist only in the table; same as --doDeletes=true')
    .option('--no-puts', 'do not write cells; same as --doPuts=false')
    .addOption(new Option('--doPuts=false').hideHelp().implies({ puts: false }))
    .addOption(new Option('--doPuts=true').hideHelp())
    .option(...CLUSTER_FLAG)
    .addHelpText(
      'after',
      "\nExample:\n  snapferry sync 's3://backup/hbase#nightly' hbase://master:16000/orders --apply",
    );
  addCellWriteFlags(command);
  addJavaBoolean(command, 'doDeletes', 'doDeletes');
  addJavaBoolean(command, 'dryrun', 'dryrun');
  addSyncTableArguments(addCompareFlags(command, 'all')).action(() => {
    const { source: from = '', target: to, flags } = parseSyncTableArguments(command.args, command.opts<SyncFlags>());
    if (flags.apply && flags.dryrun) throw new SnapferryError('usage', '--apply cannot be combined with --dryrun.');
    const [source, table] = [resolveSource(from, flags), resolveTable(to, flags, 'to')];
    const { apply, puts: doPuts, doDeletes, carryLabels, safetySnapshot } = flags;
    const options = { ...buildCompareOptions(flags), apply, doPuts, doDeletes, carryLabels, safetySnapshot };
    return startRowRun(
      flags,
      ({ buildSyncRequest }) => buildSyncRequest(source, table, options),
      (ferry) => ferry.sync(source, table, options),
    );
  });
}
