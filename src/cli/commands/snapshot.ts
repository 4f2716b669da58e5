import type { Command } from 'commander';
import { parseRetentionSeconds } from '../../common/units.ts';
import { isClusterUrl } from '../../hbase/rpc/address.ts';
import { CLUSTER_FLAG, type ClusterFlags, resolveCluster, resolveTable } from '../flags/cluster.ts';
import { JSON_FLAG, PROPERTY_FLAG } from '../flags/root.ts';
import { addUnthrottledRunFlags, buildRunOptions, type RunFlags } from '../flags/run.ts';
import { print, printJson } from '../output/print.ts';
import { startRun } from '../session.ts';
import { isDirectory, runCreateDirectorySnapshot, runDeleteDirectorySnapshot } from './directory-snapshots.ts';

interface CreateFlags extends ClusterFlags, RunFlags {
  skipFlush?: boolean;
  ttl?: number;
}

export function addSnapshot(program: Command): void {
  const snapshot = program
    .command('snapshot')
    .description('create or delete a snapshot of a table, an HDFS directory or an Ozone bucket');

  const createCommand = snapshot
    .command('create')
    .argument('<source>', 'NAMESPACE:TABLE, hbase://MASTER:16000/TABLE, or the URL of a directory or bucket')
    .argument('[name]', "the snapshot's name (default: generated, with a timestamp)")
    .description('take a snapshot')
    .option('--skip-flush', 'do not flush memstores; the snapshot excludes unflushed cells')
    .option(
      '--ttl <time>',
      "the master deletes the snapshot after this time, such as 7d (default: the cluster's setting)",
      parseRetentionSeconds,
    )
    .option(...CLUSTER_FLAG)
    .option(...PROPERTY_FLAG)
    .addHelpText(
      'after',
      '\nExample:\n  snapferry snapshot create hbase://master:16000/orders before-upgrade --ttl 7d',
    );
  addUnthrottledRunFlags(createCommand).action(async (text: string, name: string | undefined, flags: CreateFlags) => {
    if (isDirectory(text, flags)) return runCreateDirectorySnapshot(text, name, flags);
    const table = resolveTable(text, flags, 'from');
    const options = {
      ...buildRunOptions(flags),
      name,
      skipFlush: flags.skipFlush,
      ttlSeconds: flags.ttl && Math.ceil(flags.ttl),
    };
    (await import('../../client/requests/backup.ts')).buildSnapshotRequest(table, options);
    await startRun(flags, (ferry) => ferry.createSnapshot(table, options));
  });

  snapshot
    .command('delete')
    .argument('<snapshot>', 'NAME, hbase://MASTER:16000#NAME, or DIRECTORY#NAME')
    .description('delete a snapshot')
    .option(...CLUSTER_FLAG)
    .option(...PROPERTY_FLAG)
    .option(...JSON_FLAG)
    .addHelpText('after', "\nExample:\n  snapferry snapshot delete 'hbase://master:16000#before-upgrade'")
    .action(async (text: string, flags: ClusterFlags & { json?: boolean }) => {
      if (isDirectory(text, flags)) return runDeleteDirectorySnapshot(text, flags);
      const [url, name = ''] = isClusterUrl(text) || text.includes('#') ? text.split(/#(.*)/s) : [flags.cluster, text];
      const { deleteSnapshot } = await import('../../client/cluster-snapshots.ts');
      const deleted = await deleteSnapshot(name, resolveCluster(flags, 'from', url));
      if (flags.json) printJson({ deleted });
      else print(`Deleted snapshot ${name} of table ${deleted.table}.`);
    });
}
