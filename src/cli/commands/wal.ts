import type { Command } from 'commander';
import { parseSize } from '../../common/units.ts';
import { runInterruptible } from '../exit.ts';
import { addClusterFlags, type ClusterFlags, resolveTables } from '../flags/cluster.ts';
import {
  addCopyFlags,
  addS3WriteFlags,
  buildCopyOptions,
  buildLock,
  type CopyFlags,
  resolveDestination,
} from '../flags/copy.ts';
import { addRootFlags, addStoreFlags, type RootFlags, resolveRoot } from '../flags/root.ts';
import { addUnthrottledRunFlags, buildRunOptions } from '../flags/run.ts';
import { printWalStatus } from '../output/wal.ts';
import { startRun } from '../session.ts';

interface WalFlags extends ClusterFlags, CopyFlags {
  to: string;
  pattern?: string;
  maxRetained?: number;
}

export function addWal(program: Command): void {
  const wal = program.command('wal').description("back up tables continuously from the cluster's write-ahead logs");
  const addTableCommand = (name: string): Command =>
    addClusterFlags(
      wal
        .command(name)
        .argument('[tables...]', 'NAMESPACE:TABLE or hbase://MASTER:16000/TABLE; * and ? are wildcards')
        .requiredOption('--to <root>', 'the backup root')
        .option('--pattern <regex>', 'also select tables whose entire name matches'),
    );

  const start = addTableCommand('start')
    .summary('take a base backup, and archive the tables from then on')
    .description(
      'Starts an archiver, takes a base backup, and exits once the tables can be restored to the present. The archiver continues until "wal stop". The rate limit applies to the base backup.',
    )
    .option(
      '--max-retained <size>',
      'the unread WALs that the cluster may retain before the archiver discards them (default: 64GiB)',
      parseSize,
    )
    .addHelpText('after', '\nExample:\n  snapferry wal start hbase://master:16000/orders --to s3://backup/hbase');
  addCopyFlags(addS3WriteFlags(start), 'sample').action(async (tableArguments: string[], flags: WalFlags) => {
    const { cluster, tables } = resolveTables(tableArguments, flags);
    const { pattern, maxRetained: maxRetainedBytes } = flags;
    const copying = {
      ...buildCopyOptions(flags),
      storageClass: flags.storageClass?.toUpperCase(),
      lock: buildLock(flags),
    };
    const options = { ...copying, cluster, to: resolveDestination(flags.to, flags), pattern, maxRetainedBytes };
    (await import('../../client/requests/wal.ts')).buildWalStartRequest(tables, options);
    await startRun(flags, (ferry) => ferry.startWal(tables, options));
  });

  const status = wal
    .command('status')
    .argument('<root>', 'the backup root')
    .description('show the restorable times and the lag of each table, and what its peer retains')
    .addHelpText('after', '\nExample:\n  snapferry wal status s3://backup/hbase');
  addRootFlags(status).action(async (url: string, flags: RootFlags) => {
    const { walStatus } = await import('../../client/wal-status.ts');
    printWalStatus(await runInterruptible(walStatus(await resolveRoot(url, flags)), 'Interrupted.'), flags.json);
  });

  const stop = addTableCommand('stop')
    .summary('stop archiving tables, and free the cluster')
    .description(
      "Archives the tables' last writes and stops. Their logs stay in the root. With the last table, the peer that retains WALs is removed.",
    )
    .addHelpText('after', '\nExample:\n  snapferry wal stop hbase://master:16000/orders --to s3://backup/hbase');
  addUnthrottledRunFlags(addStoreFlags(stop)).action(async (tableArguments: string[], flags: WalFlags) => {
    const { cluster, tables } = resolveTables(tableArguments, flags);
    const options = {
      ...buildRunOptions(flags),
      cluster,
      to: resolveDestination(flags.to, flags),
      pattern: flags.pattern,
    };
    (await import('../../client/requests/wal.ts')).buildWalStopRequest(tables, options);
    await startRun(flags, (ferry) => ferry.stopWal(tables, options));
  });
}
