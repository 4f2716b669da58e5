import type { Command } from 'commander';
import { parseSeconds } from '../../common/units.ts';
import { addRootFlags, type RootFlags, resolveRoot } from '../flags/root.ts';
import { resolveSourceCluster, SOURCE_CLUSTER_FLAG, type SourceClusterFlags } from '../flags/source-cluster.ts';
import { appendValue } from '../flags/values.ts';

interface ReportFlags extends RootFlags, SourceClusterFlags {
  table?: string[];
  maxAge?: number;
  html?: string;
}

export function addReport(program: Command): void {
  const command = program
    .command('report')
    .argument('<root>', 'a path, a URL or a name from snapferry.yaml')
    .description("show each table's backups on a timeline, with their age, size and last drill")
    .option('--table <name>', 'select only this table; repeatable', appendValue)
    .option(...SOURCE_CLUSTER_FLAG)
    .option('--max-age <time>', 'exit 3 unless each table has a good backup within this age, such as 26h', parseSeconds)
    .option('--html <file>', 'also write the report as a self-contained HTML page')
    .addHelpText('after', '\nExample:\n  snapferry report s3://backup/hbase --max-age 26h --html backups.html');
  addRootFlags(command).action(async (url: string, flags: ReportFlags) => {
    const [{ report }, { printOverview }] = await Promise.all([
      import('../../client/report.ts'),
      import('../output/report.ts'),
    ]);
    const overview = await report(await resolveRoot(url, flags), {
      tables: flags.table,
      sourceCluster: await resolveSourceCluster(flags),
      maxAgeSeconds: flags.maxAge,
    });
    await printOverview(overview, flags);
  });
}
