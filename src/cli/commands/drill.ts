import { type Command, Option } from 'commander';
import type { DrillOptions } from '../../client/index.ts';
import { splitSource } from '../../client/roots.ts';
import { parseSeconds } from '../../common/units.ts';
import { PICK_MODES } from '../../operations/drill/types.ts';
import { AT_FLAG } from '../flags/backup.ts';
import { type ClusterFlags, resolveCluster } from '../flags/cluster.ts';
import { addStoreFlags, type RootFlags, resolveRoot } from '../flags/root.ts';
import { addRunFlags, buildRunOptions, type RunFlags } from '../flags/run.ts';
import { resolveSourceCluster, SOURCE_CLUSTER_FLAG, type SourceClusterFlags } from '../flags/source-cluster.ts';
import { appendValue, parseCount } from '../flags/values.ts';
import { startRun } from '../session.ts';

interface DrillFlags extends RootFlags, RunFlags, ClusterFlags, SourceClusterFlags {
  target?: number;
  maxAge?: number;
  table?: string[];
  pick?: DrillOptions['pick'];
  source?: string;
  reports?: string;
  at?: DrillOptions['at'];
}

export function addDrill(program: Command): void {
  const command = program
    .command('drill')
    .argument('<backups>', 'ROOT to drill one backup of each table, or ROOT#NAME')
    .description('verify that backups can be restored, and store a report in the root')
    .option('--table <name>', 'select only this table; repeatable', appendValue)
    .option(...SOURCE_CLUSTER_FLAG)
    .option(...AT_FLAG)
    .addOption(
      new Option('--pick <which>', 'which good backup of each table to drill (default: newest)').choices(PICK_MODES),
    )
    .option('--cluster <url>', 'the cluster to restore on; without one, every byte and row is read from the files')
    .option('--cluster-root <root>', "the cluster's hbase.rootdir, if it cannot be discovered")
    .option('--target <time>', 'fail if the restore takes longer, such as 4h', parseSeconds)
    .option('--max-age <time>', "fail if a table's newest good backup is older, such as 26h", parseSeconds)
    .option('--source <root>', "the root of the source snapshots (default: from each backup's record)")
    .option('--reports <root>', 'the root for plans and reports, if ROOT is read-only')
    .option('--mappers <count>', 'maximum number of files or row ranges in flight, across all workers', parseCount)
    .addHelpText(
      'after',
      '\nExample:\n  snapferry drill s3://backup/hbase --cluster hbase://staging:16000 --target 4h',
    );
  addRunFlags(addStoreFlags(command)).action(async (text: string, flags: DrillFlags) => {
    const { url, name } = /#[^/]*$/.test(text) ? splitSource(text) : { url: text, name: undefined };
    const root = await resolveRoot(url, flags);
    const options: DrillOptions = {
      ...buildRunOptions(flags),
      snapshot: name,
      tables: flags.table,
      sourceCluster: await resolveSourceCluster(flags),
      pick: flags.pick,
      at: flags.at,
      cluster: flags.cluster === undefined ? undefined : resolveCluster(flags, 'to'),
      targetSeconds: flags.target,
      maxAgeSeconds: flags.maxAge,
      source: flags.source === undefined ? undefined : await resolveRoot(flags.source, flags),
      reports: flags.reports === undefined ? undefined : await resolveRoot(flags.reports, flags),
    };
    (await import('../../client/requests/drill.ts')).buildDrillRequest(root, options);
    await startRun(flags, (ferry) => ferry.drill(root, options));
  });
}
