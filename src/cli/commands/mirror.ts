import type { Command } from 'commander';
import { addS3WriteFlags, buildLock, resolveDestination, type S3WriteFlags } from '../flags/copy.ts';
import {
  addSideFlags,
  addStoreFlags,
  getS3Flags,
  type RootFlags,
  resolveSideRoot,
  type SideFlags,
} from '../flags/root.ts';
import { addRunFlags, buildRunOptions, type RunFlags } from '../flags/run.ts';
import { appendValue, parseCount } from '../flags/values.ts';
import { startRun } from '../session.ts';

interface MirrorFlags extends RunFlags, RootFlags, SideFlags, S3WriteFlags {
  table?: string[];
  policy?: string;
  dryRun?: boolean;
}

export function addMirror(program: Command): void {
  const command = program
    .command('mirror')
    .argument('<source>', 'a backup root')
    .argument('<destination>', 'a second backup root')
    .summary('copy the good backups that a second root lacks')
    .description(
      'Copies each good backup that the destination lacks or has damaged, with its record, policy and metadata. It reads no cluster, and never deletes or overwrites a backup.',
    )
    .option('--table <table>', 'select only this table; * and ? are wildcards; repeatable', appendValue)
    .option('--policy <name>', 'select only the backups of this policy')
    .option('--dry-run', 'list the backups that would be copied')
    .option('--mappers <count>', 'maximum number of files in flight, across all workers', parseCount)
    .addHelpText('after', '\nExample:\n  snapferry mirror s3://backup/hbase s3://offsite/hbase --max-rate 200MiB');
  addSideFlags(addRunFlags(addStoreFlags(addS3WriteFlags(command))), { from: 'source', to: 'destination' });
  command.action(async (from: string, to: string, flags: MirrorFlags) => {
    const source = resolveSideRoot(from, flags, 'from');
    const destination = resolveDestination(to, { ...flags, ...getS3Flags(flags, 'to') });
    const { table: tables, policy, dryRun, storageClass } = flags;
    const options = { ...buildRunOptions(flags), tables, policy, dryRun, storageClass, lock: buildLock(flags) };
    (await import('../../client/requests/mirror.ts')).buildMirrorRequest(source, destination, options);
    await startRun(flags, (ferry) => ferry.mirror(source, destination, options));
  });
}
