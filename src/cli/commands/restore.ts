import { type Command, Option } from 'commander';
import { SnapferryError } from '../../common/errors.ts';
import { AT_FLAG, type BackupFlags, hasBackupName, parseBackupArgument } from '../flags/backup.ts';
import { addClusterFlags, type ClusterFlags, resolveCluster, resolveTable } from '../flags/cluster.ts';
import { addCopyFlags, buildCopyOptions, type CopyFlags } from '../flags/copy.ts';
import { resolveSideRoot } from '../flags/root.ts';
import { resolveSourceCluster, SOURCE_CLUSTER_FLAG } from '../flags/source-cluster.ts';
import { parseTime } from '../flags/values.ts';
import { startRun } from '../session.ts';

interface RestoreFlags extends ClusterFlags, CopyFlags, BackupFlags {
  as?: string;
  all?: boolean;
  pattern?: string;
  dryRun?: boolean;
  replace?: boolean;
  target?: string;
  allowDamaged?: boolean;
  metadata: boolean;
}

export function addRestore(program: Command): void {
  const command = program
    .command('restore')
    .argument('<backup>', 'ROOT#NAME, or ROOT for the newest good backup of each table')
    .argument('[tables...]', 'with --all, restore only these tables; * and ? are wildcards')
    .summary('restore one table or all of them, and verify their rows')
    .description(
      "Imports a backup into a cluster's root, clones it, compares the new table's rows with the backup's, and applies its ACLs and quotas.",
    )
    .option('--as <table>', 'the table to create: NAMESPACE:TABLE or hbase://MASTER:16000/TABLE')
    .addOption(
      new Option('--all', 'restore every table and namespace on --cluster, under their own names').conflicts([
        'as',
        'replace',
        'target',
        'at',
      ]),
    )
    .option('--table <table>', 'restore the newest backup of this table (default: the table of --as)')
    .option('--pattern <regex>', 'with --all, restore tables whose entire name matches')
    .option('--before <time>', 'restore the newest backup taken before this time, such as 2026-01-31T12:00Z', parseTime)
    .option(...AT_FLAG)
    .option(...SOURCE_CLUSTER_FLAG)
    .option('--dry-run', 'with --all, show what would be restored and change nothing')
    .option('--replace', "roll the backup's own table back to it, after taking a safety snapshot")
    .option('--target <name>', "the name of the imported snapshot (default: the backup's name)")
    .option('--no-metadata', 'apply no ACLs, quotas or namespace settings')
    .option('--allow-damaged', "continue even if the backup's files fail their checksums")
    .addHelpText(
      'after',
      "\nExamples:\n  snapferry restore 's3://backup/hbase#nightly' --as hbase://standby:16000/orders" +
        '\n  snapferry restore s3://backup/hbase --table orders --before 2026-01-31 --as orders_january' +
        '\n  snapferry restore s3://backup/hbase --all --cluster hbase://standby:16000 --dry-run',
    );
  addCopyFlags(addClusterFlags(command), 'full').action((text: string, tables: string[], flags: RestoreFlags) =>
    (flags.all ? restoreAllTables : restoreOneTable)(text, tables, flags),
  );
}

async function restoreOneTable(text: string, tables: string[], flags: RestoreFlags): Promise<void> {
  const { replace, target, allowDamaged, metadata } = flags;
  if (flags.as === undefined)
    throw new SnapferryError('usage', 'Either --as or --all is required.', 'For one table, add --as TABLE.');
  if (tables.length > 0 || flags.pattern !== undefined || flags.dryRun)
    throw new SnapferryError(
      'usage',
      'Table arguments, --pattern and --dry-run require --all.',
      "With --as, select the backup's table with --table.",
    );
  const as = resolveTable(flags.as, flags, 'to');
  const backup = await parseBackupArgument(text, flags, as.table);
  const options = { ...buildCopyOptions(flags), as, replace, target, allowDamaged, metadata, at: flags.at };
  (await import('../../client/requests/restore.ts')).buildRestoreRequest(backup, options);
  await startRun(flags, (ferry) => ferry.restore(backup, options));
}

async function restoreAllTables(text: string, tableArguments: string[], flags: RestoreFlags): Promise<void> {
  const { pattern, dryRun, allowDamaged, metadata } = flags;
  if (flags.cluster === undefined)
    throw new SnapferryError(
      'usage',
      '--all requires --cluster.',
      'For the cluster in the site files, write --cluster hbase://',
    );
  if (hasBackupName(text))
    throw new SnapferryError('usage', `--all takes a root, but ${text} names one backup.`, 'Omit #NAME, or use --as.');
  const tables = tableArguments.concat(flags.table ?? []);
  const root = resolveSideRoot(text, flags, 'from');
  const options = {
    ...buildCopyOptions(flags),
    cluster: resolveCluster(flags, 'to'),
    tables: tables.length > 0 ? tables : undefined,
    pattern,
    before: flags.before === undefined ? undefined : Number(flags.before),
    sourceCluster: await resolveSourceCluster(flags),
    dryRun,
    allowDamaged,
    metadata,
  };
  (await import('../../client/requests/restore-all.ts')).buildRestoreAllRequest(root, options);
  await startRun(flags, (ferry) => ferry.restoreAll(root, options));
}
