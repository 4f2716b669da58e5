import type { Command } from 'commander';
import { AT_FLAG, type BackupFlags, parseBackupArgument } from '../flags/backup.ts';
import { CARRY_LABELS_FLAG } from '../flags/cell-write.ts';
import { CLUSTER_FLAG, type ClusterFlags, resolveTable } from '../flags/cluster.ts';
import { readKeyFile } from '../flags/key-file.ts';
import { addStoreFlags } from '../flags/root.ts';
import { addRowAndFamilyFlags, MAPPERS_FLAG, PREFIX_FLAG, type RowRunFlags } from '../flags/rows.ts';
import { addRunFlags, buildRunOptions } from '../flags/run.ts';
import { SOURCE_CLUSTER_FLAG } from '../flags/source-cluster.ts';
import { parseTime } from '../flags/values.ts';
import { startRun } from '../session.ts';

interface UndeleteFlags extends BackupFlags, ClusterFlags, RowRunFlags {
  rows?: string;
  prefix?: string;
  apply?: boolean;
  carryLabels?: boolean;
}

export function addUndelete(program: Command): void {
  const command = program
    .command('undelete')
    .argument('<backup>', 'ROOT#NAME, or ROOT for the newest good backup of the table')
    .argument('<table>', 'the live table: hbase://MASTER:16000/TABLE, or its name')
    .summary('put deleted rows and columns back from a backup')
    .description(
      'Puts back the columns that a backup has and the live table no longer shows. It never changes a visible column, and only previews unless --apply is given.',
    )
    .option('--apply', 'write the cells, and read them back')
    .option('--before <time>', 'use the newest backup taken before this time, such as 2026-01-31T12:00Z', parseTime)
    .option('--table <table>', 'use the newest backup of this table (default: the live table)')
    .option(...AT_FLAG)
    .option(...SOURCE_CLUSTER_FLAG)
    .option(
      '--rows <file>',
      'select only the rows in this file, or - for stdin: one key per line; accepts \\xNN escapes',
    )
    .option(...PREFIX_FLAG);
  addRowAndFamilyFlags(command)
    .option(...CARRY_LABELS_FLAG)
    .option(...CLUSTER_FLAG)
    .option(...MAPPERS_FLAG)
    .addHelpText(
      'after',
      '\nExamples:\n  snapferry undelete s3://backup/hbase hbase://master:16000/orders --before 2026-01-31T12:00Z --rows keys.txt' +
        "\n  snapferry undelete 's3://backup/hbase#nightly' hbase://master:16000/orders --prefix user42 --apply",
    );
  addRunFlags(addStoreFlags(command)).action(async (backupText: string, tableText: string, flags: UndeleteFlags) => {
    const table = resolveTable(tableText, flags, 'to');
    const backup = await parseBackupArgument(backupText, flags, table.table);
    const { prefix, startRow, stopRow, families, apply, carryLabels, at } = flags;
    const rows = flags.rows === undefined ? undefined : readKeyFile(flags.rows);
    const options = { ...buildRunOptions(flags), rows, prefix, startRow, stopRow, families, apply, carryLabels, at };
    (await import('../../client/requests/undelete.ts')).buildUndeleteRequest(backup, table, options);
    await startRun(flags, (ferry) => ferry.undelete(backup, table, options));
  });
}
