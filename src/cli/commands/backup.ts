import type { Command } from 'commander';
import { hasCapability } from '../../store/registry.ts';
import { addClusterFlags, type ClusterFlags, resolveTables } from '../flags/cluster.ts';
import {
  addCopyFlags,
  addS3WriteFlags,
  buildCopyOptions,
  buildLock,
  type CopyFlags,
  resolveDestination,
} from '../flags/copy.ts';
import { HadoopProperties } from '../flags/hadoop-properties.ts';
import { startRun } from '../session.ts';

interface BackupFlags extends ClusterFlags, CopyFlags {
  to: string;
  pattern?: string;
  name?: string;
  skipFlush?: boolean;
  keepSnapshot?: boolean;
  metadata: boolean;
}

export function addBackup(program: Command): void {
  const command = program
    .command('backup')
    .argument('[tables...]', 'NAMESPACE:TABLE or hbase://MASTER:16000/TABLE; * and ? are wildcards')
    .summary('back up live tables and verify the backups')
    .description('Takes a snapshot of each table, exports and verifies it, then deletes it from the cluster.')
    .requiredOption('--to <root>', 'the destination root')
    .option('--pattern <regex>', 'also select tables whose entire name matches')
    .option('--name <name>', "the backup's name, for a single table (default: the table's name with a timestamp)")
    .option('--skip-flush', 'do not flush memstores; the snapshot excludes unflushed cells')
    .option('--keep-snapshot', 'keep the snapshot on the cluster')
    .option('--no-metadata', 'do not store namespaces, ACLs and quotas')
    .addHelpText(
      'after',
      "\nExample:\n  snapferry backup orders 'billing:*' --cluster hbase://master:16000 --to s3://backup/hbase",
    );
  addCopyFlags(addS3WriteFlags(addClusterFlags(command)), 'sample').action(
    async (tableArguments: string[], flags: BackupFlags) => {
      const { cluster, tables } = resolveTables(tableArguments, flags);
      const { pattern, name, skipFlush, keepSnapshot, metadata } = flags;
      const properties = new HadoopProperties(flags.D);
      const to = resolveDestination(flags.to, flags, properties);
      const storageClass =
        flags.storageClass ?? (hasCapability(to.url, 'storageClasses') ? properties.getStorageClass(to) : undefined);
      const options = {
        ...buildCopyOptions(flags),
        cluster,
        to,
        storageClass: storageClass?.toUpperCase(),
        lock: buildLock(flags),
        pattern,
        name,
        skipFlush,
        keepSnapshot,
        metadata,
      };
      (await import('../../client/requests/backup.ts')).buildBackupRequest(tables, options);
      await startRun(flags, (ferry) => ferry.backup(tables, options));
    },
  );
}
